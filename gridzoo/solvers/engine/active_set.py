"""The compiled engine: a dual active-set method for programs in which few rows bind.

At a vertex, as many constraints are held at a bound as there are variables. Constraint q is
variable q if q < n, and row q - n otherwise. Each held row frees one *marginal* variable, so with
k rows held, the whole basis is a k x n tableau: `x[marginal] = tableau @ level`.

Every held constraint sits at the bound that its reduced cost picks, so the vertex is always optimal
for the constraints seen so far. Each step brings in the worst violated one. For the same reason any
earlier basis of the same matrix is a valid start, and a batch passes its basis along.

Nothing here is trusted: `certificates` checks every answer.
"""

from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE, INFEASIBLE, OPTIMAL, UNDECIDED, Arrays, LinearProgram

_VIOLATION_TOLERANCE = 1e-9  # well under the perturbation that breaks ties
_PIVOT_TOLERANCE = 1e-9
_WARM_PROBLEMS = 256  # a cold start this often clears the rounding that updates gather

# Arguments as NumPy scalars, since numba compiles a function anew for each of Python's own constants.
FIRST: Any = np.int64(0)
_NO_BASIS: Any = np.int64(-1)
_WARM: Any = np.True_

# Enough of a `Basis` to start from: `held`, the used parts of `marginal` and `tableau`, `x` and `activity`.
Vertex = tuple[Ints, Ints, Floats, Floats, Floats]


class Basis(NamedTuple):
    """The engine's whole memory. A *slot* holds one constraint."""

    held: Ints  # per slot: which constraint
    at_upper: Bools
    level: Floats  # its value, less the offset if it is a row
    span: Floats  # the distance between its bounds
    reduced_cost: Floats
    marginal: Ints  # per tableau row: which variable
    tableau: Floats
    x: Floats
    activity: Floats  # x @ columns
    is_held: Bools  # per constraint
    excused_in: Ints  # per constraint: the last problem in which a crumb of violation could not be removed
    slope: Floats  # per slot: how the entering constraint moves with `level`
    heap_ratio: Floats
    heap_slot: Ints


@compiled
def solve_range(
    exact: Arrays, perturbed: Arrays, start: int, stop: int, warm: bool, status: Ints, x: Floats, dual: Floats
) -> None:
    """Find each perturbed problem's basis, and write the exact problem's answer at that basis.

    `warm` passes the basis along, and needs one matrix for all. `dual` arrives as zeros.
    For an infeasible problem it receives the ray that proves it.
    """
    basis = new_basis(x.shape[1], dual.shape[1])
    _solve_each(exact, perturbed, start, stop, warm, basis, _NO_BASIS, status, x, dual)


@inlined
def solve_from(
    start: Vertex, exact: Arrays, perturbed: Arrays, basis: Basis, status: Ints, x: Floats, dual: Floats
) -> int:
    """`solve_range` for one problem, from any vertex of its matrix. Returns how many rows `basis` then holds."""
    held, marginal, tableau, start_x, activity = start
    _start_cold(basis)
    for slot in range(len(held)):
        basis.held[slot] = held[slot]
        basis.is_held[held[slot]] = True
    for position in range(len(marginal)):
        basis.marginal[position] = marginal[position]
        basis.is_held[marginal[position]] = False
        _copy(tableau[position], basis.tableau[position])
    _copy(start_x, basis.x)
    _copy(activity, basis.activity)
    return _solve_each(exact, perturbed, FIRST, len(status), _WARM, basis, len(marginal), status, x, dual)


def cold_vertex(n: int, n_rows: int) -> Vertex:
    """Every variable is held."""
    return np.arange(n), np.arange(0), np.empty((0, n)), np.zeros(n), np.zeros(n_rows)


