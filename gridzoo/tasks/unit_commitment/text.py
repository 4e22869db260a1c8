"""What an operator is told. Nothing here reads an hour that has not passed, but through the forecast."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gridzoo.core.batch import Bools
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.unit_commitment.day import HOURS, STEP_HOURS, Day
from gridzoo.tasks.unit_commitment.dynamics import Operation, forecast_mw

RULES = f"""\
You commit the plants of a power system for one day, hours 0 to 23, and decide every {STEP_HOURS} hours. Each plant \
has a standing on/off schedule and the battery a standing plan, which hold until you change them. Each hour, the \
plants that are on are dispatched at least cost within their ranges and ramps, after the free renewables. A plant \
gives little more than its minimum in its first hour and in its last. The battery follows its plan (positive MW \
discharges) as far as its charge allows, even in a shortage. Forecasts err, and plants may trip without warning, for \
the rest of the day. Shed as little as you can, and keep the cost of fuel, start-ups and dumping low."""


def _table(header: str, rows: Iterable[Sequence[Any]]) -> str:
    cells = ((f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows)
    return "\n".join([header, *map(", ".join, cells)])


def system_text(day: Day) -> str:
    labels, plants, fleet, battery = day.labels[0], day.plants, day.plants.fleet, day.battery
    limits = fleet.pmin_mw, fleet.pmax_mw, plants.ramp_mw, plants.min_up_hours, plants.min_down_hours, plants.lead_hours
    costs = plants.startup_cost.round(), fleet.cost_at_pmin.round(), day.full_load_price.round(2)
    units = _table(
        "id, kind, min MW, max MW, ramp MW/h, min up h, min down h, notice to start h, start-up $, $/h at min, "
        "average $/MWh at max",
        zip(labels.unit_ids, labels.unit_kinds, *(column[0].tolist() for column in limits + costs), strict=False),
    )
    return (
        f"Area {labels.area}, {labels.date}. Steps of {STEP_HOURS} hours.\n{units}\n"
        f"Battery: {battery.power_mw[0]:g} MW, {battery.energy_mwh[0]:g} MWh, {battery.efficiency[0]:.0%} efficient "
        f"each way.\nShed load costs {SHED_PRICE:g} $/MWh, and dumped surplus {DUMP_PRICE:g} $/MWh."
    )


def forecast_text(day: Day, operation: Operation) -> str:
    demand_mw, renewable_mw = forecast_mw(day, operation.hour)[0]
    columns = np.rint([demand_mw, renewable_mw, demand_mw - renewable_mw]).astype(int)
    table = _table("hour, demand MW, renewables MW, net load MW", zip(range(HOURS), *columns, strict=True))
    return f"Forecast at hour {operation.hour[0]}. Earlier hours are as they were.\n{table}"


def status_text(day: Day, operation: Operation) -> str:
    now, lines = int(operation.hour[0]), []
    for unit, name in enumerate(day.labels[0].unit_ids):
        is_on, changed_hour = operation.is_on[0, unit], operation.changed_hour[0, unit]
        if operation.has_tripped[0, unit]:
            lines.append(f"{name}: tripped at hour {day.trip_hour[0, unit]}")
            continue
        earliest = max(operation.free_hour(day)[0, unit], now + (0 if is_on else day.plants.lead_hours[0, unit]))
        state = f"on at {operation.output_mw[0, unit]:.0f} MW" if is_on else "off"
        lines.append(
            f"{name}: {state} since {f'hour {changed_hour}' if changed_hour >= 0 else 'yesterday'}; earliest "
            f"{'stop' if is_on else 'new start'} {earliest if earliest < HOURS else 'tomorrow'}; "
            f"scheduled on {_ranges(operation.schedule[0, unit], now)}"
        )
    plan = {
        hour: flow_mw for hour, flow_mw in enumerate(operation.battery_plan_mw[0].tolist()) if hour >= now and flow_mw
    }
    return "\n".join(
        [
            f"Hour {now}. Cost so far {operation.total_cost[0]:,.0f} $, with {operation.shed_mwh[0]:.1f} MWh shed.",
            f"Battery: {operation.stored_mwh[0]:.0f} MWh stored; plan in MW by hour {plan}",
            *lines,
        ]
    )


def _ranges(schedule: Bools, now: int) -> list[list[int]]:
    """Half-open, as orders take them."""
    edges = np.flatnonzero(np.diff(schedule[now:], prepend=False, append=False)) + now
    return edges.reshape(-1, 2).tolist()
