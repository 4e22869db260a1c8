"""The baselines: plans squeezed into the RL action, and planners that give orders."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Ints, concatenate
from gridzoo.tasks.base import Info
from gridzoo.tasks.unit_commitment.actions import nearest_action
from gridzoo.tasks.unit_commitment.day import STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import CommitmentState, Operation, run_hours
from gridzoo.tasks.unit_commitment.orders import apply_orders
from gridzoo.tasks.unit_commitment.planners import play_day
from gridzoo.tasks.unit_commitment.plays import plays_of
from gridzoo.tasks.unit_commitment.rows import StoredPlay


def standing_plans(state: CommitmentState) -> Ints:
    """The action that changes nothing."""
    return nearest_action(state.day, state.operation, state.operation)


def reference_plans(state: CommitmentState) -> Ints:
    """The action nearest to the plans that the reference has at this hour."""
    plays = plays_of(state.day, state.reference, "reference", needs_orders=True)
    wanted = concatenate(list(map(_replayed_until, state.day.split(), plays, state.operation.hour)))
    return nearest_action(state.day, state.operation, wanted)


def _replayed_until(day: CommitmentDay, play: StoredPlay, hour: int) -> Operation:
    """Just after the orders that `play` gives at `hour`."""
    operation = Operation.at_midnight(day)
    for earlier in range(0, hour, STEP_HOURS):
        operation, _ = apply_orders(day, operation, play.orders_at(earlier))
        operation, _ = run_hours(day, operation, STEP_HOURS)
    return apply_orders(day, operation, play.orders_at(hour))[0]


def planner_result(policy: str, task: Any, state: CommitmentState) -> Info:
    """A planner's orders played through the simulator, or its stored totals where a row has no orders."""
    plays = list(map(_replayed, state.day.split(), plays_of(state.day, state.reference, policy)))
    return task.result(state, np.array([play.cost for play in plays]), np.array([play.shed_mwh for play in plays]))


def _replayed(day: CommitmentDay, play: StoredPlay) -> StoredPlay:
    if play.actions is None:
        return play
    return StoredPlay(**play_day(day, lambda _, operation: play.orders_at(operation.hour[0])))
