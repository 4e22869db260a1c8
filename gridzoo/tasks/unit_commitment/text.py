"""What an operator is told. Nothing here reads an hour that has not passed, but through the forecast."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gridzoo.core.batch import Bools
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.unit_commitment.day import HOURS, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import Operation, forecast_mw

RULES = f"""\
You commit the plants of a power system for one day, hours 0 to 23, and decide every {STEP_HOURS} hours. Each plant \
has a standing on/off schedule and the battery a standing plan, which hold until you change them. Each hour, the \
plants that are on are dispatched at least cost within their ranges and ramps, after the free renewables. A plant \
gives little more than its minimum in its first hour and in its last. The battery follows its plan (positive MW \
discharges) as far as its charge allows, even in a shortage. Forecasts err, and plants may trip without warning, for \
the rest of the day. Shed as little as you can, and keep the cost of fuel, start-ups and dumping low."""


def as_table(header: str, rows: Iterable[Sequence[Any]]) -> str:
    cells = ((f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows)
    return "\n".join([header, *map(", ".join, cells)])


def system_text(day: CommitmentDay) -> str:
    labels = day.labels[0]
    plants = day.plants
    columns = {
        "min MW": plants.fleet.pmin_mw,
        "max MW": plants.fleet.pmax_mw,
        "ramp MW/h": plants.ramp_mw,
        "min up h": plants.min_up_hours,
        "min down h": plants.min_down_hours,
        "notice to start h": plants.lead_hours,
        "start-up $": plants.startup_cost.round(),
        "$/h at min": plants.fleet.cost_at_pmin.round(),
        "average $/MWh at max": day.full_load_price.round(2),
    }
    rows = zip(labels.unit_ids, labels.unit_kinds, *(column[0].tolist() for column in columns.values()), strict=False)
    units = as_table(", ".join(["id", "kind", *columns]), rows)
    return (
        f"Area {labels.area}, {labels.date}. Steps of {STEP_HOURS} hours.\n{units}\n"
        f"Battery: {day.battery.power_mw[0]:g} MW, {day.battery.energy_mwh[0]:g} MWh, "
        f"{day.battery.efficiency[0]:.0%} efficient each way.\n"
        f"Shed load costs {SHED_PRICE:g} $/MWh, and dumped surplus {DUMP_PRICE:g} $/MWh."
    )


def forecast_text(day: CommitmentDay, operation: Operation) -> str:
    demand_mw, renewable_mw = forecast_mw(day, operation.hour)[0]
    columns = np.rint([demand_mw, renewable_mw, demand_mw - renewable_mw]).astype(int)
    table = as_table("hour, demand MW, renewables MW, net load MW", zip(range(HOURS), *columns, strict=True))
    return f"Forecast at hour {operation.hour[0]}. Earlier hours are as they were.\n{table}"


def status_text(day: CommitmentDay, operation: Operation) -> str:
    now = int(operation.hour[0])
    plan = {hour: mw for hour, mw in enumerate(operation.battery_plan_mw[0].tolist()) if hour >= now and mw}
    return "\n".join(
        [
            f"Hour {now}. Cost so far {operation.total_cost[0]:,.0f} $, with {operation.shed_mwh[0]:.1f} MWh shed.",
            f"Battery: {operation.stored_mwh[0]:.0f} MWh stored; plan in MW by hour {plan}",
            *(f"{name}: {_unit_status(day, operation, unit, now)}" for unit, name in enumerate(day.labels[0].unit_ids)),
        ]
    )


def _unit_status(day: CommitmentDay, operation: Operation, unit: int, now: int) -> str:
    if operation.has_tripped[0, unit]:
        return f"tripped at hour {day.trip_hour[0, unit]}"
    is_on = operation.is_on[0, unit]
    state = f"on at {operation.output_mw[0, unit]:.0f} MW" if is_on else "off"
    since = f"hour {operation.changed_hour[0, unit]}" if operation.changed_hour[0, unit] >= 0 else "yesterday"
    earliest = max(operation.free_hour[0, unit], now + (0 if is_on else day.plants.lead_hours[0, unit]))
    return (
        f"{state} since {since}; earliest {'stop' if is_on else 'new start'} "
        f"{earliest if earliest < HOURS else 'tomorrow'}; scheduled on {_ranges(operation.schedule[0, unit], now)}"
    )


def _ranges(schedule: Bools, now: int) -> list[list[int]]:
    """Half-open, as orders take them."""
    edges = np.flatnonzero(np.diff(schedule[now:], prepend=False, append=False)) + now
    return edges.reshape(-1, 2).tolist()
