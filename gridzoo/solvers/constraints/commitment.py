"""Units that may be on or off, their minimum times, and reserve. A model of them holds one problem."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.grid.plants import Plants
from gridzoo.solvers.model import Model, Term, earlier, in_first_period

_RESERVE_PRICE = 500.0  # $/MWh of a shortfall; it steers the plan and is never billed
_SPINNING_SHARE = 0.03
_LARGEST_UNITS = 6


class UnitStatus(NamedTuple):
    """Where the units stand before the first period, and what they may do in each."""

    was_on: Bools  # (units,)
    last_output_mw: Floats  # NaN where it is unknown
    held_hours: Ints | Floats  # how long a minimum time still holds each unit as it was
    may_start: Bools  # (periods, units)
    is_available: Bools  # False from a trip on
    may_stop: Bools | bool = True


class CommittedUnits(NamedTuple):
    plants: Plants
    status: UnitStatus
    on: Ints  # (periods, units)
    start: Ints
    stop: Ints
    above: Ints  # MW above the minimum

    def output_mw(self, x: Floats) -> Floats:
        """(periods, units), from one problem's `x`."""
        return x[self.on] * self.plants.fleet.pmin_mw + x[self.above]


def committed_units(
    model: Model, plants: Plants, status: UnitStatus, shutdown_cost: Floats | float = 0.0
) -> CommittedUnits:
    """A unit that is on gives its minimum, and above that its segments. `plants` lack the batch axis.

    A trip is no stop: it ends a run whatever the minimum time.
    """
    fleet = plants.fleet
    count = len(fleet.bus)
    is_held = model.elapsed_hours < status.held_hours
    may_run = status.is_available & (status.was_on | ~is_held)
    must_run = status.is_available & status.was_on & is_held
    on = model.variables(count, may_run, fleet.cost_at_pmin, low=must_run, whole=True)
    start = model.variables(count, may_run & status.may_start, plants.startup_cost / model.weight, whole=True)
    above = model.variables(count, fleet.range_mw)
    segments = []
    for width_mw, price in zip(fleet.segment_mw.T, fleet.marginal_prices()[0].T, strict=True):
        segments.append(model.variables(count, width_mw, price, curvature=fleet.curvature))
        model.require((1, segments[-1]), (-width_mw, on), high=0)
    model.require((1, above), *((-1, segment) for segment in segments), low=0, high=0)
    stop = model.variables(count, status.is_available & status.may_stop, shutdown_cost / model.weight, whole=True)
    before = in_first_period(status.was_on, model)
    model.require((1, on), earlier(-1, on), (-1, start), (1, stop), low=before, high=before, where=status.is_available)
    model.inject(on, fleet.bus, fleet.pmin_mw)
    model.inject(above, fleet.bus)
    return CommittedUnits(plants, status, on, start, stop, above)


def minimum_times(model: Model, units: CommittedUnits) -> None:
    """A unit that started lately is on, and one that stopped lately is off."""
    recent_starts = _within(model, units.plants.min_up_hours, units.start)
    recent_stops = _within(model, units.plants.min_down_hours, units.stop)
    model.require(*recent_starts, (-1, units.on), high=0, where=units.status.is_available)
    model.require(*recent_stops, (1, units.on), high=1, where=units.status.is_available)


def _within(model: Model, hours: Ints | Floats, events: Ints) -> Iterator[Term]:
    """The terms that count each unit's events in this period, and in those that began less than its `hours` ago."""
    yield 1, events
    elapsed_hours = model.elapsed_hours
    for lag in range(1, model.n_periods):
        is_recent = elapsed_hours - np.roll(elapsed_hours, lag, axis=0) < hours
        if not is_recent[lag:].any():
            return
        yield earlier(is_recent, events, lag)


def headroom(model: Model, units: CommittedUnits, pmax_mw: Floats, reserve_mw: ArrayLike) -> Ints:
    """The units that are on could give `reserve_mw` more, which may differ by period. A shortfall has a price."""
    shortfall = model.variables(1, np.inf, _RESERVE_PRICE)
    spare = (pmax_mw - units.plants.fleet.pmin_mw, units.on), (-1, units.above)
    model.require((1, shortfall), *spare, low=np.reshape(reserve_mw, (-1, 1)))
    return shortfall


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
