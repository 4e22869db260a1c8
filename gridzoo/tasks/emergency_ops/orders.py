"""The eight actions as typed orders, which name their targets."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.tasks.emergency_ops.world import ACTION_TYPES, NEVER, ORDER, Records, World

FIELDS = {
    "no_op": (),
    "dispatch_generator": ("generator_id", "target_mw"),
    "shed_load": ("zone_id", "shed_mw"),
    "reroute_line": ("line_id",),
    "request_emergency_reserve": ("reserve_mw",),
    "send_field_crew": ("line_id",),
    "acknowledge_alert": ("alert_id",),
    "issue_public_notice": ("notice_text",),
}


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


def in_words(order: Mapping[str, Any]) -> str:
    values = (f"{order[name]:.0f} MW" if name.endswith("_mw") else order[name] for name in FIELDS[order["action_type"]])
    return " ".join([order["action_type"], *values])


def as_order(given: Order | Mapping[str, Any]) -> Order:
    return given if isinstance(given, Order) else validated(Order, given, "order")


def alert_ids(world: World) -> list[str]:
    return [f"{subject}_{kind}" for subject, kind in world.names.alerts()]


def _targets(world: World, field: str) -> tuple[str, ...] | list[str]:
    names = world.names
    return (
        alert_ids(world)
        if field == "alert_id"
        else {"generator_id": names.units, "zone_id": names.zones, "line_id": names.lines}[field]
    )


def encoded(world: World, order: Order) -> tuple[Records, str]:
    """The order as a batch of one; or one with no target, and why it has none."""
    record, fields = np.zeros(1, ORDER), FIELDS[order.action_type]
    record["type"] = ACTION_TYPES.index(order.action_type)
    record["mw"] = next((getattr(order, name) for name in fields if name.endswith("_mw")), 0)
    try:
        if order.action_type == "acknowledge_alert":
            is_open = (world.alerts["raised_at"][0] < NEVER) & (world.alerts["acknowledged_at"][0] == NEVER)
            if order.alert_id not in (waiting := np.array(alert_ids(world))[is_open].tolist()):
                raise InputError(f"that is no open alert: the open ones are {', '.join(waiting[:40]) or 'none'}")
        for field in (name for name in fields if name.endswith("_id")):
            record["target"] = _position(getattr(order, field), _targets(world, field), field)
        if order.action_type == "reroute_line":
            record["target"] = _tie(world, record["target"][0], order.target_zone_id or None)
    except InputError as error:
        record["target"] = -1
        return record, str(error)
    return record, ""


def _position(name: str, known: tuple[str, ...] | list[str], field: str) -> int:
    if name not in known:
        raise unknown_name(field, name, known)
    return known.index(name)


def _tie(world: World, line: int, zone_id: str | None) -> int:
    """The line if it is a tie, or else the tie to that zone which meets the line at a bus."""
    lines, names = world.lines[0], world.names
    fits = lines["tie_zone"] >= 0 if zone_id is None else lines["tie_zone"] == _position(zone_id, names.zones, "zone")
    ends = lines["from_bus"][line], lines["to_bus"][line]
    meets = (np.isin(lines["from_bus"], ends) | np.isin(lines["to_bus"], ends)) & fits
    if fits[line]:
        return line
    if zone_id is None or lines["tie_zone"][line] >= 0 or not meets.any():
        ties = [f"{names.lines[tie]} to {names.zones[zone]}" for tie, zone in enumerate(lines["tie_zone"]) if zone >= 0]
        raise InputError(f"that is no listed tie: the ties are {', '.join(ties) or 'none'}")
    return int((meets * (2 - lines["is_closed"])).argmax())


def decoded(world: World, record: Records) -> Order:
    """One order of the menu, by name."""
    kind = ACTION_TYPES[record["type"]] if record["target"] >= 0 else "no_op"
    values: dict[str, Any] = {}
    for field in FIELDS[kind]:
        if field.endswith("_id"):
            values[field] = _targets(world, field)[record["target"]]
        else:
            values[field] = (
                float(record["mw"]) if field.endswith("_mw") else "Supply is limited. Please use less power."
            )
    if kind == "reroute_line":
        values["target_zone_id"] = world.names.zones[world.lines["tie_zone"][0, record["target"]]]
    return Order(action_type=kind, **values)
