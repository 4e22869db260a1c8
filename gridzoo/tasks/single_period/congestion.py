"""The lines that every optimum congests. Where offers tie, one optimum may load a line that another leaves free."""

from functools import partial

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.rows import pick, total, used_columns
from gridzoo.grid.interface import loading, per_row
from gridzoo.solvers.constraints.network import balance
from gridzoo.solvers.model import Model, read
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
    grid = scenario.grid
    fall_mw, rise_mw = _optimal_range_mw(scenario, best)
    units = used_columns(1.0 * (rise_mw - fall_mw > _CRUMB_MW))
    bus = scenario.fleet.bus[:, units]
    direction = np.sign(pick(best.flow_mw, line))
    is_free = np.abs(best.mu) <= _SAME_PRICE
    room_down_mw = np.where(is_free, np.minimum(per_row(grid.flow_min_mw) - best.flow_mw, 0), 0)
    room_up_mw = np.where(is_free, np.maximum(per_row(grid.flow_max_mw) - best.flow_mw, 0), 0)

    model = Model(np.zeros_like(scenario.load_mw)[:, None], grid)  # of changes, so no load and no phase shift enter
    added_loading = (direction * grid.line_factors(line, bus)[..., 0])[:, None]
    moves = model.variables(len(units), rise_mw[:, None, units], cost=added_loading, low=fall_mw[:, None, units])
    model.inject(moves, bus)
    balance(model)
    lines = model.rows((1, is_free.shape[1]), room_down_mw[:, None], room_up_mw[:, None])
    model.add_injections(lines, partial(grid.shift_factors, slice(None)), lambda _: 0.0)
    moved_mw = read(model.solve().row_value, lines)[:, 0]
    return (direction * pick(loading(grid, best.flow_mw + moved_mw), line))[:, 0]
