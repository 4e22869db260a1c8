"""The `raw` and `graph` observations: what is visible, scaled by its units and padded to one size."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.compiled import compiled, in_place
from gridzoo.core.errors import InputError
from gridzoo.tasks.observation import OBSERVATION_LIMIT, observation_box
from gridzoo.tasks.visible import Arrays, Part, Quantity, Unit, Visible

_LINEAR_UP_TO = 2.0  # past it, a value bends smoothly towards the limit, so that none is lost to clipping
_BASE_HOURS = 12.0
_BASE_COUNT = 4.0
_BASES = {"grid_base_mw": 100.0, "grid_base_price": 30.0}  # each is shown as the logarithm of its ratio to this
_ENDS = {"line_buses": ("line_from_bus", "line_to_bus"), "unit_bus": ("unit_bus",)}
_BUSES = [name for names in _ENDS.values() for name in names]


class _Shown(NamedTuple):
    """A `Quantity` less its function, which could not be pickled."""

    name: str
    part: Part
    unit: Unit
    width: int


class _Scaled:
    """One batch of what is visible, and the size of each unit in each of its rows."""

    def __init__(self, arrays: Arrays, n_rows: int, sizes: dict[Part, int]) -> None:
        self.arrays = arrays
        self.present: dict[Part, Bools] = {"grid": np.ones((1, 1), dtype=bool)}
        for part in sizes.keys() - {"grid"}:
            self.present[part] = np.require(arrays[f"{part}_present"], bool, ["C", "W"])
            if self.present[part].shape[1] > sizes[part]:
                raise InputError(f"instance: it does not fit this environment's spaces, as it has a {part} too many")
        mw = self._mean("unit_pmax_mw", "unit", least=1.0, usual=_BASES["grid_base_mw"])
        price = self._mean("unit_price", "unit", least=1.0, usual=_BASES["grid_base_price"])
        self.bases: dict[Unit, Any] = {
            **dict.fromkeys(("share", "flag"), 1.0),
            **dict.fromkeys(("MW", "MWh"), mw),
            **dict.fromkeys(("$", "$/h"), mw * price),
            "$/MWh": price,
            "$/MW²h": price / mw,
            "pu": self._mean("line_reactance_pu", "line", least=1e-9, usual=1.0),
            "h": _BASE_HOURS,
            "count": _BASE_COUNT,
            "bus": self.present.get("bus", self.present["grid"]).sum(axis=1).clip(1).astype(float),
        }
        self._whole_mw = mw * np.maximum(self.present.get("unit", self.present["grid"]).sum(axis=1), 1)
        self.logarithms = np.empty((n_rows, len(_BASES)))
        for column, (base, usual) in enumerate(zip((mw, price), _BASES.values(), strict=True)):
            self.logarithms[:, column] = np.log(base / usual).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)

    def _mean(self, name: str, part: Part, least: float, usual: float) -> Floats:
        if name not in self.arrays:
            return np.array([usual])
        return np.maximum(_mean_size(_by_element(self.arrays[name], part), self.present[part]), least)

    def write(self, quantity: _Shown, table: Floats, first_column: int) -> None:
        """Into (rows, elements, columns) of zeros."""
        values = _by_element(self.arrays[quantity.name], quantity.part)
        if values.shape[2] > table.shape[2] - first_column:
            raise InputError(f"instance: it does not fit this environment's spaces, as its {quantity.name} is longer")
        is_total = quantity.part == "grid" and quantity.unit in ("MW", "MWh")
        base = np.atleast_1d(self._whole_mw if is_total else self.bases[quantity.unit])
        _write(table, first_column, values, base, self.present[quantity.part])


class _View:
    def __init__(self, samples: Sequence[Arrays], quantities: Iterable[Quantity]) -> None:
        """It has room for the largest of the `samples`."""
        self.sizes: dict[Part, int] = {"grid": 1}
        self._shown: list[_Shown] = []
        for quantity in quantities:
            shapes = [_by_element(sample[quantity.name], quantity.part).shape for sample in samples]
            _, self.sizes[quantity.part], width = np.max(shapes, axis=0).tolist()
            self._shown.append(_Shown(quantity.name, quantity.part, quantity.unit, width))


class RawView(_View):
    """One flat array: the two bases, and then each quantity in turn."""

    def __init__(self, visible: Visible, samples: Sequence[Arrays]) -> None:
        super().__init__(samples, visible.quantities)
        self.columns = {name: slice(column, column + 1) for column, name in enumerate(_BASES)}
        self._size = len(_BASES)
        for quantity in self._shown:
            self.columns[quantity.name] = slice(self._size, self._size + self.sizes[quantity.part] * quantity.width)
            self._size = self.columns[quantity.name].stop
        self.space = observation_box(self._size)

    def observe(self, visible: Arrays, n_rows: int) -> Floats:
        scaled = _Scaled(visible, n_rows, self.sizes)
        flat = np.zeros((n_rows, self._size), np.float32)
        flat[:, : len(_BASES)] = scaled.logarithms
        for quantity in self._shown:
            scaled.write(quantity, flat[:, self.columns[quantity.name]].reshape(n_rows, -1, quantity.width), 0)
        return flat


class GraphView(_View):
    """A table for each part, a mask of its real rows, and the buses of the lines and the units."""

    def __init__(self, visible: Visible, samples: Sequence[Arrays]) -> None:
        shown = (each for each in visible.quantities if each.in_graph and each.name not in _BUSES)
        super().__init__(samples, (each for each in shown if each.name != f"{each.part}_present"))
        self.columns = {name: slice(column, column + 1) for column, name in enumerate(_BASES)}
        n_columns: dict[Part, int] = {"grid": len(_BASES), "bus": 0, "line": 0, "unit": 0}
        for quantity in self._shown:
            self.columns[quantity.name] = slice(n_columns[quantity.part], n_columns[quantity.part] + quantity.width)
            n_columns[quantity.part] += quantity.width
        self.space = spaces.Dict(dict(self._spaces(n_columns)))

    def _spaces(self, n_columns: dict[Part, int]) -> Iterator[tuple[str, spaces.Space[Any]]]:
        yield "grid", observation_box(n_columns["grid"])
        for part in ("bus", "line", "unit"):
            shape = self.sizes[part], n_columns[part]
            yield part, spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, shape, np.float32)
            yield f"{part}_mask", spaces.MultiBinary(self.sizes[part])
        last_bus = max(self.sizes["bus"] - 1, 1)
        yield "line_buses", spaces.Box(0, last_bus, (2, self.sizes["line"]), np.int32)
        yield "unit_bus", spaces.Box(0, last_bus, (self.sizes["unit"],), np.int32)

    def observe(self, visible: Arrays, n_rows: int) -> Arrays:
        scaled = _Scaled(visible, n_rows, self.sizes)
        graph: Any = create_empty_array(self.space, n_rows)
        graph["grid"][:, : len(_BASES)] = scaled.logarithms
        for quantity in self._shown:
            table = graph["grid"][:, None] if quantity.part == "grid" else graph[quantity.part]
            scaled.write(quantity, table, self.columns[quantity.name].start)
        for part in ("bus", "line", "unit"):
            graph[f"{part}_mask"][:, : scaled.present[part].shape[1]] = scaled.present[part]
        for key, names in _ENDS.items():
            for end, name in enumerate(names):
                buses = scaled.arrays[name]
                graph[key].reshape(n_rows, len(names), -1)[:, end, : buses.shape[1]] = buses
        return graph


VIEWS: dict[str, type[RawView | GraphView]] = {"raw": RawView, "graph": GraphView}


def unbent(values: Any) -> Any:
    """An observation's array or tensor as it was before large values were bent towards the limit."""
    span = OBSERVATION_LIMIT - _LINEAR_UP_TO
    excess = (abs(values) - _LINEAR_UP_TO).clip(min=0)
    return values * (1 + excess**2 / (span - excess).clip(min=1e-6) / abs(values).clip(min=_LINEAR_UP_TO))


