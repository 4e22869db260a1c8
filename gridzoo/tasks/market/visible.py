"""What a firm may know: its own units, the network, the forecasts and the published prices. Nothing of a rival."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.solvers.problems.auction import SPREAD
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.instances import DAY_MINUTES
from gridzoo.tasks.market.offers import PRICE_SCALE
from gridzoo.tasks.market.storage import usable_mwh
from gridzoo.tasks.visible import Quantity, line_quantities


class FirmsView:
    """A row for each market and each of `firms`. Its units are the firm's own, padded to the most that one owns."""

    def __init__(self, state: MarketState, firms: slice = slice(None)) -> None:
        self.state = state
        self.exchange = state.exchange
        self.units = state.exchange.units
        self.storage = state.exchange.network.storage
        self._firms = firms
        self._n_firms = len(state.exchange.firms.names[firms])

    def public(self, by_market: np.ndarray) -> np.ndarray:
        return by_market.repeat(self._n_firms, axis=0)

    def own(self, by_market_and_unit: np.ndarray) -> np.ndarray:
        by_slot = self.exchange.firms.by_slot(by_market_and_unit, self._firms)
        return by_slot.reshape(-1, *by_slot.shape[2:])

    def fixed(self, by_unit: np.ndarray) -> np.ndarray:
        return self.own(np.broadcast_to(by_unit, (len(self.state.period), *by_unit.shape)))

    def of_stores(self, by_store: Floats) -> Floats:
        """0 for a generator."""
        by_unit = np.zeros(self.state.low_mw.shape)
        by_unit[:, self.exchange.stores] = by_store
        return self.own(by_unit)

    def hour_of_day(self) -> Floats:
        minute = self.state.day.start_minute + self.exchange.options.period_minutes * self.state.period
        return self.public(minute % DAY_MINUTES / 60)

    def bus_load_mw(self) -> Floats:
        return self.public(self.state.now(self.state.day.forecast) @ self.exchange.demand.shapes_mw)

    def unit_bus(self) -> Ints:
        return self.fixed(np.where(self.units.bus == SPREAD, self.exchange.network.load_mw.argmax(), self.units.bus))

    def contract_mw(self) -> Floats:
        contracts = self.state.contracts
        return self.own(np.zeros(self.state.low_mw.shape) if contracts is None else self.state.now(contracts.mw))


OF_A_FIRM = (
    Quantity("grid_hour_of_day", "h", "Of this auction", FirmsView.hour_of_day),
    Quantity("grid_hours_left", "h", "With this auction", lambda seen: seen.public(seen.state.hours_left)),
    Quantity(
        "grid_load_forecast",
        "share",
        "Less all wind and solar, of the highest load",
        lambda seen: seen.public(seen.state.now(seen.state.day.net_forecast)),
    ),
    Quantity(
        "grid_recent_price",
        "$/MWh",
        "The mean over the buses, oldest first",
        lambda seen: seen.public(PRICE_SCALE * np.sinh(seen.state.recent_price)),
    ),
    Quantity("grid_mean_price", "$/MWh", "Of the day so far", lambda seen: seen.public(seen.state.mean_price)),
    Quantity("bus_present", "flag", "False for padding", lambda seen: seen.exchange.network.bus_in_service[None]),
    Quantity("bus_load_mw", "MW", "As forecast", FirmsView.bus_load_mw),
    *line_quantities(lambda seen: seen.exchange.network),
    Quantity("unit_present", "flag", "The firm's own", lambda seen: seen.fixed(seen.units.present)),
    Quantity("unit_bus", "bus", "Where it stands. A profile's wind or solar: the largest load", FirmsView.unit_bus),
    Quantity("unit_pmin_mw", "MW", "Least output. A store's is negative", lambda seen: seen.fixed(seen.units.pmin_mw)),
    Quantity("unit_pmax_mw", "MW", "Most output", lambda seen: seen.fixed(seen.units.pmax_mw)),
    Quantity("unit_price", "$/MWh", "True cost of each segment", lambda seen: seen.fixed(seen.exchange.rules.cost)),
    Quantity("unit_low_mw", "MW", "The least that it can give now", lambda seen: seen.own(seen.state.low_mw)),
    Quantity("unit_high_mw", "MW", "The most", lambda seen: seen.own(seen.state.high_mw)),
    Quantity("unit_output_mw", "MW", "In the last auction", lambda seen: seen.own(seen.state.last.dispatch_mw)),
    Quantity("unit_last_price", "$/MWh", "At its bus", lambda seen: seen.own(seen.state.last.unit_price)),
    Quantity("unit_last_profit", "$", "In the last auction", lambda seen: seen.own(seen.state.last_profit)),
    Quantity("unit_contract_mw", "MW", "Sold forward for this auction", FirmsView.contract_mw),
    Quantity("unit_energy_mwh", "MWh", "What a store can hold", lambda seen: seen.of_stores(usable_mwh(seen.storage))),
    Quantity("unit_stored_mwh", "MWh", "What it holds", lambda seen: seen.of_stores(seen.state.stored_mwh)),
    Quantity(
        "unit_efficiency",
        "share",
        "Of a store's round trip",
        lambda seen: seen.of_stores(seen.storage.charge_efficiency * seen.storage.discharge_efficiency),
    ),
)
