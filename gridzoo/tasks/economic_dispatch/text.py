"""EconomicDispatch in words, and its instances and replies as JSON holds them."""

from typing import Any

from pydantic import Field

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError, Schema
from gridzoo.tasks import unit_format
from gridzoo.tasks.base import Instance
from gridzoo.tasks.economic_dispatch.instances import EconomicState


class NamedUnit(unit_format.Offer):
    name: str
    cost: unit_format.Number
    p_min: unit_format.Number
    p_max: unit_format.Number


class DispatchInstance(Schema):
    units: list[NamedUnit] = Field(min_length=1)
    load_mw: unit_format.Number


def describe(state: EconomicState) -> Instance:
    units = unit_format.describe_fleet(state.snapshot.fleet, "cost", "p_min", "p_max")
    named = [{"name": name, **unit} for name, unit in zip(state.names, units, strict=False)]
    return {"units": named, "load_mw": float(state.load_mw[0])}


def statement(instance: Instance) -> str:
    return (
        f"Dispatch these units to meet a load of {instance['load_mw']} MW at the least total cost. Every unit is "
        "on, runs between p_min and p_max (MW), and costs its cost ($/MWh) times its output."
        f"{unit_format.offer_rule(instance['units'])} Each constraint has a tolerance of 0.5 MW.\n\n"
        f"{unit_format.one_per_line(instance['units'])}"
    )


def reply_format(instance: Instance) -> str:
    return "{" + ", ".join(f'"{unit["name"]}": <MW>' for unit in instance["units"]) + "}"


def read_reply(state: EconomicState, reply: dict[str, Any]) -> Floats:
    names = state.names[: state.snapshot.fleet.present.sum()]
    stems = set(map(_stem, names))
    # G7 is a unit that does not exist, and total_cost a remark.
    if {key for key in reply if _stem(key) in stems} != set(names):
        raise InputError(f"the reply must give MW for exactly these units: {', '.join(names)}")
    outputs = [reply[name] for name in names]
    return unit_format.read_numbers(outputs, len(names), "the reply", padded_to=state.order.shape[1])


def write_reply(state: EconomicState, answer: Floats) -> dict[str, Any]:
    return dict(zip(state.names, unit_format.write_numbers(answer[state.snapshot.fleet.present]), strict=False))


def _stem(name: str) -> str:
    return name.rstrip("0123456789") or "0"