def _by_element(values: np.ndarray, part: Part) -> Floats:
    """(rows or 1, elements, width), all of one type, so that each loop is compiled once."""
    n_elements = 1 if part == "grid" else values.shape[1]
    width = prod(values.shape[1 if part == "grid" else 2 :])
    return np.require(values, np.float64, ["C", "W"]).reshape(len(values), n_elements, width)


@compiled
def _mean_size(values: Floats, present: Bools) -> Floats:
    mean = np.zeros(max(len(values), len(present)))
    for row in range(len(mean)):
        count = 0
        for element in range(values.shape[1]):
            if present[min(row, len(present) - 1), element]:
                for entry in range(values.shape[2]):
                    mean[row] += abs(values[min(row, len(values) - 1), element, entry])
                    count += 1
        mean[row] /= max(count, 1)
    return mean


@in_place
def _write(table: Floats, first_column: int, values: Floats, base: Floats, present: Bools) -> None:
    """Past `_LINEAR_UP_TO`, x becomes limit - span^2 / (x - _LINEAR_UP_TO + span), which has the same slope there."""
    span = OBSERVATION_LIMIT - _LINEAR_UP_TO
    for row in range(len(table)):
        own = values[min(row, len(values) - 1)]
        is_there = present[min(row, len(present) - 1)]
        per_base = 1 / base[min(row, len(base) - 1)]
        for entry in range(own.shape[1]):
            column = table[row, :, first_column + entry]
            for element in range(len(own)):
                value = own[element, entry] * per_base if is_there[element] else 0.0
                if abs(value) > _LINEAR_UP_TO:
                    value = np.copysign(OBSERVATION_LIMIT - span**2 / (abs(value) - _LINEAR_UP_TO + span), value)
                column[element] = value
