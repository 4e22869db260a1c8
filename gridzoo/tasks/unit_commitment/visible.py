"""What an operator may know of a day: the plants, the forecast, the past and the standing plans."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, RENEWABLES, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import CommitmentState, forecast_mw
from gridzoo.tasks.visible import Quantity, Visible, unit_quantities


class _Seen:
    def __init__(self, state: CommitmentState) -> None:
        self.day: CommitmentDay = state.day
        self.plants = state.day.plants
        self.operation = state.operation
        self.hour = state.operation.hour
        self.forecast_mw = forecast_mw(state.day, self.hour)

    def from_now(self, by_hour: np.ndarray) -> np.ndarray:
        """The last axis, with this hour first and 0 past the end of the day."""
        hours = self.hour.reshape(-1, *[1] * (by_hour.ndim - 1)) + np.arange(HOURS)
        return np.take_along_axis(by_hour, np.minimum(hours, HOURS - 1), axis=-1) * (hours < HOURS)

    def past_errors_mw(self) -> Floats:
        error_mw = self.forecast_mw - self.day.day_ahead_mw
        hours = self.hour[:, None] - 1 - np.arange(HOURS)
        net_mw = error_mw[:, DEMAND] - error_mw[:, RENEWABLES]
        return np.take_along_axis(net_mw, np.maximum(hours, 0), axis=1) * (hours >= 0)

    def held_hours(self) -> np.ndarray:
        return np.maximum(self.operation.free_hour - self.hour[:, None], 0)


VISIBLE = Visible(
    (
        Quantity("grid_hour", "h", "The next to run", lambda seen: seen.hour),
        Quantity(
            "grid_load_ahead_mw",
            "MW",
            "As forecast, from now; 0 past midnight",
            lambda seen: seen.from_now(seen.forecast_mw[:, DEMAND]),
        ),
        Quantity(
            "grid_renewables_ahead_mw", "MW", "Likewise", lambda seen: seen.from_now(seen.forecast_mw[:, RENEWABLES])
        ),
        Quantity("grid_past_errors_mw", "MW", "Of the day-ahead net load, latest first", _Seen.past_errors_mw),
        Quantity("grid_battery_power_mw", "MW", "Either way", lambda seen: seen.day.battery.power_mw),
        Quantity("grid_battery_energy_mwh", "MWh", "When full", lambda seen: seen.day.battery.energy_mwh),
        Quantity("grid_battery_efficiency", "share", "Each way", lambda seen: seen.day.battery.efficiency),
        Quantity("grid_stored_mwh", "MWh", "In the battery", lambda seen: seen.operation.stored_mwh),
        Quantity(
            "grid_battery_plan_mw",
            "MW",
            "Its planned discharge, from now",
            lambda seen: seen.from_now(seen.operation.battery_plan_mw),
        ),
        *unit_quantities(lambda seen: seen.plants.fleet),
        Quantity("unit_ramp_mw", "MW", "In an hour, up or down", lambda seen: seen.plants.ramp_mw),
        Quantity("unit_start_cap_mw", "MW", "The most in its first hour", lambda seen: seen.plants.start_cap_mw),
        Quantity("unit_stop_cap_mw", "MW", "The most in its last", lambda seen: seen.plants.stop_cap_mw),
        Quantity("unit_min_up_hours", "h", "Once started", lambda seen: seen.plants.min_up_hours),
        Quantity("unit_min_down_hours", "h", "Once stopped", lambda seen: seen.plants.min_down_hours),
        Quantity("unit_lead_hours", "h", "The notice that a start needs", lambda seen: seen.plants.lead_hours),
        Quantity("unit_startup_cost", "$", "Of each start", lambda seen: seen.plants.startup_cost),
        Quantity("unit_is_on", "flag", "In the last hour", lambda seen: seen.operation.is_on),
        Quantity("unit_output_mw", "MW", "In the last hour", lambda seen: seen.operation.output_mw),
        Quantity("unit_held_hours", "h", "What is left of its minimum time up or down", _Seen.held_hours),
        Quantity("unit_has_tripped", "flag", "Out for the day", lambda seen: seen.operation.has_tripped),
        Quantity(
            "unit_plan", "flag", "Whether it is to run, from now", lambda seen: seen.from_now(seen.operation.schedule)
        ),
    ),
    source=_Seen,
)
