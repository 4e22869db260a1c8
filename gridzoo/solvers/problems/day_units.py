"""A horizon's units in a model: those that always run, and those that may be switched."""

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.grid.checks import element
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.plants import Plants
from gridzoo.solvers.constraints.availability import availability, offers
from gridzoo.solvers.constraints.commitment import CommittedUnits, UnitStatus, committed_units, minimum_times
from gridzoo.solvers.constraints.injections import RunningUnits, running_units
from gridzoo.solvers.constraints.ramps import ramps, switching_floors
from gridzoo.solvers.model import Model

_ROUNDING_MW = 1e-9


class DayUnits:
    def __init__(self, model: Model, horizon: Horizon, may_switch: bool, trip_period: ArrayLike = np.inf) -> None:
        self._horizon = horizon
        fleet = horizon.network.fleet
        self._is_switched = horizon.commitment.is_committable & fleet.present & may_switch
        self.switched = np.flatnonzero(self._is_switched)
        self._trip_period = np.broadcast_to(trip_period, len(fleet.bus))
        self._was_on = (horizon.commitment.initial_hours > 0) | ~self._is_switched
        self._initial_mw = np.where(self._was_on & fleet.present, horizon.ramps.initial_mw, np.nan)
        self._up_mw = horizon.ramps.up_mw * model.hours
        self._down_mw = horizon.ramps.down_mw * model.hours
        # Each cost curve spans every output that its unit ever has, and `availability` narrows it.
        low_mw = np.fmin(horizon.pmin_mw.min(axis=0), self._initial_mw)
        high_mw = np.fmax(horizon.pmax_mw.max(axis=0), self._initial_mw)
        self._fleet = fleet.with_limits(low_mw, np.maximum(low_mw, high_mw))
        self._running = self._add_running(model)
        self.committed = self._add_committed(model) if len(self.switched) else None

    @property
    def constant_cost(self) -> float:
        """$ for the minimum output of the units that always run, which no variable holds."""
        cost = self._fleet.with_linear_price(self._horizon.price).cost_at_pmin
        return float(self._horizon.weight @ cost @ ~self._is_switched)

    def on(self, x: Floats) -> Floats:
        """(periods, units), from 0 to 1."""
        on = np.tile(1.0 * self._fleet.present, (len(self._horizon.hours), 1))
        if self.committed is not None:
            on[:, self.switched] = x[self.committed.on]
        return on

    def output_mw(self, x: Floats) -> Floats:
        output_mw = self._running.output_mw(x[None])[0]
        if self.committed is not None:
            output_mw[:, self.switched] = self.committed.output_mw(x)
        return output_mw

    def cost(self, x: Floats) -> Floats:
        """(units,): $ over the horizon, starts and stops included."""
        on = self.on(x)
        while_on_mw = self.output_mw(x) / np.where(on > 0, on, 1)
        hourly = on * self._fleet.with_linear_price(self._horizon.price).unit_cost(while_on_mw)
        change = np.diff(on, axis=0, prepend=[self._was_on & self._fleet.present])
        commitment = self._horizon.commitment
        switching = change.clip(min=0) * commitment.startup_cost - change.clip(max=0) * commitment.shutdown_cost
        return self._horizon.weight @ hourly + switching.sum(axis=0)

    def _add_running(self, model: Model) -> RunningUnits:
        """To this part of the model, a switched unit is one with no range."""
        horizon = self._horizon
        runs = ~self._is_switched
        self._check_limits()
        fleet = self._fleet.with_limits(self._fleet.pmin_mw * runs, self._fleet.pmax_mw * runs)
        movable = np.flatnonzero(fleet.segment_mw)
        units = running_units(model, fleet[None], movable if len(movable) else np.zeros(1, dtype=np.int64))
        low_mw = horizon.pmin_mw * runs
        high_mw = horizon.pmax_mw * runs
        low_mw[0] = np.fmax(low_mw[0], self._initial_mw - self._down_mw[0]) * runs
        high_mw[0] = np.fmin(high_mw[0], self._initial_mw + self._up_mw[0]) * runs
        availability(model, units, low_mw, high_mw)
        offers(model, units, horizon.price)
        if np.isfinite(np.minimum(self._up_mw, self._down_mw)[:, runs]).any():
            ramps(model, units, np.where(runs, self._up_mw[1:], np.inf), np.where(runs, self._down_mw[1:], np.inf))
        return units

    def _add_committed(self, model: Model) -> CommittedUnits:
        horizon = self._horizon
        own = self.switched
        commitment = horizon.commitment[own]
        plants = Plants(
            fleet=self._fleet[own],
            ramp_mw=self._up_mw[0, own],
            start_cap_mw=horizon.ramps.start_mw[own],
            stop_cap_mw=horizon.ramps.stop_mw[own],
            min_up_hours=commitment.min_up_hours,
            min_down_hours=commitment.min_down_hours,
            lead_hours=np.zeros(len(own), dtype=np.int64),
            startup_cost=commitment.startup_cost,
        )
        was_on = self._was_on[own]
        always = np.ones((model.n_periods, len(own)), dtype=bool)
        least_mw = plants.fleet.pmin_mw - _ROUNDING_MW
        start_floor_mw = np.broadcast_to(horizon.ramps.start_floor_mw, self._is_switched.shape)[own]
        stop_floor_mw = np.broadcast_to(horizon.ramps.stop_floor_mw, self._is_switched.shape)[own]
        may_stop = always & (plants.stop_cap_mw >= least_mw)
        may_stop[0] &= self._initial_mw[own] >= stop_floor_mw - _ROUNDING_MW
        may_stop[0] |= np.isnan(self._initial_mw[own])
        minimum_hours = np.where(was_on, commitment.min_up_hours, commitment.min_down_hours)
        status = UnitStatus(
            was_on=was_on,
            last_output_mw=self._initial_mw[own],
            held_hours=minimum_hours - abs(commitment.initial_hours) - 1e-9,
            may_start=always & (plants.start_cap_mw >= least_mw),
            is_available=np.arange(model.n_periods)[:, None] < self._trip_period[own],
            may_stop=may_stop,
        )
        units = committed_units(model, plants, status, commitment.shutdown_cost)
        minimum_times(model, units)
        availability(model, units, horizon.pmin_mw[:, own], horizon.pmax_mw[:, own])
        offers(model, units, horizon.price[:, own])
        limits_mw = self._up_mw[:, own], self._down_mw[:, own], plants.start_cap_mw, plants.stop_cap_mw
        could_mw = plants.fleet.range_mw, plants.fleet.range_mw, plants.fleet.pmax_mw, plants.fleet.pmax_mw
        if any((limit < could).any() for limit, could in zip(limits_mw, could_mw, strict=True)):
            ramps(model, units, self._up_mw[:, own], self._down_mw[:, own])
        switching_floors(model, units, start_floor_mw, stop_floor_mw)
        return units

    def _check_limits(self) -> None:
        horizon = self._horizon
        is_empty = (horizon.pmin_mw > horizon.pmax_mw + _ROUNDING_MW) & ~self._is_switched
        if is_empty.any():
            period, unit = np.argwhere(is_empty)[0]
            name = element("unit", unit, len(self._is_switched), horizon.network.unit_ids)
            time = horizon.times[period]
            raise InputError(f"{name} must run at {time}, when its minimum output is above its maximum")
