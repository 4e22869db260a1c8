"""What an operator may know: the grid, the day-ahead forecast, the errors so far, and the last hour."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import total_by_group
from gridzoo.tasks.network_commitment.dynamics import DayState
from gridzoo.tasks.network_commitment.system import net
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.visible import Quantity, Visible, line_quantities, unit_quantities


class _Seen:
    def __init__(self, state: DayState) -> None:
        self.state = state
        self.system = state.system
        self.network = state.system.network
        self.stores = self.network.storage
        self.links = self.network.links
        self.fleet = self.network.fleet[None]
        self.commitment = state.system.commitment

    def ahead_mw(self, table: str) -> Floats:
        hours = self.state.hour[:, None] + np.arange(HOURS)
        ahead_mw = getattr(self.system, table)(self.state.day[:, None], np.minimum(hours, HOURS - 1), forecast=True)
        ahead_mw[hours >= HOURS] = 0
        return ahead_mw.swapaxes(1, 2)

    def last_error_mw(self, table: str) -> Floats:
        last = self.state.day, np.maximum(self.state.hour - 1, 0)
        read = getattr(self.system, table)
        return (read(*last) - read(*last, forecast=True)) * (self.state.hour > 0)[:, None]

    def past_errors_mw(self) -> Floats:
        error_mw = net(self.system.actual_mw[self.state.day] - self.system.day_ahead_mw[self.state.day])
        hours = self.state.hour[:, None] - 1 - np.arange(HOURS)
        return np.take_along_axis(error_mw, np.maximum(hours, 0), axis=1) * (hours >= 0)

    def of_thermal(self, values: np.ndarray, others: float = 0.0) -> np.ndarray:
        by_unit = np.full((len(np.atleast_2d(values)), self.network.n_units), others, dtype=values.dtype)
        by_unit[:, self.system.thermal] = values
        return by_unit

    def of_stores(self, values: Floats) -> Floats:
        return total_by_group(np.atleast_2d(values).copy(), self.stores.bus[None], self.network.n_buses)

    def efficiency(self) -> Floats:
        both_ways = self.stores.charge_efficiency * self.stores.discharge_efficiency
        return self.of_stores(both_ways) / np.maximum(self.of_stores(np.ones(len(both_ways))), 1)

    def of_links(self, link_mw: Floats) -> Floats:
        return self.links.injection_mw(np.atleast_2d(link_mw), self.network.n_buses)


VISIBLE = Visible(
    (
        Quantity("grid_hour", "h", "The next to run", lambda seen: seen.state.hour),
        Quantity("grid_past_errors_mw", "MW", "Of the day-ahead net load, latest first", _Seen.past_errors_mw),
        Quantity("bus_present", "flag", "False if out of service", lambda seen: seen.network.bus_in_service[None]),
        Quantity(
            "bus_load_ahead_mw", "MW", "Day-ahead, from now; 0 past midnight", lambda seen: seen.ahead_mw("load_mw")
        ),
        Quantity(
            "bus_load_error_mw", "MW", "Load less that, in the last hour", lambda seen: seen.last_error_mw("load_mw")
        ),
        Quantity("bus_price", "$/MWh", "In the last hour", lambda seen: seen.state.last.lmp),
        Quantity("bus_shed_mw", "MW", "Likewise", lambda seen: seen.state.last.shed_mw),
        Quantity("bus_spilled_mw", "MW", "Likewise", lambda seen: seen.state.last.spilled_mw),
        Quantity(
            "bus_link_mw", "MW", "What DC links gave it then", lambda seen: seen.of_links(seen.state.last.link_mw)
        ),
        Quantity(
            "bus_link_max_mw", "MW", "What they give at their most", lambda seen: seen.of_links(seen.links.max_mw)
        ),
        Quantity("bus_stored_mwh", "MWh", "In its stores", lambda seen: seen.of_stores(seen.state.stored_mwh)),
        Quantity("bus_refill_mwh", "MWh", "What they began with", lambda seen: seen.of_stores(seen.stores.initial_mwh)),
        Quantity("bus_energy_mwh", "MWh", "When they are full", lambda seen: seen.of_stores(seen.stores.energy_mwh)),
        Quantity("bus_charge_mw", "MW", "Their most in", lambda seen: seen.of_stores(seen.stores.charge_mw)),
        Quantity("bus_discharge_mw", "MW", "Their most out", lambda seen: seen.of_stores(seen.stores.discharge_mw)),
        Quantity("bus_efficiency", "share", "Their mean, in and out again", _Seen.efficiency),
        *line_quantities(lambda seen: seen.network),
        Quantity("line_flow_mw", "MW", "In the last hour", lambda seen: seen.state.last.flow_mw),
        *unit_quantities(lambda seen: seen.fleet),
        Quantity("unit_bus", "bus", "Where it stands", lambda seen: seen.fleet.bus),
        Quantity(
            "unit_is_thermal",
            "flag",
            "Whether the action has an entry for it",
            lambda seen: seen.of_thermal(seen.commitment.is_committable),
        ),
        Quantity(
            "unit_available_ahead_mw",
            "MW",
            "Its day-ahead maximum, from now",
            lambda seen: seen.ahead_mw("available_mw"),
        ),
        Quantity(
            "unit_available_error_mw",
            "MW",
            "Its maximum less that, in the last hour",
            lambda seen: seen.last_error_mw("available_mw"),
        ),
        Quantity("unit_ramp_up_mw", "MW", "In an hour", lambda seen: seen.system.ramps.up_mw[None]),
        Quantity("unit_ramp_down_mw", "MW", "Likewise", lambda seen: seen.system.ramps.down_mw[None]),
        Quantity(
            "unit_start_cap_mw", "MW", "The most in its first hour", lambda seen: seen.system.ramps.start_mw[None]
        ),
        Quantity("unit_min_up_hours", "h", "Once started", lambda seen: seen.of_thermal(seen.commitment.min_up_hours)),
        Quantity(
            "unit_min_down_hours", "h", "Once stopped", lambda seen: seen.of_thermal(seen.commitment.min_down_hours)
        ),
        Quantity("unit_startup_cost", "$", "Of each start", lambda seen: seen.of_thermal(seen.commitment.startup_cost)),
        Quantity(
            "unit_shutdown_cost", "$", "Of each stop", lambda seen: seen.of_thermal(seen.commitment.shutdown_cost)
        ),
        Quantity("unit_is_on", "flag", "In the last hour", lambda seen: seen.of_thermal(seen.state.is_on, True)),
        Quantity("unit_output_mw", "MW", "Likewise; 0 if unknown", lambda seen: np.nan_to_num(seen.state.output_mw)),
        Quantity("unit_held_hours", "h", "Until it may switch", lambda seen: seen.of_thermal(seen.state.held_hours)),
        Quantity("unit_has_tripped", "flag", "Out for the day", lambda seen: seen.of_thermal(seen.state.has_tripped)),
    ),
    source=_Seen,
)
