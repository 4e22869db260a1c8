"""A day on a case: what each control can do in an hour, and what comes of its power."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.rows import total, total_by_group
from gridzoo.grid.interface import overload_mw
from gridzoo.grid.storage import Storage
from gridzoo.tasks.answerable import TOLERANCE_MW, VIOLATION_PRICE
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.set_points import REACH, balanced_output, set_points

_LEAST_EFFICIENCY = 1e-9


@dataclass(frozen=True, eq=False)
class CaseDay(Batch):
    system: System
    number: Ints  # (batch,): which of the system's days
    bus_scale: Floats  # (batch, buses): of each bus's load, and of its forecast
    hour_scale: Floats  # (batch, hours): of the true load alone
    forecast_load_mw: Floats  # (batch, hours), in all
    forecast_renewables_mw: Floats

    @classmethod
    def of(cls, system: System, number: Ints, bus_scale: Floats, hour_scale: Floats) -> "CaseDay":
        bus_scale = bus_scale * system.network.bus_in_service
        load_mw = np.empty(hour_scale.shape)
        renewables_mw = np.empty(hour_scale.shape)
        for hour, periods in enumerate(system.days.periods(number).T):
            load_mw[:, hour] = total(system.over("load_mw", periods, forecast=True) * bus_scale)
            renewables_mw[:, hour] = total(system.over("pmax_mw", periods, forecast=True) * system.is_renewable)
        return cls(system, number, bus_scale, hour_scale, load_mw, renewables_mw)

    @property
    def usual_cost(self) -> Floats:
        """A scale for rewards that tells nothing of the future."""
        return self.system.usual_price * np.maximum(total(self.forecast_load_mw), 1.0)

    def load_mw(self, hour: Ints) -> Floats:
        """(batch, buses), as it truly is."""
        scale = self.hour_scale[np.arange(len(hour)), np.minimum(hour, HOURS - 1)]
        return self.system.over("load_mw", self.system.periods(self.number, hour)) * self.bus_scale * scale[:, None]


class Hour(NamedTuple):
    """What came of an hour's power."""

    after: "CaseState"
    flow_mw: Floats
    shed_mw: Floats
    cost: Floats  # $, at the offers
    penalty: Floats  # $ for all violations, those inside the tolerance too
    violation_mw: Floats  # past the tolerance


