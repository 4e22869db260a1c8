"""Running a day hour by hour on its standing plans."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, NEVER, RENEWABLES, Day

LONG_AGO = -999  # the hour of a change that no minimum time still follows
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
    has_tripped: Bools
    stored_mwh: Floats
    running_cost: Floats  # so far: fuel, start-ups and dumping
    shed_mwh: Floats

    @classmethod
    def at_midnight(cls, day: Day) -> "Operation":
        count, on = len(day), day.initially_on
        return cls(
            np.zeros(count, dtype=np.int64),
            on[..., None].repeat(HOURS, axis=2),
            np.zeros((count, HOURS)),
            on,
            day.initial_output_mw,
            np.full(on.shape, LONG_AGO),
            ~day.plants.fleet.present,
            day.initial_charge * day.battery.energy_mwh,
            np.zeros(count),
            np.zeros(count),
        )

    @property
    def total_cost(self) -> Floats:
        return self.running_cost + SHED_PRICE * self.shed_mwh

    def free_hour(self, day: Day) -> Ints:
        """(batch, units): when each unit's minimum time up or down ends."""
        return self.changed_hour + np.where(self.is_on, day.plants.min_up_hours, day.plants.min_down_hours)


class Hours(NamedTuple):
    """What happened in some hours. Arrays are (hours, batch), and then units."""

    is_on: Bools
    output_mw: Floats
    battery_mw: Floats
    renewable_mw: Floats
    shed_mw: Floats
    dump_mw: Floats
    price: Floats  # $/MWh of the last MW, with the commitment and the battery held
    running_cost: Floats  # fuel, start-ups and dumping


def run_hours(day: Day, operation: Operation, count: int) -> tuple[Operation, Hours]:
    """The next `count` hours. Any past the end of the day are empty."""
    plants, fleet, now = day.plants, day.plants.fleet, operation
    carried = (
        now.schedule.copy(),
        now.is_on.copy(),
        now.output_mw.copy(),
        now.changed_hour.copy(),
        now.stored_mwh.copy(),
    )
    schedule, is_on, output_mw, changed_hour, stored_mwh = carried
    limits = fleet.pmin_mw, fleet.pmax_mw, plants.ramp_mw, plants.start_cap_mw, plants.stop_cap_mw
    costs = fleet.cost_at_pmin, fleet.segment_mw, fleet.segment_price, day.merit_order, plants.startup_cost
    battery = now.battery_plan_mw, day.battery.energy_mwh, day.battery.efficiency
    hours = Hours(*_run(count, now.hour, day.actual_mw, day.trip_hour, carried, limits, costs, battery))
    running_cost = now.running_cost + hours.running_cost.sum(axis=0)
    hour = np.minimum(now.hour + count, HOURS)
    has_tripped, shed_mwh = now.has_tripped | (day.trip_hour < hour[:, None]), now.shed_mwh + hours.shed_mw.sum(axis=0)
    units = is_on, output_mw, changed_hour, has_tripped
    return Operation(hour, schedule, now.battery_plan_mw, *units, stored_mwh, running_cost, shed_mwh), hours


