"""The reference of a generated emergency: a search two orders deep, on the world as the operator can foresee it."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.tasks.emergency_ops.actions import N_CHOICES, TIE_CHOICES, menu_of
from gridzoo.tasks.emergency_ops.dynamics import advance, hold_to_the_end, lost_critical_zones
from gridzoo.tasks.emergency_ops.world import ACKNOWLEDGE, NOTICE, Records, World

_BEAM = 5  # first orders that are followed up. Closing a tie always is, as it often needs a second order to be safe
_RECORDS_AT_ONCE = 20_000
_ACKNOWLEDGE_CHOICE = 1


def best_choices(world: World) -> Ints:
    """(batch,) places on the menu. It never overdraws, and acknowledges an alert when nothing else helps."""
    size = max(1, _RECORDS_AT_ONCE // world.alerts.shape[1])
    return np.concatenate([_search(world[at : at + size].foreseen()) for at in range(0, len(world), size)])


def _search(world: World) -> Ints:
    orders, values = _held_values(world)
    is_followed = values >= np.sort(values)[:, -_BEAM, None]
    is_followed[:, 0] = is_followed[:, TIE_CHOICES] = True
    rows, choices = np.nonzero(is_followed & np.isfinite(values))
    followed = _held_values(advance(world[rows], orders[rows, choices]))[1].max(axis=1)
    # Of two orders that lead to the same, the one that does more good by itself goes first.
    values[rows, choices] += 0.999 * (followed - values[rows, choices])
    best = values.round(9).argmax(axis=1)
    return np.where((best == 0) & (orders["type"][:, _ACKNOWLEDGE_CHOICE] == ACKNOWLEDGE), _ACKNOWLEDGE_CHOICE, best)


def _held_values(world: World) -> tuple[Records, Floats]:
    """The menu, and the worth of the whole emergency after each of its orders and no other."""
    orders, allowed, prices, _ = menu_of(world)
    left = np.maximum(world.status["budget"] - world.status["spent"], 0)
    rows, choices = np.nonzero(allowed & (prices <= left[:, None]) & ~np.isin(orders["type"], (ACKNOWLEDGE, NOTICE)))
    ends, values = world[rows], np.full((len(world), N_CHOICES), -np.inf)
    hold_to_the_end(ends, orders[rows, choices])
    served_share = ends.total("weighted_mw") / ends.total("weighted_demand_mw")
    spent_share = ends.status["spent"] / np.maximum(ends.status["budget"], 1)
    values[rows, choices] = served_share - 0.5 * lost_critical_zones(ends).sum(axis=1) - 0.01 * spent_share
    return orders, values


def played_out(world: World) -> World:
    """At the end of the reference's play."""
    for _ in range(world.n_steps):
        world = advance(world, menu_of(world)[0][np.arange(len(world)), best_choices(world)])
    return world
