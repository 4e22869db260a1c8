"""Least-cost dispatch of a batch in one period: running units, any links, the balance, and the limits on flows."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints, concatenate
from gridzoo.core.rows import total_by_group, used_columns
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import Grid, total_overload_mw
from gridzoo.grid.limits import LineLimits, OutageLimits, Rows
from gridzoo.grid.network import Network
from gridzoo.solvers.constraints.injections import RunningUnits, dc_links, running_units
from gridzoo.solvers.constraints.network import balance, line_limits
from gridzoo.solvers.constraints.unit_loss import UnitLossLimits, unit_loss
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE
from gridzoo.solvers.lazy import solve_lazily
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.model import Model, read

_MAX_EAGER_ENTRIES = 10_000  # rows x variables up to which every row is in the LP from the start
_CHUNK_ENTRIES = 1_000_000  # problems x (lines + variables) solved together, which bounds scratch memory
_FIRST_CHUNK = 15  # so few problems take hardly longer than one
_CHUNK_GROWTH = 7  # a chunk is up to this many times all those before it


@dataclass(frozen=True, eq=False)
class Dispatch(Batch):
    """Where `feasible` is False, the numbers are NaN."""

    feasible: Bools  # (batch,)
    dispatch_mw: Floats  # (batch, units)
    flow_mw: Floats  # (batch, lines)
    energy_price: Floats  # (batch, islands), $/MWh at each one's reference bus
    mu: Floats  # (batch, lines), $/MWh
    link_mw: Floats | None = None  # (batch, links), if there are any

    def lmp(self, grid: Grid) -> Floats:
        """(batch, buses) prices in $/MWh."""
        lmp = grid.congestion_price(self.mu)
        lmp += self.energy_price if self.energy_price.shape[1] == 1 else self.energy_price[:, grid.island]
        return lmp


def economic_dispatch(fleet: Fleet, load_mw: Floats, solver: Solver) -> Floats:
    """(batch, units) output with no network: the balance row alone. NaN where the load cannot be met."""
    model = Model(load_mw[:, None, None])
    units = running_units(model, fleet)
    balance(model)
    return units.output_mw(model.solve(solver).x)[:, 0]


def dispatch_in_angles(network: Network, fleet: Fleet, load_mw: Floats) -> Dispatch:
    """The optimum for each row of `load_mw` by HiGHS, under linear or piecewise costs."""
    model = Model(load_mw[:, None], network, in_angles=True)
    units = running_units(model, fleet)
    sent = dc_links(model, network.links)
    buses = balance(model)
    lines = line_limits(model, LineLimits(network))
    solution = model.solve()
    return Dispatch(
        solution.feasible,
        units.output_mw(solution.x)[:, 0],
        read(solution.row_value, lines)[:, 0],
        read(solution.dual, buses)[:, 0, network.power_flow.reference_buses],
        0.0 - read(solution.dual, lines)[:, 0],
        read(solution.x, sent)[:, 0],
    )


def dispatch_surviving_units(limits: OutageLimits, fleet: Fleet, load_mw: Floats, solver: Solver) -> Dispatch:
    """`optimal_dispatch` on one network, that also survives the loss of any one unit."""
    if (fleet.pmax_mw != fleet.pmax_mw[0]).any():  # who makes up a loss then differs by row
        rows = zip(fleet.split(), np.broadcast_to(load_mw, (len(fleet), load_mw.shape[1]))[:, None], strict=True)
        return concatenate([dispatch_surviving_units(limits, *row, solver) for row in rows])
    losses = UnitLossLimits(cast(Network, limits.grid), fleet[0], limits.emergency_factor)  # type: ignore[index]
    while True:
        best = optimal_dispatch(limits, fleet, load_mw, solver, losses)
        if not losses.watch_violations(best.flow_mw[best.feasible], best.dispatch_mw[best.feasible]):
            return best


def optimal_dispatch(
    limits: LineLimits, fleet: Fleet, load_mw: Floats, solver: Solver, losses: UnitLossLimits | None = None
) -> Dispatch:
    """`load_mw` is (batch, buses), and `fleet` has as many rows or one."""
    if not limits.grid.is_shared and isinstance(limits, OutageLimits):
        intact_rows = np.tile(np.arange(limits.n_lines), (len(load_mw), 1))
        return _secure_small_grids(limits, fleet, load_mw, solver, intact_rows)
    n_variables = max(int(np.count_nonzero(fleet.segment_mw[0])), 1)
    if not limits.grid.is_shared or limits.n_rows * n_variables <= _MAX_EAGER_ENTRIES:
        return _solve_watching(limits, fleet, load_mw, solver, limits.all_rows(), losses)

    def solve(problems: Ints, watched: Ints) -> Dispatch:
        own_fleet = fleet if len(fleet.bus) == 1 else fleet[problems]
        return _solve_watching(limits, own_fleet, load_mw[problems], solver, watched, losses)

    # The first, small chunks find most of the rows that matter, so that later ones solve only once.
    watched: Ints = np.empty(0, dtype=np.int64)
    chunks: list[Dispatch] = []
    start = 0
    while start < len(load_mw):
        most = _CHUNK_ENTRIES // (limits.n_lines + fleet.segment_mw[0].size + len(watched))
        stop = min(start + 1 + min(max(_CHUNK_GROWTH * start, _FIRST_CHUNK), most), len(load_mw))
        chunk, watched = solve_lazily(solve, limits, np.arange(start, stop), watched)
        chunks.append(chunk)
        start = stop
    return concatenate(chunks)


def _secure_small_grids(limits: OutageLimits, fleet: Fleet, load_mw: Floats, solver: Solver, watched: Ints) -> Dispatch:
    """Each grid watches its own rows, and one that is insecure adds every line's tightest."""
    result = _solve_watching(limits, fleet, load_mw, solver, watched)
    values_mw, rows = limits.tightest(result.flow_mw)
    insecure = np.flatnonzero(total_overload_mw(limits.grid, values_mw, 2 * FEASIBILITY_TOLERANCE))
    if len(insecure) == 0:
        return result
    watched = np.hstack([watched[insecure], rows[insecure]])
    again = _secure_small_grids(limits.of_instances(insecure), fleet[insecure], load_mw[insecure], solver, watched)
    return result.with_rows(insecure, again)


