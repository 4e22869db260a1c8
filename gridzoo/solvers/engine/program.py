"""The one problem that every task solves, and its answer."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws

OPTIMAL, INFEASIBLE, UNDECIDED = 0, 1, 2
FEASIBILITY_TOLERANCE = 1e-6  # MW past a bound that an answer may be
_COST_NUDGE = 1e-8
_BOUND_NUDGE_MW = 1e-7, 2e-7  # the least and the most

# A `LinearProgram` as a plain tuple, which enters compiled code several times faster.
Arrays = tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats]


class LinearProgram(NamedTuple):
    """Minimise `cost @ x` with `lower <= x <= upper` and `row_lower <= x @ columns + offset <= row_upper`.

    Each array has a leading axis: the batch, or 1 if all problems share it.
    The bounds on `x` are finite. A row's may be infinite, or equal.
    """

    cost: Floats  # (batch or 1, variables)
    lower: Floats
    upper: Floats
    columns: Floats  # (batch or 1, variables, rows)
    offset: Floats  # (batch or 1, rows)
    row_lower: Floats
    row_upper: Floats

    @property
    def size(self) -> int:
        """The number of problems."""
        return max(map(len, self))

    def take(self, problems: Ints | slice) -> "LinearProgram":
        return LinearProgram(*(array if len(array) == 1 else array[problems] for array in self))

    def arrays(self) -> Arrays:
        return self[:]

    def normalised(self) -> "LinearProgram":
        """The same program in the one array type that the engine is compiled for."""
        return LinearProgram(
            *[each if each.flags.carray and each.dtype.char == "d" else each.astype(float, "C") for each in self]
        )

    def with_ties_broken(self, cost_noise: Floats | None = None) -> "LinearProgram":
        """A program a hair away, whose `x` and duals are unique, so that any engine or start finds them.

        Each equality (a load) rises by less than any upper bound does. So a unit that is exactly full
        still sets the price, and a dearer one does not. `cost_noise`, in [0, 1), picks among equal offers.
        """
        default_cost_noise, upper_noise, row_noise = _fixed_noise(*self.columns.shape[1:])
        noise = default_cost_noise if cost_noise is None else cost_noise
        cost, upper = _nudged_variables(self.cost, self.lower, self.upper, noise, upper_noise)
        rows = _nudged_rows(self.row_lower, self.row_upper, row_noise)
        return LinearProgram(cost, self.lower, upper, self.columns, self.offset, *rows)


class SparseProgram(NamedTuple):
    """One problem: minimise `cost @ x + curvature @ (x - lower)^2` with `row_lower <= matrix @ x <= row_upper`."""

    cost: Floats  # (variables,)
    curvature: Floats
    lower: Floats
    upper: Floats
    is_whole: Bools
    matrix: Any  # a sparse (rows, variables) array
    row_lower: Floats
    row_upper: Floats

    def part(self, rows: Ints, variables: Ints, x: Floats) -> "SparseProgram":
        """Some rows and variables, with every other variable held at its value in `x`."""
        matrix = self.matrix[rows]
        own = matrix[:, variables]
        held = matrix @ x - own @ x[variables]
        kept = {name: getattr(self, name)[variables] for name in ("cost", "curvature", "lower", "upper", "is_whole")}
        return SparseProgram(
            **kept, matrix=own, row_lower=self.row_lower[rows] - held, row_upper=self.row_upper[rows] - held
        )


@compiled
def _nudged_variables(
    cost: Floats, lower: Floats, upper: Floats, cost_noise: Floats, upper_noise: Floats
) -> tuple[Floats, Floats]:
    """Costs rise by a tiny share of their size, and the upper bounds of variables that can move by their noise."""
    size = cost.shape[1]
    new_cost = np.empty((max(len(cost), len(cost_noise)), size))
    for index in range(len(new_cost)):
        own, noisy = min(index, len(cost) - 1), min(index, len(cost_noise) - 1)
        for column in range(size):
            price = cost[own, column]
            new_cost[index, column] = price + _COST_NUDGE * (1 + abs(price)) * cost_noise[noisy, column]
    new_upper = np.empty((max(len(lower), len(upper)), size))
    for index in range(len(new_upper)):
        low, high = min(index, len(lower) - 1), min(index, len(upper) - 1)
        for column in range(size):
            can_move = upper[high, column] > lower[low, column]
            new_upper[index, column] = upper[high, column] + can_move * upper_noise[0, column]
    return new_cost, new_upper


@compiled
def _nudged_rows(lower: Floats, upper: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Equalities rise by a quarter of the noise, and other rows widen by all of it."""
    count = max(len(lower), len(upper))
    n_rows = lower.shape[1]
    new_lower, new_upper = np.empty((count, n_rows)), np.empty((count, n_rows))
    for index in range(count):
        low, high = lower[min(index, len(lower) - 1)], upper[min(index, len(upper) - 1)]
        for row in range(n_rows):
            is_equality = low[row] == high[row]
            new_lower[index, row] = low[row] + noise[0, row] * (0.25 if is_equality else -1.0)
            new_upper[index, row] = high[row] + noise[0, row] * (0.25 if is_equality else 1.0)
    return new_lower, new_upper


@cache
def _fixed_noise(n_variables: int, n_rows: int) -> tuple[Floats, Floats, Floats]:
    return (
        Draws.named("cost ties", 1).uniform(0, 1, n_variables),
        Draws.named("bound ties", 1).uniform(*_BOUND_NUDGE_MW, n_variables),
        Draws.named("row ties", 1).uniform(*_BOUND_NUDGE_MW, n_rows),
    )


@dataclass(frozen=True, eq=False)
class Solution(Batch):
    """Where a problem is infeasible, its numbers are NaN."""

    feasible: Bools  # (batch,)
    x: Floats  # (batch, variables)
    row_value: Floats  # (batch, rows): x @ columns + offset
    dual: Floats  # (batch, rows): the change in cost as the row's bounds rise by one
