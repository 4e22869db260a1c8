"""Dispatch over several periods, as rows of the one LP: a balance per period, and a ramp per unit and step."""

from functools import cache

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers import lp
from gridzoo.solvers.engine.program import LinearProgram


def optimal_schedule(fleet: Fleet, ramp_mw: Floats, load_mw: Floats, periods: Ints, solver: lp.Solver) -> Floats:
    """(batch, periods, units) output for units with one price each. NaN where there is no feasible schedule.

    `load_mw` is padded past each row's `periods`, and there the units stand at their minimums.
    """
    count, n_periods = load_mw.shape
    is_real = np.arange(n_periods) < periods[:, None]
    ramp_limit_mw = np.where(is_real[:, 1:, None], ramp_mw[:, None], np.inf).reshape(count, -1)
    row_upper = np.concatenate([np.zeros((count, n_periods)), ramp_limit_mw], axis=1)
    offset = np.zeros(row_upper.shape)
    offset[:, :n_periods] = (total(fleet.pmin_mw)[:, None] - load_mw) * is_real
    program = LinearProgram(
        cost=np.tile(fleet.segment_price[..., 0], n_periods),
        lower=np.zeros((1, n_periods * ramp_mw.shape[1])),
        upper=(is_real[..., None] * fleet.range_mw[:, None]).reshape(count, -1),
        columns=_columns(n_periods, ramp_mw.shape[1]),
        offset=offset,
        row_lower=-row_upper,
        row_upper=row_upper,
    )
    return fleet.pmin_mw[:, None] + lp.solve(program, solver).x.reshape(count, n_periods, -1)


@cache
def _columns(n_periods: int, n_units: int) -> Floats:
    balances = np.kron(np.eye(n_periods), np.ones((n_units, 1)))
    ramps = np.kron(np.diff(np.eye(n_periods)), np.eye(n_units))
    return np.hstack([balances, ramps])[None]
