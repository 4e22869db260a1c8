"""What an agent may know of a day on a case. Its "units" are all controls: the units, the stores and the links."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import loading
from gridzoo.tasks.multiperiod_dispatch.on_case.observation import HOURS_AHEAD
from gridzoo.tasks.multiperiod_dispatch.on_case.outlook import Outlook
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.visible import Quantity, Unit, Visible, line_quantities, unit_quantities


class Seen(Outlook):
    def of(self, kind: str, values: np.ndarray) -> Floats:
        """(rows, controls, ...), with `values` for the "units", "stores" or "links", and 0 for the others."""
        whole = np.zeros((len(values), len(self.system.bus), *values.shape[2:]))
        whole[:, getattr(self.system, kind)] = values
        return whole

    @cached_property
    def fleet(self) -> Fleet:
        """As it usually stands. A store or a link has one segment, at its own price."""
        system = self.system
        stores = system.network.storage
        links = system.network.links
        units = system.fleet.map_arrays(lambda array: self.of("units", array[None]))
        pmin_mw = np.hstack([system.fleet.pmin_mw, -stores.charge_mw, links.min_mw])[None]
        pmax_mw = np.hstack([system.fleet.pmax_mw, stores.discharge_mw, links.max_mw])[None]
        others = slice(system.units.stop, None)
        units.segment_mw[:, others, 0] = (pmax_mw - pmin_mw)[:, others]
        units.segment_price[:, others] = np.append(stores.price, links.price)[:, None]
        present = np.ones(pmin_mw.shape, dtype=bool)
        return replace(units, bus=system.bus[None], present=present, pmin_mw=pmin_mw, pmax_mw=pmax_mw)

    def from_bus(self) -> np.ndarray:
        return np.append(self.system.bus[: self.system.stores.stop], self.system.network.links.from_bus)[None]

    def myopic_share(self) -> Floats:
        return (self.myopic_mw - self.state.low_mw) / np.maximum(self.state.high_mw - self.state.low_mw, 1e-9)

    def by_element(self, quantity: str) -> Floats:
        return self.forecast(quantity).swapaxes(1, 2)


def _of(kind: str, name: str, unit: Unit, meaning: str, read: Callable[[Seen], np.ndarray]) -> Quantity:
    return Quantity(f"unit_{name}", unit, meaning, lambda seen: seen.of(kind, read(seen)))


def _of_stores(name: str, unit: Unit, meaning: str) -> Quantity:
    return _of("stores", name, unit, meaning, lambda seen: getattr(seen.system.network.storage, name)[None])


VISIBLE = Visible(
    (
        Quantity("grid_hours_left", "h", "With this one", lambda seen: HOURS - seen.state.hour),
        Quantity("grid_has_failed", "flag", "Whether an hour broke a limit", lambda seen: seen.state.has_failed),
        Quantity(
            "grid_load_forecast_mw",
            "MW",
            "The whole load, from this hour on; 0 past the end",
            lambda seen: seen.rest_of_day(seen.state.day.forecast_load_mw),
        ),
        Quantity(
            "grid_renewables_forecast_mw",
            "MW",
            "The same of what all renewables can give",
            lambda seen: seen.rest_of_day(seen.state.day.forecast_renewables_mw),
        ),
        Quantity("bus_present", "flag", "Always true", lambda seen: np.ones((1, seen.system.network.n_buses), bool)),
        Quantity("bus_load_mw", "MW", "Load", lambda seen: seen.state.load_mw),
        Quantity(
            "bus_load_forecast_mw",
            "MW",
            "For now, and 1, 2, 3, 4, 6, 8 and 11 hours ahead; past the end, the last hour's",
            lambda seen: seen.by_element("load_mw"),
        ),
        *line_quantities(lambda seen: seen.system.network),
        Quantity("line_merit_flow_mw", "MW", "Flow at merit order in the window", lambda seen: seen.myopic_flow_mw),
        Quantity(
            "line_merit_loading",
            "share",
            "That over its limit, signed",
            lambda seen: loading(seen.system.network, seen.myopic_flow_mw),
        ),
        *unit_quantities(lambda seen: seen.fleet),
        Quantity("unit_bus", "bus", "Where it stands, or where a link ends", lambda seen: seen.fleet.bus),
        Quantity("unit_from_bus", "bus", "Where a link starts. For any other, its own bus", Seen.from_bus),
        Quantity("unit_low_mw", "MW", "The least that it can give now", lambda seen: seen.state.low_mw),
        Quantity("unit_high_mw", "MW", "The most", lambda seen: seen.state.high_mw),
        Quantity("unit_merit_share", "share", "Of that window, at merit order", Seen.myopic_share),
        _of("units", "ramp_up_mw", "MW", "In an hour", lambda seen: seen.now("ramp_up_mw")),
        _of("units", "ramp_down_mw", "MW", "In an hour", lambda seen: seen.now("ramp_down_mw")),
        _of(
            "units",
            "price_rise",
            "$/MWh",
            "Of all its prices, now",
            lambda seen: seen.system.price_rise(seen.state.periods),
        ),
        _of("units", "available_mw", "MW", "Its maximum in this hour", lambda seen: seen.now("pmax_mw")),
        _of(
            "units",
            "forecast_mw",
            "MW",
            "That as forecast, for the same hours as the load",
            lambda seen: seen.by_element("pmax_mw"),
        ),
        _of(
            "units",
            "ramps_to_merit_order",
            "count",
            "From its output at merit order now, to that 1, 3, 6 and 11 hours ahead",
            lambda seen: seen.ramps_to_merit_order(HOURS_AHEAD),
        ),
        _of("stores", "stored_mwh", "MWh", "In a store", lambda seen: seen.state.stored_mwh),
        _of("stores", "inflow_mw", "MW", "Into a store, now", lambda seen: seen.now("inflow_mw")),
        _of_stores("energy_mwh", "MWh", "The most that a store holds. 0 for any other"),
        _of_stores("min_energy_mwh", "MWh", "The least"),
        _of_stores("charge_efficiency", "share", "Of a store"),
        _of_stores("discharge_efficiency", "share", "Of a store"),
        _of_stores("standing_loss", "share", "Of a store, each hour"),
        _of_stores("charge_price", "$/MWh", "Of a store"),
        _of(
            "links",
            "link_efficiency",
            "share",
            "0 for any other",
            lambda seen: seen.system.network.links.efficiency[None],
        ),
    ),
    Seen,
    acts_on=("unit",),
)
