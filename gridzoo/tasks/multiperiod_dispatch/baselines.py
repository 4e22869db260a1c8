"""Merit order, with and without regard for ramps, and the optimal schedule."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingDay, RampingState


def myopic(state: RampingState) -> Floats:
    return state.action_for(state.myopic_mw())


def reference(state: RampingState) -> Floats:
    return state.action_for(state.day.optimal_mw[state.now()])


def merit_schedule(day: RampingDay, keep_ramps: bool) -> Floats:
    """Merit order, period by period: inside the ramp window, or with no regard for it."""
    window = day.fleet.pmin_mw, day.fleet.pmax_mw
    schedule = []
    for load_mw in np.ascontiguousarray(day.load_mw.T):
        schedule.append(day.merit_order(*window, load_mw))
        window = day.window(schedule[-1]) if keep_ramps else window
    return np.stack(schedule, axis=1)
