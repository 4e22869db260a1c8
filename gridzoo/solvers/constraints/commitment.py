"""Units that may be on or off, their minimum times, and reserve. A model of them holds one problem."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.grid.plants import Plants
from gridzoo.solvers.model import Model, earlier, in_first_period

_RESERVE_PRICE = 500.0  # $/MWh of a shortfall; it steers the plan and is never billed
_SPINNING_SHARE = 0.03
_LARGEST_UNITS = 6


class UnitStatus(NamedTuple):
    """Where the units stand before the first period, and what they may do in each."""

    was_on: Bools  # (units,)
    last_output_mw: Floats
    held_hours: Ints  # how long a minimum time still holds each unit as it was
    may_start: Bools  # (periods, units)
    is_available: Bools  # False from a trip on


class CommittedUnits(NamedTuple):
    plants: Plants
    status: UnitStatus
    on: Ints  # (periods, units)
    start: Ints
    stop: Ints
    above: Ints  # MW above the minimum


def committed_units(model: Model, plants: Plants, status: UnitStatus) -> CommittedUnits:
    """A unit that is on gives its minimum, and above that its segments. `plants` lack the batch axis.

    A trip is no stop: it ends a run whatever the minimum time.
    """
    fleet = plants.fleet
    count = len(fleet.bus)
    is_held = np.arange(model.n_periods)[:, None] < status.held_hours
    may_run = status.is_available & (status.was_on | ~is_held)
    must_run = status.is_available & status.was_on & is_held
    on = model.variables(count, may_run, fleet.cost_at_pmin, low=must_run, whole=True)
    start = model.variables(count, may_run & status.may_start, plants.startup_cost, whole=True)
    above = model.variables(count, fleet.range_mw)
    segments = []
    for width_mw, price in zip(fleet.segment_mw.T, fleet.segment_price.T, strict=True):
        segments.append(model.variables(count, width_mw, price))
        model.require((1, segments[-1]), (-width_mw, on), high=0)
    model.require((1, above), *((-1, segment) for segment in segments), low=0, high=0)
    stop = model.variables(count, status.is_available, whole=True)
    before = in_first_period(status.was_on, model)
    model.require((1, on), earlier(-1, on), (-1, start), (1, stop), low=before, high=before, where=status.is_available)
    model.inject(on, fleet.bus, fleet.pmin_mw)
    model.inject(above, fleet.bus)
    return CommittedUnits(plants, status, on, start, stop, above)


def minimum_times(model: Model, units: CommittedUnits) -> None:
    """A unit that started lately is on, and one that stopped lately is off."""
    lags = range(model.n_periods)
    recent_starts = (earlier(lag < np.maximum(units.plants.min_up_hours, 1), units.start, lag) for lag in lags)
    recent_stops = (earlier(lag < np.maximum(units.plants.min_down_hours, 1), units.stop, lag) for lag in lags)
    model.require(*recent_starts, (-1, units.on), high=0, where=units.status.is_available)
    model.require(*recent_stops, (1, units.on), high=1, where=units.status.is_available)


def reserve(model: Model, units: CommittedUnits, n_lost: int) -> None:
    """Spare ramp covers the loss of any unit, or with `n_lost` 2 of any two of the largest. A shortfall has a price."""
    fleet = units.plants.fleet
    ramp_mw = np.minimum(units.plants.ramp_mw, fleet.range_mw)
    spare = model.variables(len(ramp_mw), ramp_mw)
    model.require((1, spare), (1, units.above), (-fleet.range_mw, units.on), high=0)
    model.require((1, spare), (-ramp_mw, units.on), high=0)
    cover = model.variables(1, np.inf, low=_SPINNING_SHARE * model.load_mw.sum(axis=2, keepdims=True))
    shortfall = model.variables(1, np.inf, _RESERVE_PRICE)
    model.require((1, cover), (-1, shortfall), (-1, spare), low=0, high=0)
    losses: list[tuple[int, ...]] = [(unit,) for unit in range(len(ramp_mw))]
    if n_lost == 2:
        losses += combinations((-fleet.pmax_mw).argsort(kind="stable")[:_LARGEST_UNITS], 2)
    for lost in map(list, losses):  # a lost unit takes its own spare with it
        output = (1, units.above[:, lost]), (fleet.pmin_mw[lost], units.on[:, lost])
        model.require((-1, cover), (1, spare[:, lost]), *output, high=0)
