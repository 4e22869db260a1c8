"""The lines that every optimum congests. Where offers tie, one optimum may load a line that another leaves free."""

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.rows import pick, total, used_columns
from gridzoo.grid.interface import loading, per_row
from gridzoo.solvers import lp
from gridzoo.solvers.engine.program import LinearProgram
from gridzoo.solvers.problems.dispatch import Dispatch
from gridzoo.tasks.single_period.snapshot import Snapshot

_CONGESTED = 0.98 - 1e-9  # of a line's limit
_SAME_PRICE = 1e-6  # $/MWh
_CRUMB_MW = 1e-6


def congested_lines(scenario: Snapshot, best: Dispatch) -> Bools:
    """(batch, lines), from any one optimum."""
    congested = np.abs(loading(scenario.grid, best.flow_mw)) >= _CONGESTED
    # A line with a shadow price is at its limit in every optimum. The others are in doubt.
    hours, lines = np.divmod(np.flatnonzero(congested), max(congested.shape[1], 1))
    in_doubt = np.flatnonzero(np.abs(best.mu[hours, lines]) <= _SAME_PRICE)
    if len(in_doubt):
        in_doubt = in_doubt[_may_tie(scenario[hours[in_doubt]], best[hours[in_doubt]])]
    if len(in_doubt):
        hours, lines = hours[in_doubt], lines[in_doubt]
        congested[hours, lines] = _least_loading(scenario[hours], best[hours], lines[:, None]) >= _CONGESTED
    return congested


def _may_tie(scenario: Snapshot, best: Dispatch) -> Bools:
    """The balance fixes one marginal unit, and at a vertex each priced line fixes another."""
    fall_mw, rise_mw = _optimal_range_mw(scenario, best)
    n_fixed = 1 if scenario.fleet.is_curved else 1 + total(np.abs(best.mu) > _SAME_PRICE)
    return total(rise_mw - fall_mw > _CRUMB_MW) > n_fixed


def _optimal_range_mw(scenario: Snapshot, best: Dispatch) -> tuple[Floats, Floats]:
    """How far each unit can fall and rise at no loss: along flat segments that cost just the price at its bus."""
    fleet = scenario.fleet
    premium = fleet.segment_price - pick(best.lmp(scenario.grid), fleet.bus)[..., None]
    low_mw = fleet.pmin_mw + (fleet.segment_mw * (premium < -_SAME_PRICE)).sum(axis=2)
    high_mw = fleet.pmin_mw + (fleet.segment_mw * (premium <= _SAME_PRICE)).sum(axis=2)
    is_flat = fleet.quadratic_cost == 0
    return is_flat * np.minimum(low_mw - best.dispatch_mw, 0), is_flat * np.maximum(high_mw - best.dispatch_mw, 0)


def _least_loading(scenario: Snapshot, best: Dispatch, line: Ints) -> Floats:
    """Of each hour's (batch, 1) `line` over all optima: the moves in those ranges that keep priced lines in place."""
    grid, flow_mw, n_islands = scenario.grid, best.flow_mw, scenario.demand_mw.shape[1]
    fall_mw, rise_mw = _optimal_range_mw(scenario, best)
    units = used_columns(1.0 * (rise_mw - fall_mw > _CRUMB_MW))
    bus = scenario.fleet.bus[:, units]
    column_bus = bus if isinstance(grid, Batch) else bus[:1]  # one network's hours share a matrix
    in_island = grid.island[column_bus][..., None] == np.arange(n_islands)
    direction = np.sign(pick(flow_mw, line))
    is_free = np.abs(best.mu) <= _SAME_PRICE
    balances = [(0, 0), (n_islands, 0)]
    program = LinearProgram(
        cost=direction * grid.line_factors(line, bus)[..., 0],
        lower=fall_mw[:, units],
        upper=rise_mw[:, units],
        columns=np.concatenate([in_island, grid.shift_factors(slice(None), column_bus)], axis=2),
        offset=np.zeros((1, n_islands + flow_mw.shape[1])),
        row_lower=np.pad(np.where(is_free, np.minimum(per_row(grid.flow_min_mw) - flow_mw, 0), 0), balances),
        row_upper=np.pad(np.where(is_free, np.maximum(per_row(grid.flow_max_mw) - flow_mw, 0), 0), balances),
    )
    moved_mw = lp.solve(program).row_value[:, n_islands:]
    return (direction * pick(loading(grid, flow_mw + moved_mw), line))[:, 0]