@dataclass(frozen=True, eq=False)
class CaseState(Batch):
    day: CaseDay
    hour: Ints  # (batch,): the one to dispatch next
    power_mw: Floats  # (batch, controls), in the hour before
    stored_mwh: Floats  # (batch, stores), at the end of that hour
    total_cost: Floats  # so far, with penalties
    has_failed: Bools
    load_mw: Floats  # (batch, buses), in this hour
    low_mw: Floats  # (batch, controls): this hour's window
    high_mw: Floats

    @classmethod
    def at_start(cls, day: CaseDay) -> "CaseState":
        hour = np.zeros_like(day.number)
        power_mw = np.zeros((len(hour), len(day.system.bus)))
        stored_mwh = np.tile(day.system.network.storage.initial_mwh, (len(hour), 1))
        return cls._entering(day, hour, power_mw, stored_mwh, np.zeros(len(hour)), hour > 0)

    @classmethod
    def _entering(
        cls, day: CaseDay, hour: Ints, power_mw: Floats, stored_mwh: Floats, total_cost: Floats, has_failed: Bools
    ) -> "CaseState":
        """Where a unit's limits move faster than it may, its limits hold, and its ramp is broken."""
        system = day.system
        periods = system.periods(day.number, hour)
        limits_mw = system.over("pmin_mw", periods), system.over("pmax_mw", periods)
        units = (reach_mw.clip(*limits_mw) for reach_mw in _ramp_reach_mw(system, periods, hour, power_mw))
        stores = _store_window_mw(system.network.storage, *_kept_and_inflow_mwh(system, periods, hour, stored_mwh))
        links = system.over("link_min_mw", periods), system.over("link_max_mw", periods)
        low_mw, high_mw = map(np.hstack, zip(units, stores, links, strict=True))
        return cls(day, hour, power_mw, stored_mwh, total_cost, has_failed, day.load_mw(hour), low_mw, high_mw)

    @property
    def system(self) -> System:
        return self.day.system

    @property
    def periods(self) -> Ints:
        return self.system.periods(self.day.number, self.hour)

    def power_for(self, action: Floats) -> Floats:
        """Links take their set-points as they are. Units and stores then shift theirs to balance each island."""
        system = self.system
        links = system.links
        share = (0.5 + REACH * action[:, links]).clip(0, 1)
        link_mw = self.low_mw[:, links] + share * (self.high_mw - self.low_mw)[:, links]
        island = np.tile(system.island, (len(action), 1))
        island[:, links] = -1
        demand_mw = system.by_island(self.load_after(link_mw))
        return balanced_output(action, self._listed(), self.low_mw, self.high_mw, island, demand_mw)

    def action_for(self, power_mw: Floats) -> Floats:
        return set_points(power_mw, self._listed(), self.low_mw, self.high_mw)

    def _listed(self) -> Ints:
        return np.tile(np.arange(self.low_mw.shape[1]), (len(self.hour), 1))

    def load_after(self, link_mw: Floats) -> Floats:
        """(batch, buses): the load, less what the links bring."""
        network = self.system.network
        return self.load_mw - network.links.injection_mw(link_mw, network.n_buses) if link_mw.size else self.load_mw

    def injection_mw(self, power_mw: Floats) -> Floats:
        system = self.system
        given = slice(system.stores.stop)
        given_mw = total_by_group(power_mw[:, given].copy(), system.bus[None, given], system.network.n_buses)
        return given_mw - self.load_after(power_mw[:, system.links])

    def flow_and_shortage_mw(self, power_mw: Floats) -> tuple[Floats, Floats]:
        """The loads of an island share its shortage, or its surplus, in proportion."""
        system = self.system
        injection_mw = self.injection_mw(power_mw)
        short_mw = -system.by_island(injection_mw)
        if (abs(short_mw) > 1e-9).any():
            load_mw = self.load_mw.clip(min=0)
            injection_mw += load_mw * (short_mw / np.maximum(system.by_island(load_mw), 1e-9))[:, system.network.island]
        return system.network.flow_mw(injection_mw), short_mw

    def play(self, power_mw: Floats) -> Hour:
        system = self.system
        stores = system.network.storage
        periods = self.periods
        output_mw = power_mw[:, system.units]
        discharge_mw = power_mw[:, system.stores].clip(min=0)
        charge_mw = discharge_mw - power_mw[:, system.stores]
        stored_mwh = sum(_kept_and_inflow_mwh(system, periods, self.hour, self.stored_mwh))
        stored_mwh += charge_mw * stores.charge_efficiency - discharge_mw / stores.discharge_efficiency
        flow_mw, short_mw = self.flow_and_shortage_mw(power_mw)

        lowest_mw, highest_mw = _ramp_reach_mw(system, periods, self.hour, self.power_mw)
        too_fast_mw = np.maximum(output_mw - highest_mw, lowest_mw - output_mw)
        faults = abs(short_mw), overload_mw(system.network, flow_mw), too_fast_mw, stores.min_energy_mwh - stored_mwh
        faults_mw = np.hstack(faults).clip(min=0)
        violation_mw = total(faults_mw * (faults_mw > TOLERANCE_MW))
        penalty = VIOLATION_PRICE * HOURS * system.dearest_price * total(faults_mw)
        cost = system.unit_cost(output_mw, system.price_rise(periods))
        cost += total(discharge_mw * stores.price + charge_mw * stores.charge_price)
        cost += total(power_mw[:, system.links] * system.network.links.price)

        stored_mwh = np.minimum(stored_mwh, stores.energy_mwh)  # inflow is spilled
        so_far = self.total_cost + cost + penalty, self.has_failed | (violation_mw > 0)
        after = self._entering(self.day, self.hour + 1, power_mw, stored_mwh, *so_far)
        return Hour(after, flow_mw, total(short_mw * (short_mw > TOLERANCE_MW)), cost, penalty, violation_mw)

    def merit_order_mw(self, low_mw: Floats, high_mw: Floats, link_mw: Floats | None = None) -> Floats:
        """(batch, controls): the units' cheapest output in a window. Stores rest, as do links unless given."""
        system = self.system
        power_mw = np.clip(0, self.low_mw, self.high_mw)
        power_mw[:, system.units] = 0
        if link_mw is not None:
            power_mw[:, system.links] = link_mw
        demand_mw = -system.by_island(self.injection_mw(power_mw))
        window = low_mw[:, system.units], high_mw[:, system.units]
        power_mw[:, system.units] = system.merit_order(*window, system.price_rise(self.periods), demand_mw)
        return power_mw

    def unramped_mw(self) -> Floats:
        """Merit order, with no regard for ramps or lines."""
        return self.merit_order_mw(*(self.system.over(limit, self.periods) for limit in ("pmin_mw", "pmax_mw")))


def _ramp_reach_mw(system: System, periods: Ints, hour: Ints, power_mw: Floats) -> tuple[Floats, Floats]:
    """The first hour has no ramp limit."""
    freedom_mw = np.where(hour == 0, np.inf, 0.0)[:, None]
    before_mw = power_mw[:, system.units]
    lowest_mw = before_mw - system.over("ramp_down_mw", periods) - freedom_mw
    return lowest_mw, before_mw + system.over("ramp_up_mw", periods) + freedom_mw


def _kept_and_inflow_mwh(system: System, periods: Ints, hour: Ints, stored_mwh: Floats) -> tuple[Floats, Floats]:
    """What a resting store would hold after the hour, apart from the inflow that it may spill."""
    inflow_mwh = system.over("inflow_mw", periods)
    kept_mwh = stored_mwh * (1 - system.network.storage.standing_loss * (hour > 0)[:, None])
    return kept_mwh + inflow_mwh.clip(max=0), inflow_mwh.clip(min=0)


def _store_window_mw(stores: Storage, kept_mwh: Floats, inflow_mwh: Floats) -> tuple[Floats, Floats]:
    def power_to_lose(energy_mwh: Floats) -> Floats:
        charge_mw = energy_mwh / np.maximum(stores.charge_efficiency, _LEAST_EFFICIENCY)
        power_mw = np.where(energy_mwh > 0, energy_mwh * stores.discharge_efficiency, charge_mw)
        return power_mw.clip(-stores.charge_mw, stores.discharge_mw)

    return power_to_lose(kept_mwh - stores.energy_mwh), power_to_lose(kept_mwh + inflow_mwh - stores.min_energy_mwh)
