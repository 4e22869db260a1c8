"""How fast a unit's output may change."""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.solvers.constraints.commitment import CommittedUnits
from gridzoo.solvers.constraints.injections import RunningUnits
from gridzoo.solvers.model import Model, earlier, in_first_period


def ramps(
    model: Model,
    units: RunningUnits | CommittedUnits,
    ramp_mw: Floats,
    down_mw: Floats | None = None,
    free_fall: Bools | None = None,
) -> None:
    """From one period to the next, output rises by at most `ramp_mw`, and falls by as much or by `down_mw`.

    Running units begin where they like, and their limits broadcast against (batch, periods - 1, units).
    Committed units begin at their last output, and have caps in the periods of a start and before a stop.
    For a lower bound, `free_fall` lifts the cap on a stop, and lets output fall freely before one and in those hours.
    """
    down_mw = ramp_mw if down_mw is None else down_mw
    if isinstance(units, CommittedUnits):
        return _ramps_with_starts_and_stops(model, units, ramp_mw, down_mw, free_fall)
    above = units.above_minimum()
    now = [(weight, variables[1:]) for weight, variables in above]
    before = [(np.negative(weight), variables[:-1]) for weight, variables in above]
    model.require(*now, *before, low=-down_mw, high=ramp_mw)


def switching_floors(model: Model, units: CommittedUnits, start_floor_mw: Floats, stop_floor_mw: Floats) -> None:
    """A unit gives at least so much in the first period of a run, and in the last."""
    pmin_mw = units.plants.fleet.pmin_mw
    after_start_mw = (start_floor_mw - pmin_mw).clip(min=0)
    before_stop_mw = (stop_floor_mw - pmin_mw).clip(min=0)
    if after_start_mw.any():
        model.require((1, units.above), (-after_start_mw, units.start), low=0)
    if before_stop_mw.any():
        model.require((1, units.above), earlier(-before_stop_mw, units.stop, -1), low=0)


def _ramps_with_starts_and_stops(
    model: Model, units: CommittedUnits, up_mw: Floats, down_mw: Floats, free_fall: Bools | None
) -> None:
    """A rise and a fall need a row each here, since their limits depend on different variables."""
    plants, status, on, start, stop, above = units
    pmin_mw = plants.fleet.pmin_mw
    range_mw = plants.fleet.range_mw
    up_mw = np.minimum(up_mw, range_mw)
    down_mw = np.minimum(down_mw, range_mw)
    start_mw = (plants.start_cap_mw - pmin_mw).clip(0, range_mw)
    stop_mw = (plants.stop_cap_mw - pmin_mw).clip(0, range_mw)
    last_mw = np.where(status.was_on, status.last_output_mw - pmin_mw, 0)
    is_known = in_first_period(np.isnan(last_mw), model) == 0
    before_mw = in_first_period(np.nan_to_num(last_mw), model)
    rise = (1, above), earlier(-1, above), (-up_mw, on), (up_mw - start_mw, start)
    model.require(*rise, high=before_mw, where=is_known)
    fall = (-1, above), earlier(1, above), (-down_mw, on), (down_mw, start)
    if free_fall is None:
        model.require(*fall, (-stop_mw, stop), high=-before_mw, where=is_known & status.is_available)
        # Implied by the ramps, and much tighter than they are when `on` is a fraction.
        outlasts_start = plants.min_up_hours > model.hours + 1e-9
        capped = (range_mw - start_mw, start), earlier((range_mw - stop_mw) * outlasts_start, stop, -1)
        model.require((1, above), (-range_mw, on), *capped, high=0)
    else:
        excused = (-range_mw, stop), earlier(-range_mw, stop, -1)
        model.require(*fall, *excused, high=-before_mw, where=is_known & status.is_available & ~free_fall)
