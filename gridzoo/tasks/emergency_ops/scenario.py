"""An emergency as data: what a scenario's YAML file holds, and what `instance` gives."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gridzoo.core.errors import InputError, unknown_name, validated
from gridzoo.core.paths import user_path
from gridzoo.core.yaml_files import read_yaml
from gridzoo.grid.switching import Elimination
from gridzoo.tasks.base import Instance
from gridzoo.tasks.emergency_ops.checks import Checks, Part
from gridzoo.tasks.emergency_ops.orders import Element, Order, position
from gridzoo.tasks.emergency_ops.system import NEVER, PRIORITIES, PRIORITY_WEIGHTS, Names, PowerSystem, Records

_FOLDER = Path(__file__).with_name("scenarios")
NAMED_SCENARIOS = ("task_easy", "task_medium", "task_hard")
MAX_STEPS = 1000
_INFO_KEYS = "score restraint cost refused refusal reasons shed_mw served lit thrift alerts spent unserved_mwh return"
Amount = Annotated[float, Field(ge=0, le=1e9)]
Step = Annotated[int, Field(ge=0, le=MAX_STEPS)]
WindShare = Annotated[float, Field(ge=0, le=3)]
Factor = Annotated[float, Field(ge=1e-3, le=1e3)]


class Line(Element):
    id: str
    from_bus: str
    to_bus: str
    reactance_pu: float = Field(default=0.1, ge=-1e6, le=1e6)
    limit_mw: float | None = Field(default=None, gt=0)
    shift_mw: float = Field(default=0, ge=-1e9, le=1e9)
    tie_to: str | None = None  # the zone that it serves, if it is normally open
    fails_at: Step | None = None


class Generator(Element):
    id: str
    bus: str
    max_mw: Amount
    target_mw: Amount = 0
    price_per_mw: Amount = 5  # of raising its target
    wind: bool = False
    fails_at: Step | None = None


class Zone(Element):
    id: str
    bus: str
    demand_mw: float = Field(ge=1e-9, le=1e9)
    priority: Literal["critical", "high", "medium", "low"]


class Reserve(Element):
    bus: str
    max_mw: Amount


class Scenario(Element):
    format: Literal[1] = 1
    story: str = ""
    steps: int = Field(ge=1, le=MAX_STEPS)
    start_hour: int = Field(default=0, ge=0, le=23)
    budget: float = Field(gt=0, le=1e12)
    crews: int = Field(default=1, ge=0, le=1000)
    storm: bool = False
    demand_factor: Factor | list[Factor] = 1  # one number, or one for the start and one for each step
    wind_share: WindShare | list[WindShare] = 1  # of the forecast, likewise
    buses: list[str] = Field(min_length=2)
    lines: list[Line] = Field(min_length=1)
    generators: list[Generator] = Field(min_length=1)
    zones: list[Zone] = Field(min_length=1)
    reserve: Reserve | None = None
    goal: Checks = Checks()
    rubric: dict[str, Part] = Field(default={})  # without one, it is scored as a generated emergency is
    reference: list[Order] | None = None  # a step each; without it, the search plays

    @property
    def names(self) -> Names:
        ids = ([each.id for each in elements] for elements in (self.lines, self.generators, self.zones))
        return Names(tuple(self.buses), *map(tuple, ids))

    @model_validator(mode="after")
    def _grid_fits_together(self) -> Self:
        for kind, ids in vars(self.names).items():
            for name, count in Counter(ids).items():
                if count > 1:
                    raise InputError(f"{kind}: {name!r} is given twice")
        ends = [bus for line in self.lines for bus in (line.from_bus, line.to_bus)]
        placed: list[Any] = [*self.generators, *self.zones, *filter(None, [self.reserve])]
        buses = set(self.buses)
        for bus in ends + [each.bus for each in placed]:
            if bus not in buses:
                raise unknown_name("bus", bus, self.buses)
        for line in self.lines:
            if line.from_bus == line.to_bus or abs(line.reactance_pu) < 1e-9:
                raise InputError(f"{line.id} must join two different buses, with a reactance other than 0")
            if line.tie_to is not None:
                position(f"zone in the tie_to of {line.id}", line.tie_to, self.names.zones)
        for unit in self.generators:
            if unit.target_mw > unit.max_mw:
                raise InputError(f"{unit.id} has a target_mw above its max_mw")
        return self

    @model_validator(mode="after")
    def _story_fits_together(self) -> Self:
        for name, series in {"demand_factor": self.demand_factor, "wind_share": self.wind_share}.items():
            if isinstance(series, list) and len(series) != self.steps + 1:
                raise InputError(f"{name} must be one number, or {self.steps + 1}: for the start and for each step")
        weights = sum(part.weight for part in self.rubric.values())
        if self.rubric and abs(weights - 1) > 1e-6:
            raise InputError(f"rubric: the weights add up to {weights:g}, and must add up to 1")
        for name in self.rubric:
            if name in _INFO_KEYS.split():
                raise InputError(f"rubric: {name!r} already has a meaning in info, so a part needs another name")
        for each in self.lines + self.generators:
            if (each.fails_at or 0) > self.steps:
                raise InputError(f"{each.id} fails at step {each.fails_at}, and there are only {self.steps}")
        if self.goal == Checks() and any(part.needs_goal for part in self.rubric.values()):
            raise InputError("rubric: a part needs the goal, and there is none")
        if len(self.reference or ()) > self.steps:
            raise InputError(f"reference has more orders than the {self.steps} steps")
        return self


def read_scenario(name: str | Path) -> Scenario:
    path = _FOLDER / f"{name}.yaml" if name in NAMED_SCENARIOS else user_path(name)
    if not path.suffix and len(path.parts) == 1 and not path.exists():
        raise unknown_name("scenario", str(name), NAMED_SCENARIOS)
    return validated(Scenario, read_yaml(path), str(name))


def system_of(scenario: Scenario) -> PowerSystem:
    """A batch of one that has not begun."""
    names = scenario.names
    bus = {name: index for index, name in enumerate(scenario.buses)}
    ends = [(bus[line.from_bus], bus[line.to_bus]) for line in scenario.lines]
    system = PowerSystem.blank(1, names, scenario.steps, Elimination(len(bus), ends))
    system.connect(*np.array(ends).T)

    def failure(element: Line | Generator) -> int:
        return NEVER if element.fails_at is None else element.fails_at

    system.lines[["susceptance", "shift_mw", "limit_mw", "fails_at"]][0] = [
        (1 / line.reactance_pu, line.shift_mw, line.limit_mw or np.inf, failure(line)) for line in scenario.lines
    ]
    system.lines["tie_zone"] = [
        -1 if line.tie_to is None else names.zones.index(line.tie_to) for line in scenario.lines
    ]
    system.lines["is_closed"] = system.lines["tie_zone"] < 0
    system.units[["max_mw", "target_mw", "price", "bus", "fails_at", "is_wind"]][0, :-1] = [
        (unit.max_mw, unit.target_mw, unit.price_per_mw, bus[unit.bus], failure(unit), unit.wind)
        for unit in scenario.generators
    ]
    if scenario.reserve:
        system.units[["max_mw", "bus"]][0, -1] = scenario.reserve.max_mw, bus[scenario.reserve.bus]
    system.zones[["base_mw", "weight", "bus"]][0] = [
        (zone.demand_mw, PRIORITY_WEIGHTS[zone.priority], bus[zone.bus]) for zone in scenario.zones
    ]
    system.hours["demand_factor"] = scenario.demand_factor
    system.hours["wind_share"] = scenario.wind_share
    system.status[["budget", "start_hour", "crews"]] = scenario.budget, scenario.start_hour, scenario.crews
    system.status["is_storm"] = scenario.storm
    return system


def rows_of(records: Records) -> list[dict[str, Any]]:
    return [dict(zip(records.dtype.names, values, strict=True)) for values in records.tolist()]


def instance_of(start: PowerSystem) -> Instance:
    """What `Scenario` reads, for a batch of one at step 0."""
    names = start.names
    *units, reserve = rows_of(start.units[0])

    def failure(element: dict[str, Any]) -> dict[str, int]:
        return {} if element["fails_at"] == NEVER else {"fails_at": element["fails_at"]}

    lines = [
        {"id": name, "from_bus": names.buses[line["from_bus"]], "to_bus": names.buses[line["to_bus"]]}
        | {"reactance_pu": round(1 / line["susceptance"], 14), "shift_mw": line["shift_mw"]}
        | ({"limit_mw": line["limit_mw"]} if line["limit_mw"] < np.inf else {})
        | ({"tie_to": names.zones[line["tie_zone"]]} if line["tie_zone"] >= 0 else {})
        | failure(line)
        for name, line in zip(names.lines, rows_of(start.lines[0]), strict=True)
    ]
    generators = [
        {"id": name, "bus": names.buses[unit["bus"]], "max_mw": unit["max_mw"], "target_mw": unit["target_mw"]}
        | {"price_per_mw": unit["price"], "wind": unit["is_wind"], **failure(unit)}
        for name, unit in zip(names.units, units, strict=True)
    ]
    zones = [
        {
            "id": name,
            "bus": names.buses[zone["bus"]],
            "demand_mw": zone["base_mw"],
            "priority": PRIORITIES[zone["weight"]],
        }
        for name, zone in zip(names.zones, rows_of(start.zones[0]), strict=True)
    ]
    return {
        "format": 1,
        "steps": start.n_steps,
        **{key: start.status[key].item() for key in ("start_hour", "budget", "crews")},
        "storm": start.status["is_storm"].item(),
        **{key: start.hours[key][0].tolist() for key in ("demand_factor", "wind_share")},
        "buses": list(names.buses),
        "lines": lines,
        "generators": generators,
        "zones": zones,
        "reserve": {"bus": names.buses[reserve["bus"]], "max_mw": reserve["max_mw"]},
    }
