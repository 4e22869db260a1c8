"""Solving a batch of linear programs: the compiled engine, its check, and HiGHS for whatever is unproved."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.threads import on_threads, shares_of
from gridzoo.solvers.engine import active_set, certificates
from gridzoo.solvers.engine.program import INFEASIBLE, OPTIMAL, UNDECIDED, LinearProgram, Solution

Solver = Literal["auto", "highs"]
_FEW_ROWS = 4
_SETUP_OPERATIONS = 500  # what a problem costs whatever its size
_OPERATIONS_PER_THREAD = 2_000_000  # about a millisecond, which repays waking one


@dataclass
class EngineCounts:
    """How many problems this process has given the compiled engine, and how many went on to HiGHS."""

    problems: int = 0
    fallbacks: int = 0


counts = EngineCounts()


def solve(program: LinearProgram, solver: Solver = "auto", cost_noise: Floats | None = None) -> Solution:
    """The exact optimum of each problem. See `LinearProgram.with_ties_broken` for `cost_noise`."""
    exact = program.normalised()
    perturbed = exact.with_ties_broken(cost_noise)
    if solver == "highs":
        status, x, row_value, dual = undecided(exact)
    else:
        # With a few rows, a cold start takes fewer steps than mending a basis that other costs picked.
        warm = len(exact.columns) == 1 and (len(perturbed.cost) == 1 or exact.columns.shape[2] > _FEW_ROWS)
        status, x, row_value, dual = _run_engine(exact, perturbed, warm)
        counts.problems += len(status)
    if np.count_nonzero(status):  # OPTIMAL is 0
        again = np.flatnonzero(status == UNDECIDED)
        if solver == "auto" and len(again):
            answers = _run_engine(exact.take(again), perturbed.take(again), warm=False)
            status[again], x[again], row_value[again], dual[again] = answers
            counts.fallbacks += int((status == UNDECIDED).sum())
        for index in np.flatnonzero(status == UNDECIDED):
            from gridzoo.solvers.engine import highs  # scipy.optimize is slow to import

            only = slice(index, index + 1)
            problem = exact.take(only)
            answer = highs.solve_one(problem, perturbed.take(only))
            status[index] = INFEASIBLE if answer is None else OPTIMAL
            if answer is not None:
                x[index], dual[index] = answer
                row_value[index] = x[index] @ problem.columns[0] + problem.offset[0]
        infeasible = np.flatnonzero(status)
        x[infeasible] = row_value[infeasible] = dual[infeasible] = np.nan
    return Solution(status == OPTIMAL, x, row_value, dual)


def check(program: LinearProgram, x: Floats, dual: Floats) -> Solution:
    """The given answers, marked `feasible` only where they are proved optimal."""
    status = np.full(len(x), OPTIMAL)
    row_value = np.empty(dual.shape)
    certificates.check_range(program.normalised().arrays(), 0, len(x), status, x, dual, row_value, np.empty(x.shape[1]))
    return Solution(status == OPTIMAL, x, row_value, dual)


def undecided(program: LinearProgram) -> tuple[Ints, Floats, Floats, Floats]:
    """Room for each problem's status, `x`, `row_value` and `dual`."""
    size = program.size
    n_variables, n_rows = program.columns.shape[1:]
    return np.full(size, UNDECIDED), np.empty((size, n_variables)), np.empty((size, n_rows)), np.zeros((size, n_rows))


def _run_engine(exact: LinearProgram, perturbed: LinearProgram, warm: bool) -> tuple[Ints, Floats, Floats, Floats]:
    status, x, row_value, dual = undecided(perturbed)
    n_variables, n_rows = exact.columns.shape[1:]

    def solve_and_check(rows: slice) -> None:
        start, stop = rows.start, rows.stop
        active_set.solve_range(exact.arrays(), perturbed.arrays(), start, stop, warm, status, x, dual)
        certificates.check_range(exact.arrays(), start, stop, status, x, dual, row_value, np.empty(n_variables))

    least_each = _OPERATIONS_PER_THREAD // (_SETUP_OPERATIONS + n_variables * n_rows)
    on_threads(solve_and_check, shares_of(len(status), least_each))
    return status, x, row_value, dual
