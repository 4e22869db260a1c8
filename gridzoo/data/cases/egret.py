"""Egret's JSON as a `Network`, with the meaning that it has to Egret's DC-OPF, which sets no angle limits."""

import math
import re
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.data.cases.limits import check_bus_count
from gridzoo.data.cases.tools import report_cut_off_load, tool_reading
from gridzoo.grid.network import Network

_READ = ("bus", "load", "shunt", "generator", "branch", "dc_branch")
_LABELS = ("area", "zone")
_POWERS = {"0": "no_load_cost", "1": "price", "2": "quadratic_cost"}


class _Element:
    def __init__(self, kind: str, name: str, attributes: dict[str, Any]) -> None:
        self.name = name
        self.title = f"{kind} {name!r}"
        self.attributes = attributes
        self.in_service = bool(self.get("in_service", True))

    def __getitem__(self, attribute: str) -> Any:
        if attribute not in self.attributes:
            raise InputError(f"{self.title} has no {attribute}")
        return self.get(attribute, None)

    def get(self, attribute: str, default: Any) -> Any:
        value = self.attributes.get(attribute, default)
        if isinstance(value, dict) and value.get("data_type") == "time_series":
            raise InputError(f"{self.title} has a time series of {attribute}, and Egret's series are not read")
        return value

    def row(self, **columns: Any) -> dict[str, Any]:
        if self.in_service and self.get("planned_outage", False):
            raise InputError(f"{self.title} has a planned_outage, which is not modelled: set its in_service instead")
        return {"name": _label(self.name), "in_service": self.in_service, **columns}


def is_egret_json(content: Any) -> bool:
    return isinstance(content, dict) and {"elements", "system"} <= content.keys()


def network_from_egret(name: str, content: dict[str, Any]) -> Network:
    with tool_reading("Egret file"):
        elements = _elements(content["elements"])
        system = content["system"]
        load_mw = _load_mw(elements)
        reference = str(system.get("reference_bus"))
        buses = [bus.row(load_mw=load_mw[bus.name], is_reference=bus.name == reference) for bus in elements["bus"]]
        units = [
            unit.row(bus=unit["bus"], pmin_mw=unit["p_min"], pmax_mw=unit["p_max"], **_cost(unit))
            for unit in elements["generator"]
        ]
        lines = [_line(branch, system["baseMVA"]) for branch in elements["branch"]]
        links = [
            link.row(from_bus=link["from_bus"], to_bus=link["to_bus"], max_mw=_rating_mw(link["rating_long_term"]))
            for link in elements["dc_branch"]
        ]
    report_cut_off_load(name, list(load_mw), [bus["load_mw"] * (not bus["in_service"]) for bus in buses])
    return Network.from_tables(name=name, buses=buses, lines=lines, units=units, links=links)


def _elements(given: dict[str, dict[str, Any]]) -> dict[str, list[_Element]]:
    """In the file's order or, where buses are numbered, in that of the numbers that end their names."""
    check_bus_count(len(given["bus"]))
    is_numbered = all(name.isdecimal() for name in given["bus"])
    elements: dict[str, list[_Element]] = {kind: [] for kind in _READ}
    for kind, named in given.items():
        for name in sorted(named, key=_by_number) if is_numbered else named:
            element = _Element(kind, name, named[name])
            if kind in _READ:
                elements[kind].append(element)
            elif element.in_service and kind not in _LABELS:
                raise InputError(f"{element.title} is not modelled: remove it, or set its in_service to false")
    return elements


def _by_number(name: str) -> tuple[float, str]:
    digits = re.findall(r"\d+", name)
    return float(digits[-1]) if name[-1:].isdecimal() else math.inf, name


def _label(name: str) -> int | str:
    return int(name) if re.fullmatch(r"0|[1-9][0-9]{0,17}", name) else name


def _load_mw(elements: dict[str, list[_Element]]) -> dict[str, float]:
    load_mw = {bus.name: 0.0 for bus in elements["bus"]}
    fixed_shunts = [shunt for shunt in elements["shunt"] if shunt.get("shunt_type", "fixed") == "fixed"]
    for consumers, attribute in ((elements["load"], "p_load"), (fixed_shunts, "gs")):
        for each in (each for each in consumers if each.in_service):
            if str(each["bus"]) not in load_mw:
                raise InputError(f"{each.title} is at the unknown bus {each['bus']!r}")
            load_mw[str(each["bus"])] += each.get(attribute, 0)
    return load_mw


def _cost(unit: _Element) -> dict[str, Any]:
    if not unit.in_service:
        return {}
    cost = unit["p_cost"]
    if cost["cost_curve_type"] == "piecewise":
        return {"cost_curve": cost["values"]}
    if any(value for power, value in cost["values"].items() if power not in _POWERS):
        raise InputError(f"{unit.title} has a cost of degree 3 or more: at most quadratic costs are solved")
    return {column: cost["values"].get(power, 0) for power, column in _POWERS.items()}


def _line(branch: _Element, base_mva: float) -> dict[str, Any]:
    is_transformer = branch.get("branch_type", "line") == "transformer"
    reactance_pu = branch["reactance"] * (branch["transformer_tap_ratio"] if is_transformer else 1)
    shift_radians = math.radians(branch["transformer_phase_shift"]) if is_transformer else 0
    return branch.row(
        from_bus=branch["from_bus"],
        to_bus=branch["to_bus"],
        reactance_pu=reactance_pu,
        shift_mw=-base_mva * shift_radians / reactance_pu if reactance_pu else 0,  # `Network` refuses a zero by name
        rating_mw=_rating_mw(branch.get("rating_long_term", None)),
    )


def _rating_mw(rating: float | None) -> float:
    return math.inf if rating is None else rating