def dispatch_model(
    limits: LineLimits, fleet: Fleet, load_mw: Floats, watched: Rows
) -> tuple[Model, RunningUnits, Ints | None, Ints, Ints]:
    """The model and its blocks, in their order: the units, any links, the islands' balances and the `watched` rows."""
    movable = used_columns(fleet.segment_mw.reshape(len(fleet.bus), -1))
    model = Model(load_mw[:, None], limits.grid)
    units = running_units(model, fleet, movable if len(movable) else np.zeros(1, dtype=np.int64))
    links = limits.grid.links
    sent = dc_links(model, links) if len(links.ids) else None
    return model, units, sent, balance(model), line_limits(model, limits, watched)


def _solve_watching(
    limits: LineLimits,
    fleet: Fleet,
    load_mw: Floats,
    solver: Solver,
    watched: Rows,
    losses: UnitLossLimits | None = None,
) -> Dispatch:
    """The optimum under the `watched` rows of the limits alone."""
    model, units, sent, islands, lines = dispatch_model(limits, fleet, load_mw, watched)
    after_loss = None if losses is None else unit_loss(model, units, losses)
    solution = model.solve(solver)

    dispatch_mw = units.output_mw(solution.x)[:, 0]
    row_prices = read(solution.dual, lines)[:, 0]
    np.subtract(0, row_prices, out=row_prices)  # a dual is the change in cost as a limit rises, and mu the saving
    mu = limits.line_prices(watched, row_prices)
    if after_loss is not None:
        rows, their_lines = after_loss
        np.subtract.at(mu, (slice(None), their_lines), read(solution.dual, rows)[:, 0])  # type: ignore[arg-type]
    link_mw = None if sent is None else read(solution.x, sent)[:, 0]
    if isinstance(watched, slice):  # the rows are the lines
        flow_mw = read(solution.row_value, lines)[:, 0]
    else:
        injection_mw = total_by_group(dispatch_mw, fleet.bus, load_mw.shape[1]) - load_mw
        if link_mw is not None:
            injection_mw += limits.grid.links.injection_mw(link_mw, load_mw.shape[1])
        flow_mw = limits.grid.flow_mw(injection_mw)
    if np.count_nonzero(solution.feasible) < len(dispatch_mw):
        infeasible = np.flatnonzero(~solution.feasible)
        dispatch_mw[infeasible] = flow_mw[infeasible] = mu[infeasible] = np.nan
    return Dispatch(solution.feasible, dispatch_mw, flow_mw, read(solution.dual, islands)[:, 0], mu, link_mw)
