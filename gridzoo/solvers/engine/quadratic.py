"""The exact optimum of a linear program plus convex squares, `sum(curvature * (x - lower)^2)`.

Where only the balances bind, a search for their prices finds it. Elsewhere each round replaces the squares by
chords, finest around the last answer, and solves that LP. The LP shows which rows bind and which variables are
free, and on that active set the optimality equations are linear. An answer is kept only once it passes the LP
check at its own gradient, which proves it optimal.
"""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import SolverError
from gridzoo.core.rows import pick
from gridzoo.solvers import lp
from gridzoo.solvers.engine.price_search import meet_demand
from gridzoo.solvers.engine.program import LinearProgram, Solution

_BREAKPOINTS = np.array([-np.inf, -4, -1, 0, 1, 4, np.inf])  # in steps from the last answer
_MAX_ROUNDS = 80
_NEWTON_STEPS = 4
_PROXIMAL_CURVATURE = 1e-7  # lent to linear variables, so that each step is defined
_CRUMB_MW = 1e-9
_FIRST_STEPS = 10  # to a variable's range
_LAST_FINE_STEP = 3.99  # just inside the outermost finite breakpoint
_RIDGE = 1e-6  # lent to the price of a row that no free variable moves


def solve(program: LinearProgram, curvature: Floats | None, balances: slice, solver: lp.Solver) -> Solution:
    """`curvature` is (batch or 1, variables). With none, this is `lp.solve`.

    The rows `balances` are equalities. The first guess is good if each variable has a 1 in exactly one of them.
    """
    if curvature is None:
        return lp.solve(program, solver)
    result = _solve_balances(program, curvature, balances)
    (pending,) = (~result.feasible).nonzero()
    if len(pending) == 0:
        return result
    curvature = np.broadcast_to(curvature, result.x.shape)[pending]
    program = program.take(pending)
    centre = result.x[pending]
    step = np.broadcast_to(program.upper - program.lower, centre.shape) / _FIRST_STEPS
    for _ in range(_MAX_ROUNDS):
        chords = _solve_chords(program, curvature, centre, step, solver)
        answer = _solve_optimality_equations(program, curvature, chords)
        # At a degenerate vertex the equations are singular, but fine enough chords pass the check themselves.
        unsettled = np.flatnonzero(chords.feasible & ~answer.feasible)
        unsettled = unsettled[~_checked(program, curvature, chords.x, chords.dual).feasible[unsettled]]
        solved = np.flatnonzero(answer.feasible)
        result = result.with_rows(pending, chords.with_rows(solved, answer[solved]))
        if len(unsettled) == 0:
            return result
        # A variable that reached the end of its fine chords needs them wider, not finer.
        step = np.where(np.abs(chords.x - centre) > _LAST_FINE_STEP * step, step * 2, step / 3)[unsettled]
        program = program.take(unsettled)
        pending = pending[unsettled]
        centre = chords.x[unsettled]
        curvature = curvature[unsettled]
    raise SolverError("the active set of a quadratic dispatch did not settle")


def _solve_balances(program: LinearProgram, curvature: Floats, balances: slice) -> Solution:
    """The optimum under the balances alone, marked `feasible` where it is also that of the whole program."""
    in_balance = program.columns[..., balances]
    demand = (program.row_lower - program.offset)[:, balances] - _times(in_balance.mT, program.lower)
    above, price = meet_demand(
        np.ascontiguousarray(program.cost),
        np.ascontiguousarray(_gradient(program, curvature, program.upper)),
        program.upper - program.lower,
        in_balance.argmax(axis=2),
        demand.repeat(program.size // len(demand), axis=0),
    )
    dual = np.zeros((program.size, program.columns.shape[2]))
    dual[:, balances] = price
    return _checked(program, curvature, program.lower + above, dual)


def _solve_chords(
    program: LinearProgram, curvature: Floats, centre: Floats, step: Floats, solver: lp.Solver
) -> Solution:
    """The optimum when each curved variable is the sum of one variable per chord."""
    n_chords = len(_BREAKPOINTS) - 1
    span = (program.upper - program.lower)[..., None]
    points = ((centre - program.lower)[..., None] + np.maximum(step, _CRUMB_MW)[..., None] * _BREAKPOINTS).clip(0, span)
    is_flat = curvature.max(axis=0) == 0
    points[:, is_flat, 1:] = span[:, is_flat]
    used = (~is_flat[:, None] | (np.arange(n_chords) == 0)).ravel()
    owner = np.repeat(np.arange(len(is_flat)), n_chords)[used]
    slope = program.cost[..., None] + curvature[..., None] * (points[..., :-1] + points[..., 1:])
    chords = program._replace(
        cost=slope.reshape(len(points), -1)[:, used],
        lower=np.zeros((1, len(owner))),
        upper=np.diff(points).reshape(len(points), -1)[:, used],
        columns=program.columns[:, owner],
        offset=program.offset + (program.lower[:, None] @ program.columns)[:, 0],
    )
    solution = lp.solve(chords, solver)
    x = program.lower + np.add.reduceat(solution.x, np.unique(owner, return_index=True)[1], axis=1)
    return Solution(solution.feasible, x.clip(program.lower, program.upper), solution.row_value, solution.dual)


def _solve_optimality_equations(program: LinearProgram, curvature: Floats, guess: Solution) -> Solution:
    """Newton's method on the guess's active set: gradient = columns @ dual, and binding rows hold."""
    x, dual = np.nan_to_num(guess.x), np.nan_to_num(guess.dual)
    binds = (dual != 0) | (program.row_lower == program.row_upper)
    limit = np.where(dual > 0, program.row_lower, program.row_upper) - program.offset
    rows = (~binds).argsort(axis=1, kind="stable")[:, : binds.sum(axis=1).max()]  # each problem's own, and padding
    target = pick(np.where(binds, limit, 0), rows)
    columns = np.take_along_axis(program.columns, rows[:, None], axis=2) * pick(binds, rows)[:, None]
    price = pick(dual, rows)
    is_free = (x > program.lower + _CRUMB_MW) & (x < program.upper - _CRUMB_MW)
    mw_per_price = is_free / np.where(curvature > 0, 2 * curvature, _PROXIMAL_CURVATURE)
    # Rows answer to prices by columns' diag(mw_per_price) columns = R'R. Near-parallel rows need R, not the product.
    ridge = np.tile(_RIDGE * np.eye(rows.shape[1]), (len(x), 1, 1))
    root = np.linalg.qr(np.concatenate([np.sqrt(mw_per_price)[..., None] * columns, ridge], axis=1), mode="r")
    inverse_root = np.linalg.inv(root)
    for _ in range(_NEWTON_STEPS):
        x += mw_per_price * (_times(columns, price) - _gradient(program, curvature, x))
        price_change = _times(inverse_root, _times(inverse_root.mT, target - _times(columns.mT, x)))
        x += mw_per_price * _times(columns, price_change)
        price += price_change
    np.put_along_axis(dual, rows, price, axis=1)
    return _checked(program, curvature, x.clip(program.lower, program.upper), dual)


def _gradient(program: LinearProgram, curvature: Floats, x: Floats) -> Floats:
    return program.cost + 2 * curvature * (x - program.lower)


def _checked(program: LinearProgram, curvature: Floats, x: Floats, dual: Floats) -> Solution:
    return lp.check(program._replace(cost=_gradient(program, curvature, x)), x, dual)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]
