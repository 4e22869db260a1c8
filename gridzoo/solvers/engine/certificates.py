"""Proofs that an answer is optimal, or that there is none, from the program's own data.

For any row multipliers y, weak duality gives a lower bound on the cost of every feasible x:
    the least of (cost - columns @ y) @ x over the bounds on x  +  the least of y @ (r - offset) over those on r.
A feasible x that meets this bound is optimal. If the bound is positive at zero cost, no x is feasible.
"""

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place, inlined
from gridzoo.solvers.engine.active_set import one_problem
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE, INFEASIBLE, OPTIMAL, UNDECIDED, Arrays, LinearProgram

_RELATIVE_GAP = 1e-9
_ABSOLUTE_GAP = 1e-6  # $/h


@in_place
def check_range(
    arrays: Arrays,
    start: int,
    stop: int,
    status: Ints,
    x: Floats,
    dual: Floats,
    row_value: Floats,
    scratch: Floats,
) -> None:
    """Write each `row_value`, and make each `status` that is not proved `UNDECIDED`."""
    program = LinearProgram(*arrays)
    for index in range(start, stop):
        problem = one_problem(program, index)
        is_ray = status[index] == INFEASIBLE
        bound = _lower_bound(problem, dual[index], 0.0 if is_ray else 1.0, scratch)
        if status[index] == OPTIMAL:
            cost, turnover = 0.0, 0.0
            for variable in range(len(scratch)):
                cost += problem.cost[variable] * x[index, variable]
                turnover += abs(problem.cost[variable] * x[index, variable])
            meets_bound = abs(cost - bound) <= _ABSOLUTE_GAP + _RELATIVE_GAP * turnover
            proved = _is_feasible(problem, x[index], row_value[index]) and meets_bound
        else:
            proved = is_ray and bound > FEASIBILITY_TOLERANCE / 2
        if not proved:
            status[index] = UNDECIDED


@inlined
def _lower_bound(problem: LinearProgram, dual: Floats, cost_weight: float, reduced_cost: Floats) -> float:
    bound = 0.0
    for variable in range(len(reduced_cost)):
        reduced_cost[variable] = cost_weight * problem.cost[variable]
    for row in range(len(dual)):
        if dual[row] != 0:
            limit = problem.row_lower[row] if dual[row] > 0 else problem.row_upper[row]
            bound += dual[row] * (limit - problem.offset[row])
            for variable in range(len(reduced_cost)):
                reduced_cost[variable] -= dual[row] * problem.columns[variable, row]
    for variable in range(len(reduced_cost)):
        slope = reduced_cost[variable]
        bound += slope * (problem.lower[variable] if slope > 0 else problem.upper[variable])
    return bound


@inlined
def _is_feasible(problem: LinearProgram, x: Floats, row_value: Floats) -> bool:
    """Written so that a NaN fails."""
    kept = 0
    for row in range(len(row_value)):
        row_value[row] = problem.offset[row]
    for variable in range(len(x)):
        value = x[variable]
        kept += (value >= problem.lower[variable]) & (value <= problem.upper[variable])
        if value != 0:
            for row in range(len(row_value)):
                row_value[row] += value * problem.columns[variable, row]
    for row in range(len(row_value)):
        low, high = problem.row_lower[row] - FEASIBILITY_TOLERANCE, problem.row_upper[row] + FEASIBILITY_TOLERANCE
        kept += (row_value[row] >= low) & (row_value[row] <= high)
    return kept == len(x) + len(row_value)
