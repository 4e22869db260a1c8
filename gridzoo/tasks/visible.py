"""What an agent may know. A task declares it once, and `views.py` makes the `raw` and `graph` observations from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.core.rows import pick
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import per_row

Part = Literal["grid", "bus", "line", "unit"]
Unit = Literal["MW", "MWh", "$/MWh", "$/h", "$", "$/MW²h", "pu", "h", "share", "flag", "count", "bus"]
Arrays = dict[str, np.ndarray]

_N_CHORDS = 3


class Quantity(NamedTuple):
    name: str  # starts with its part, as in "line_flow_mw"
    unit: Unit
    meaning: str
    # (rows, ...) for the grid, and else (rows, its buses, lines or units, ...). Rows that are alike may be given once.
    read: Callable[[Any], np.ndarray]
    in_graph: bool = True  # not if its width depends on the case, as that of a cost curve does

    @property
    def part(self) -> Part:
        return self.name.partition("_")[0]  # type: ignore[return-value]


@dataclass(frozen=True)
class Visible:
    """Any `unit_pmax_mw`, `unit_price` and `line_reactance_pu` set the scales."""

    quantities: tuple[Quantity, ...]
    source: Callable[[Any], Any] = lambda state: state  # what the quantities read, worked out once from the state
    acts_on: tuple[Part, ...] = ()  # an action has an entry for each of these in turn. Empty if it is of another kind

    def __post_init__(self) -> None:
        for quantity in self.quantities:
            if quantity.part not in get_args(Part) or quantity.unit not in get_args(Unit):
                raise InputError(
                    f"visible: {quantity.name} needs a part of {get_args(Part)}, and a unit of {get_args(Unit)}"
                )
        needed = {f"{quantity.part}_present" for quantity in self.quantities} - {"grid_present"}
        if self.has_network:
            needed |= {"bus_present", "unit_present", "line_from_bus", "line_to_bus", "line_reactance_pu", "unit_bus"}
        if missing := needed - {quantity.name for quantity in self.quantities}:
            raise InputError(f"visible: it must also declare {', '.join(sorted(missing))}")

    @property
    def has_network(self) -> bool:
        return any(quantity.part == "line" for quantity in self.quantities)

    def read(self, state: Any) -> Arrays:
        source = self.source(state)
        return {quantity.name: quantity.read(source) for quantity in self.quantities}

    def listed(self, state: Any, n_rows: int, orders: Mapping[Part, Ints]) -> Arrays:
        """Copies with every row, and with any part that has one of the `orders` in that order."""
        arrays = {}
        for quantity, values in zip(self.quantities, self.read(state).values(), strict=True):
            whole = np.broadcast_to(values, (n_rows, *values.shape[1:])).copy()
            arrays[quantity.name] = pick(whole, orders[quantity.part]) if quantity.part in orders else whole
        return arrays


def unit_quantities(fleet_of: Callable[[Any], Fleet]) -> tuple[Quantity, ...]:
    """A fleet's ranges and costs."""
    return (
        Quantity("unit_present", "flag", "False for padding", lambda seen: fleet_of(seen).present),
        Quantity("unit_pmin_mw", "MW", "Least output", lambda seen: fleet_of(seen).pmin_mw),
        Quantity("unit_pmax_mw", "MW", "Most output", lambda seen: fleet_of(seen).pmax_mw),
        Quantity(
            "unit_price", "$/MWh", "Mean marginal cost of each third of its range", lambda seen: _chords(fleet_of(seen))
        ),
        Quantity("unit_cost_at_pmin", "$/h", "Cost at least output", lambda seen: fleet_of(seen).cost_at_pmin),
        Quantity("unit_segment_mw", "MW", "Widths of its cost curve", lambda seen: fleet_of(seen).segment_mw, False),
        Quantity("unit_segment_price", "$/MWh", "Their prices", lambda seen: fleet_of(seen).segment_price, False),
        Quantity(
            "unit_quadratic_cost",
            "$/MW²h",
            "Times the square of the output above the least",
            lambda seen: fleet_of(seen).quadratic_cost,
            False,
        ),
    )


def line_quantities(grid_of: Callable[[Any], Any]) -> tuple[Quantity, ...]:
    """A `Grid`'s lines."""

    def of_lines(name: str) -> Callable[[Any], np.ndarray]:
        return lambda seen: per_row(getattr(grid_of(seen), name))

    reactance = of_lines("reactance_pu")
    return (
        Quantity("line_present", "flag", "False for padding, or out of service", lambda seen: reactance(seen) < np.inf),
        Quantity("line_from_bus", "bus", "Where a positive flow starts", of_lines("from_bus")),
        Quantity("line_to_bus", "bus", "Where it ends", of_lines("to_bus")),
        Quantity("line_reactance_pu", "pu", "Reactance", reactance),
        Quantity("line_shift_mw", "MW", "What a phase shifter drives between equal angles", of_lines("shift_mw")),
        Quantity("line_flow_min_mw", "MW", "Lower limit on its flow", of_lines("flow_min_mw")),
        Quantity("line_flow_max_mw", "MW", "Upper limit, infinite if there is none", of_lines("flow_max_mw")),
    )


def _chords(fleet: Fleet) -> Floats:
    if fleet.segment_mw.shape[2] == 1 and not fleet.is_curved:
        return fleet.segment_price.repeat(_N_CHORDS, axis=2)
    width_mw = np.maximum(fleet.range_mw, 1e-3) / _N_CHORDS
    costs = [fleet.unit_cost(fleet.pmin_mw + edge * width_mw) for edge in range(_N_CHORDS + 1)]
    return np.diff(np.stack(costs, axis=2)) / width_mw[..., None]