@compiled
def new_basis(n: int, n_rows: int) -> Basis:
    return Basis(
        held=np.empty(n, dtype=np.int64),
        at_upper=np.empty(n, dtype=np.bool_),
        level=np.empty(n),
        span=np.empty(n),
        reduced_cost=np.empty(n),
        marginal=np.empty(n, dtype=np.int64),
        tableau=np.empty((min(n, n_rows) + 1, n)),
        x=np.empty(n),
        activity=np.empty(n_rows),
        is_held=np.empty(n + n_rows, dtype=np.bool_),
        excused_in=np.full(n + n_rows, -1),
        slope=np.empty(n),
        heap_ratio=np.empty(n),
        heap_slot=np.empty(n, dtype=np.int64),
    )


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@in_place
def _solve_each(
    exact: Arrays,
    perturbed: Arrays,
    start: int,
    stop: int,
    warm: bool,
    basis: Basis,
    n_held_rows: int,
    status: Ints,
    x: Floats,
    dual: Floats,
) -> int:
    """Takes and returns the number of rows that `basis` holds, or `_NO_BASIS`."""
    for index in range(start, stop):
        problem = one_problem(LinearProgram(*perturbed), index)
        while n_held_rows < 0 or not _price(problem, basis, n_held_rows):
            n_held_rows = _start_cold(basis)
        status[index], n_held_rows = _iterate(problem, basis, n_held_rows, index, dual[index])
        if status[index] == OPTIMAL:
            _read_answer(one_problem(LinearProgram(*exact), index), basis, n_held_rows, x[index], dual[index])
        if status[index] != OPTIMAL or not warm or (index + 1) % _WARM_PROBLEMS == 0:
            n_held_rows = _NO_BASIS
    return n_held_rows


@inlined
def one_problem(program: LinearProgram, index: int) -> LinearProgram:
    """Views of one problem, without the batch axis."""
    return LinearProgram(
        program.cost[min(index, len(program.cost) - 1)],
        program.lower[min(index, len(program.lower) - 1)],
        program.upper[min(index, len(program.upper) - 1)],
        program.columns[min(index, len(program.columns) - 1)],
        program.offset[min(index, len(program.offset) - 1)],
        program.row_lower[min(index, len(program.row_lower) - 1)],
        program.row_upper[min(index, len(program.row_upper) - 1)],
    )


@inlined
def _bounds(problem: LinearProgram, constraint: int) -> tuple[float, float]:
    row = constraint - len(problem.cost)
    if row < 0:
        return problem.lower[constraint], problem.upper[constraint]
    return problem.row_lower[row] - problem.offset[row], problem.row_upper[row] - problem.offset[row]


@inlined
def _start_cold(basis: Basis) -> int:
    for constraint in range(len(basis.is_held)):
        basis.is_held[constraint] = constraint < len(basis.x)
    for slot in range(len(basis.x)):
        basis.held[slot] = slot
        basis.x[slot] = 0.0
    for row in range(len(basis.activity)):
        basis.activity[row] = 0.0
    return 0


@inlined
def _price(problem: LinearProgram, basis: Basis, n_held_rows: int) -> bool:
    """Put each held constraint at the bound that its reduced cost picks.

    False if this basis is no use: a row has no bound there, or a marginal variable cannot move.
    """
    n = len(basis.x)
    for slot in range(n):
        basis.reduced_cost[slot] = problem.cost[basis.held[slot]] if basis.held[slot] < n else 0.0
    for position in range(n_held_rows):
        variable = basis.marginal[position]
        if problem.lower[variable] == problem.upper[variable]:
            return False
        cost = problem.cost[variable]
        for slot in range(n):
            basis.reduced_cost[slot] += cost * basis.tableau[position, slot]
    for slot in range(n):
        _hold(problem, basis, slot, basis.reduced_cost[slot] < 0)
        if basis.held[slot] >= n and np.isinf(basis.level[slot]):
            return False
    return True


@inlined
def _hold(problem: LinearProgram, basis: Basis, slot: int, at_upper: bool) -> None:
    low, high = _bounds(problem, basis.held[slot])
    basis.at_upper[slot] = at_upper
    basis.level[slot] = high if at_upper else low
    basis.span[slot] = high - low


