"""Play that needs no learning. The reference searches two orders deep, on what the operator can foresee."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.tasks.emergency_ops.actions import menu_of
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end, no_orders
from gridzoo.tasks.emergency_ops.orders import encoded
from gridzoo.tasks.emergency_ops.state import EmergencyState
from gridzoo.tasks.emergency_ops.system import ACKNOWLEDGE, NOTICE, REROUTE, SHED, PowerSystem, Records

_BEAM = 5  # first orders that are followed up. Closing a tie always is, as it often needs a second order to be safe
_FOLLOW_UP_WEIGHT = 0.999  # so of two orders that lead to the same, the one that does more good by itself goes first
_LOST_ZONE_COST = 0.5  # of a critical zone, as a share of the weighted demand
_BUDGET_WORTH = 0.01  # likewise
_RECORDS_AT_ONCE = 20_000


def shed_the_most(state: EmergencyState) -> Ints:
    """The choice that sheds the most, or nothing once all is shed."""
    sheds = state.menu["is_allowed"] & (state.menu["type"] == SHED)
    before_mw = np.take_along_axis(state.system.zones["shed_mw"], state.menu["target"] * sheds, axis=1)
    return np.where(sheds, state.menu["mw"] - before_mw, 0).argmax(axis=1)


def reference_choices(state: EmergencyState) -> Ints:
    """The search's, or the choice nearest to a scenario's scripted order."""
    if state.scenario is None or state.scenario.reference is None:
        return best_choices(state.system)
    script = np.concatenate([*(encoded(state.start, each).record for each in state.scenario.reference), no_orders(1)])
    wanted = script.take(state.system.status["step"][:, None], mode="clip")
    fits = state.menu["is_allowed"] & (state.menu[["type", "target"]] == wanted[["type", "target"]])
    return np.where(fits, np.abs(state.menu["mw"] - wanted["mw"]), np.inf).argmin(axis=1)


def best_choices(system: PowerSystem) -> Ints:
    """(batch,) places on the menu. It never overdraws, and acknowledges an alert when nothing else helps."""
    size = max(1, _RECORDS_AT_ONCE // system.alerts.shape[1])
    return np.concatenate([_search(system[at : at + size].foreseen()) for at in range(0, len(system), size)])


def _search(system: PowerSystem) -> Ints:
    menu = menu_of(system)
    values = _held_values(system, menu)
    is_followed = (values >= np.sort(values)[:, -_BEAM, None]) | (menu["type"] == REROUTE)
    is_followed[:, 0] = True  # waiting is, too
    rows, choices = np.nonzero(is_followed & np.isfinite(values))
    after = advance(system[rows], menu[rows, choices])
    followed = _held_values(after, menu_of(after)).max(axis=1)
    values[rows, choices] += _FOLLOW_UP_WEIGHT * (followed - values[rows, choices])
    best = values.round(9).argmax(axis=1)
    return np.where(best == 0, (menu["type"] == ACKNOWLEDGE).argmax(axis=1), best)


def _held_values(system: PowerSystem, menu: Records) -> Floats:
    """The worth of the whole emergency after each order of the menu, and no other."""
    is_affordable = menu["price"] <= np.maximum(system.budget_left, 0)[:, None]
    rows, choices = np.nonzero(menu["is_allowed"] & is_affordable & ~np.isin(menu["type"], (ACKNOWLEDGE, NOTICE)))
    ends = system[rows]
    hold_to_the_end(ends, menu[rows, choices])
    n_lost = ends.lost_critical_zones().sum(axis=1)
    spent_share = ends.status["spent"] / np.maximum(ends.status["budget"], 1)
    values = np.full(menu.shape, -np.inf)
    values[rows, choices] = ends.served_share() - _LOST_ZONE_COST * n_lost - _BUDGET_WORTH * spent_share
    return values


def played_out(system: PowerSystem) -> PowerSystem:
    """At the end of the search's play."""
    for _ in range(system.n_steps):
        system = advance(system, menu_of(system)[np.arange(len(system)), best_choices(system)])
    return system
