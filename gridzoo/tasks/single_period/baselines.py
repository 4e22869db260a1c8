"""The baselines that the dispatch tasks share."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import place
from gridzoo.tasks.set_points import set_points
from gridzoo.tasks.single_period.dispatch import DispatchState
from gridzoo.tasks.single_period.observation import TightestLinesView
from gridzoo.tasks.single_period.relief import relieve_network, relieve_shown_lines
from gridzoo.tasks.single_period.task import GridState


def proportional(state: DispatchState) -> Floats:
    """Every unit at the same share of its range."""
    return np.zeros(state.order.shape)


def merit_order(state: DispatchState) -> Floats:
    """The cheapest units first, whatever the lines."""
    return state.action_for(state.snapshot.merit_order_mw())


def cheapest_swaps(lines_shown: tuple[int, int], state: GridState) -> Floats:
    """Merit order, and then the swaps that relieve the lines. On generated grids it reads only the observation."""
    snapshot = state.snapshot
    if snapshot.grid.is_shared:
        return state.action_for(snapshot.fleet.pmin_mw + relieve_network(snapshot, state.limits()).room_down)
    view = TightestLinesView(state.order.shape[1], *lines_shown)
    order = view.unit_order(snapshot)
    seen = view.observe(snapshot, state.limits(), order).view(view.features.dtype)[:, 0]
    room_up, room_down, _ = relieve_shown_lines(seen)
    return set_points(np.zeros(room_up.shape), state.order, -place(room_down, order), place(room_up, order))


def reference(state: DispatchState) -> Floats:
    return state.action_for(state.optimal_mw)
