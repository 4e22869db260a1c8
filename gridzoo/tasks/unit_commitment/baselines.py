"""The baselines: a priority list, plans squeezed into the RL action, and planners that give orders."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints, concatenate
from gridzoo.core.rows import pick, place
from gridzoo.tasks.base import Info
from gridzoo.tasks.unit_commitment.actions import BATTERY_CHOICES, allowed_choices, change_hours, nearest_action
from gridzoo.tasks.unit_commitment.day import HOURS, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import CommitmentState, Operation, run_hours
from gridzoo.tasks.unit_commitment.observation import FEATURES, observe
from gridzoo.tasks.unit_commitment.orders import apply_orders
from gridzoo.tasks.unit_commitment.planners import play_day
from gridzoo.tasks.unit_commitment.plays import plays_of
from gridzoo.tasks.unit_commitment.rows import StoredPlay

# Chosen by the return on `train`. Power is in quarters of the fleet's capacity, as in the observation.
_MARGIN = 0.75
_MARGIN_PER_RENEWABLE = 0.43
_MARGIN_PER_RISE = 1.25  # of the net load, into the next hour
# By the hour: it discharges where the net load is within this of its peak to come, and charges below. The band is wide
# at midnight, when no forecast error has been seen and few plants can start.
_BATTERY_BAND = np.linspace(1.06, 0.17, HOURS)
_BATTERY_SLOPE = 3.3  # of its power, for each quarter of capacity
_HALF_THE_FLEET = 2


def priority_list(state: CommitmentState) -> Ints:
    """Plants run, cheapest first, until they cover the forecast and a margin. The battery shaves the coming peak."""
    seen = observe(state.day, state.operation).view(FEATURES.dtype)[:, 0]
    hours = state.operation.hour[:, None] + np.arange(seen["net_load"].shape[1])
    is_today = hours < HOURS
    net_load = (seen["net_load"] + _HALF_THE_FLEET) * is_today
    rise = np.diff(net_load, append=net_load[:, -1:]).clip(0)
    needed = net_load + _MARGIN + _MARGIN_PER_RENEWABLE * seen["renewables"] + _MARGIN_PER_RISE * rise
    hours_run = _hours_run(seen["plants"], state.day.plants.lead_hours, needed * is_today)
    return np.hstack([_as_allowed(state, hours_run), _battery_levels(net_load, hours)])


def _hours_run(plants: np.ndarray, lead_hours: Ints, needed: Floats) -> Ints:
    """An idle plant starts for the first hour that needs it. A running one stays through a lull, a slow one longer."""
    order = plants["price"].argsort(axis=1, kind="stable")
    capacity = pick((plants["size"].astype(np.float64) / 2) ** 2, order)
    cheaper = place(capacity.cumsum(axis=1) - capacity, order)
    is_needed = needed[:, None] > cheaper[..., None]  # (batch, units, hours ahead)
    ahead = np.arange(needed.shape[1])
    lead = lead_hours[..., None]
    if_running = ((ahead + 1) * (is_needed & (ahead < STEP_HOURS + 2 * lead))).max(axis=2)
    if_idle = ((lead + STEP_HOURS - ahead) * (is_needed & (ahead >= lead))).max(axis=2)
    return np.where(plants["is_on"] > 0, if_running, if_idle).clip(0, STEP_HOURS)


def _as_allowed(state: CommitmentState, hours_run: Ints) -> Ints:
    """The choices that act alike and that the masks allow, since a masked policy can imitate no others."""
    table = change_hours(state.day, state.operation)
    is_allowed = allowed_choices(state.day, state.operation)[:, : table[0].size].reshape(table.shape)
    return (is_allowed & (table == np.take_along_axis(table, hours_run[..., None], axis=2))).argmax(axis=2)


def _battery_levels(net_load: Floats, hours: Ints) -> Ints:
    peak_to_come = np.maximum.accumulate(net_load[:, ::-1], axis=1)[:, ::-1]
    threshold = peak_to_come - _BATTERY_BAND.take(hours, mode="clip")
    flow = (_BATTERY_SLOPE * (net_load - threshold))[:, :STEP_HOURS].clip(-1, 1)
    return np.rint((flow + 1) / 2 * (BATTERY_CHOICES - 1)).astype(np.int64)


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