@compiled
def _run(
    count: int,
    first_hour: Ints,
    actual_mw: Floats,
    trip_hour: Ints,
    carried: tuple[Bools, Bools, Floats, Ints, Floats],
    limits: tuple[Floats, Floats, Floats, Floats, Floats],
    costs: tuple[Floats, Floats, Floats, Ints, Floats],
    battery: tuple[Floats, Floats, Floats],
) -> tuple[Bools, Floats, Floats, Floats, Floats, Floats, Floats, Floats]:
    """The fields of `Hours`. The `carried` arrays move on in place."""
    schedule, is_on, output_mw, changed_hour, stored_mwh = carried
    cost_at_pmin, segment_mw, segment_price, merit_order, startup_cost = costs
    (n_days, n_units), pmin_mw, (plan_mw, energy_mwh, efficiency) = is_on.shape, limits[0], battery
    ran, outputs_mw = np.zeros((count, n_days, n_units), dtype=np.bool_), np.zeros((count, n_days, n_units))
    battery_mw, renewable_mw, shed_mw, dump_mw, price, cost = np.zeros((6, count, n_days))
    low_mw, open_mw = np.zeros((n_days, n_units)), np.zeros(segment_mw.shape)
    thermal_mw, one_island = np.zeros((n_days, 1)), np.zeros((n_days, n_units), dtype=np.int64)
    for step in range(count):
        running: Any = np.flatnonzero(first_hour + step < HOURS)
        for row in running:
            hour, least_mw = first_hour[row] + step, 0.0
            for unit in range(n_units):
                if trip_hour[row, unit] == hour:
                    schedule[row, unit, hour:] = False
                low, high = _range_mw(row, unit, hour, schedule, is_on, output_mw, limits)
                low_mw[row, unit], least_mw, edge_mw = low, least_mw + low, pmin_mw[row, unit]
                for segment in range(segment_mw.shape[2]):
                    end_mw = edge_mw + segment_mw[row, unit, segment]
                    open_mw[row, unit, segment], edge_mw = max(min(high, end_mw) - max(low, edge_mw), 0.0), end_mw
                if schedule[row, unit, hour] != is_on[row, unit]:
                    is_on[row, unit], changed_hour[row, unit] = schedule[row, unit, hour], hour
                    cost[step, row] += is_on[row, unit] * startup_cost[row, unit]
            room_mwh = energy_mwh[row] - stored_mwh[row]
            flow_mw = min(max(plan_mw[row, hour], -room_mwh / efficiency[row]), stored_mwh[row] * efficiency[row])
            stored_mwh[row] -= flow_mw / efficiency[row] if flow_mw > 0 else flow_mw * efficiency[row]
            missing_mw = actual_mw[row, DEMAND, hour] - flow_mw - least_mw
            battery_mw[step, row], dump_mw[step, row] = flow_mw, max(-missing_mw, 0.0)
            renewable_mw[step, row] = min(max(missing_mw, 0.0), actual_mw[row, RENEWABLES, hour])
            thermal_mw[row, 0] = least_mw + missing_mw - renewable_mw[step, row]
        filled_mw, last_unit = fill_in_order(merit_order, low_mw, open_mw, one_island, thermal_mw)
        for row in running:
            short_mw, last = thermal_mw[row, 0], last_unit[row]
            for unit in range(n_units):
                ran[step, row, unit], short_mw = is_on[row, unit], short_mw - filled_mw[row, unit]
                output_mw[row, unit] = outputs_mw[step, row, unit] = filled_mw[row, unit]
                cost[step, row] += is_on[row, unit] * cost_at_pmin[row, unit]
                above_mw = filled_mw[row, unit] - pmin_mw[row, unit]
                for segment in range(segment_mw.shape[2]):
                    used_mw = min(max(above_mw, 0.0), segment_mw[row, unit, segment])
                    cost[step, row] += used_mw * segment_price[row, unit, segment]
                    if unit == last and used_mw > 1e-9 and filled_mw[row, unit] > low_mw[row, unit]:
                        price[step, row] = segment_price[row, unit, segment]  # or else free renewables are marginal
                    above_mw -= used_mw
            cost[step, row] += DUMP_PRICE * dump_mw[step, row]
            if short_mw > 1e-6:
                shed_mw[step, row], price[step, row] = short_mw, SHED_PRICE
            elif dump_mw[step, row] > 0:
                price[step, row] = -DUMP_PRICE
    return ran, outputs_mw, battery_mw, renewable_mw, shed_mw, dump_mw, price, cost


@inlined
def _range_mw(
    row: int, unit: int, hour: int, schedule: Bools, was_on: Bools, output_mw: Floats, limits: tuple[Floats, ...]
) -> tuple[float, float]:
    if not schedule[row, unit, hour]:
        return 0.0, 0.0
    pmin_mw, pmax_mw, ramp_mw, start_cap_mw, stop_cap_mw = limits
    low, high = pmin_mw[row, unit], min(pmax_mw[row, unit], start_cap_mw[row, unit])
    if was_on[row, unit]:
        low = max(low, output_mw[row, unit] - ramp_mw[row, unit])
        high = min(pmax_mw[row, unit], output_mw[row, unit] + ramp_mw[row, unit])
    if hour + 1 < HOURS and not schedule[row, unit, hour + 1]:
        high = min(high, stop_cap_mw[row, unit])
    high = max(high, pmin_mw[row, unit])
    return min(low, high), high  # the cap before a stop beats the ramp


def forecast_mw(day: Day, hour: Ints) -> Floats:
    """(batch, 2, hours), as known at `hour`: the past as it was, then the day-ahead forecast plus the last error seen,
    which fades. A published row blends the true future into the day-ahead one instead, as its reference saw it."""
    return _forecast_mw(day.day_ahead_mw, day.actual_mw, day.blends_forecast, hour)


@compiled
def _forecast_mw(day_ahead_mw: Floats, actual_mw: Floats, blends: Bools, now: Ints) -> Floats:
    known_mw = actual_mw.copy()
    for row in range(len(now)):
        for series in range(2):
            ahead_mw, seen = day_ahead_mw[row, series], now[row] - 1
            error_mw = actual_mw[row, series, seen] - ahead_mw[seen] if seen >= 0 else 0.0
            for hour in range(now[row], HOURS):
                if blends[row]:
                    weight = min((hour - now[row]) / _BLEND_HOURS, 1.0)
                    known_mw[row, series, hour] += weight * (ahead_mw[hour] - actual_mw[row, series, hour])
                else:
                    error_mw *= _ERROR_MEMORY
                    known_mw[row, series, hour] = max(ahead_mw[hour] + error_mw, 0.0)
    return known_mw


def as_foreseen(day: Day, hour: Ints) -> Day:
    """The day as the operator expects it at `hour`: the forecast comes true, and nothing more trips."""
    trip_hour = np.where(day.trip_hour < hour[:, None], day.trip_hour, NEVER)
    return replace(day, actual_mw=forecast_mw(day, hour), trip_hour=trip_hour)
