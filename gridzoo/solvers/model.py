"""One model for a batch of problems: variables, what they inject at buses, and rows.

Variables and rows come in blocks. A block is a (periods, k) array of their numbers, and its bounds and costs
broadcast against (batch, periods, k). Numbers are given out in the order of listing, which decides how ties break.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import SolverError
from gridzoo.core.rows import total, total_by_group
from gridzoo.grid.interface import Grid
from gridzoo.grid.network import Network
from gridzoo.solvers.engine import quadratic
from gridzoo.solvers.engine.program import LinearProgram, Solution, SparseProgram
from gridzoo.solvers.lp import Solver

Term = tuple[ArrayLike, Ints]  # coefficients, which the batch shares, and variables
_HAIR_HOURS = 1e-10


class _Blocks:
    """All of a model's variables, or all of its rows."""

    def __init__(self) -> None:
        self.size = 0
        self.blocks: list[Ints] = []
        self.given: dict[str, list[tuple[slice, tuple[int, ...], Any]]] = defaultdict(list)  # by field

    def add(self, shape: tuple[int, ...], **fields: ArrayLike | None) -> Ints:
        span = slice(self.size, self.size + shape[0] * shape[1])
        self.size = span.stop
        self.blocks.append(np.arange(span.start, span.stop).reshape(shape))
        for field, values in fields.items():
            if values is not None:
                self.given[field].append((span, shape, values))
        return self.blocks[-1]

    def joined(self, field: str) -> Floats:
        """(batch or 1, size): one field of every block, with 0 where it was not given."""
        given = self.given[field]
        count = 1
        for span, shape, values in given:
            if getattr(values, "ndim", 0) == 3:
                if len(given) == 1 and span.stop - span.start == self.size and values.shape[1:] == shape:
                    return values.reshape(len(values), self.size)  # one block is all, and needs no copy
                count = max(count, len(values))
        joined = np.zeros((count, self.size))
        for span, shape, values in given:
            joined[:, span].reshape(count, *shape)[:] = values
        return joined

    def within(self, periods: slice) -> Ints:
        return np.concatenate([numbers[periods].ravel() for numbers in self.blocks])

    def unit_by_unit(self) -> Ints:
        """Every number, with the periods of each of a block's k side by side."""
        return np.concatenate([numbers.T.ravel() for numbers in self.blocks])


