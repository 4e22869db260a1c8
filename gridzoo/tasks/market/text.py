"""The market in words. What one firm is told holds nothing of a rival's."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.solvers.problems.auction import SPREAD
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.instances import time_of_day
from gridzoo.tasks.market.storage import usable_mwh


def rules(exchange: Exchange, start_minute: int) -> str:
    options = exchange.options
    paid = "the price at its bus" if options.settlement == "uniform" else "its own offer for each MWh accepted"
    sentences = [
        f"From {time_of_day(start_minute)}, {len(exchange.firms)} firms bid into {options.periods} auctions of "
        f"{options.period_minutes} minutes on {exchange.network.name}.",
        f"Each unit offers {options.n_segments} equal segments, at 1 to {1 + options.max_markup:g} times their true "
        f"cost, and is paid {paid}.",
        f"No offer can pass {exchange.price_cap:g} $/MWh, and a shortage is shed at that price.",
    ]
    if exchange.has_stores:
        sentences += ["A store names a price under which it charges, and one over which it discharges."]
    if options.demand_elasticity:
        sentences += [
            f"Above {options.reference_price:g} $/MWh, demand falls by about {abs(options.demand_elasticity):g}% for "
            "each 1% that the price rises."
        ]
    return " ".join(sentences)


def holdings(exchange: Exchange, firm: int) -> str:
    own = exchange.firms.units_of(firm)
    words = f"You are {exchange.firms.names[firm]}, with {'; and '.join(_unit(exchange, unit) for unit in own)}."
    if share := exchange.contract_share[own].max():
        words += (
            f" You have sold forward {share:.0%} of what you would generate if all bid their costs, at the prices of "
            "that day. Those MW earn the agreed price, whatever the auction pays for them, and you buy any that you do "
            "not generate at the price at your bus."
        )
    return words


def _unit(exchange: Exchange, unit: int) -> str:
    units = exchange.units
    place = (
        "spread over the loads" if units.bus[unit] == SPREAD else f"at bus {exchange.network.bus_ids[units.bus[unit]]}"
    )
    if units.is_store[unit]:
        storage, store = exchange.network.storage, unit - units.n_generators
        return (
            f"a store {place} of {usable_mwh(storage)[store]:g} MWh, which starts empty, charges at up to "
            f"{storage.charge_mw[store]:g} MW, discharges at up to {storage.discharge_mw[store]:g} MW, and gives back "
            f"{storage.charge_efficiency[store] * storage.discharge_efficiency[store]:.0%} of what it takes"
        )
    costs = exchange.rules.cost[unit, : exchange.options.n_segments].round(2).tolist()
    weather = " as the weather allows" if unit in exchange.varying else ""
    return f"{units.pmin_mw[unit]:g} to {units.pmax_mw[unit]:g} MW{weather} {place}, whose segments cost {costs} $/MWh"


def situation(state: MarketState, firm: int, profit: float) -> str:
    exchange = state.exchange
    options = exchange.options
    own = exchange.firms.units_of(firm)
    period = state.period[0]
    last = (
        f"The last auction took {_each(state.last.dispatch_mw[0, own], 1)} MW from you, at "
        f"{_each(state.last.unit_price[0, own], 2)} $/MWh. The mean price was "
        f"{state.last.lmp[0] @ exchange.bus_weight:.2f}. Your profit so far is {profit:,.0f} $."
    )
    if period >= options.periods:
        return f"{last} The day is over."
    load = "the load less wind and solar" if len(exchange.varying) else "the load"
    windows = ", and ".join(f"{state.low_mw[0, unit]:z.1f} to {state.high_mw[0, unit]:z.1f}" for unit in own)
    words = (
        f"{last}\nAuction {period + 1} of {options.periods}, for "
        f"{time_of_day(state.day.start_minute[0] + options.period_minutes * period)}: {load} is forecast at "
        f"{state.day.net_forecast[0, period] * exchange.peak_mw:.0f} MW, and you can give {windows} MW."
    )
    if len(stores := own[exchange.units.is_store[own]] - exchange.units.n_generators):
        words += f" You have {_each(state.stored_mwh[0, stores], 1)} MWh in store."
    if state.contracts is not None and exchange.contract_share[own].any():
        words += f" You have sold {_each(state.contracts.mw[0, period, own], 1)} MW forward."
    return words


def listed_offers(exchange: Exchange, firm: int, offers: Floats) -> Floats:
    """One flat list of a firm's prices, unit by unit, from (units, segments) of all."""
    return np.concatenate([offers[unit, : exchange.rules.n_entries[unit]] for unit in exchange.firms.units_of(firm)])


def _each(values: Floats, decimals: int) -> str:
    return " and ".join(f"{value:z.{decimals}f}" for value in values)