@inlined
def _iterate(problem: LinearProgram, basis: Basis, n_held_rows: int, index: int, ray: Floats) -> tuple[int, int]:
    n = len(basis.x)
    for _ in range(100 + 4 * len(basis.is_held)):
        _move_to_vertex(problem, basis, n_held_rows)
        entering, position, shortfall = _worst_violation(problem, basis, n_held_rows, index)
        if entering < 0:
            return OPTIMAL, n_held_rows
        _find_slopes(problem, basis, n_held_rows, entering, position)
        slot, unmet = _ratio_test(problem, basis, shortfall)
        if unmet > FEASIBILITY_TOLERANCE:
            direction = np.sign(shortfall)
            for other in range(n):
                if basis.held[other] >= n and abs(basis.slope[other]) > _PIVOT_TOLERANCE:
                    ray[basis.held[other] - n] = -direction * basis.slope[other]
            if entering >= n:
                ray[entering - n] = direction
            return INFEASIBLE, n_held_rows
        if slot < 0:
            basis.excused_in[entering] = index
        else:
            n_held_rows = _exchange(basis, n_held_rows, slot, entering, position)
            _hold(problem, basis, slot, shortfall < 0)
    return UNDECIDED, n_held_rows


@inlined
def _marginal_value(basis: Basis, position: int) -> float:
    value = 0.0
    for slot in range(len(basis.x)):
        value += basis.tableau[position, slot] * basis.level[slot]
    return value


@inlined
def _move_to_vertex(problem: LinearProgram, basis: Basis, n_held_rows: int) -> None:
    """Update `x`, and `activity` for only those variables that moved."""
    n = len(basis.x)
    for item in range(n + n_held_rows):
        if item < n:
            variable, value = basis.held[item], basis.level[item]
        else:
            variable, value = basis.marginal[item - n], _marginal_value(basis, item - n)
        if variable < n and value != basis.x[variable]:
            change = value - basis.x[variable]
            basis.x[variable] = value
            for row in range(len(basis.activity)):
                basis.activity[row] += change * problem.columns[variable, row]


@inlined
def _worst_violation(problem: LinearProgram, basis: Basis, n_held_rows: int, index: int) -> tuple[int, int, float]:
    """The constraint (or -1), its tableau row if it is a variable, and the signed move that would mend it."""
    n = len(basis.x)
    worst = _VIOLATION_TOLERANCE
    found = -1, -1, 0.0
    for position in range(n_held_rows):
        variable = basis.marginal[position]
        below, above = problem.lower[variable] - basis.x[variable], basis.x[variable] - problem.upper[variable]
        if max(below, above) > worst and _needs_mending(basis, variable, max(below, above), index):
            worst = max(below, above)
            found = variable, position, below if below > above else -above
    for row in range(len(basis.activity)):
        value = basis.activity[row] + problem.offset[row]
        below, above = problem.row_lower[row] - value, value - problem.row_upper[row]
        if (below > worst or above > worst) and _needs_mending(basis, n + row, max(below, above), index):
            worst = max(below, above)
            found = n + row, -1, below if below > above else -above
    return found


@inlined
def _needs_mending(basis: Basis, constraint: int, violation: float, index: int) -> bool:
    is_excused = basis.excused_in[constraint] == index and violation <= FEASIBILITY_TOLERANCE
    return not (basis.is_held[constraint] or is_excused)


@inlined
def _find_slopes(problem: LinearProgram, basis: Basis, n_held_rows: int, entering: int, position: int) -> None:
    n = len(basis.x)
    if entering < n:
        for slot in range(n):
            basis.slope[slot] = basis.tableau[position, slot]
        return
    for slot in range(n):
        basis.slope[slot] = problem.columns[basis.held[slot], entering - n] if basis.held[slot] < n else 0.0
    for other in range(n_held_rows):
        coefficient = problem.columns[basis.marginal[other], entering - n]
        if coefficient != 0:
            for slot in range(n):
                basis.slope[slot] += coefficient * basis.tableau[other, slot]


