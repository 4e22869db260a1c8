"""How fast a unit's output may change."""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.solvers.constraints.commitment import CommittedUnits
from gridzoo.solvers.constraints.injections import RunningUnits
from gridzoo.solvers.model import Model, earlier, in_first_period


def ramps(model: Model, units: RunningUnits | CommittedUnits, ramp_mw: Floats, free_fall: Bools | None = None) -> None:
    """Output moves by at most `ramp_mw` from one period to the next.

    Running units begin where they like, and their `ramp_mw` broadcasts against (batch, periods - 1, units).
    Committed units begin at their last output, and have caps in the hours of a start and before a stop.
    For a lower bound, `free_fall` lifts the cap on a stop, and lets output fall freely before one and in those hours.
    """
    if isinstance(units, CommittedUnits):
        return _ramps_with_starts_and_stops(model, units, ramp_mw, free_fall)
    above = units.above_minimum()
    now = [(weight, variables[1:]) for weight, variables in above]
    before = [(np.negative(weight), variables[:-1]) for weight, variables in above]
    model.require(*now, *before, low=-ramp_mw, high=ramp_mw)


def _ramps_with_starts_and_stops(model: Model, units: CommittedUnits, ramp_mw: Floats, free_fall: Bools | None) -> None:
    """A rise and a fall need a row each here, since their limits depend on different variables."""
    plants, status, on, start, stop, above = units
    pmin_mw = plants.fleet.pmin_mw
    range_mw = plants.fleet.range_mw
    ramp_mw = np.minimum(ramp_mw, range_mw)
    start_mw = (plants.start_cap_mw - pmin_mw).clip(0, range_mw)
    stop_mw = (plants.stop_cap_mw - pmin_mw).clip(0, range_mw)
    before_mw = in_first_period((status.last_output_mw - pmin_mw) * status.was_on, model)
    model.require((1, above), earlier(-1, above), (-ramp_mw, on), (ramp_mw - start_mw, start), high=before_mw)
    fall = (-1, above), earlier(1, above), (-ramp_mw, on), (ramp_mw, start)
    if free_fall is None:
        model.require(*fall, (-stop_mw, stop), high=-before_mw, where=status.is_available)
        # Implied by the ramps, and much tighter than they are when `on` is a fraction.
        capped = (range_mw - start_mw, start), earlier((range_mw - stop_mw) * (plants.min_up_hours > 1), stop, -1)
        model.require((1, above), (-range_mw, on), *capped, high=0)
    else:
        excused = (-range_mw, stop), earlier(-range_mw, stop, -1)
        model.require(*fall, *excused, high=-before_mw, where=status.is_available & ~free_fall)
