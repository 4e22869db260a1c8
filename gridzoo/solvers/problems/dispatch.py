"""Least-cost dispatch of a batch, as rows of the one LP: a balance per island, and the limits on flows.

The variables are the units' segments. Flows are shift factors times those, plus the flow with every
unit at its minimum. On a large grid few limits ever bind, so a limit's row joins only once it is violated.
"""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints, concatenate
from gridzoo.core.rows import total, total_by_group, used_columns
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import Grid, overload_mw, total_overload_mw
from gridzoo.grid.limits import LineLimits, OutageLimits, Rows
from gridzoo.solvers.engine import quadratic
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE, LinearProgram
from gridzoo.solvers.lp import Solver

_MAX_EAGER_ENTRIES = 10_000  # rows x variables up to which every row is in the LP from the start
_MIN_NEW_ROWS = 100  # a round may add this many rows, or as many as are watched already
_CHUNK_ENTRIES = 1_000_000  # problems x (lines + variables) solved together, which bounds scratch memory


@dataclass(frozen=True, eq=False)
class Dispatch(Batch):
    """Where `feasible` is False, the numbers are NaN."""

    feasible: Bools  # (batch,)
    dispatch_mw: Floats  # (batch, units)
    flow_mw: Floats  # (batch, lines)
    energy_price: Floats  # (batch, islands), $/MWh at each one's reference bus
    mu: Floats  # (batch, lines), $/MWh

    def lmp(self, grid: Grid) -> Floats:
        """(batch, buses) prices in $/MWh."""
        lmp = grid.congestion_price(self.mu)
        lmp += self.energy_price if self.energy_price.shape[1] == 1 else self.energy_price[:, grid.island]
        return lmp


def economic_dispatch(fleet: Fleet, load_mw: Floats, solver: Solver) -> Floats:
    """(batch, units) output with no network: the balance row alone. NaN where the load cannot be met."""
    width_mw, zero = fleet.segment_mw.reshape(len(fleet), -1), np.zeros((1, 1))
    program = LinearProgram(
        cost=fleet.marginal_prices()[0].reshape(width_mw.shape),
        lower=np.zeros((1, width_mw.shape[1])),
        upper=width_mw,
        columns=np.ones((1, width_mw.shape[1], 1)),
        offset=(total(fleet.pmin_mw) - load_mw)[:, None],
        row_lower=zero,
        row_upper=zero,
    )
    return fleet.output_mw(quadratic.solve(program, _curvature(fleet, slice(None)), 1, solver).x)


def optimal_dispatch(limits: LineLimits, fleet: Fleet, load_mw: Floats, solver: Solver) -> Dispatch:
    """`load_mw` is (batch, buses), and `fleet` has as many rows or one."""
    n_variables = max(int(np.count_nonzero(fleet.segment_mw[0])), 1)
    if isinstance(limits.grid, Batch) and isinstance(limits, OutageLimits):
        intact_rows = np.tile(np.arange(limits.n_lines), (len(load_mw), 1))
        return _solve_each_lazily(limits, fleet, load_mw, solver, intact_rows)
    if isinstance(limits.grid, Batch) or limits.n_rows * n_variables <= _MAX_EAGER_ENTRIES:
        return _solve_watching(limits, fleet, load_mw, solver, limits.all_rows())

    # The first, small chunks find most of the rows that matter, so that later ones solve only once.
    watched: Ints = np.empty(0, dtype=np.int64)
    chunks: list[Dispatch] = []
    start = 0
    while start < len(load_mw):
        most = _CHUNK_ENTRIES // (limits.n_lines + fleet.segment_mw[0].size + len(watched))
        part = slice(start, start + 1 + min(7 * start, most))
        chunk, watched = _solve_lazily(limits, _part_of(fleet, part), load_mw[part], solver, watched)
        chunks.append(chunk)
        start = part.stop
    return concatenate(chunks)


def _curvature(fleet: Fleet, segments: Ints | slice) -> Floats | None:
    """(batch, segments): the quadratic cost of each one's unit, if any has one."""
    return fleet.quadratic_cost.repeat(fleet.segment_mw.shape[2], axis=1)[:, segments] if fleet.is_curved else None


def _part_of(fleet: Fleet, problems: Ints | slice) -> Fleet:
    return fleet if len(fleet) == 1 else fleet[problems]


