"""The grid as an operator sees it: nothing about faults or wind to come."""

from typing import Any

import numpy as np

from gridzoo.tasks.emergency_ops.scenario import priority_of, rows_of
from gridzoo.tasks.emergency_ops.world import ACTION_TYPES, FLAT_PRICES, NEVER, REPAIR_STEPS, RESERVE_PRICE, World

_PRICES = dict(zip(ACTION_TYPES, FLAT_PRICES, strict=True))
_ALERT_WORDS = {
    "outage": "{} is out",
    "trip": "{} has tripped",
    "overload": "{} went over its limit",
    "dark": "{} went dark",
    "short": "{} fell short of demand",
}
RULES = f"""\
You operate a power grid in an emergency, and give one order an hour. Power follows the DC power flow. A line that is \
over its limit in two hours in a row trips, and only a crew brings it back. Each island balances alone: a generator \
gives at most its target, and if supply is short, every zone of the island is cut pro rata. A zone is dark when under \
half of its demand is served. Priorities weigh 1 (critical), 0.6 (high), 0.3 (medium) and 0.1 (low), and shed load \
counts as unserved. Do not overdraw the budget. An order that cannot be carried out costs its hour.
The orders, with their fields and prices:
- dispatch_generator (generator_id, target_mw): {_PRICES["dispatch_generator"]:g} $, and price_per_mw per MW raised
- shed_load (zone_id, shed_mw): sets a level, and 0 restores; {_PRICES["shed_load"]:g} $
- reroute_line (line_id, target_zone_id): closes a tie that is open; {_PRICES["reroute_line"]:g} $
- request_emergency_reserve (reserve_mw): more supply at the reserve's bus, to the end; {RESERVE_PRICE:g} $ a MW
- send_field_crew (line_id): the line is back {REPAIR_STEPS} steps later; {_PRICES["send_field_crew"]:g} $
- acknowledge_alert (alert_id): free
- issue_public_notice (notice_text): {_PRICES["issue_public_notice"]:g} $
- no_op: free"""


def grid_state(world: World) -> dict[str, Any]:
    """For a batch of one. MW are rounded to 0.1."""
    names, (status,), (*units, reserve) = world.names, rows_of(world.status), rows_of(world.units[0])
    step, lines = status["step"], rows_of(world.lines[0])
    now, is_wind = rows_of(world.hours[0])[step], world.units["is_wind"][0]
    wind_mw = float(world.units["max_mw"][0, is_wind].sum())
    later_mw = world.hours["demand_factor"][0, step + 1 :] * world.zones["base_mw"].sum()
    return _rounded(
        {
            "current_step": step,
            "total_steps": world.n_steps,
            "current_hour": (status["start_hour"] + step) % 24,
            "budget_remaining": status["budget"] - status["spent"],
            "free_crews": status["crews"] - sum(step < line["repaired_at"] < NEVER for line in lines),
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
            "generators": [_generator(world, name, unit) for name, unit in zip(names.units, units, strict=True)],
            "lines": [_line(world, name, line, step) for name, line in zip(names.lines, lines, strict=True)],
            "load_zones": [_zone(world, *each) for each in zip(names.zones, rows_of(world.zones[0]), strict=True)],
            "alerts": _alerts(world),
        }
    )


def _generator(world: World, name: str, unit: dict[str, Any]) -> dict[str, Any]:
    status = "tripped" if unit["has_tripped"] else "on" if unit["target_mw"] else "off"
    power = {key: unit[key] for key in ("output_mw", "target_mw", "max_mw")}
    return {
        "id": name,
        "bus": world.names.buses[unit["bus"]],
        "status": status,
        **power,
        "price_per_mw": unit["price"],
        "wind": unit["is_wind"],
    }


def _line(world: World, name: str, line: dict[str, Any], step: int) -> dict[str, Any]:
    buses, is_limited = world.names.buses, line["limit_mw"] < np.inf
    states = {
        "out": line["is_broken"],
        "open": not line["is_closed"],
        "overloaded": line["is_overloaded"],
        "closed": True,
    }
    return {
        "id": name,
        "from_bus": buses[line["from_bus"]],
        "to_bus": buses[line["to_bus"]],
        "status": next(state for state, holds in states.items() if holds),
        "reactance_pu": round(1 / line["susceptance"], 6),
        "flow_mw": line["flow_mw"],
        "limit_mw": line["limit_mw"] if is_limited else None,
        "loading_percent": 100 * abs(line["flow_mw"]) / line["limit_mw"],
        "tie_to": world.names.zones[line["tie_zone"]] if line["tie_zone"] >= 0 else None,
        "back_at_step": line["repaired_at"] if step < line["repaired_at"] < NEVER else None,
    }


def _zone(world: World, name: str, zone: dict[str, Any]) -> dict[str, Any]:
    power = {key: zone[key] for key in ("demand_mw", "shed_mw", "served_mw")}
    return {
        "id": name,
        "bus": world.names.buses[zone["bus"]],
        "priority": priority_of(zone["weight"]),
        **power,
        "dark": zone["is_dark"],
    }


def _alerts(world: World) -> list[dict[str, Any]]:
    return [
        {
            "id": f"{subject}_{kind}",
            "severity": "critical" if index < world.names.n_critical_alerts else "warning",
            "message": _ALERT_WORDS[kind].format(subject),
            "step": alert["raised_at"],
            "acknowledged": alert["acknowledged_at"] < NEVER,
        }
        for index, ((subject, kind), alert) in enumerate(
            zip(world.names.alerts(), rows_of(world.alerts[0]), strict=True)
        )
        if alert["raised_at"] < NEVER
    ]


def _rounded(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each, key) for each in value]
    return round(value, 1) + 0.0 if isinstance(value, float) and key not in ("reactance_pu", "price_per_mw") else value


def snapshot_text(snapshot: dict[str, Any]) -> str:
    """The same, with a table for each list."""
    parts = []
    for key, value in snapshot.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            rows = (", ".join("-" if cell is None else str(cell) for cell in row.values()) for row in value)
            parts += [f"{key} ({', '.join(value[0])}):", *(f"  {row}" for row in rows)]
        else:
            parts.append(
                f"{key}: {', '.join(f'{k} {v}' for k, v in value.items()) if isinstance(value, dict) else value}"
            )
    return "\n".join(parts)
