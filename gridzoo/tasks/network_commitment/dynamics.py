"""The state of a day, what an action means, and one hour of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import total
from gridzoo.grid.storage import Storage
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.solvers.problems.hour import Hour
from gridzoo.tasks.network_commitment.system import System
from gridzoo.tasks.network_days import HOURS

STORE_CHOICES = 21  # from full charging to full discharging
IDLE = STORE_CHOICES // 2


@dataclass(frozen=True, eq=False)
class DayState(Batch):
    day: Ints  # among the system's
    system: System
    trip_hour: Ints  # (batch, thermal units): hidden until it has passed. `HOURS` for never
    hour: Ints  # the next to run
    status_hours: Floats  # (batch, thermal units): how long each has been on or, if negative, off
    last: Hour  # all 0 at midnight
    curtailed_mw: Floats  # (batch, renewables), in that hour
    stored_mwh: Floats  # (batch, stores)
    unit_cost: Floats  # (batch, units), $ so far
    revenue: Floats
    running_cost: Floats  # so far: all but shedding and spilling
    shed_mwh: Floats
    spilled_mwh: Floats

    @classmethod
    def at_midnight(cls, system: System, day: Ints, trip_hour: Ints) -> Self:
        count = len(day)
        network = system.network
        return cls(
            day=day,
            system=system,
            trip_hour=trip_hour,
            hour=np.zeros(count, dtype=np.int64),
            status_hours=np.tile(system.commitment.initial_hours, (count, 1)),
            last=Hour.blank(network, count),
            curtailed_mw=np.zeros((count, len(system.renewable))),
            stored_mwh=np.tile(network.storage.initial_mwh, (count, 1)),
            unit_cost=np.zeros((count, network.n_units)),
            revenue=np.zeros((count, network.n_units)),
            running_cost=np.zeros(count),
            shed_mwh=np.zeros(count),
            spilled_mwh=np.zeros(count),
        )

    @property
    def total_cost(self) -> Floats:
        return self.running_cost + SHED_PRICE * self.shed_mwh + DUMP_PRICE * self.spilled_mwh

    @property
    def is_on(self) -> Bools:
        return self.status_hours > 0

    @property
    def has_tripped(self) -> Bools:
        return self.trip_hour < self.hour[:, None]

    @property
    def held_hours(self) -> Floats:
        """For how long a minimum time, or a trip, keeps each thermal unit as it is."""
        commitment = self.system.commitment
        minimum_hours = np.where(self.is_on, commitment.min_up_hours, commitment.min_down_hours)
        return np.where(self.has_tripped, HOURS, np.ceil(minimum_hours - abs(self.status_hours)).clip(0, HOURS))

    @property
    def output_mw(self) -> Floats:
        """(batch, units) in the last hour, and NaN at midnight where the case does not say."""
        if self.hour.all():
            return self.last.output_mw
        return np.where(self.hour[:, None] > 0, self.last.output_mw, self.system.ramps.initial_mw)


def allowed_choices(state: DayState) -> Bools:
    """(batch, 2 x thermal units + choices x stores). Of the levels that a store's charge cuts alike, one is allowed."""
    is_free = state.held_hours == 0
    units = np.stack([is_free | ~state.is_on, is_free | state.is_on], axis=2)
    flow_mw = np.moveaxis(_ordered_mw(state, np.arange(STORE_CHOICES)[:, None, None]), 0, 2)
    differs = np.diff(flow_mw) > 0
    levels = np.insert(differs, IDLE, True, axis=2)  # each is compared with its neighbour nearer to idle
    return np.hstack([units.reshape(len(state), -1), levels.reshape(len(state), -1)])


def as_allowed(state: DayState, runs: Bools) -> Ints:
    """The action that runs these units as far as their minimum times let it, and leaves the stores idle."""
    return np.hstack([np.where(state.held_hours > 0, state.is_on, runs), np.full(state.stored_mwh.shape, IDLE)])


def store_levels(stores: Storage, flow_mw: Floats) -> Floats:
    """The choices, with fractions, that order these flows."""
    power_mw = np.where(flow_mw > 0, stores.discharge_mw, stores.charge_mw)
    return IDLE * (1 + (flow_mw / np.maximum(power_mw, 1e-9)).clip(-1, 1))


