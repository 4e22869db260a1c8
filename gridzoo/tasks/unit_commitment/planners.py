"""The policies that plan with the MILP, and the lower bound. Each works on one day, and gives orders as anyone does."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gridzoo.solvers.problems.commitment import CommitmentProblem, plan_commitment
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, RENEWABLES, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import Operation, as_foreseen, run_hours
from gridzoo.tasks.unit_commitment.orders import CommitmentOrder, apply_orders, orders_for, starts_of

Play = dict[str, Any]  # "cost", "shed_mwh" and "actions", as in a published row's reference
Planner = Callable[[CommitmentDay, Operation], list[CommitmentOrder]]


def _problem(day: CommitmentDay, operation: Operation, reserve_level: int, end_hour: int = HOURS) -> CommitmentProblem:
    """The hours up to `end_hour`, with all that `day` holds taken as known."""
    now = int(operation.hour[0])
    hours = np.arange(now, end_hour)
    plants = day.plants.map_arrays(lambda array: array[0])
    has_notice = hours >= now + plants.lead_hours[:, None]
    return CommitmentProblem(
        plants=plants,
        battery=day.battery.map_arrays(lambda array: array[0]),
        demand_mw=day.actual_mw[0, DEMAND, hours],
        renewable_mw=day.actual_mw[0, RENEWABLES, hours],
        was_on=operation.is_on[0],
        last_output_mw=operation.output_mw[0],
        stored_mwh=operation.stored_mwh[0],
        held_hours=operation.free_hour[0] - now,
        may_start=has_notice | starts_of(operation.schedule[0], operation.is_on[0], now)[:, : len(hours)],
        is_available=plants.fleet.present[:, None] & (hours < day.trip_hour[0, :, None]),
        reserve_level=reserve_level,
    )


def _on_forecast(
    day: CommitmentDay, operation: Operation, reserve_level: int, horizon_hours: int = HOURS
) -> list[CommitmentOrder]:
    now = int(operation.hour[0])
    problem = _problem(as_foreseen(day, operation.hour), operation, reserve_level, min(now + horizon_hours, HOURS))
    plan = plan_commitment(problem)
    rest = (0, HOURS - now - len(plan.battery_mw))  # past the horizon, each unit holds its last state
    return orders_for(day, operation, np.pad(plan.is_on, ((0, 0), rest), "edge"), np.pad(plan.battery_mw, rest))


def _with_hindsight(day: CommitmentDay, operation: Operation) -> list[CommitmentOrder]:
    problem = _problem(day, operation, reserve_level=0)
    plan = plan_commitment(problem)
    # A unit that is due to trip is told to go on as it was, so that no cap before a stop holds it back.
    states = np.column_stack([problem.was_on, plan.is_on])
    held = np.take_along_axis(states, problem.is_available.cumsum(axis=1), axis=1)
    return orders_for(day, operation, held, plan.battery_mw)


PLANNERS: dict[str, Planner] = {
    "rolling": partial(_on_forecast, reserve_level=1),
    "rolling2": partial(_on_forecast, reserve_level=2),
    "static": lambda day, operation: [] if operation.hour[0] else _on_forecast(day, operation, reserve_level=1),
    "myopic": partial(_on_forecast, reserve_level=1, horizon_hours=STEP_HOURS),
    "hindsight": lambda day, operation: [] if operation.hour[0] else _with_hindsight(day, operation),
    "nothing": lambda day, operation: [],
}


def play_day(day: CommitmentDay, planner: Planner) -> Play:
    """Only accepted orders are kept."""
    operation = Operation.at_midnight(day)
    actions = []
    for hour in range(0, HOURS, STEP_HOURS):
        orders = planner(day, operation)
        operation, statuses = apply_orders(day, operation, orders)
        accepted = [order for order, status in zip(orders, statuses, strict=True) if status.accepted]
        actions.append({"at": hour, "actions": accepted})
        operation, _ = run_hours(day, operation, STEP_HOURS)
    return {
        "cost": round(float(operation.total_cost[0]), 2),
        "shed_mwh": round(float(operation.shed_mwh[0]), 9),
        "actions": actions,
    }


def better_of(rolling: Play, rolling2: Play) -> Play:
    """The reference: less shed in whole MWh, and then the lower cost."""
    plays: tuple[Play, Play] = rolling | {"policy": "rolling"}, rolling2 | {"policy": "rolling2"}
    return min(plays, key=lambda play: (round(play["shed_mwh"]), play["cost"]))


def lower_bound(day: CommitmentDay) -> float:
    """A cost that no play beats: the solver's dual bound with perfect foresight, no reserve and no cap before a stop.

    That cap overrides the ramp, and it acts even if the stop is then cancelled or a trip comes first.
    So output may also fall freely in the last hour of each step, and in the hour before a trip.
    """
    next_hour = np.arange(1, HOURS + 1)
    free_fall = (next_hour < HOURS) & ((next_hour % STEP_HOURS == 0) | (next_hour == day.trip_hour[0, :, None]))
    plan = plan_commitment(replace(_problem(day, Operation.at_midnight(day), reserve_level=0), free_fall=free_fall))
    return float(np.floor(plan.cost_bound))
