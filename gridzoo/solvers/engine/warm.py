"""One large sparse program, kept in HiGHS between solves, so that rows can join it at little cost.

A square in the cost becomes a variable above its tangents, and `refine` adds those that an answer shows to be missing.
"""

from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy import sparse

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import SolverError
from gridzoo.solvers.engine.program import SparseProgram

Statuses = np.ndarray  # of `highspy.HighsBasisStatus`
BASIC = highspy.HighsBasisStatus.kBasic  # the status of a variable or a row that no bound holds
_Status = highspy.HighsModelStatus
_INFEASIBLE = _Status.kInfeasible, _Status.kUnboundedOrInfeasible  # every cost here is bounded below
_SQUARE_TOLERANCE = 2e-7  # $ by which the tangents may fall short of one square: twice what HiGHS lets a row be off
_SQUARE_ROUNDING = 1e-14  # and as a share of the terms in a tangent's row
# Before any line has a row, all of a period's columns are parallel. Presolve then takes far more memory than the solve.
_OPTIONS: dict[str, Any] = {"output_flag": False, "presolve": "off", "small_matrix_value": 1e-12}


class Answer(NamedTuple):
    x: Floats  # the program's own variables
    square: Floats  # what the tangents make of each square
    cost: float  # with the true squares
    cost_bound: float  # proved, under the rows so far


class WarmProgram:
    """It starts as the linear relaxation. `constant` is added to every cost, and so counts in a search's gap."""

    def __init__(self, program: SparseProgram, constant: float = 0.0) -> None:
        self._program = program
        self._whole = np.flatnonzero(program.is_whole)
        self._curved = np.flatnonzero((program.curvature > 0) & (program.upper > program.lower))
        # Each square is taken about its cheapest point, since a range may be a million MW wide.
        self._curvature = program.curvature[self._curved]
        lower = program.lower[self._curved]
        cheapest = lower - program.cost[self._curved] / (2 * self._curvature)
        self._centre = cheapest.clip(lower, program.upper[self._curved])
        self._cost = program.cost.copy()
        self._cost[self._curved] += 2 * self._curvature * (self._centre - lower)
        self._constant = constant + float(self._curvature @ ((lower - self._centre) * (lower + self._centre)))

        self._highs: Any = highspy.Highs()
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        ones = np.ones(len(self._curved))
        cost = np.append(self._cost, ones)
        self._highs.addVars(len(cost), np.append(program.lower, 0 * ones), np.append(program.upper, np.inf * ones))
        self._highs.changeColsCost(len(cost), np.arange(len(cost)), cost.astype(float))
        self._highs.changeObjectiveOffset(self._constant)
        self._kept = np.flatnonzero(np.isfinite(program.row_lower) | np.isfinite(program.row_upper))
        self.add_rows(program.matrix[self._kept], program.row_lower[self._kept], program.row_upper[self._kept])

    def add_rows(self, matrix: Any, low: Floats, high: Floats) -> Ints:
        """Their places among the `duals`."""
        first = self._highs.getNumRow()
        status = self._highs.addRows(len(low), low, high, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
        if status == highspy.HighsStatus.kError:
            raise SolverError("HiGHS refused a row of the model: some number in the case is far too large")
        return np.arange(first, first + len(low))

    def refine(self, answer: Answer) -> bool:
        """Add a tangent wherever the answer has a square too cheap, and say if there was any."""
        point = answer.x[self._curved]
        slope = 2 * self._curvature * (point - self._centre)
        square = slope * (point - self._centre) / 2
        (short,) = (square - answer.square > _SQUARE_TOLERANCE + _SQUARE_ROUNDING * abs(slope * point)).nonzero()
        if len(short):
            n_variables = len(answer.x)
            values = np.append(np.ones(len(short)), -slope[short])
            places = np.tile(np.arange(len(short)), 2), np.append(n_variables + short, self._curved[short])
            self.add_rows(sparse.csr_array((values, places)), (square - slope * point)[short], short + np.inf)
        return len(short) > 0

    def solve(self) -> Answer | None:
        """The linear program's optimum, or None if it is infeasible."""
        self._highs.run()
        if self._highs.getModelStatus() not in (_Status.kOptimal, *_INFEASIBLE):  # simplex can stall
            self._highs.clearSolver()
            self._highs.setOptionValue("solver", "ipm")
            self._highs.run()
            self._highs.setOptionValue("solver", "choose")
        return self._answer(self._highs.getObjectiveValue())

    def search(self, gap: float, held: Floats | None = None) -> Answer | None:
        """Whole values that are proved within `gap` of the best, as a share. They stay fixed until the next search.

        `held` has a value for each variable that the search may not move, and NaN for the others.
        """
        whole = self._whole
        lower, upper = self._program.lower[whole], self._program.upper[whole]
        if held is not None:
            lower, upper = np.fmax(lower, held[whole]), np.fmin(upper, held[whole])
        self._highs.changeColsBounds(len(whole), whole, lower, upper)
        self._highs.changeColsIntegrality(len(whole), whole, np.ones(len(whole), dtype=np.uint8))
        self._highs.setOptionValue("mip_rel_gap", gap)
        self._highs.setOptionValue("presolve", "on")
        self._highs.clearSolver()
        self._highs.run()
        self._highs.setOptionValue("presolve", "off")
        answer = self._answer(self._highs.getInfo().mip_dual_bound)
        if answer is not None:
            self.fix(answer.x)
        return answer

    def fix(self, x: Floats) -> None:
        """Hold the whole variables at these values, which leaves a linear program."""
        whole = self._whole
        self._highs.changeColsIntegrality(len(whole), whole, np.zeros(len(whole), dtype=np.uint8))
        self._highs.changeColsBounds(len(whole), whole, x[whole].round(), x[whole].round())

    def duals(self) -> tuple[Floats, Floats]:
        """After `solve`: those of the program's own rows, and of every row that HiGHS holds."""
        held = np.array(self._highs.getSolution().row_dual)
        own = np.zeros(len(self._program.row_lower))
        own[self._kept] = held[: len(self._kept)]
        return own, held

    def basis(self) -> tuple[Statuses, Statuses, Statuses]:
        """After `solve`, with no squares: of the variables, of the program's own rows, and of every row held."""
        basis = self._highs.getBasis()
        held = np.array(basis.row_status, dtype=object)
        own = np.full(len(self._program.row_lower), BASIC, dtype=object)
        own[self._kept] = held[: len(self._kept)]
        return np.array(basis.col_status, dtype=object), own, held

    def start_from(self, of_variables: Statuses, of_own_rows: Statuses, of_added_rows: Statuses) -> None:
        """The next `solve` starts from this basis. HiGHS mends one that is singular."""
        basis = highspy.HighsBasis()
        basis.col_status = list(of_variables)
        basis.row_status = [*of_own_rows[self._kept], *of_added_rows]
        self._highs.setBasis(basis)

    def _answer(self, cost_bound: float) -> Answer | None:
        status = self._highs.getModelStatus()
        if status in _INFEASIBLE:
            return None
        if status != _Status.kOptimal:
            raise SolverError(f"HiGHS reached no verdict: {self._highs.modelStatusToString(status)}")
        x, square = np.split(np.array(self._highs.getSolution().col_value), [len(self._cost)])
        cost = self._constant + self._cost @ x + self._curvature @ (x[self._curved] - self._centre) ** 2
        return Answer(x, square, float(cost), cost_bound)
