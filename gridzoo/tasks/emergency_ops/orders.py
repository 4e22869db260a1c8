"""The actions as typed orders, which name their targets."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from gridzoo.core.errors import InputError, Schema, unknown_name
from gridzoo.tasks.emergency_ops.system import ACTION_TYPES, NEVER, NO_TARGET, ORDER, Names, PowerSystem, Records

FIELDS = {
    "no_op": (),
    "dispatch_generator": ("generator_id", "target_mw"),
    "shed_load": ("zone_id", "shed_mw"),
    "reroute_line": ("line_id",),
    "request_emergency_reserve": ("reserve_mw",),
    "send_field_crew": ("line_id",),
    "acknowledge_alert": ("alert_id",),
    "issue_public_notice": ("notice_text",),
    "open_line": ("line_id",),
    "close_line": ("line_id",),
}
_NOTICE_TEXT = "Supply is limited. Please use less power."


class Element(Schema):
    """An id may be written as a number."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Order(Element):
    """One action. Its type's fields are in `FIELDS`, and others are only recorded."""

    action_type: str
    generator_id: str | None = None
    target_mw: float | None = None
    zone_id: str | None = None
    shed_mw: float | None = None  # a level, not a change: 0 restores
    line_id: str | None = None
    target_zone_id: str | None = None  # of a reroute
    reserve_mw: float | None = None
    alert_id: str | None = None
    notice_text: str | None = Field(default=None, max_length=10_000)
    crew_id: str | None = None
    affected_zone_ids: list[str] | None = None
    cost_override: float | None = None  # changes no price

    @model_validator(mode="after")
    def _has_its_fields(self) -> Self:
        if self.action_type not in FIELDS:
            raise unknown_name("action_type", self.action_type, FIELDS)
        for name in FIELDS[self.action_type]:
            if getattr(self, name) is None:
                raise InputError(f"{self.action_type} needs {name}")
        return self


class Encoding(NamedTuple):
    record: Records  # a batch of one `ORDER`
    fault: str = ""  # why it has no target, if it has none


def in_words(order: Mapping[str, Any]) -> str:
    values = (f"{order[name]:.0f} MW" if name.endswith("_mw") else order[name] for name in FIELDS[order["action_type"]])
    return " ".join([order["action_type"], *values])


def position(kind: str, name: str, known: Sequence[str]) -> int:
    if name not in known:
        raise unknown_name(kind, name, known)
    return known.index(name)


def _targets(names: Names, field: str) -> Sequence[str]:
    if field == "alert_id":
        return [f"{subject}_{kind}" for subject, kind in names.alerts()]
    return {"generator_id": names.units, "zone_id": names.zones, "line_id": names.lines}[field]


def encoded(system: PowerSystem, order: Order) -> Encoding:
    """For the first row of `system`."""
    record = np.zeros(1, ORDER)
    record["type"] = ACTION_TYPES.index(order.action_type)
    try:
        if order.action_type == "acknowledge_alert":
            is_open = (system.alerts["raised_at"][0] < NEVER) & (system.alerts["acknowledged_at"][0] == NEVER)
            waiting = np.array(_targets(system.names, "alert_id"))[is_open].tolist()
            if order.alert_id not in waiting:
                raise InputError(f"that is no open alert: the open ones are {', '.join(waiting[:40]) or 'none'}")
        for field in FIELDS[order.action_type]:
            if field.endswith("_id"):
                record["target"] = position(field, getattr(order, field), _targets(system.names, field))
            elif field.endswith("_mw"):
                record["mw"] = getattr(order, field)
        if order.action_type == "reroute_line":
            record["target"] = _tie(system.lines[0], system.names, record["target"][0], order.target_zone_id)
    except InputError as error:
        record["target"] = NO_TARGET
        return Encoding(record, str(error))
    return Encoding(record)


def _tie(lines: Records, names: Names, line: int, zone_id: str | None) -> int:
    """The line if it is a tie, or else the tie to that zone which meets the line at a bus: an open one, if any is."""
    fits = lines["tie_zone"] == position("zone", zone_id, names.zones) if zone_id else lines["tie_zone"] >= 0
    if fits[line]:
        return line
    ends = lines["from_bus"][line], lines["to_bus"][line]
    meeting = np.flatnonzero((np.isin(lines["from_bus"], ends) | np.isin(lines["to_bus"], ends)) & fits)
    if not zone_id or lines["tie_zone"][line] >= 0 or not len(meeting):
        ties = [f"{names.lines[tie]} to {names.zones[zone]}" for tie, zone in enumerate(lines["tie_zone"]) if zone >= 0]
        raise InputError(f"that is no listed tie: the ties are {', '.join(ties) or 'none'}")
    return meeting[lines["is_closed"][meeting].argmin()]


def decoded(system: PowerSystem, record: Records) -> Order:
    """One order of the menu, by name."""
    kind = "no_op" if record["target"] == NO_TARGET else ACTION_TYPES[record["type"]]
    values: dict[str, Any] = {}
    for field in FIELDS[kind]:
        if field.endswith("_id"):
            values[field] = _targets(system.names, field)[record["target"]]
        else:
            values[field] = float(record["mw"]) if field.endswith("_mw") else _NOTICE_TEXT
    if kind == "reroute_line":
        values["target_zone_id"] = system.names.zones[system.lines["tie_zone"][0, record["target"]]]
    return Order(action_type=kind, **values)
