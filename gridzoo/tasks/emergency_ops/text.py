"""The grid as an operator sees it: nothing about faults or wind to come."""

from typing import Any

import numpy as np

from gridzoo.tasks.emergency_ops.heat import COOLING, HEATING
from gridzoo.tasks.emergency_ops.scenario import rows_of
from gridzoo.tasks.emergency_ops.system import (
    ACTION_TYPES,
    FLAT_PRICES,
    NEVER,
    PRIORITIES,
    REPAIR_STEPS,
    RESERVE_PRICE,
    Names,
    PowerSystem,
    Records,
)

_PRICES = dict(zip(ACTION_TYPES, FLAT_PRICES, strict=True))
_ALERT_WORDS = {
    "outage": "{} is out",
    "trip": "{} has tripped",
    "overload": "{} went over its limit",
    "dark": "{} went dark",
    "short": "{} fell short of demand",
}
RULES = f"""\
You operate a power grid in an emergency, and give one order an hour. Power follows the DC power flow. An hour over \
its limit adds {HEATING:g} x loading_percent to a line's heat_percent, and an hour within it takes off {COOLING:g} x \
(100 - loading_percent). A line whose heat would pass 100 trips at once, as any does above twice its limit or in a \
second hour in a row over it. Trips cascade within the hour, and only a crew brings a tripped line back. Each island \
balances alone: a generator gives at most its target, and if supply is short, every zone of the island is cut pro \
rata. A zone is dark when under half of its demand is served. Priorities weigh 1 (critical), 0.6 (high), 0.3 (medium) \
and 0.1 (low), and shed load counts as unserved. Do not overdraw the budget. An order that cannot be carried out costs \
its hour.
The orders, with their fields and prices:
- dispatch_generator (generator_id, target_mw): {_PRICES["dispatch_generator"]:g} $, and price_per_mw per MW raised
- shed_load (zone_id, shed_mw): sets a level, and 0 restores; {_PRICES["shed_load"]:g} $
- reroute_line (line_id, target_zone_id): closes a tie that is open; {_PRICES["reroute_line"]:g} $
- request_emergency_reserve (reserve_mw): more supply at the reserve's bus, to the end; {RESERVE_PRICE:g} $ a MW
- send_field_crew (line_id): the line is back {REPAIR_STEPS} steps later; {_PRICES["send_field_crew"]:g} $
- acknowledge_alert (alert_id): free
- issue_public_notice (notice_text): {_PRICES["issue_public_notice"]:g} $
- open_line (line_id): switches a line off, which does it no harm; {_PRICES["open_line"]:g} $
- close_line (line_id): switches an open line on again; {_PRICES["close_line"]:g} $
- no_op: free"""
DEFAULT_STORY = "Serve as much energy as you can, weighted by priority. Keep critical zones lit."


def grid_state(system: PowerSystem) -> dict[str, Any]:
    """For a batch of one. MW are rounded to 0.1."""
    names = system.names
    (status,) = rows_of(system.status)
    *units, reserve = rows_of(system.units[0])
    step = status["step"]
    now = rows_of(system.hours[0])[step]
    lines = [_line(names, name, line, step) for name, line in zip(names.lines, rows_of(system.lines[0]), strict=True)]
    wind_mw = float(system.units["max_mw"][system.units["is_wind"]].sum())
    later_mw = system.hours["demand_factor"][0, step + 1 :] * system.zones["base_mw"].sum()
    return _rounded(
        {
            "current_step": step,
            "total_steps": system.n_steps,
            "current_hour": (status["start_hour"] + step) % 24,
            "budget_remaining": status["budget"] - status["spent"],
            "free_crews": status["crews"] - sum(line["back_at_step"] is not None for line in lines),
            "total_mw_demanded": now["demand_mw"],
            "total_mw_served": now["served_mw"],
            "demand_forecast_mw": later_mw.tolist(),
            "weather": {
                "storm": status["is_storm"],
                "wind_forecast_mw": wind_mw,
                "wind_mw": wind_mw * now["wind_share"],
            },
            "reserve": {
                "bus": names.buses[reserve["bus"]],
                "held_mw": reserve["target_mw"],
                "max_mw": reserve["max_mw"],
            },
            "generators": [_generator(names, name, unit) for name, unit in zip(names.units, units, strict=True)],
            "lines": lines,
            "load_zones": [_zone(names, *each) for each in zip(names.zones, rows_of(system.zones[0]), strict=True)],
            "alerts": _alerts(system),
        }
    )


def _generator(names: Names, name: str, unit: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": name,
        "bus": names.buses[unit["bus"]],
        "status": "tripped" if unit["has_tripped"] else "on" if unit["target_mw"] else "off",
        **{key: unit[key] for key in ("output_mw", "target_mw", "max_mw")},
        "price_per_mw": unit["price"],
        "wind": unit["is_wind"],
    }


def line_status(line: Records) -> str:
    if not line["is_closed"]:
        return "out" if line["is_broken"] else "open"
    return "overloaded" if line["is_overloaded"] else "closed"


def _line(names: Names, name: str, line: dict[str, Any], step: int) -> dict[str, Any]:
    return {
        "id": name,
        "from_bus": names.buses[line["from_bus"]],
        "to_bus": names.buses[line["to_bus"]],
        "status": line_status(line),
        "reactance_pu": round(1 / line["susceptance"], 6),
        "flow_mw": line["flow_mw"],
        "limit_mw": line["limit_mw"] if line["limit_mw"] < np.inf else None,
        "loading_percent": 100 * abs(line["flow_mw"]) / line["limit_mw"],
        "heat_percent": 100 * line["heat"],
        "tie_to": names.zones[line["tie_zone"]] if line["tie_zone"] >= 0 else None,
        "back_at_step": line["repaired_at"] if step < line["repaired_at"] < NEVER else None,
    }


def _zone(names: Names, name: str, zone: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": name,
        "bus": names.buses[zone["bus"]],
        "priority": PRIORITIES[zone["weight"]],
        **{key: zone[key] for key in ("demand_mw", "shed_mw", "served_mw")},
        "dark": zone["is_dark"],
    }


def _alerts(system: PowerSystem) -> list[dict[str, Any]]:
    return [
        {
            "id": f"{subject}_{kind}",
            "severity": "critical" if index < system.names.n_critical_alerts else "warning",
            "message": _ALERT_WORDS[kind].format(subject),
            "step": alert["raised_at"],
            "acknowledged": alert["acknowledged_at"] < NEVER,
        }
        for index, ((subject, kind), alert) in enumerate(
            zip(system.names.alerts(), rows_of(system.alerts[0]), strict=True)
        )
        if alert["raised_at"] < NEVER
    ]


def _rounded(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each, key) for each in value]
    return round(value, 1) + 0.0 if isinstance(value, float) and key not in ("reactance_pu", "price_per_mw") else value


def situation(system: PowerSystem) -> str:
    """`grid_state` as text, with a table for each list."""
    lines = []
    for key, value in grid_state(system).items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            rows = (", ".join("-" if cell is None else str(cell) for cell in row.values()) for row in value)
            lines += [f"{key} ({', '.join(value[0])}):", *(f"  {row}" for row in rows)]
        elif isinstance(value, dict):
            lines.append(f"{key}: {', '.join(f'{name} {each}' for name, each in value.items())}")
        else:
            lines.append(f"{key}: {value}")
    return "\n".join(lines)
