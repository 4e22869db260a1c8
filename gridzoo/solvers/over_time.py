"""Solving one model of many periods on a network. A line's limit joins only in the periods that violate it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import SolverError
from gridzoo.grid.interface import overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE, SparseProgram
from gridzoo.solvers.engine.warm import BASIC, Answer, WarmProgram
from gridzoo.solvers.model import Model

_NEW_ROWS = 12  # for each period in each round. Those that are less overloaded are often relieved with them
_WINDOW_PERIODS = 24  # a window has at least so many periods, and so many variables as repay setting it up
_WINDOW_VARIABLES = 20_000
_NEGLIGIBLE_FACTOR = 1e-12
_MAX_ROUNDS = 1000
_WIDE_GAP = 0.01  # from which a search near the relaxation is tried first
_NEAR_GAP = 0.004
_ROUNDING = 1e-9  # of a cost, as a share


class Optimum(NamedTuple):
    """With any whole variables fixed at their best values. Duals are in $ for the period, and not for the hour."""

    x: Floats  # (variables,)
    dual: Floats  # (rows,)
    flow_mw: Floats  # (periods, lines)
    mu: Floats
    cost: float
    cost_bound: float


def solve_over_time(
    model: Model, limits: LineLimits, constant: float = 0.0, gap: float | None = None, plans: Ints | None = None
) -> Optimum | None:
    """None if it is infeasible. With no `gap`, whole variables may take fractions. `constant` is added to the cost.

    `plans` are (periods, units) whole variables that decide all the others.
    """
    program = model.sparse()
    problem = _Problem(program, *model.injections(), limits, constant)
    length = max(_WINDOW_PERIODS, _WINDOW_VARIABLES * model.n_periods // len(program.cost))
    if model.n_periods > 2 * length and gap is None and not program.curvature.any() and problem.is_congested():
        problem.start_from_windows(model, program, length)
    best = problem.settled()
    if best is not None and gap is not None:
        nearby = problem.near(best, gap, plans) if plans is not None and gap >= _WIDE_GAP else None
        best = nearby or problem.searched(gap)
    return None if best is None else problem.optimum(best)


class _Problem:
    def __init__(
        self, program: SparseProgram, injections: Any, fixed_mw: Floats, limits: LineLimits, constant: float = 0.0
    ) -> None:
        """`injections` and `fixed_mw` are those of `Model.injections`."""
        self._limits = limits
        self._program = WarmProgram(program, constant)
        self._injections = injections
        self._fixed_mw = fixed_mw
        self._fixed_flow_mw = limits.grid.flow_mw(self._fixed_mw)
        self._watched: list[dict[int, int]] = [{} for _ in fixed_mw]  # a limit's row, to its dual's place

    def is_congested(self) -> bool:
        """Whether the optimum so far has more overloads than periods. With fewer, it takes few steps to mend."""
        answer = self._program.solve()
        if answer is None:
            return False
        values_mw, _ = self._limits.tightest(self._flow_mw(answer))
        is_overloaded = overload_mw(self._limits.grid, values_mw) > FEASIBILITY_TOLERANCE
        return int(is_overloaded.sum()) > len(values_mw)

    def start_from_windows(self, model: Model, program: SparseProgram, length: int) -> None:
        """Solve each window from where the one before ended, and start from their bases and their binding limits.

        A simplex step takes time in proportion to the periods, so most steps should be taken in a window.
        """
        n_periods, n_buses = self._fixed_mw.shape
        x = np.clip(0, program.lower, program.upper)
        of_variables = np.empty(len(x), dtype=object)
        of_rows = np.empty(len(program.row_lower), dtype=object)
        of_limits: list[Any] = []
        for first in range(0, n_periods, length):
            periods = slice(first, first + length)
            rows, variables = model.within(periods)
            injections = self._injections[first * n_buses : periods.stop * n_buses][:, variables]
            window = _Problem(program.part(rows, variables, x), injections, self._fixed_mw[periods], self._limits)
            answer = window.settled()
            if answer is None:  # it may lack only foresight, so the whole is solved without this start
                return
            x[variables] = answer.x
            of_variables[variables], of_rows[rows], held = window._program.basis()
            binding: dict[int, Ints] = {}
            for period, watched in enumerate(window._watched, first):
                statuses = {limit: held[place] for limit, place in watched.items() if held[place] != BASIC}
                binding[period] = np.array(list(statuses), dtype=np.int64)
                of_limits += statuses.values()
            self._watch(binding)
        self._program.start_from(of_variables, of_rows, np.array(of_limits, dtype=object))

    def settled(self) -> Answer | None:
        """The linear program's optimum, once it lacks no limit and no tangent."""
        for _ in range(_MAX_ROUNDS):
            answer = self._program.solve()
            if answer is None or not any([self._watch_overloads(answer), self._program.refine(answer)]):
                return answer
        raise SolverError("the line limits and quadratic costs of a schedule did not settle")

    def near(self, relaxed: Answer, gap: float, plans: Ints) -> Answer | None:
        """A search of only the plans that the relaxation leaves in doubt. It is quick, and often meets a wide gap."""
        values = relaxed.x[plans].round(6)
        held = np.full(len(relaxed.x), np.nan)
        held[plans] = np.where((values == values.round()).all(axis=0), values, np.nan)
        if self._program.search(_NEAR_GAP, held) is None:
            return None
        answer = self.settled()
        if answer is None or answer.cost - relaxed.cost > gap * abs(answer.cost):
            return None
        return answer._replace(cost_bound=min(relaxed.cost, answer.cost))

    def searched(self, gap: float) -> Answer | None:
        """A search sees only the rows so far. So its plan is settled, and it goes again if that lost too much."""
        best = None
        tried = set()
        while (plan := self._program.search(gap)) is not None:
            self._watch_overloads(plan, in_every_period=True)
            answer = self.settled()
            if answer is not None and (best is None or answer.cost < best.cost):
                best = answer
            is_repeat = plan.x.tobytes() in tried
            tried.add(plan.x.tobytes())
            if best is not None and (is_repeat or best.cost - plan.cost_bound <= (gap + _ROUNDING) * abs(best.cost)):
                self._program.fix(best.x)
                best = self.settled()
                return best and best._replace(cost_bound=min(plan.cost_bound, best.cost))
            if is_repeat:
                raise SolverError("HiGHS found a commitment that is feasible only within its tolerance")
        return None

    def optimum(self, answer: Answer) -> Optimum:
        """`answer` must be the last one solved."""
        dual, held = self._program.duals()
        mu = [
            self._limits.line_prices(np.array(list(rows), dtype=np.int64), 0.0 - held[None, list(rows.values())])[0]
            for rows in self._watched
        ]
        return Optimum(answer.x, dual, self._flow_mw(answer), np.stack(mu), answer.cost, answer.cost_bound)

    def _flow_mw(self, answer: Answer) -> Floats:
        return self._limits.grid.flow_mw((self._injections @ answer.x).reshape(self._fixed_mw.shape) + self._fixed_mw)

    def _watch_overloads(self, answer: Answer, in_every_period: bool = False) -> bool:
        """Add each period's worst, and say if there was any. A search is so slow that it pays to guess at more."""
        values_mw, rows = self._limits.tightest(self._flow_mw(answer))
        excess_mw = overload_mw(self._limits.grid, values_mw)
        is_overloaded = excess_mw > FEASIBILITY_TOLERANCE
        new: dict[int, Ints] = {}
        for period, watched in enumerate(self._watched):
            (lines,) = is_overloaded[period].nonzero()
            worst_first = rows[period, lines[np.argsort(-excess_mw[period, lines], kind="stable")]]
            wanted = np.unique(rows[is_overloaded]) if in_every_period else worst_first
            if unwatched := [row for row in wanted.tolist() if row not in watched]:
                new[period] = np.array(unwatched if in_every_period else unwatched[:_NEW_ROWS])
        self._watch(new)
        return bool(new)

    def _watch(self, new: dict[int, Ints]) -> None:
        """`new` has some rows of the limits for some periods."""
        if not any(map(len, new.values())):
            return
        n_periods, n_buses = self._fixed_mw.shape
        periods = np.repeat(list(new), [len(rows) for rows in new.values()])
        distinct, row = np.unique(np.concatenate(list(new.values())), return_inverse=True)
        factors = self._limits.shift_factors(distinct, np.arange(n_buses)[None])[0].T
        factors = sparse.csr_array(factors * (abs(factors) > _NEGLIGIBLE_FACTOR))[row]
        places = factors.indices + n_buses * periods.repeat(np.diff(factors.indptr))
        in_period = sparse.csr_array((factors.data, places, factors.indptr), (len(row), n_periods * n_buses))
        fixed_mw = self._limits.values(distinct, self._fixed_flow_mw)[periods, row]
        low_mw, high_mw = (bound[0, row] - fixed_mw for bound in self._limits.bounds(distinct))
        duals = self._program.add_rows(in_period @ self._injections, low_mw, high_mw)
        for period, limit, dual in zip(periods.tolist(), distinct[row].tolist(), duals.tolist(), strict=True):
            self._watched[period][limit] = dual
