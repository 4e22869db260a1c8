"""What a firm may know: its own unit, the network, the forecast and the published prices. Nothing of a rival."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.instances import DAY_MINUTES, PERIOD_HOURS, PERIOD_MINUTES, PERIODS
from gridzoo.tasks.market.observation import PRICE_SCALE
from gridzoo.tasks.visible import Quantity, line_quantities


class FirmsView:
    """A row for each market and each of `firms`."""

    def __init__(self, state: MarketState, firms: slice = slice(None)) -> None:
        self.state = state
        self.exchange = state.exchange
        self._firms = firms
        self._n_firms = len(state.exchange.agents[firms])

    def public(self, by_market: np.ndarray) -> np.ndarray:
        return by_market.repeat(self._n_firms, axis=0)

    def own(self, by_market_and_firm: np.ndarray) -> np.ndarray:
        return by_market_and_firm[:, self._firms].reshape(-1, 1, *by_market_and_firm.shape[2:])

    def fixed(self, by_firm: np.ndarray) -> np.ndarray:
        return self.own(np.broadcast_to(by_firm, (len(self.state.period), *by_firm.shape)))

    def forecast(self) -> Floats:
        period = np.minimum(self.state.period, PERIODS - 1)
        return self.public(self.state.day.forecast[np.arange(len(period)), period])

    def hour_of_day(self) -> Floats:
        return self.public((self.state.day.start_minute + PERIOD_MINUTES * self.state.period) % DAY_MINUTES / 60)

    def last_price(self) -> Floats:
        return self.own(self.state.last.lmp[:, self.exchange.firms.bus])


OF_A_FIRM = (
    Quantity("grid_hour_of_day", "h", "Of this auction", FirmsView.hour_of_day),
    Quantity(
        "grid_hours_left",
        "h",
        "With this auction",
        lambda seen: seen.public(PERIODS - seen.state.period) * PERIOD_HOURS,
    ),
    Quantity("grid_load_forecast", "share", "Of the highest load", FirmsView.forecast),
    Quantity(
        "grid_recent_price",
        "$/MWh",
        "The mean over the buses, oldest first",
        lambda seen: seen.public(PRICE_SCALE * np.sinh(seen.state.recent_price)),
    ),
    Quantity("bus_present", "flag", "False for padding", lambda seen: seen.exchange.network.bus_in_service[None]),
    Quantity("bus_load_mw", "MW", "As forecast", lambda seen: np.outer(seen.forecast(), seen.exchange.network.load_mw)),
    *line_quantities(lambda seen: seen.exchange.network),
    Quantity("unit_present", "flag", "The firm's own", lambda seen: seen.fixed(seen.exchange.firms.present)),
    Quantity("unit_bus", "bus", "Where it stands", lambda seen: seen.fixed(seen.exchange.firms.bus)),
    Quantity("unit_pmin_mw", "MW", "Least output", lambda seen: seen.fixed(seen.exchange.firms.pmin_mw)),
    Quantity("unit_pmax_mw", "MW", "Most output", lambda seen: seen.fixed(seen.exchange.firms.pmax_mw)),
    Quantity("unit_price", "$/MWh", "True cost of each segment", lambda seen: seen.fixed(seen.exchange.segment_cost)),
    Quantity("unit_low_mw", "MW", "The least that its ramp allows now", lambda seen: seen.own(seen.state.low_mw)),
    Quantity("unit_high_mw", "MW", "The most", lambda seen: seen.own(seen.state.high_mw)),
    Quantity("unit_output_mw", "MW", "In the last auction", lambda seen: seen.own(seen.state.last.dispatch_mw)),
    Quantity("unit_last_price", "$/MWh", "At its bus", FirmsView.last_price),
    Quantity("unit_last_profit", "$", "In the last auction", lambda seen: seen.own(seen.state.last_profit)),
)
