"""What an operator may know in an emergency: the grid as it stands, the forecast of demand, and the menu's orders."""

from collections.abc import Callable

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick, total_by_group
from gridzoo.tasks.emergency_ops.state import EmergencyState
from gridzoo.tasks.emergency_ops.system import CREW, DISPATCH, NEVER, NOTICE, REROUTE, SHED
from gridzoo.tasks.visible import Quantity, Visible

_Read = Callable[[EmergencyState], np.ndarray]
_HOURS_AHEAD = 12


def _field(table: str, name: str) -> _Read:
    return lambda state: getattr(state.system, table)[name]


def _all(table: str) -> _Read:
    return lambda state: np.ones((1, getattr(state.system, table).shape[1]), dtype=bool)


def _of_choices(name: str) -> _Read:
    return lambda state: state.menu[name] * state.menu["is_allowed"]


def _by_bus(*names: str) -> _Read:
    """The product of these fields, summed over each bus's zones."""

    def read(state: EmergencyState) -> Floats:
        zones = state.system.zones
        values = np.prod([zones[name] for name in names], axis=0, dtype=np.float64)
        return total_by_group(values, zones["bus"].astype(np.int64), len(state.system.names.buses))

    return read


def _load_ahead_mw(state: EmergencyState) -> Floats:
    system = state.system
    steps = system.status["step"][:, None].astype(np.int64) + 1 + np.arange(_HOURS_AHEAD)
    factor = pick(system.hours["demand_factor"], np.minimum(steps, system.n_steps)) * (steps <= system.n_steps)
    return factor * system.zones["base_mw"].sum(axis=1, keepdims=True)


def _hours_to_repair(state: EmergencyState) -> np.ndarray:
    repaired_at = state.system.lines["repaired_at"]
    return np.maximum(repaired_at - state.system.status["step"][:, None], 0) * (repaired_at < NEVER)


def _free_crews(state: EmergencyState) -> np.ndarray:
    return state.system.status["crews"] - np.count_nonzero(_hours_to_repair(state), axis=1)


def _choice_bus(state: EmergencyState) -> np.ndarray:
    system = state.system
    kind, target = state.menu["type"], state.menu["target"]
    places = {DISPATCH: system.units["bus"], SHED: system.zones["bus"]}
    places |= dict.fromkeys((REROUTE, CREW), system.lines["to_bus"])
    buses = [pick(by_target, target.clip(0, by_target.shape[1] - 1).astype(np.int64)) for by_target in places.values()]
    return np.select([kind == each for each in places], buses) * state.menu["is_allowed"]


def _is_reserve(state: EmergencyState) -> np.ndarray:
    n_units = state.system.units.shape[1]
    return (np.arange(n_units) == n_units - 1)[None]


VISIBLE = Visible(
    (
        Quantity("grid_hours_left", "h", "Of the emergency", lambda s: s.system.n_steps - s.system.status["step"]),
        Quantity("grid_load_ahead_mw", "MW", "In the next twelve hours; 0 past the end", _load_ahead_mw),
        Quantity("grid_budget_left", "$", "For orders", lambda state: state.system.budget_left),
        Quantity("grid_free_crews", "count", "To repair lines", _free_crews),
        Quantity("grid_is_storm", "flag", "Wind farms may cut out", _field("status", "is_storm")),
        Quantity("grid_acknowledged", "share", "Of the critical alerts", _field("status", "acknowledged_share")),
        Quantity(
            "grid_notice_issued", "flag", "To the public", lambda s: s.system.status["used_types"] >> NOTICE & 1 > 0
        ),
        Quantity("grid_choice_allowed", "flag", "Of each choice of the action", lambda state: state.menu["is_allowed"]),
        Quantity("grid_choice_target", "count", "The number of its unit, zone or line", _of_choices("target")),
        Quantity("grid_choice_bus", "bus", "Where that is, or ends", _choice_bus),
        Quantity("grid_choice_mw", "MW", "Its size", _of_choices("mw")),
        Quantity("grid_choice_price", "$", "Its price", _of_choices("price")),
        Quantity("bus_present", "flag", "False for padding", lambda s: np.ones((1, len(s.system.names.buses)), bool)),
        Quantity("bus_load_mw", "MW", "Its zones' demand", _by_bus("demand_mw")),
        Quantity("bus_weighted_load_mw", "MW", "That, weighted by priority", _by_bus("demand_mw", "weight")),
        Quantity("bus_shed_mw", "MW", "By order", _by_bus("shed_mw")),
        Quantity("bus_served_mw", "MW", "In the last hour", _by_bus("served_mw")),
        Quantity("line_present", "flag", "False for padding", _all("lines")),
        Quantity("line_from_bus", "bus", "Where a positive flow starts", _field("lines", "from_bus")),
        Quantity("line_to_bus", "bus", "Where it ends", _field("lines", "to_bus")),
        Quantity("line_reactance_pu", "pu", "Reactance", lambda state: 1 / state.system.lines["susceptance"]),
        Quantity("line_limit_mw", "MW", "Either way, infinite if there is none", _field("lines", "limit_mw")),
        Quantity("line_flow_mw", "MW", "In the last hour", _field("lines", "flow_mw")),
        Quantity("line_heat", "share", "It trips sooner than pass 1", _field("lines", "heat")),
        Quantity("line_is_closed", "flag", "It carries power", _field("lines", "is_closed")),
        Quantity("line_is_broken", "flag", "It needs a crew", _field("lines", "is_broken")),
        Quantity("line_is_tie", "flag", "A spare feed to a zone", lambda state: state.system.lines["tie_zone"] >= 0),
        Quantity("line_hours_to_repair", "h", "0 if it has no crew", _hours_to_repair),
        Quantity("unit_present", "flag", "False for padding", _all("units")),
        Quantity("unit_bus", "bus", "Where it stands", _field("units", "bus")),
        Quantity("unit_pmax_mw", "MW", "Most output; a wind farm's forecast", _field("units", "max_mw")),
        Quantity("unit_price", "$/MWh", "Of each MW that an order raises it", _field("units", "price")),
        Quantity("unit_target_mw", "MW", "As ordered", _field("units", "target_mw")),
        Quantity("unit_available_mw", "MW", "What it could give in the last hour", _field("units", "available_mw")),
        Quantity("unit_output_mw", "MW", "What it gave", _field("units", "output_mw")),
        Quantity("unit_is_wind", "flag", "A wind farm", _field("units", "is_wind")),
        Quantity("unit_is_reserve", "flag", "The emergency reserve", _is_reserve),
        Quantity("unit_has_tripped", "flag", "It is out", _field("units", "has_tripped")),
    )
)
