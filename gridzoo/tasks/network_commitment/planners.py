"""What takes a solver: the bound, the perfect-foresight plan, and the plan that an operator makes as the day goes.

Each is worked out once for a day, or read from the store. As a baseline, a plan gives the action of its own play.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.grid.horizon import Horizon
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.solvers.problems.day import Rules, optimal_day
from gridzoo.solvers.problems.results import ScheduleResult
from gridzoo.tasks.network_commitment.baselines import reserve_mw, rule_numbers
from gridzoo.tasks.network_commitment.dynamics import DayState, run_hour, store_levels
from gridzoo.tasks.network_commitment.system import expected
from gridzoo.tasks.network_days import HOURS

ROLLING_HOURS = 4
# A quick search near the relaxation is kept if it is proved within these shares of the best. Most are far closer.
_REFERENCE_GAP = 0.02
_ROLLING_GAP = 0.1
_ROLLING_RESERVE = 1.0  # times the rule's, unless one is stored
_ROUNDINGS = np.array([0.5, 0.999, 0.75, 0.25])  # added to a store's level, before it is rounded down


def day_key(state: DayState, row: int, name: str) -> tuple[Any, ...]:
    return name, int(state.day[row]), state.trip_hour[row].tobytes()


def _for_each_day(state: DayState, name: str, work: Callable[[DayState], Any]) -> np.ndarray:
    known = state.system.known
    keys = [day_key(state, row, name) for row in range(len(state))]
    for row, key in enumerate(keys):
        if key not in known:
            known[key] = work(DayState.at_midnight(state.system, state.day[[row]], state.trip_hour[[row]]))
    return np.array([known[key] for key in keys])


def have_bounds(state: DayState) -> bool:
    return all(day_key(state, row, "bound") in state.system.known for row in range(len(state)))


def bounds(state: DayState) -> Floats:
    """(batch,): no play of each day costs less."""
    bound = _for_each_day(state, "bound", lambda start: perfect_foresight(start, "relaxed").cost)
    if (bound < 0).any():
        raise InputError(f"a day on {state.system.network.name} can cost less than nothing, so it has no score")
    return bound


def reference(state: DayState) -> Ints:
    return _at_this_hour(state, "reference", lambda start: actions_for(start, perfect_foresight(start, "whole")))


def rolling(state: DayState) -> Ints:
    reserve = state.system.tuned.get("rolling", _ROLLING_RESERVE)
    return _at_this_hour(state, "rolling", lambda start: rolling_play(start, reserve)[0])


def _at_this_hour(state: DayState, name: str, work: Callable[[DayState], Ints]) -> Ints:
    return _for_each_day(state, name, work)[np.arange(len(state)), np.minimum(state.hour, HOURS - 1)]


def perfect_foresight(start: DayState, commitment: Any, gap: float = _REFERENCE_GAP) -> ScheduleResult:
    """Of a batch of one. It allows all that the simulator does, and any flow of a store."""
    rules = _rules(start, start.trip_hour[0], commitment=commitment, gap=gap)
    return _solved(start.system.days.horizon(int(start.day[0])), rules)


def actions_for(start: DayState, plan: ScheduleResult) -> Ints:
    """(hours, entries): its commitment, with the stores' flows rounded to levels in the way that costs least."""
    actions = np.array([_as_actions(start, plan, rounding) for rounding in _ROUNDINGS])
    state = start[np.zeros(len(actions), dtype=np.int64)]
    for hour in range(HOURS):
        state = run_hour(state, actions[:, hour])
    return actions[state.total_cost.argmin()]


def rolling_play(state: DayState, reserve: float) -> tuple[Ints, float]:
    """The actions and the cost of a batch of one. Its `reserve` is a multiple of the rule's."""
    actions: list[Ints] = []
    while state.hour[0] < HOURS:
        headroom_mw = reserve * reserve_mw(state, rule_numbers(state.system))[0, : HOURS - state.hour[0]]
        seen_trips = np.where(state.has_tripped[0], 0, HOURS)
        rules = _rules(state, seen_trips, commitment="whole", gap=_ROLLING_GAP, reserve_mw=headroom_mw)
        for action in _as_actions(state, _solved(_as_expected(state), rules), _ROUNDINGS[0])[:ROLLING_HOURS]:
            state = run_hour(state, action[None])
            actions.append(action)
    return np.array(actions), float(state.total_cost[0])


def _rules(state: DayState, thermal_trips: Ints, **others: Any) -> Rules:
    system = state.system
    trip_period = np.full(system.network.n_units, HOURS)
    trip_period[system.thermal] = thermal_trips
    return Rules(
        shed_price=SHED_PRICE,
        spill_price=DUMP_PRICE,
        refill_price=system.refill_price,
        refill_mwh=system.network.storage.initial_mwh,
        trip_period=trip_period,
        **others,
    )


def _solved(horizon: Horizon, rules: Rules) -> ScheduleResult:
    plan = optimal_day(horizon, rules)
    if not plan.feasible:
        raise InputError(f"{horizon.network.name} has a day with no schedule: its links or phase shifters force a flow")
    return plan


def _as_expected(state: DayState) -> Horizon:
    """The rest of the day, from where it stands, on the forecast as the errors so far have moved it."""
    system = state.system
    hour = int(state.hour[0])
    horizon = Horizon.of(system.network, system.days.periods(int(state.day[0]))[hour:], forecast=True)

    def ahead(table: Callable[..., Floats]) -> Floats:
        day_ahead_mw, actual_mw = (table(state.day, forecast=each).swapaxes(1, 2) for each in (True, False))
        return expected(day_ahead_mw, actual_mw, state.hour)[0].T[: HOURS - hour]

    initial_hours = horizon.commitment.initial_hours.copy()
    initial_hours[system.thermal] = state.status_hours[0]
    return replace(
        horizon,
        load_mw=ahead(system.load_mw),
        pmax_mw=np.minimum(ahead(system.available_mw), system.network.fleet.pmax_mw),
        ramps=replace(horizon.ramps, initial_mw=state.output_mw[0]),
        commitment=replace(horizon.commitment, initial_hours=initial_hours),
        storage=replace(horizon.storage, initial_mwh=state.stored_mwh[0]),
    )


def _as_actions(state: DayState, plan: ScheduleResult, rounding: float) -> Ints:
    levels = np.floor(store_levels(state.system.network.storage, plan.storage_mw) + rounding)
    return np.hstack([plan.on[:, state.system.thermal], levels]).astype(np.int8)
