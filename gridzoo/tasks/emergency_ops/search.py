"""The reference: a beam search over the menu's choices, on what the operator can foresee. It proves no optimum.

A plan is one choice an hour, and then none to the end. Each hour the search extends its most promising plans by every
choice that they can afford. It plays the first choice of the best plan that it met, and next hour it searches again.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.tasks.emergency_ops.actions import menu_of
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end
from gridzoo.tasks.emergency_ops.reward import VOID_PENALTY
from gridzoo.tasks.emergency_ops.system import ACKNOWLEDGE, NO_OP, NOTICE, REROUTE, PowerSystem, Records


class Beam(NamedTuple):
    width: int  # how many plans are extended
    depth: int  # the most choices in a plan


BEAM = Beam(width=16, depth=6)
_LARGE_GRID_BEAM = Beam(width=5, depth=3)
_MOST_SMALL_GRID_LINES = 60
_DISCOUNT = 0.8  # an hour, of a plan's promise: further orders may yet avert a later loss
_BUDGET_WORTH = 0.01  # as a share of the weighted demand
_DIGITS = 9  # to which plans are told apart
_RECORDS_AT_ONCE = 20_000


def played_out(system: PowerSystem) -> PowerSystem:
    """At the end of the search's play."""
    for _ in range(system.n_steps):
        system = advance(system, menu_of(system)[np.arange(len(system)), best_choices(system)])
    return system


def best_choices(system: PowerSystem, beam: Beam | None = None) -> Ints:
    """(batch,) places on the menu. It never overdraws, and acknowledges an alert when nothing else helps."""
    beam = beam or (BEAM if system.lines.shape[1] <= _MOST_SMALL_GRID_LINES else _LARGE_GRID_BEAM)
    size = max(1, _RECORDS_AT_ONCE // (beam.width * system.alerts.shape[1]))
    best = np.concatenate([_search(system[at : at + size].foreseen(), beam) for at in range(0, len(system), size)])
    return np.where(best == 0, (menu_of(system)["type"] == ACKNOWLEDGE).argmax(axis=1), best)


def _search(plans: PowerSystem, beam: Beam) -> Ints:
    """`plans` has a row for each plan, at the hour of its next choice. At first that is one for each episode."""
    best_worth = np.full(len(plans), -np.inf)
    best_choice = np.zeros(len(plans), dtype=np.int64)
    episode = np.arange(len(plans))
    first_choice = np.zeros_like(episode)
    for hour in range(beam.depth):
        menu = menu_of(plans)
        parent, choice = np.nonzero(_is_worth_trying(plans, menu))
        orders = menu[parent, choice]
        episode = episode[parent]
        first_choice = first_choice[parent] if hour else choice
        worth, promise = _worth_and_promise(plans[parent], orders)

        best = _leaders(worth, episode, 1)
        best = best[worth[best] > best_worth[episode[best]]]
        best_worth[episode[best]] = worth[best]
        best_choice[episode[best]] = first_choice[best]

        kept = _leaders(promise, episode, beam.width)
        if hour == 0:  # a tie, or waiting, often needs a second order to be safe
            kept = np.union1d(kept, np.flatnonzero(np.isin(orders["type"], (NO_OP, REROUTE))))
        kept = kept[plans.status["step"][parent[kept]] + 1 < plans.n_steps]
        if not len(kept):
            break
        plans = advance(plans[parent[kept]], orders[kept])
        episode = episode[kept]
        first_choice = first_choice[kept]
    return best_choice


def _is_worth_trying(system: PowerSystem, menu: Records) -> Bools:
    is_affordable = menu["price"] <= np.maximum(system.budget_left, 0)[:, None]
    return menu["is_allowed"] & is_affordable & (menu["type"] != ACKNOWLEDGE) & (menu["type"] != NOTICE)


def _worth_and_promise(system: PowerSystem, orders: Records) -> tuple[Floats, Floats]:
    """Of one more order and then none, played in place. Worth follows the `energy` reward, and promise discounts."""
    hours_ahead = np.maximum(np.arange(system.n_steps) - system.status["step"][:, None], 0)
    discounts = (_DISCOUNT ** np.arange(system.n_steps))[hours_ahead]
    hold_to_the_end(system, orders)
    demand_mw = system.hours["weighted_demand_mw"][:, 1:]
    lost_share = (demand_mw - system.hours["weighted_mw"][:, 1:]) / demand_mw.sum(axis=1, keepdims=True)
    spent_share = system.status["spent"] / np.maximum(system.status["budget"], 1)
    cost = VOID_PENALTY * system.lost_critical_zones().sum(axis=1) + _BUDGET_WORTH * spent_share
    worth = -cost - lost_share.sum(axis=1)
    promise = -cost - (discounts * lost_share).sum(axis=1)
    return worth.round(_DIGITS), promise.round(_DIGITS)


def _leaders(values: Floats, episode: Ints, count: int) -> Ints:
    """The places of each episode's highest values. Of equal ones, which are as a rule one plan twice, the first."""
    order = np.lexsort((-values, episode))
    is_new = (np.diff(values[order], prepend=np.inf) != 0) | (np.diff(episode[order], prepend=-1) != 0)
    order = order[is_new]
    rank = np.arange(len(order)) - np.searchsorted(episode[order], episode[order])
    return order[rank < count]