def _solve_each_lazily(limits: OutageLimits, fleet: Fleet, load_mw: Floats, solver: Solver, watched: Ints) -> Dispatch:
    """For small grids, which each watch their own rows: one that is insecure adds every line's tightest."""
    result = _solve_watching(limits, fleet, load_mw, solver, watched)
    values_mw, rows = limits.tightest(result.flow_mw)
    insecure = np.flatnonzero(total_overload_mw(limits.grid, values_mw, 2 * FEASIBILITY_TOLERANCE))
    if len(insecure) == 0:
        return result
    watched = np.hstack([watched[insecure], rows[insecure]])
    again = _solve_each_lazily(limits.of_instances(insecure), fleet[insecure], load_mw[insecure], solver, watched)
    return result.with_rows(insecure, again)


def _solve_lazily(
    limits: LineLimits, fleet: Fleet, load_mw: Floats, solver: Solver, watched: Ints
) -> tuple[Dispatch, Ints]:
    """For one network, whose problems share the rows that they watch."""
    result = latest = _solve_watching(limits, fleet, load_mw, solver, watched)
    pending = np.arange(len(load_mw))
    while True:
        values_mw, rows = limits.tightest(latest.flow_mw)
        excess_mw = overload_mw(limits.grid, values_mw)
        problem, line = np.nonzero(excess_mw > FEASIBILITY_TOLERANCE)
        is_new = ~np.isin(rows[problem, line], watched)
        problem, line = problem[is_new], line[is_new]
        if len(problem) == 0:
            return result, watched
        violated = rows[problem, line][(-excess_mw[problem, line]).argsort()]
        worst_first = violated[np.sort(np.unique(violated, return_index=True)[1])]
        watched = np.union1d(watched, worst_first[: max(_MIN_NEW_ROWS, len(watched))])
        pending = pending[np.unique(problem)]
        latest = _solve_watching(limits, _part_of(fleet, pending), load_mw[pending], solver, watched)
        result = result.with_rows(pending, latest)


def _solve_watching(limits: LineLimits, fleet: Fleet, load_mw: Floats, solver: Solver, rows: Rows) -> Dispatch:
    """The optimum under these `rows` of the limits alone."""
    grid, n_buses = limits.grid, load_mw.shape[1]
    island = grid.island
    n_islands = int(island.max()) + 1
    width_mw = fleet.segment_mw.reshape(len(fleet), -1)
    movable = used_columns(width_mw) if width_mw.any() else np.zeros(1, dtype=np.int64)
    unit_bus = fleet.bus if isinstance(grid, Batch) else fleet.bus[:1]
    segment_bus = unit_bus[:, movable // fleet.segment_mw.shape[2]]

    def injection_mw(output_mw: Floats) -> Floats:
        return total_by_group(output_mw, fleet.bus, n_buses) - load_mw

    def rows_at(injection_mw: Floats) -> Floats:
        surplus_mw = total_by_group(injection_mw, island[None], n_islands)
        return np.concatenate([surplus_mw, limits.values(rows, grid.flow_mw(injection_mw))], axis=1)

    row_lower, row_upper = (np.hstack([np.zeros((len(mw), n_islands)), mw]) for mw in limits.bounds(rows))
    in_island = island[segment_bus][..., None] == np.arange(n_islands)
    program = LinearProgram(
        cost=fleet.marginal_prices()[0].reshape(len(fleet), -1).take(movable, axis=1),
        lower=np.zeros((1, len(movable))),
        upper=width_mw.take(movable, axis=1),
        columns=np.concatenate([in_island, limits.shift_factors(rows, segment_bus)], axis=2),
        offset=rows_at(injection_mw(fleet.pmin_mw)),
        row_lower=row_lower,
        row_upper=row_upper,
    )
    solution = quadratic.solve(program, _curvature(fleet, movable), n_islands, solver)

    segment_output_mw = solution.x
    if len(movable) < width_mw.shape[1]:
        segment_output_mw = np.zeros((len(load_mw), width_mw.shape[1]))
        segment_output_mw[:, movable] = solution.x
    dispatch_mw, row_prices = fleet.output_mw(segment_output_mw), solution.dual[:, n_islands:]
    np.subtract(0, row_prices, out=row_prices)  # a dual is the change in cost as a limit rises, and mu the saving
    mu = limits.line_prices(rows, row_prices)
    rows_are_lines = isinstance(rows, slice)
    flow_mw = solution.row_value[:, n_islands:] if rows_are_lines else grid.flow_mw(injection_mw(dispatch_mw))
    infeasible = np.flatnonzero(~solution.feasible)
    dispatch_mw[infeasible] = flow_mw[infeasible] = mu[infeasible] = np.nan
    return Dispatch(solution.feasible, dispatch_mw, flow_mw, solution.dual[:, :n_islands], mu)
