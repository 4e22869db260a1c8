"""Merit order inside the window, and the optimal schedule."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.reference import optima
from gridzoo.tasks.multiperiod_dispatch.on_case.rule import rule
from gridzoo.tasks.network_days import HOURS


def myopic(state: CaseState) -> Floats:
    return state.action_for(state.merit_order_mw(state.low_mw, state.high_mw))


def reference(state: CaseState) -> Floats:
    """On a day that no schedule can serve, it plays as the rule does."""
    hours = np.minimum(state.hour, HOURS - 1)
    action = state.action_for(
        np.stack([day.power_mw[hour] for day, hour in zip(optima(state.day), hours, strict=True)])
    )
    return np.where(np.isnan(action), rule(state), action) if np.isnan(action).any() else action
