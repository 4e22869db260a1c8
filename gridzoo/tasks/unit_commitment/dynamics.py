"""The state of a day, and running it hour by hour on its standing plans."""

from collections import namedtuple
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.grid.fleet import segment_cost
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, NEVER, RENEWABLES, CommitmentDay

_LONG_AGO = -999  # the hour of a change that no minimum time still follows
_ERROR_MEMORY = 0.85  # the share of a forecast error that is expected to last another hour
_BLEND_HOURS = 6


@dataclass(frozen=True, eq=False)
class Operation(Batch):
    """How far a day has come, and the plans for the rest. All of it is known to the operator."""

    hour: Ints  # the next to run
    schedule: Bools  # (batch, units, hours): what ran before `hour`, and the plan from then on
    battery_plan_mw: Floats  # (batch, hours), positive when it discharges
    is_on: Bools  # (batch, units), in the hour before
    output_mw: Floats
    changed_hour: Ints  # when each unit last started or stopped
    free_hour: Ints  # when its minimum time up or down ends
    has_tripped: Bools
    stored_mwh: Floats
    running_cost: Floats  # so far: fuel, start-ups and dumping
    shed_mwh: Floats

    @classmethod
    def at_midnight(cls, day: CommitmentDay) -> Self:
        count = len(day)
        return cls(
            hour=np.zeros(count, dtype=np.int64),
            schedule=day.initially_on[..., None].repeat(HOURS, axis=2),
            battery_plan_mw=np.zeros((count, HOURS)),
            is_on=day.initially_on,
            output_mw=day.initial_output_mw,
            changed_hour=np.full(day.initially_on.shape, _LONG_AGO),
            free_hour=np.full(day.initially_on.shape, _LONG_AGO),
            has_tripped=~day.plants.fleet.present,
            stored_mwh=day.initial_charge * day.battery.energy_mwh,
            running_cost=np.zeros(count),
            shed_mwh=np.zeros(count),
        )

    @property
    def total_cost(self) -> Floats:
        return self.running_cost + SHED_PRICE * self.shed_mwh


@dataclass(frozen=True, eq=False)
class CommitmentState(Batch):
    day: CommitmentDay
    operation: Operation
    reference: np.ndarray  # (batch,): the `Reference` that each day's row stores, or None


class HourlyDispatch(NamedTuple):
    """What happened in some hours. Arrays are (hours, batch), and the first two then have units."""

    is_on: Bools
    output_mw: Floats
    battery_mw: Floats
    renewable_mw: Floats
    shed_mw: Floats
    dump_mw: Floats
    price: Floats  # $/MWh of the last MW, with the commitment and the battery held


def arrays_by_name(day: CommitmentDay, operation: Operation) -> dict[str, Any]:
    """Compiled loops cannot take dataclasses. Each picks its fields from these, and names them again once inside,
    since a named tuple is slower to pass than a plain one."""
    return {**vars(day), **vars(day.plants), **vars(day.plants.fleet), **vars(day.battery), **vars(operation)}


_System = namedtuple(
    "_System",
    "actual_mw trip_hour merit_order "
    "ramp_mw start_cap_mw stop_cap_mw min_up_hours min_down_hours startup_cost "
    "bus pmin_mw pmax_mw cost_at_pmin segment_mw segment_price "
    "energy_mwh efficiency "
    "hour schedule battery_plan_mw is_on output_mw changed_hour free_hour has_tripped stored_mwh "
    "running_cost shed_mwh",
)
_pick_system = itemgetter(*_System._fields)


def run_hours(day: CommitmentDay, operation: Operation, count: int) -> tuple[Operation, HourlyDispatch]:
    """The next `count` hours. Any past the end of the day are empty."""
    after = Operation(*[array.copy() for array in vars(operation).values()])
    dispatch = HourlyDispatch(*_run(_pick_system(arrays_by_name(day, after)), count))
    return after, dispatch


