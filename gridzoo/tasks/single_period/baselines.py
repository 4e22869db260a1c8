"""The baselines that the dispatch tasks share."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.single_period.dispatch import DispatchState


def proportional(state: DispatchState) -> Floats:
    """Every unit at the same share of its range."""
    return np.zeros(state.order.shape)


def merit_order(state: DispatchState) -> Floats:
    """The cheapest units first, whatever the lines."""
    return state.action_for(state.snapshot.merit_order_mw())


def reference(state: DispatchState) -> Floats:
    return state.action_for(state.optimal_mw)
