"""A day on a case as JSON holds it, and in words."""

import json
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.grid.interface import loading
from gridzoo.tasks.base import Instance
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseDay, CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.outlook import Outlook
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.unit_format import Number, describe_fleet, offer_rule, one_per_line

_LINES_SHOWN = 8


class CaseInstance(Schema):
    date: str
    load_scale_by_bus: list[Number] | None = None
    load_scale_by_hour: list[Number] | None = None


def read_day(system: System, instance: Instance) -> CaseDay:
    given = validated(CaseInstance, instance, "instance")
    dates = system.days.date.astype(str)
    number = np.flatnonzero(dates == given.date)
    if len(number) == 0:
        raise InputError(f"instance: the days run from {dates[0]} to {dates[-1]}, and {given.date!r:.40} is not one")

    def scale(name: str, count: int) -> Floats:
        values = getattr(given, name)
        if values is not None and len(values) != count:
            raise InputError(f"instance: {name} has {len(values)} values, and needs {count}")
        return np.ones((1, count)) if values is None else np.array([values])

    by_bus = scale("load_scale_by_bus", system.network.n_buses)
    return CaseDay.of(system, number, by_bus, scale("load_scale_by_hour", HOURS))


def describe_day(day: CaseDay) -> Instance:
    return {
        "date": str(day.system.days.date[day.number[0]]),
        "load_scale_by_bus": day.bus_scale[0].tolist(),
        "load_scale_by_hour": day.hour_scale[0].tolist(),
    }


def statement(day: CaseDay) -> str:
    system = day.system
    units = describe_fleet(system.fleet[None], "cost_per_mwh", "p_min_mw", "p_max_mw")
    ramps_mw = [system.over(name, system.days.periods(day.number[0], 0)) for name in ("ramp_up_mw", "ramp_down_mw")]
    for unit, up_mw, down_mw, is_renewable in zip(units, *ramps_mw, system.is_renewable, strict=True):
        unit |= {"ramp_up_mw": _plain(up_mw), "ramp_down_mw": _plain(down_mw), "renewable": bool(is_renewable)}
    stores = _records(system.network.storage, "energy_mwh", "charge_efficiency", "discharge_efficiency", "price")
    links = _records(system.network.links, "from_bus", "efficiency", "price")
    kinds = ["unit"] * len(units) + ["store"] * len(stores) + ["link"] * len(links)
    controls = [
        {"kind": kind, "bus": bus, **own}
        for kind, bus, own in zip(kinds, system.bus.tolist(), units + stores + links, strict=True)
    ]
    return (
        f"Dispatch a DC power grid of {system.network.n_buses} buses for {HOURS} hours, one hour at a time, at the "
        "least total cost. Each hour you set the power of every control inside its window, which follows from the hour "
        "before: a unit's output moves by at most its ramp (null is no limit), a renewable's is at most what the "
        "weather gives, and a store's stays within its energy. A store's power is positive as it discharges, and a "
        "link's flows from its from_bus to its bus. Every unit is on, and costs cost_per_mwh times its output."
        f"{offer_rule(units)} Energy left in a store at the end is worth nothing. If your powers miss the load, all "
        "units and stores shift by one share of their windows to meet it. The day fails if they cannot, or if a line "
        f"is overloaded, by more than 0.5 MW.\n\nControls, in order:\n{one_per_line(controls)}\n\n"
        f"Forecast of the whole load in each hour, in MW:\n{_listed(day.forecast_load_mw[0])}\n\n"
        f"Forecast of what all renewables can give, in MW:\n{_listed(day.forecast_renewables_mw[0])}"
    )


def situation(state: CaseState) -> str:
    if state.hour[0] >= HOURS:
        return ""
    seen = Outlook(state)
    system = state.system
    facts = {
        "Least power of each control, MW": state.low_mw[0],
        "Most": state.high_mw[0],
        "Rise in each unit's cost_per_mwh": system.price_rise(state.periods)[0],
        "In each store, MWh": state.stored_mwh[0],
        f"Load {seen.lead_hours[0, seen.is_new[0]].tolist()} hours ahead, if the forecast's error lasts, MW": (
            seen.coming_load_mw[0, seen.is_new[0]].sum(axis=1)
        ),
        "Merit order inside the windows, which ignores the lines, MW": seen.myopic_mw[0],
    }
    lines = [f"{meaning}: {_listed(values)}" for meaning, values in facts.items() if values.any()]
    head = f"Hour {state.hour[0] + 1} of {HOURS}. The load is {state.load_mw.sum():.1f} MW."
    return "\n".join([head, *lines, *_fullest_lines(seen)])


def _fullest_lines(seen: Outlook) -> list[str]:
    system = seen.system
    network = system.network
    if network.n_lines == 0:
        return []
    shown = (-abs(loading(network, seen.myopic_flow_mw)[0])).argsort(kind="stable")[:_LINES_SHOWN]
    factors = network.shift_factors(shown, system.bus)
    links = network.links
    factors[system.links] *= links.efficiency[:, None]
    factors[system.links] -= network.shift_factors(shown, links.from_bus)
    records = [
        {
            "line": network.ids("lines")[line].item(),
            "flow_mw": _plain(seen.myopic_flow_mw[0, line]),
            "limits_mw": [_plain(network.flow_min_mw[line]), _plain(network.flow_max_mw[line])],
            "factors": (own.round(3) + 0.0).tolist(),
        }
        for line, own in zip(shown, factors.T, strict=True)
    ]
    head = "The fullest lines at that merit order. A balanced change adds each control's factor times its change in MW:"
    return [head, one_per_line(records)]


def _records(table: Any, *columns: str) -> list[dict[str, Any]]:
    return [{name: getattr(table, name)[row].item() for name in columns} for row in range(len(table))]


def _plain(power_mw: float) -> float | None:
    return round(float(power_mw), 1) if np.isfinite(power_mw) else None


def _listed(values: Floats) -> str:
    return json.dumps((values.round(1) + 0.0).tolist())