@inlined
def _ratio_test(problem: LinearProgram, basis: Basis, shortfall: float) -> tuple[int, float]:
    """Mend `shortfall` from the cheapest slots first, flipping each that runs out to its other bound.

    Returns the slot that supplies the last of it (or -1), and how much no slot could supply.
    """
    size = 0
    for slot in range(len(basis.x)):
        useful = basis.slope[slot] if (shortfall > 0) != basis.at_upper[slot] else -basis.slope[slot]
        # Always written and kept only if it helps, since a branch here would be a coin toss.
        basis.heap_ratio[size], basis.heap_slot[size] = abs(basis.reduced_cost[slot]) / useful, slot
        size += (useful > _PIVOT_TOLERANCE) & (basis.span[slot] > 0)
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(basis, node, node, size)
    unmet = abs(shortfall)
    while size > 0:
        slot = basis.heap_slot[0]
        size -= 1
        unmet -= abs(basis.slope[slot]) * basis.span[slot]
        if unmet <= _VIOLATION_TOLERANCE or size == 0:
            return slot, unmet
        _hold(problem, basis, slot, not basis.at_upper[slot])
        _sift_down(basis, size, 0, size)
    return -1, unmet


@inlined
def _sift_down(basis: Basis, source: int, node: int, size: int) -> None:
    """Place the entry at `source` in the min-heap below `node`."""
    ratio, slot = basis.heap_ratio[source], basis.heap_slot[source]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += basis.heap_ratio[min(child + 1, size - 1)] < basis.heap_ratio[child]
        if basis.heap_ratio[child] >= ratio:
            break
        basis.heap_ratio[node], basis.heap_slot[node] = basis.heap_ratio[child], basis.heap_slot[child]
        node = child
    basis.heap_ratio[node], basis.heap_slot[node] = ratio, slot


@inlined
def _exchange(basis: Basis, n_held_rows: int, slot: int, entering: int, position: int) -> int:
    """Hold `entering` in `slot`, and free what was there: one Jordan exchange, in O(k n)."""
    n = len(basis.x)
    tableau = basis.tableau
    leaving = basis.held[slot]
    if entering < n:  # no longer marginal, so the last tableau row takes its place
        n_held_rows -= 1
        basis.marginal[position] = basis.marginal[n_held_rows]
        for column in range(n):
            tableau[position, column] = tableau[n_held_rows, column]
    if leaving < n:  # newly marginal, and so far equal to its own slot
        basis.marginal[n_held_rows] = leaving
        for column in range(n):
            tableau[n_held_rows, column] = column == slot
        n_held_rows += 1
    for other in range(n_held_rows):
        _substitute(tableau[other], basis.slope, slot)
    _substitute(basis.reduced_cost, basis.slope, slot)
    basis.held[slot] = entering
    basis.is_held[leaving] = False
    basis.is_held[entering] = True
    return n_held_rows


@inlined
def _substitute(coefficients: Floats, slope: Floats, slot: int) -> None:
    if coefficients[slot] != 0:
        multiple = coefficients[slot] / slope[slot]
        for column in range(len(coefficients)):
            coefficients[column] -= multiple * slope[column]
        coefficients[slot] = multiple


@inlined
def _read_answer(problem: LinearProgram, basis: Basis, n_held_rows: int, x: Floats, dual: Floats) -> None:
    n = len(x)
    for slot in range(n):
        _hold(problem, basis, slot, basis.at_upper[slot])
        if basis.held[slot] < n:
            x[basis.held[slot]] = basis.level[slot]
            continue
        price = 0.0
        for position in range(n_held_rows):
            price += problem.cost[basis.marginal[position]] * basis.tableau[position, slot]
        if basis.span[slot] > 0:  # at a tie the price is 0, give or take rounding
            price = min(price, 0.0) if basis.at_upper[slot] else max(price, 0.0)
        dual[basis.held[slot] - n] = price
    for position in range(n_held_rows):
        variable = basis.marginal[position]
        x[variable] = min(max(_marginal_value(basis, position), problem.lower[variable]), problem.upper[variable])
