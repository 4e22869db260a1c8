"""One linear program that is solved many times over, each time with other offsets.

Every solve starts from a copy of the same vertex, and nothing here changes once it is made. So an answer owes not one
bit to earlier solves, and threads need no lock.
"""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, in_place
from gridzoo.solvers import lp
from gridzoo.solvers.engine.active_set import FIRST, Basis, Vertex, cold_vertex, new_basis, solve_from
from gridzoo.solvers.engine.certificates import check_range
from gridzoo.solvers.engine.program import OPTIMAL, Arrays, LinearProgram


class KeptProgram:
    """`program` is one problem. Solves start from its optimum with the offsets less `usual_fall`, if it has one."""

    def __init__(self, program: LinearProgram, usual_fall: Floats) -> None:
        exact = program.normalised()
        self._n_variables, self._n_rows = exact.columns.shape[1:]
        # A batch of the exact problem and the perturbed one, since each array that enters compiled code takes time.
        pairs = zip(exact, exact.with_ties_broken(), strict=True)
        both = LinearProgram(*(own if own is nudged else np.concatenate([own, nudged]) for own, nudged in pairs))
        self._both = both.arrays()

        self._start = cold_vertex(self._n_variables, self._n_rows)
        basis = new_basis(self._n_variables, self._n_rows)
        status, x, row_value, dual = lp.undecided(exact)
        k = _solve(self._both, self._start, exact.offset - usual_fall, basis, status, x, row_value, dual)
        if status[0] == OPTIMAL:
            self._start = basis.held, basis.marginal[:k], basis.tableau[:k].copy(), basis.x, basis.activity

    def optimum(self, fall: Floats) -> tuple[float, Floats, Floats, Floats] | None:
        """The cost, `x`, `row_value` and `dual` with the offsets less `fall`. None unless they are proved optimal."""
        x = np.empty(self._n_variables)
        row_value = np.empty(self._n_rows)
        dual = np.zeros(self._n_rows)
        cost = _proved_cost(self._both, self._start, fall, x, row_value, dual)
        if cost is None:
            return None
        lp.counts.problems += 1
        return cost, x, row_value, dual


@compiled
def _proved_cost(both: Arrays, start: Vertex, fall: Floats, x: Floats, row_value: Floats, dual: Floats) -> float | None:
    program = LinearProgram(*both)
    basis = new_basis(len(x), len(dual))
    status = np.empty(1, dtype=np.int64)
    _solve(both, start, program.offset - fall, basis, status, x[None], row_value[None], dual[None])
    return (program.cost[0] * x).sum() if status[0] == OPTIMAL else None


@in_place
def _solve(
    both: Arrays, start: Vertex, offset: Floats, basis: Basis, status: Ints, x: Floats, row_value: Floats, dual: Floats
) -> int:
    """Solve and check. Returns the number of rows that `basis` then holds."""
    cost, lower, upper, columns, _, row_lower, row_upper = both
    exact = cost[:1], lower, upper[:1], columns, offset, row_lower[:1], row_upper[:1]
    perturbed = cost[1:], lower, upper[1:], columns, offset, row_lower[1:], row_upper[1:]
    n_held_rows = solve_from(start, exact, perturbed, basis, status, x, dual)
    check_range(exact, FIRST, len(status), status, x, dual, row_value, scratch=basis.slope)
    return n_held_rows
