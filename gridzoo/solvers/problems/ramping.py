"""Dispatch over several periods, with ramps and no network."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.constraints.injections import running_units
from gridzoo.solvers.constraints.network import balance
from gridzoo.solvers.constraints.ramps import ramps
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.model import Model


def optimal_schedule(fleet: Fleet, ramp_mw: Floats, load_mw: Floats, periods: Ints, solver: Solver) -> Floats:
    """(batch, periods, units) output. NaN where there is no feasible schedule.

    `load_mw` is padded past each row's `periods`, and there the units stand at their minimums.
    """
    is_real = np.arange(load_mw.shape[1]) < periods[:, None]
    model = Model(np.where(is_real, load_mw, total(fleet.pmin_mw)[:, None])[..., None])
    units = running_units(model, fleet, share=1.0 * is_real[..., None])
    balance(model)
    ramps(model, units, np.where(is_real[:, 1:, None], ramp_mw[:, None], np.inf))
    return units.output_mw(model.solve(solver).x)
