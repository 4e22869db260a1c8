"""Units whose limits and offers differ from one period to the next. Arrays are (periods, units)."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.solvers.constraints.commitment import CommittedUnits
from gridzoo.solvers.constraints.injections import RunningUnits
from gridzoo.solvers.model import Model


def availability(model: Model, units: RunningUnits | CommittedUnits, low_mw: Floats, high_mw: Floats) -> None:
    """A unit that is on keeps these limits, which lie inside its fleet's."""
    if isinstance(units, CommittedUnits):
        fleet = units.plants.fleet
        model.require((1, units.above), (fleet.pmin_mw - low_mw, units.on), low=0, where=low_mw > fleet.pmin_mw)
        model.require((1, units.above), (fleet.pmin_mw - high_mw, units.on), high=0, where=high_mw < fleet.pmax_mw)
        return
    fleet = units.fleet
    starts_mw = fleet.pmin_mw[..., None] + fleet.segment_mw.cumsum(axis=2) - fleet.segment_mw
    width_mw = (high_mw[..., None] - starts_mw).clip(0, fleet.segment_mw)
    model.cap(units.variables, width_mw.reshape(len(high_mw), -1)[:, units.segments])
    raised = np.flatnonzero((low_mw > fleet.pmin_mw).any(axis=0))
    above = [(np.take(weight, raised), variables[:, raised]) for weight, variables in units.above_minimum()]
    model.require(*above, low=(low_mw - fleet.pmin_mw)[:, raised])


def offers(model: Model, units: RunningUnits | CommittedUnits, price: Floats) -> None:
    """Each unit's marginal cost moves as a whole, until its `linear_price` is this."""
    if isinstance(units, CommittedUnits):
        fleet = units.plants.fleet
        model.surcharge(units.on, (price - fleet.linear_price) * fleet.pmin_mw)
        model.surcharge(units.above, price - fleet.linear_price)
    else:
        owner = units.segments // units.fleet.segment_mw.shape[2]
        model.surcharge(units.variables, (price - units.fleet.linear_price)[:, owner])