class Model:
    """Least-cost supply of a (batch, periods, buses) load. With no grid there is one bus, and all stands at it.

    Line limits are in shift factors, or with `in_angles` in bus angles. That form needs a `Network`, goes to HiGHS,
    and on a large network is far smaller. Each period lasts its `hours`, or one, and its costs count for `weight`
    hours, or as many as it lasts.
    """

    def __init__(
        self,
        load_mw: Floats,
        grid: Grid | None = None,
        in_angles: bool = False,
        hours: Floats | None = None,
        weight: Floats | None = None,
    ) -> None:
        self.load_mw = load_mw
        self.grid = grid
        self.in_angles = in_angles
        self.n_periods = load_mw.shape[1]
        self._hours = hours
        self._weight = hours if weight is None else weight
        self.balance_rows: Ints = np.empty((0, 0), dtype=np.int64)  # where a quadratic solve looks for prices first
        self._fixed_mw = np.zeros((1, load_mw.shape[2]))
        self._variables = _Blocks()
        self._rows = _Blocks()
        self._terms: list[tuple[ArrayLike, Ints, Ints]] = []  # the arguments of each `add`
        self._injections: list[tuple[Ints, Ints, ArrayLike | None]] = []  # of each `inject`
        self._bus_rows: list[tuple[Ints, Callable[[Ints], Any], Callable[[Floats], ArrayLike]]] = []

    def variables(
        self,
        count: int,
        high: ArrayLike,
        cost: ArrayLike | None = None,
        low: ArrayLike | None = None,
        curvature: ArrayLike | None = None,
        whole: bool | None = None,
    ) -> Ints:
        """`count` variables in each period, from `low` or 0 to `high`, at `cost * x + curvature * (x - low)^2` $/h."""
        if self._weight is not None:
            cost = self._weighted(cost)
            curvature = self._weighted(curvature)
        shape = self.n_periods, count
        return self._variables.add(shape, low=low, high=high, cost=cost, curvature=curvature, whole=whole)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the variables so far."""
        return self._rows.size, self._variables.size

    @property
    def hours(self) -> Floats:
        """(periods, 1): how long each lasts."""
        return np.ones((self.n_periods, 1)) if self._hours is None else self._hours[:, None]

    @property
    def elapsed_hours(self) -> Floats:
        """(periods, 1): when each starts, a hair late, so that rounding cannot make three thirds less than an hour."""
        return self.hours.cumsum(axis=0) - self.hours + _HAIR_HOURS * np.arange(self.n_periods)[:, None]

    @property
    def weight(self) -> Floats:
        """(periods, 1). A cost that is paid once, and not by the hour, is divided by this."""
        return np.ones((self.n_periods, 1)) if self._weight is None else self._weight[:, None]

    def cap(self, variables: Ints, high: ArrayLike) -> None:
        """Give a whole block a new upper bound."""
        self._variables.given["high"].append((_span(variables), variables.shape, high))

    def surcharge(self, variables: Ints, cost: ArrayLike) -> None:
        """Add to the cost of a whole block, once."""
        self._variables.given["surcharge"].append((_span(variables), variables.shape, self._weighted(cost)))

    def _weighted(self, cost: ArrayLike | None) -> Floats | None:
        return None if cost is None else self.weight * np.asarray(cost)

    @cached_property
    def angles(self) -> Ints:
        """A variable for each bus's angle, which is 0 at each island's reference."""
        network = cast(Network, self.grid)
        bound = np.full(network.n_buses, np.inf)
        bound[network.power_flow.reference_buses] = 0
        return self.variables(network.n_buses, bound, low=-bound)

    def inject(self, variables: Ints, bus: Ints, gain: ArrayLike | None = None) -> None:
        """A block of k variables gives `gain` MW each, or 1, at (k,) or (batch, k) buses. It may inject twice."""
        bus = bus[None] if bus.ndim == 1 else bus
        if self.grid is None:
            bus = np.zeros((1, bus.shape[1]), dtype=np.int64)
        elif self.grid.is_shared:
            bus = bus[:1]  # so that the batch shares one matrix
        elif len(bus) < len(self.load_mw):
            bus = bus.repeat(len(self.load_mw), axis=0)
        self._injections.append((variables, bus, gain))

    def inject_fixed(self, output_mw: Floats, bus: Ints) -> None:
        """(batch or 1, k) outputs at as many buses, in every period."""
        n_buses = self.load_mw.shape[2]
        at_bus_mw = total(output_mw)[:, None] if self.grid is None else total_by_group(output_mw, bus, n_buses)
        self._fixed_mw = self._fixed_mw + at_bus_mw

    def rows(
        self, shape: tuple[int, ...], low: ArrayLike | None, high: ArrayLike | None, offset: ArrayLike | None = None
    ) -> Ints:
        """Rows that keep `offset`, plus the terms that `add` gives them, between `low` and `high`. None is 0."""
        return self._rows.add(shape, low=low, high=high, offset=offset)

    def add(self, rows: Ints, coefficient: ArrayLike, variables: Ints) -> None:
        """Add a term to `rows`. They broadcast, so a row that meets several variables takes their sum."""
        if np.ndim(coefficient) > 2:
            raise SolverError("a batch shares its coefficients, so they cannot have a batch axis")
        self._terms.append((coefficient, rows, variables))

    def require(
        self, *terms: Term, low: ArrayLike = -np.inf, high: ArrayLike = np.inf, where: ArrayLike | None = None
    ) -> Ints:
        """low <= the sum of coefficient x variable <= high, in a row for each variable of the first term."""
        if where is not None:
            low, high = np.where(where, low, -np.inf), np.where(where, high, np.inf)
        rows = self.rows(terms[0][1].shape, low, high)
        for term in terms:
            self.add(rows, *term)
        return rows

    def add_injections(self, rows: Ints, factors: Callable[[Ints], Any], value: Callable[[Floats], ArrayLike]) -> None:
        """Make each period's m `rows` an affine function of its injections, also of those that are listed later.

        `value` gives its (batch, m) values at (batch, buses) injections. `factors` gives its (batch or 1, k, m)
        slopes at (batch or 1, k) buses, or for HiGHS alone a sparse (k, m) array.
        """
        self._bus_rows.append((rows, factors, value))

    def price_factors(self) -> Floats:
        """(rows, buses), on one network in one period: `dual @ price_factors` are the buses' prices."""
        buses = np.arange(self.load_mw.shape[2])
        factors = np.zeros((self._rows.size, len(buses)))
        for rows, factors_at, _ in self._bus_rows:
            factors[rows[0]] = factors_at(buses[None])[0].T
        return factors

    def program(self) -> LinearProgram:
        """The dense batch that the compiled engine takes."""
        count = 1 if self.grid is None or self.grid.is_shared else len(self.load_mw)
        columns = np.zeros((count, self._variables.size, self._rows.size))
        for rows, variables, slopes in self._injection_pieces():
            for period in range(self.n_periods):
                piece = columns[:, _span(variables[period]), _span(rows[period])]
                piece += slopes
        for coefficients, rows, variables in self._terms:
            np.add.at(columns, (slice(None), variables, rows), coefficients)  # type: ignore[arg-type]
        return self._program_with(columns)

    def solve(self, solver: Solver = "auto") -> Solution:
        """The exact optimum of each problem. `read` takes a block's part of it."""
        if self._variables.given["whole"]:
            raise SolverError("a model with whole variables needs `solve_integer`")
        if self.in_angles:
            return self._solve_sparse()
        curvature = self._variables.joined("curvature") if self._variables.given["curvature"] else None
        return quadratic.solve(self.program(), curvature, _span(self.balance_rows), solver)

    def solve_integer(self) -> tuple[Floats, float]:
        """For one problem: the best (variables,) that a search finds, and a cost that it proves none to be under."""
        from gridzoo.solvers.engine import highs  # scipy.optimize is slow to import

        self._refuse_squares()
        cost, _, lower, upper, is_whole, matrix, row_lower, row_upper = self.sparse()
        # The search stops early, so its answer depends on this order, and stored plans depend on that.
        columns = self._variables.unit_by_unit()
        rows = self._rows.unit_by_unit()
        rows = rows[(np.isfinite(row_lower) | np.isfinite(row_upper))[rows]]
        x, cost_bound = highs.solve_integer(
            cost[columns],
            1.0 * is_whole[columns],
            lower[columns],
            upper[columns],
            matrix[rows][:, columns],
            row_lower[rows],
            row_upper[rows],
        )
        return x[columns.argsort()], cost_bound

    def sparse(self) -> SparseProgram:
        """One problem, for an engine that takes squares and whole variables."""
        program, matrix = self._program_and_matrix()
        if program.size > 1:
            raise SolverError("a sparse program is one problem, and this is a batch")
        cost, lower, upper, _, offset, row_lower, row_upper = (each[0] for each in program)
        curvature = self._variables.joined("curvature")[0]
        is_whole = self._variables.joined("whole")[0] > 0
        return SparseProgram(cost, curvature, lower, upper, is_whole, matrix, row_lower - offset, row_upper - offset)

    def within(self, periods: slice) -> tuple[Ints, Ints]:
        """The rows and the variables of some periods."""
        return self._rows.within(periods), self._variables.within(periods)

    def injections(self) -> tuple[Any, Floats]:
        """Of one problem: `(matrix @ x).reshape(periods, buses) + fixed_mw` is what each bus gives the lines."""
        n_buses = self.load_mw.shape[2]
        places = n_buses * np.arange(self.n_periods)[:, None]
        terms = [(1.0 if gain is None else gain, places + bus, variables) for variables, bus, gain in self._injections]
        return self._matrix(terms, self.n_periods * n_buses), self._fixed_mw - self.load_mw[0]

    def _solve_sparse(self) -> Solution:
        from gridzoo.solvers.engine import highs

        self._refuse_squares()
        program, matrix = self._program_and_matrix()
        x = np.full((program.size, self._variables.size), np.nan)
        dual = np.full((program.size, self._rows.size), np.nan)
        for index in range(program.size):
            cost, lower, upper, _, offset, *limits = (each[0] for each in program.take(slice(index, index + 1)))
            answer = highs.solve_sparse(cost, lower, upper, matrix, limits[0] - offset, limits[1] - offset)
            if answer is not None:
                x[index], dual[index] = answer
        feasible = ~np.isnan(x[:, 0])
        return Solution(feasible, x, np.where(feasible[:, None], (matrix @ x.T).T + program.offset, np.nan), dual)

    def _refuse_squares(self) -> None:
        if self._variables.given["curvature"]:
            raise SolverError("a sparse model takes no quadratic costs: use `fleet.in_chords`")

    def _program_and_matrix(self) -> tuple[LinearProgram, Any]:
        """The program without its `columns`, and the one sparse (rows, variables) matrix that stands for them."""
        from scipy import sparse

        terms = self._terms.copy()
        for rows, variables, slopes in self._injection_pieces():
            piece = sparse.coo_array(slopes if sparse.issparse(slopes) else slopes[0])
            terms.append((piece.data, rows[:, piece.col], variables[:, piece.row]))
        return self._program_with(np.empty((1, 0, 0))), self._matrix(terms, self._rows.size)

    def _matrix(self, terms: list[tuple[ArrayLike, Ints, Ints]], n_rows: int) -> Any:
        from scipy import sparse

        entries = [np.broadcast_arrays(*term) for term in terms]
        values, rows, variables = (np.concatenate(each, axis=None) for each in zip(*entries, strict=True))
        matrix = sparse.csr_array((values, (rows, variables)), (n_rows, self._variables.size), dtype=float)
        matrix.eliminate_zeros()
        return matrix

    def _injection_pieces(self) -> list[tuple[Ints, Ints, Any]]:
        """Rows, variables, and the slopes that join them within each period."""
        return [
            (rows, variables, factors(bus) if gain is None else factors(bus) * np.reshape(gain, (-1, 1)))
            for rows, factors, _ in self._bus_rows
            for variables, bus, gain in self._injections
        ]

    def _program_with(self, columns: Floats) -> LinearProgram:
        offset = np.zeros((max(len(self._fixed_mw), len(self.load_mw)), self._rows.size))
        if self._rows.given["offset"]:
            offset = offset + self._rows.joined("offset")
        for period in range(self.n_periods):
            fixed_mw = self._fixed_mw - self.load_mw[:, period]
            for rows, _, value in self._bus_rows:
                offset[:, _span(rows[period])] = value(fixed_mw)
        cost = self._variables.joined("cost")
        return LinearProgram(
            cost=cost + self._variables.joined("surcharge") if "surcharge" in self._variables.given else cost,
            lower=self._variables.joined("low"),
            upper=self._variables.joined("high"),
            columns=columns,
            offset=offset,
            row_lower=self._rows.joined("low"),
            row_upper=self._rows.joined("high"),
        )


def read(values: Floats, block: Ints) -> Floats:
    """(batch, periods, k): a view of one whole block's part of a solution's `x`, `row_value` or `dual`."""
    return values[:, _span(block)].reshape(len(values), *block.shape)


def earlier(coefficient: ArrayLike, variables: Ints, periods: int = 1) -> Term:
    """The term for so many `periods` earlier, or later if negative. It is 0 outside the horizon."""
    source = np.arange(len(variables)) - periods
    is_inside = (source >= 0) & (source < len(variables))
    return np.multiply(coefficient, is_inside[:, None]), variables[source % len(variables)]


def in_first_period(values: ArrayLike, model: Model) -> Floats:
    """(..., periods, k) from (..., k) values, with 0 in every later period."""
    return np.atleast_1d(values)[..., None, :] * np.eye(model.n_periods, 1)


def _span(numbers: Ints) -> slice:
    start = numbers.item(0) if numbers.size else 0
    return slice(start, start + numbers.size)
