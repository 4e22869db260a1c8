"""Least-cost dispatch of a batch, as rows of the one LP: a balance per island, and a limit per line.

The variables are the units' segments. Flows are shift factors times those, plus the flow with every
unit at its minimum. On a large grid few lines ever bind, so a line's row joins only once it is violated.
"""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints, concatenate
from gridzoo.core.rows import total, total_by_group, used_columns
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import Grid, overload_mw
from gridzoo.solvers import lp, quadratic
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.program import FEASIBILITY_TOLERANCE, LinearProgram

_MAX_EAGER_ENTRIES = 10_000  # lines x variables up to which every row is in the LP from the start
_MIN_NEW_LINES = 100  # a problem may add this many lines in a round, or as many as are watched already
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
        cost=fleet.segment_price.reshape(width_mw.shape),
        lower=np.zeros((1, width_mw.shape[1])),
        upper=width_mw,
        columns=np.ones((1, width_mw.shape[1], 1)),
        offset=(total(fleet.pmin_mw) - load_mw)[:, None],
        row_lower=zero,
        row_upper=zero,
    )
    return fleet.output_mw(lp.solve(program, solver).x)


def optimal_dispatch(
    grid: Grid, fleet: Fleet, load_mw: Floats, solver: Solver, quadratic_cost: Floats | None = None
) -> Dispatch:
    """`load_mw` is (batch, buses), and `fleet` has as many rows or one."""
    curvature = np.zeros(fleet.segment_mw.shape[1:])
    if quadratic_cost is not None:
        curvature[:, 0] = quadratic_cost
    n_lines = grid.flow_max_mw.shape[-1]
    if isinstance(grid, Batch) or n_lines * np.count_nonzero(fleet.segment_mw[0]) <= _MAX_EAGER_ENTRIES:
        return _solve_watching(grid, fleet, load_mw, solver, curvature, slice(None))

    # The first, small chunks find most of the lines that matter, so that later ones solve only once.
    watched: Ints = np.empty(0, dtype=np.int64)
    chunks: list[Dispatch] = []
    start = 0
    while start < len(load_mw):
        rows = slice(start, start + min(1 + 7 * start, 1 + _CHUNK_ENTRIES // (n_lines + curvature.size)))
        chunk, watched = _solve_lazily(grid, _rows_of(fleet, rows), load_mw[rows], solver, curvature, watched)
        chunks.append(chunk)
        start = rows.stop
    return concatenate(chunks)


def _rows_of(fleet: Fleet, rows: Ints | slice) -> Fleet:
    return fleet if len(fleet) == 1 else fleet[rows]


def _solve_lazily(
    grid: Grid, fleet: Fleet, load_mw: Floats, solver: Solver, curvature: Floats, watched: Ints
) -> tuple[Dispatch, Ints]:
    result = _solve_watching(grid, fleet, load_mw, solver, curvature, watched)
    pending, flow_mw = np.arange(len(load_mw)), result.flow_mw
    while True:
        excess_mw = overload_mw(grid, flow_mw)
        excess_mw[:, watched] = 0
        violating = (excess_mw > FEASIBILITY_TOLERANCE).any(axis=1)
        if not violating.any():
            return result, watched
        pending, excess_mw = pending[violating], excess_mw[violating]
        n_new = min(max(_MIN_NEW_LINES, len(watched)), excess_mw.shape[1])
        worst = np.argpartition(-excess_mw, n_new - 1)[:, :n_new]
        watched = np.union1d(watched, worst[np.take_along_axis(excess_mw, worst, 1) > FEASIBILITY_TOLERANCE])
        again = _solve_watching(grid, _rows_of(fleet, pending), load_mw[pending], solver, curvature, watched)
        result, flow_mw = result.with_rows(pending, again), again.flow_mw


def _solve_watching(
    grid: Grid, fleet: Fleet, load_mw: Floats, solver: Solver, curvature: Floats, lines: Ints | slice
) -> Dispatch:
    """The optimum under the limits of `lines` alone."""
    n_buses, island = load_mw.shape[1], grid.island
    n_islands = int(island.max()) + 1
    width_mw = fleet.segment_mw.reshape(len(fleet), -1)
    movable = used_columns(width_mw) if width_mw.any() else np.zeros(1, dtype=np.int64)
    unit_bus = fleet.bus if isinstance(grid, Batch) else fleet.bus[:1]
    segment_bus = unit_bus[:, movable // fleet.segment_mw.shape[2]]

    def rows_at(injection_mw: Floats) -> Floats:
        surplus_mw = total_by_group(injection_mw, island[None], n_islands)
        return np.concatenate([surplus_mw, grid.flow_mw(injection_mw)[:, lines]], axis=1)

    def row_bound(flow_mw: Floats) -> Floats:
        flow_mw = np.atleast_2d(flow_mw)[:, lines]
        return np.concatenate([np.zeros((len(flow_mw), n_islands)), flow_mw], axis=1)

    in_island = island[segment_bus][..., None] == np.arange(n_islands)
    program = LinearProgram(
        cost=fleet.segment_price.reshape(len(fleet), -1)[:, movable],
        lower=np.zeros((1, len(movable))),
        upper=width_mw[:, movable],
        columns=np.concatenate([in_island, grid.shift_factors(lines, segment_bus)], axis=2),
        offset=rows_at(total_by_group(fleet.pmin_mw, fleet.bus, n_buses) - load_mw),
        row_lower=row_bound(grid.flow_min_mw),
        row_upper=row_bound(grid.flow_max_mw),
    )
    solution = quadratic.solve(program, curvature.ravel()[movable], solver)

    segment_output_mw = solution.x
    if len(movable) < width_mw.shape[1]:
        segment_output_mw = np.zeros((len(load_mw), width_mw.shape[1]))
        segment_output_mw[:, movable] = solution.x
    dispatch_mw = fleet.output_mw(segment_output_mw)
    flow_mw, mu = solution.row_value[:, n_islands:], solution.dual[:, n_islands:]
    np.subtract(0, mu, out=mu)  # a dual is the change in cost as a limit rises, and mu is the saving
    if not isinstance(lines, slice):
        flow_mw = grid.flow_mw(total_by_group(dispatch_mw, fleet.bus, n_buses) - load_mw)
        watched_mu, mu = mu, np.zeros(flow_mw.shape)
        mu[:, lines] = watched_mu
    infeasible = np.flatnonzero(~solution.feasible)
    dispatch_mw[infeasible] = flow_mw[infeasible] = mu[infeasible] = np.nan
    return Dispatch(solution.feasible, dispatch_mw, flow_mw, solution.dual[:, :n_islands], mu)
