"""The reference engine: SciPy's HiGHS, one problem at a time. It also takes sparse and integer programs."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from gridzoo.core.batch import Floats
from gridzoo.core.errors import SolverError
from gridzoo.solvers.engine.program import LinearProgram

_OPTIMAL = 0  # linprog's status
# Its status 2 also stands for a model that HiGHS rejects. Only the message tells the two apart.
_INFEASIBLE = "The problem is infeasible"
_TIGHT = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-10}  # sees the perturbation
# Tried in turn until one reaches a verdict. Simplex can stall on an infeasible, badly scaled network.
_ATTEMPTS: list[dict[str, Any]] = [{"options": _TIGHT}, {}, {"method": "highs-ipm"}]
# A limit on nodes gives the same plan on any machine, as one on seconds would not.
_NODE_LIMITS = 100, 10_000  # the second is for a search that has found no plan by the first
_RELATIVE_GAP = 1e-3


def solve_one(exact: LinearProgram, perturbed: LinearProgram) -> tuple[Floats, Floats] | None:
    """`x` and the duals of a batch of one, or None if it is infeasible.

    Perturbed costs single out one `x` of the exact program, and perturbed bounds one set of its duals.
    They are the ones that the compiled engine finds.
    """
    matrix = sparse.csr_array(exact.columns[0].T)
    can_move = abs(matrix) @ (exact.upper[0] - exact.lower[0]) > 0

    def solve_with(cost: Floats, bounds: LinearProgram) -> tuple[Floats, Floats] | None:
        row_lower = np.where(can_move, bounds.row_lower[0], exact.row_lower[0]) - exact.offset[0]
        row_upper = np.where(can_move, bounds.row_upper[0], exact.row_upper[0]) - exact.offset[0]
        return solve_sparse(cost[0], bounds.lower[0], bounds.upper[0], matrix, row_lower, row_upper)

    primal = solve_with(perturbed.cost, exact)
    if primal is None:
        return None
    dual = solve_with(exact.cost, perturbed) or primal  # a load at the very edge of feasible cannot rise
    return primal[0].clip(exact.lower[0], exact.upper[0]), dual[1]


def solve_sparse(
    cost: Floats, lower: Floats, upper: Floats, matrix: Any, row_lower: Floats, row_upper: Floats
) -> tuple[Floats, Floats] | None:
    """`x` and the duals for one sparse `matrix`, or None if infeasible. Any bound may be infinite."""
    equal = row_lower == row_upper
    capped, floored = ~equal & (row_upper < np.inf), ~equal & (row_lower > -np.inf)
    for settings in _ATTEMPTS:
        result = linprog(
            cost,
            A_ub=sparse.vstack([matrix[capped], -matrix[floored]]),
            b_ub=np.concatenate([row_upper[capped], -row_lower[floored]]),
            A_eq=matrix[equal],
            b_eq=row_lower[equal],
            bounds=np.column_stack([lower, upper]),
            **settings,
        )
        if result.message.startswith(_INFEASIBLE):
            return None
        if result.status == _OPTIMAL:
            dual = np.zeros(len(equal))
            dual[equal] = result.eqlin.marginals
            dual[capped] += result.ineqlin.marginals[: capped.sum()]
            dual[floored] -= result.ineqlin.marginals[capped.sum() :]
            return result.x, dual
    raise SolverError(f"HiGHS reached no verdict: {result.message}")


def solve_integer(
    cost: Floats, whole: Floats, lower: Floats, upper: Floats, matrix: Any, row_lower: Floats, row_upper: Floats
) -> tuple[Floats, float]:
    """The best `x` that a short search finds, and the lower bound on the cost that it proves."""
    rows = LinearConstraint(matrix, row_lower, row_upper)
    for node_limit in _NODE_LIMITS:
        search = {"mip_rel_gap": _RELATIVE_GAP, "node_limit": node_limit}
        result = milp(cost, integrality=whole, bounds=Bounds(lower, upper), constraints=rows, options=search)
        if result.x is not None:
            return result.x, result.mip_dual_bound
    raise SolverError(f"HiGHS found no commitment plan: {result.message}")
