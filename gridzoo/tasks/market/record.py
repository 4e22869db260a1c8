"""What happened in every auction of some days, as arrays for the metrics and as tables for the user."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats
from gridzoo.core.rows import total
from gridzoo.grid.interface import overload_mw
from gridzoo.solvers.problems.auction import SPREAD
from gridzoo.tasks.episode import Move
from gridzoo.tasks.game import Table
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.settlement import auction_revenue, contract_payment
from gridzoo.tasks.market.welfare import social_cost

ROUNDING = 1e-6  # MW or $


@dataclass(frozen=True, eq=False)
class Record(Batch):
    """Arrays are (days, periods, ...), and money is in $ for the period."""

    exchange: Exchange
    # By unit.
    offers: Floats  # and by segment
    dispatch_mw: Floats
    unit_price: Floats
    revenue: Floats  # from the auction
    contract_payment: Floats
    profit: Floats
    is_ramp_bound: Bools
    stored_mwh: Floats  # by store, at the period's end
    # By firm.
    is_pivotal: Bools
    # By bus.
    lmp: Floats
    load_mw: Floats
    forgone_mw: Floats
    shed_mw: Floats
    spill_mw: Floats
    # In all.
    consumer_payment: Floats
    social_cost: Floats
    overload_mw: Floats

    @classmethod
    def of(cls, moves: Iterable[Move]) -> "Record":
        first, *others = map(cls._of_period, moves)
        return first.map_arrays(lambda *periods: np.stack(periods, axis=1), *others)

    @classmethod
    def _of_period(cls, move: Move) -> "Record":
        before: MarketState = move.before
        after: MarketState = move.step.state
        exchange, cleared = before.exchange, after.last
        auction = exchange.auction
        hours = exchange.options.period_hours
        offers = exchange.rules.offers(before.bids_of(np.asarray(move.action)))
        revenue = hours * auction_revenue(exchange, cleared, offers)
        contracts = before.trading_period().contracts
        difference = (
            0 * revenue if contracts is None else hours * contract_payment(exchange, cleared, offers, contracts)
        )
        at_bus_prices = hours * total(cleared.lmp * auction.served_mw(cleared, before.level))
        in_auction = at_bus_prices if exchange.options.settlement == "uniform" else total(revenue)
        return cls(
            exchange,
            offers=offers,
            dispatch_mw=cleared.dispatch_mw,
            unit_price=cleared.unit_price,
            revenue=revenue,
            contract_payment=difference,
            profit=after.last_profit,
            is_ramp_bound=_is_ramp_bound(before, cleared.dispatch_mw),
            stored_mwh=after.stored_mwh,
            is_pivotal=_is_pivotal(before),
            lmp=cleared.lmp,
            load_mw=before.level @ exchange.demand.shapes_mw,
            forgone_mw=auction.forgone_mw(cleared),
            shed_mw=cleared.shed_mw,
            spill_mw=cleared.spill_mw,
            consumer_payment=in_auction + total(difference),
            social_cost=social_cost(exchange, auction, cleared),
            overload_mw=overload_mw(exchange.network, auction.flow_mw(cleared, before.level)).max(axis=1, initial=0),
        )

    def tables(self) -> dict[str, Table]:
        exchange = self.exchange
        firms, units, bus_ids = exchange.firms, exchange.units, exchange.network.bus_ids
        stored_mwh = np.full(self.profit.shape, np.nan)
        stored_mwh[..., exchange.stores] = self.stored_mwh
        offers = np.where(np.arange(self.offers.shape[3]) < exchange.rules.n_entries[:, None], self.offers, np.nan)
        summed = {name: getattr(self, name) for name in ("dispatch_mw", "revenue", "contract_payment", "profit")}
        by_firm = {"firm": np.array(firms.names)} | {name: firms.total(each) for name, each in summed.items()}
        by_unit = {
            "unit": np.arange(len(units)),
            "firm": np.array([*firms.names, None])[firms.owner],
            "bus": np.where(units.bus == SPREAD, None, bus_ids[units.bus]),  # type: ignore[call-overload]
            **{f"offer_{segment + 1}": offers[..., segment] for segment in range(offers.shape[3])},
            "price": self.unit_price,
            **summed,
            "stored_mwh": stored_mwh,
        }
        by_bus = {name: getattr(self, name) for name in ("load_mw", "forgone_mw", "shed_mw", "spill_mw")}
        return {
            "firms": self._table(by_firm | {"pivotal": self.is_pivotal}),
            "units": self._table(by_unit),
            "buses": self._table({"bus": bus_ids, "price": self.lmp} | by_bus),
        }

    def _table(self, columns: Table) -> Table:
        episode, period, _ = np.ogrid[: len(self.lmp), : self.lmp.shape[1], :1]
        return {"episode": episode, "period": period} | columns


def _is_ramp_bound(before: MarketState, dispatch_mw: Floats) -> Bools:
    units = before.exchange.units
    at_low = (dispatch_mw < before.low_mw + ROUNDING) & (before.low_mw > units.pmin_mw + ROUNDING)
    at_high = (dispatch_mw > before.high_mw - ROUNDING) & (before.high_mw < units.pmax_mw - ROUNDING)
    return (at_low | at_high) & (np.minimum(units.ramp_up_mw, units.ramp_down_mw) < np.inf)


def _is_pivotal(state: MarketState) -> Bools:
    """(batch, firms): whether more load would go unserved if it gave only what it must, whatever the others asked."""
    exchange = state.exchange
    auction = exchange.auction
    low_mw, high_mw = exchange.generator_limits(state.now(state.day.available_mw))
    high_mw[:, exchange.stores] = state.high_mw[:, exchange.stores]
    free = np.zeros((len(low_mw), *exchange.rules.cost.shape))

    def unserved_mw(most_mw: Floats) -> Floats:
        cleared = auction.clear(state.level, low_mw, most_mw, free, "auto", None)
        return total(cleared.shed_mw + auction.forgone_mw(cleared))

    owner = exchange.firms.owner
    without = [unserved_mw(np.where(owner == firm, low_mw.clip(min=0), high_mw)) for firm in range(len(exchange.firms))]
    return np.column_stack(without) > unserved_mw(high_mw)[:, None] + 1e-3
