"""All that an agent may know in an hour, and what follows from it with no optimiser."""

from functools import cached_property

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.network_days import HOURS

AHEAD = np.array([1, 2, 3, 4, 6, 8, 11])  # the coming hours whose forecasts are shown by bus and by unit


class Outlook:
    """Of the true day, it reads this hour alone."""

    def __init__(self, state: CaseState) -> None:
        self.state = state
        self.system = state.system
        self.lead_hours = np.minimum(AHEAD, (HOURS - 1 - state.hour).clip(min=0)[:, None])  # none passes the last hour
        self.is_new = np.diff(self.lead_hours, prepend=0) > 0  # (batch, ahead): and so some repeat it
        self._periods = self.system.periods(state.day.number[:, None], state.hour[:, None] + np.append(0, AHEAD))

    def now(self, quantity: str) -> Floats:
        return self.system.over(quantity, self._periods[:, 0])

    def forecast(self, quantity: str) -> Floats:
        """(batch, 1 + ahead, elements): this hour and the coming ones, as they were forecast the day before."""
        values = self.system.over(quantity, self._periods, forecast=True)
        return values * self.state.day.bus_scale[:, None] if quantity == "load_mw" else values

    def rest_of_day(self, by_hour: Floats) -> Floats:
        """(batch, hours), from this hour on, and 0 past the end."""
        hours = self.state.hour[:, None] + np.arange(HOURS)
        return pick(by_hour, np.minimum(hours, HOURS - 1)) * (hours < HOURS)

    @cached_property
    def myopic_mw(self) -> Floats:
        """(batch, controls): merit order inside the window."""
        return self.state.merit_order_mw(self.state.low_mw, self.state.high_mw)

    @cached_property
    def myopic_flow_mw(self) -> Floats:
        return self.state.flow_and_shortage_mw(self.myopic_mw)[0]

    @cached_property
    def coming_load_mw(self) -> Floats:
        """(batch, ahead, buses): the forecast, if its present error lasts."""
        forecast_mw = self.forecast("load_mw")
        return forecast_mw[:, 1:] + (self.state.load_mw - forecast_mw[:, 0])[:, None]

    @cached_property
    def coming_limits_mw(self) -> tuple[Floats, Floats]:
        """(batch, ahead, units) likewise."""
        least_mw = self.forecast("pmin_mw")[:, 1:]
        most_mw = self.forecast("pmax_mw")
        error_mw = (self.now("pmax_mw") - most_mw[:, 0])[:, None] * (most_mw[:, 1:] > 0)  # the sun sets on time
        return least_mw, np.maximum(most_mw[:, 1:] + error_mw, least_mw)

    @cached_property
    def coming_rise(self) -> Floats:
        return self.system.price_rise(self._periods[:, 1:], forecast=True)

    @cached_property
    def coming_demand_mw(self) -> Floats:
        """(batch, ahead, islands)"""
        load_mw = self.coming_load_mw
        return self.system.by_island(load_mw.reshape(-1, load_mw.shape[2])).reshape(*load_mw.shape[:2], -1)

    def ramps_to_merit_order(self, hours_ahead: tuple[int, ...]) -> Floats:
        """(batch, units, hours): how many ramps each unit's merit-order output then lies above its myopic output."""
        system = self.system
        least_mw, most_mw = self.coming_limits_mw
        ramps = []
        for hour in AHEAD.searchsorted(hours_ahead):
            demand_mw = self.coming_demand_mw[:, hour].copy()
            merit_mw = system.merit_order(least_mw[:, hour], most_mw[:, hour], self.coming_rise[:, hour], demand_mw)
            change_mw = (merit_mw - self.myopic_mw[:, system.units]) * (self.lead_hours[:, hour, None] > 0)
            ramp_mw = np.where(change_mw > 0, self.now("ramp_up_mw"), self.now("ramp_down_mw"))
            ramps.append(change_mw / np.maximum(ramp_mw, 1e-3))
        return np.stack(ramps, axis=2)