def run_hour(state: DayState, action: Ints) -> DayState:
    system = state.system
    network = system.network
    thermal = system.thermal
    hour = np.minimum(state.hour, HOURS - 1)
    was_on = state.is_on
    is_sound = state.trip_hour > hour[:, None]
    is_on = np.where(state.held_hours > 0, was_on, action[:, : len(thermal)] > 0) & is_sound
    ran, runs = np.ones((2, *state.unit_cost.shape), dtype=bool)
    ran[:, thermal] = was_on
    runs[:, thermal] = is_on

    available_mw = system.available_mw(state.day, hour)
    ramps_mw = system.ramps.up_mw, system.ramps.down_mw, system.ramps.start_mw
    low_mw, high_mw = _ranges_mw(runs, ran, state.output_mw, network.fleet.pmin_mw, available_mw, ramps_mw)
    ordered_mw = _ordered_mw(state, action[:, len(thermal) :])
    now = system.dispatch.solve(system.load_mw(state.day, hour), low_mw, high_mw, ordered_mw, state.last)

    unit_cost = network.fleet.unit_cost(now.output_mw) * runs
    switch_cost = np.where(is_on, system.commitment.startup_cost, system.commitment.shutdown_cost)
    rows, switched = ((is_on != was_on) & is_sound).nonzero()
    unit_cost[rows, thermal[switched]] += switch_cost[rows, switched]
    stored_mwh, storage_cost = _stored(state, now.storage_mw)
    return DayState(
        day=state.day,
        system=system,
        trip_hour=state.trip_hour,
        hour=hour + 1,
        status_hours=np.where(is_on == was_on, state.status_hours, 0) + np.where(is_on, 1, -1),
        last=now,
        curtailed_mw=(available_mw - now.output_mw).take(system.renewable, axis=1).clip(min=0),
        stored_mwh=stored_mwh,
        unit_cost=state.unit_cost + unit_cost,
        revenue=state.revenue + now.output_mw * now.lmp.take(network.fleet.bus, axis=1),
        running_cost=state.running_cost + total(unit_cost) + storage_cost + now.link_mw @ network.links.price,
        shed_mwh=state.shed_mwh + total(now.shed_mw),
        spilled_mwh=state.spilled_mwh + total(now.spilled_mw),
    )


@compiled
def _ranges_mw(
    runs: Bools, ran: Bools, before_mw: Floats, least_mw: Floats, most_mw: Floats, ramps_mw: tuple[Floats, ...]
) -> tuple[Floats, Floats]:
    """(batch, units) each: the least and the most that a unit can give. An unknown output limits nothing."""
    up_mw, down_mw, start_mw = ramps_mw
    low_mw = np.zeros(runs.shape)
    high_mw = np.zeros(runs.shape)
    for row, unit in np.ndindex(runs.shape):
        if runs[row, unit]:
            lowest_mw = before_mw[row, unit] - down_mw[unit] if ran[row, unit] else -np.inf
            highest_mw = before_mw[row, unit] + up_mw[unit] if ran[row, unit] else start_mw[unit]
            low_mw[row, unit] = lowest_mw if lowest_mw > least_mw[unit] else least_mw[unit]
            high_mw[row, unit] = highest_mw if highest_mw < most_mw[row, unit] else most_mw[row, unit]
    return low_mw, high_mw


def _idle_mwh(state: DayState) -> Floats:
    """What each store would hold after an idle hour, before any inflow is spilled."""
    stores = state.system.network.storage
    return state.stored_mwh * (1 - stores.standing_loss * (state.hour > 0)[:, None]) + stores.inflow_mw


def _ordered_mw(state: DayState, choices: Ints) -> Floats:
    """(..., batch, stores): the flows that `choices` order, cut to what each store can give or take."""
    stores = state.system.network.storage
    idle_mwh = _idle_mwh(state)
    share = choices / IDLE - 1
    wanted_mw = share * np.where(share > 0, stores.discharge_mw, stores.charge_mw)
    most_in_mw = (stores.energy_mwh - idle_mwh).clip(min=0) / np.maximum(stores.charge_efficiency, 1e-9)
    most_out_mw = (idle_mwh - stores.min_energy_mwh).clip(min=0) * stores.discharge_efficiency
    return wanted_mw.clip(-most_in_mw.round(9), most_out_mw.round(9))


def _stored(state: DayState, flow_mw: Floats) -> tuple[Floats, Floats]:
    """What the stores hold after the hour, and its cost. That of the last includes what they lack of their start."""
    stores = state.system.network.storage
    out_mw = flow_mw.clip(min=0)
    in_mw = out_mw - flow_mw
    stored_mwh = _idle_mwh(state) + in_mw * stores.charge_efficiency - out_mw / stores.discharge_efficiency
    stored_mwh = stored_mwh.clip(stores.min_energy_mwh, stores.energy_mwh)
    lacking_mwh = (stores.initial_mwh - stored_mwh).clip(min=0).sum(axis=1) * (state.hour == HOURS - 1)
    return stored_mwh, out_mw @ stores.price + in_mw @ stores.charge_price + state.system.refill_price * lacking_mwh
