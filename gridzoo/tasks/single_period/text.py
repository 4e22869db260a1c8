"""A `Snapshot` as JSON holds it, and in words."""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gridzoo.core.errors import InputError, Schema
from gridzoo.grid.interface import per_row
from gridzoo.grid.network import Network
from gridzoo.tasks.base import Instance
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.unit_format import Number, Offer, Unit, describe_fleet, offer_rule, one_per_line, read_fleet

Bus = Annotated[int, Field(ge=0)]


class Line(Schema):
    from_bus: Bus
    to_bus: Bus
    reactance: Number | None  # None: out of service
    limit_mw: Number | None  # None: no limit
    reverse_limit_mw: Number | None = None  # to -> from, if it differs
    shift_mw: Number = 0.0


class Generator(Offer):
    bus: Bus
    cost_per_mwh: Number
    p_min_mw: Number
    p_max_mw: Number


class GridInstance(Schema):
    n_buses: int = Field(ge=1)
    lines: list[Line]
    generators: list[Generator] = Field(min_length=1)
    loads_mw: list[Number]

    def snapshot(self, min_units: int, min_segments: int) -> Snapshot:
        """A batch of one, with its fleet padded to at least the given sizes."""
        if len(self.loads_mw) != self.n_buses:
            raise InputError(f"instance: loads_mw has {len(self.loads_mw)} values for {self.n_buses} buses")
        ends = [bus for line in self.lines for bus in (line.from_bus, line.to_bus)]
        last = max(ends + [unit.bus for unit in self.generators])
        if last >= self.n_buses:
            raise InputError(f"instance: there is no bus {last}, as buses run from 0 to {self.n_buses - 1}")
        units = [Unit(g.bus, g.p_min_mw, g.p_max_mw, g.cost_per_mwh, g) for g in self.generators]
        fleet = read_fleet(units, min_units, min_segments)

        def column(name: str) -> np.ndarray:
            return np.array([getattr(line, name) for line in self.lines], dtype=float)  # None becomes NaN

        limit_mw = np.nan_to_num(column("limit_mw"), nan=np.inf)
        reverse_mw = column("reverse_limit_mw")
        network = Network(
            name="instance",
            bus_ids=np.arange(self.n_buses),
            load_mw=np.array(self.loads_mw),
            bus_in_service=np.ones(self.n_buses, dtype=bool),
            reference_bus=0,
            from_bus=column("from_bus").astype(np.int64),
            to_bus=column("to_bus").astype(np.int64),
            reactance_pu=np.nan_to_num(column("reactance"), nan=np.inf),
            shift_mw=column("shift_mw"),
            flow_min_mw=-np.where(np.isnan(reverse_mw), limit_mw, reverse_mw),
            flow_max_mw=limit_mw,
            fleet=fleet.map_arrays(lambda array: array[0]),
            quadratic_cost=fleet.quadratic_cost[0],
        )
        return Snapshot.on(network, fleet, np.array([self.loads_mw]))


def describe_snapshot(snapshot: Snapshot) -> Instance:
    """The `GridInstance` of a batch of one."""
    grid = snapshot.grid
    n_buses, n_lines = grid.real_size
    columns = grid.from_bus, grid.to_bus, grid.reactance_pu, grid.flow_min_mw, grid.flow_max_mw, grid.shift_mw
    units = describe_fleet(snapshot.fleet, "cost_per_mwh", "p_min_mw", "p_max_mw")
    return {
        "n_buses": n_buses,
        "lines": list(map(_describe_line, *(per_row(column)[0, :n_lines].tolist() for column in columns))),
        "generators": [{"bus": bus, **unit} for bus, unit in zip(snapshot.fleet.bus[0].tolist(), units, strict=False)],
        "loads_mw": snapshot.load_mw[0, :n_buses].tolist(),
    }


def _describe_line(
    from_bus: int, to_bus: int, reactance: float, min_mw: float, max_mw: float, shift_mw: float
) -> dict[str, Any]:
    line = {
        "from_bus": from_bus,
        "to_bus": to_bus,
        "reactance": reactance if reactance < np.inf else None,
        "limit_mw": max_mw if max_mw < np.inf else None,
    }
    if min_mw != -max_mw:
        line["reverse_limit_mw"] = -min_mw
    if shift_mw:
        line["shift_mw"] = shift_mw
    return line


def grid_in_words(instance: Instance) -> str:
    """The physics and the data of a `GridInstance`."""
    lines = instance["lines"]
    keys = {key for line in lines for key in line}
    notes = [
        ("shift_mw" in keys, " A line with a shift_mw carries that much more."),
        ("reverse_limit_mw" in keys, " A reverse_limit_mw replaces the limit for flow towards from_bus."),
        (any(line["limit_mw"] is None for line in lines), " A limit_mw of null is no limit."),
        (any(line["reactance"] is None for line in lines), " A line whose reactance is null is open."),
    ]
    return (
        f"A lossless DC power grid has {instance['n_buses']} buses, numbered from 0. Power is in MW and prices "
        "are in $/MWh. A line carries (angle at from_bus - angle at to_bus) / reactance, positive from from_bus to "
        "to_bus, and no more than its limit_mw in either direction."
        f"{''.join(note for applies, note in notes if applies)} At every bus, generation less load equals "
        "the flow that leaves it. Every generator is on, runs between p_min_mw and p_max_mw, and costs cost_per_mwh "
        f"times its output.{offer_rule(instance['generators'])}\n\n"
        f"Lines, numbered from 0:\n{one_per_line(lines)}\n\n"
        f"Generators, numbered from 0:\n{one_per_line(instance['generators'])}\n\n"
        f"Load at each bus, in MW:\n{json.dumps(instance['loads_mw'])}"
    )