@compiled
def _run(arrays: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    """Moves the operation on in place, and returns the fields of an `HourlyDispatch`."""
    system = _System(*arrays)
    n_days, n_units = system.is_on.shape
    ran = np.zeros((count, n_days, n_units), dtype=np.bool_)
    outputs_mw = np.zeros((count, n_days, n_units))
    battery_mw, renewable_mw, shed_mw, dump_mw, price = np.zeros((5, count, n_days))
    low_mw = np.zeros((n_days, n_units))
    open_mw = np.zeros(system.segment_mw.shape)  # the part of each segment that is within its unit's range
    thermal_mw = np.zeros((n_days, 1))  # what the plants are asked for
    for step in range(count):
        # No comprehension here: with one, numba takes the writes to `system` for dead code and drops them.
        running: Any = np.flatnonzero(system.hour < HOURS)
        for row in running:
            hour = system.hour[row]
            least_mw = _commit_units(system, row, hour, low_mw, open_mw)
            battery_mw[step, row] = _run_battery(system, row, hour)
            missing_mw = system.actual_mw[row, DEMAND, hour] - battery_mw[step, row] - least_mw
            dump_mw[step, row] = max(-missing_mw, 0.0)
            renewable_mw[step, row] = min(max(missing_mw, 0.0), system.actual_mw[row, RENEWABLES, hour])
            thermal_mw[row, 0] = least_mw + missing_mw - renewable_mw[step, row]
        output_mw, last_raised = fill_in_order(system.merit_order, low_mw, open_mw, system.bus, thermal_mw)
        for row in running:
            short_mw = thermal_mw[row, 0]
            for unit in range(n_units):
                ran[step, row, unit] = system.is_on[row, unit]
                outputs_mw[step, row, unit] = system.output_mw[row, unit] = output_mw[row, unit]
                short_mw -= output_mw[row, unit]
                above_mw = output_mw[row, unit] - system.pmin_mw[row, unit]
                fuel_cost = segment_cost(above_mw, system.segment_mw, system.segment_price, row, unit)
                system.running_cost[row] += system.is_on[row, unit] * (system.cost_at_pmin[row, unit] + fuel_cost)
            last = last_raised[row]
            if short_mw > 1e-6:
                shed_mw[step, row] = short_mw
                price[step, row] = SHED_PRICE
            elif dump_mw[step, row] > 0:
                price[step, row] = -DUMP_PRICE
            elif output_mw[row, last] > low_mw[row, last]:  # or else free renewables are marginal
                above_mw = output_mw[row, last] - system.pmin_mw[row, last]
                for segment in range(open_mw.shape[2]):
                    if min(above_mw, system.segment_mw[row, last, segment]) > 1e-9:
                        price[step, row] = system.segment_price[row, last, segment]
                    above_mw -= system.segment_mw[row, last, segment]
            system.running_cost[row] += DUMP_PRICE * dump_mw[step, row]
            system.hour[row] += 1
    for row in range(n_days):
        system.shed_mwh[row] += shed_mw[:, row].sum()
    return ran, outputs_mw, battery_mw, renewable_mw, shed_mw, dump_mw, price


@inlined
def _commit_units(system: _System, row: int, hour: int, low_mw: Floats, open_mw: Floats) -> float:
    """Trips, starts and stops the units, and writes down their ranges. Returns the least that they can give."""
    least_mw = 0.0
    for unit in range(low_mw.shape[1]):
        if system.trip_hour[row, unit] == hour:
            system.has_tripped[row, unit] = True
            system.schedule[row, unit, hour:] = False
        runs = system.schedule[row, unit, hour]
        low, high = _range_mw(system, row, unit, hour) if runs else (0.0, 0.0)
        low_mw[row, unit] = low
        least_mw += low
        start_mw = system.pmin_mw[row, unit]
        for segment in range(open_mw.shape[2]):
            end_mw = start_mw + system.segment_mw[row, unit, segment]
            open_mw[row, unit, segment] = max(min(high, end_mw) - max(low, start_mw), 0.0)
            start_mw = end_mw
        if runs != system.is_on[row, unit]:
            system.is_on[row, unit] = runs
            system.changed_hour[row, unit] = hour
            system.free_hour[row, unit] = hour + (system.min_up_hours if runs else system.min_down_hours)[row, unit]
            system.running_cost[row] += runs * system.startup_cost[row, unit]
    return least_mw


@inlined
def _range_mw(system: _System, row: int, unit: int, hour: int) -> tuple[float, float]:
    """Of a unit that runs in this hour."""
    low, high = system.pmin_mw[row, unit], system.start_cap_mw[row, unit]
    if system.is_on[row, unit]:
        low = max(low, system.output_mw[row, unit] - system.ramp_mw[row, unit])
        high = system.output_mw[row, unit] + system.ramp_mw[row, unit]
    if hour + 1 < HOURS and not system.schedule[row, unit, hour + 1]:
        high = min(high, system.stop_cap_mw[row, unit])
    high = max(min(high, system.pmax_mw[row, unit]), system.pmin_mw[row, unit])
    return min(low, high), high  # the cap before a stop beats the ramp


@inlined
def _run_battery(system: _System, row: int, hour: int) -> float:
    """It follows its plan as far as its charge allows. Returns its flow in MW."""
    efficiency = system.efficiency[row]
    room_mwh = system.energy_mwh[row] - system.stored_mwh[row]
    flow_mw = min(max(system.battery_plan_mw[row, hour], -room_mwh / efficiency), system.stored_mwh[row] * efficiency)
    system.stored_mwh[row] -= flow_mw / efficiency if flow_mw > 0 else flow_mw * efficiency
    return flow_mw


def forecast_mw(day: CommitmentDay, hour: Ints) -> Floats:
    """(batch, 2, hours), as known at `hour`: the past as it was, then the day-ahead forecast plus the last error seen,
    which fades. A published row blends the true future into the day-ahead one instead, as its reference saw it."""
    return _forecast_mw(day.day_ahead_mw, day.actual_mw, day.blends_forecast, hour)


@compiled
def _forecast_mw(day_ahead_mw: Floats, actual_mw: Floats, blends: Bools, now: Ints) -> Floats:
    known_mw = actual_mw.copy()
    for row, first in enumerate(now):
        for series in (DEMAND, RENEWABLES):
            ahead_mw = day_ahead_mw[row, series]
            error_mw = actual_mw[row, series, first - 1] - ahead_mw[first - 1] if first else 0.0
            for hour in range(first, HOURS):
                if blends[row]:
                    weight = min((hour - first) / _BLEND_HOURS, 1.0)
                    known_mw[row, series, hour] += weight * (ahead_mw[hour] - actual_mw[row, series, hour])
                else:
                    error_mw *= _ERROR_MEMORY
                    known_mw[row, series, hour] = max(ahead_mw[hour] + error_mw, 0.0)
    return known_mw


def as_foreseen(day: CommitmentDay, hour: Ints) -> CommitmentDay:
    """The day as the operator expects it at `hour`: the forecast comes true, and nothing more trips."""
    trip_hour = np.where(day.trip_hour < hour[:, None], day.trip_hour, NEVER)
    return replace(day, actual_mw=forecast_mw(day, hour), trip_hour=trip_hour)
