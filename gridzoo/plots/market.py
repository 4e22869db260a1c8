"""The market: the offers last made against true costs, prices through the day, and profits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gridzoo.core.batch import Floats, Ints
from gridzoo.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, PALE, SERIES, legend_above, shortened
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.exchange import Exchange

_MOST_NAMED = 6


def market(figure: Figure, episode: Episode) -> None:
    exchange = episode.now.exchange
    largest = (-exchange.firms.total(exchange.units.pmax_mw)).argsort(kind="stable")[:_MOST_NAMED]
    states = [*(move.before for move in episode.moves), episode.now]
    bids = states[-2].bids_of(episode.moves[-1].action) if episode.moves else None
    _draw(figure, states, bids, sorted(largest.tolist()))


def bidding(figure: Figure, episode: Episode) -> None:
    states = [*(move.before for move in episode.moves), episode.now]
    bids = states[-2].bids_with(episode.moves[-1].action) if episode.moves else None
    _draw(figure, [state.market for state in states], bids, [episode.now.firm])


def _draw(figure: Figure, states: list[MarketState], bids: Floats | None, named: list[int]) -> None:
    """`states` are the first and the one after each auction, and `bids` are every unit's in the last."""
    exchange = states[0].exchange
    colours = dict(zip(named, SERIES, strict=False))
    right = 0.3 if exchange.has_stores else 0.36  # which leaves room for a second axis
    offers, prices, profits = (
        figure.add_axes(box) for box in [(0.07, 0.1, 0.45, 0.73), (0.62, 0.58, right, 0.27), (0.62, 0.1, 0.36, 0.33)]
    )
    _draw_supply(offers, states[-2:][0], bids, colours)
    _draw_prices(prices, exchange, states[1:])
    _draw_profits(profits, exchange, states[1:], colours)


def _draw_supply(axes: Axes, before: MarketState, bids: Floats | None, colours: dict[int, str]) -> None:
    exchange = before.exchange
    rules = exchange.rules
    is_generator = ~exchange.units.is_store
    least_mw, width_mw = _on_offer(before)
    # A store has no cost of its own to show, so that curve starts where the stores are idle.
    costs = rules.cost[is_generator].ravel()
    order, edges_mw = _stacked(costs, least_mw[is_generator].sum(), width_mw[is_generator])
    axes.stairs(costs[order], edges_mw, baseline=None, color=BLACK, linewidth=2, zorder=3, label="true costs")
    if bids is not None:
        offered = rules.offers(bids).ravel()
        order, edges_mw = _stacked(offered, least_mw.sum(), width_mw)
        owner = exchange.firms.owner[order // width_mw.shape[1]]
        groups = [(shortened(exchange.firms.names[firm]), colour, owner == firm) for firm, colour in colours.items()]
        for label, colour, own in [*groups, ("other units", PALE, ~np.isin(owner, list(colours)))]:
            if own.any():
                bars = edges_mw[:-1][own], offered[order][own], np.diff(edges_mw)[own]
                axes.bar(*bars, align="edge", color=colour, edgecolor="white", linewidth=0.5, label=label)
        _draw_demand(axes, before, ORANGE if len(colours) == 1 else BLACK)
    axes.set(xlabel="supply, MW", ylabel="offer, $/MWh", xlim=(min(0, least_mw.sum()), exchange.units.pmax_mw.sum()))
    axes.set_ylim(min(0, costs.min()), 1.03 * rules.limits()[1, is_generator].max() + 1)
    legend_above(axes, columns=5)


def _on_offer(state: MarketState) -> tuple[Floats, Floats]:
    """Each unit's least output and the widths of its segments, as the weather and the stored energy leave them."""
    exchange = state.exchange
    units = exchange.units
    is_cut = units.is_store | np.isin(np.arange(len(units)), exchange.varying)
    low_mw = np.where(is_cut, state.low_mw[0], units.pmin_mw)[:, None]
    high_mw = np.where(is_cut, state.high_mw[0], units.pmax_mw)[:, None]
    ends_mw = units.pmin_mw[:, None] + exchange.rules.segment_mw.cumsum(axis=1)
    return low_mw[:, 0], np.diff(ends_mw.clip(low_mw, high_mw), prepend=low_mw)


def _stacked(price: Floats, first_mw: float, width_mw: Floats) -> tuple[Ints, Floats]:
    """The segments from the cheapest up, and the supply at their edges."""
    order = price.argsort(kind="stable")
    return order, first_mw + np.append(0, width_mw.ravel()[order].cumsum())


def _draw_demand(axes: Axes, before: MarketState, colour: str) -> None:
    exchange = before.exchange
    shapes_mw, bid_share, bid_price = exchange.auction.demand
    wanted_mw = (before.level @ shapes_mw).sum() * (1 - np.append(0, bid_share.cumsum()))
    edges = [exchange.options.price_floor, *bid_price, 2 * exchange.price_cap]
    style = {"color": colour, "linestyle": "--", "linewidth": 2, "zorder": 4}
    axes.stairs(wanted_mw, edges, orientation="horizontal", baseline=None, label="load", **style)


def _draw_prices(axes: Axes, exchange: Exchange, played: list[MarketState]) -> None:
    options = exchange.options
    hours = options.period_hours * np.arange(len(played) + 1)
    if played:
        lmp = np.array([state.last.lmp[0, exchange.network.bus_in_service] for state in played])
        axes.stairs(
            lmp.max(axis=1), hours, baseline=lmp.min(axis=1), fill=True, color="#B5DCF2", label="lowest to highest bus"
        )
        axes.stairs(lmp.mean(axis=1), hours, baseline=None, color=BLUE, linewidth=2, label="mean")
    axes.set(xlabel="hours since the start", ylabel="price, $/MWh", xlim=(0, options.periods * options.period_hours))
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 4, 10])
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.05 * axes.get_ylim()[1])
    legend_above(axes)
    if exchange.has_stores:
        energy = axes.twinx()
        energy.plot(hours, [0, *(state.stored_mwh.sum() for state in played)], color=GREEN)
        energy.set_ylabel("in store, MWh", color=GREEN)
        energy.set_ylim(0, 1.05 * exchange.network.storage.energy_mwh.sum() + 1e-3)
        energy.spines["right"].set_visible(True)


def _draw_profits(axes: Axes, exchange: Exchange, played: list[MarketState], colours: dict[int, str]) -> None:
    firms = exchange.firms
    earned = firms.total(sum((state.last_profit[0] for state in played), np.zeros(len(exchange.units))))
    axes.bar(range(len(firms)), earned / 1000, color=[colours.get(firm, GREY) for firm in range(len(firms))])
    axes.set(xlabel="firm", ylabel="profit so far, 1,000 $", xticks=range(0, len(firms), -(-len(firms) // 12)))
    if exchange.options.owners and len(firms) <= _MOST_NAMED:
        axes.set_xticklabels([shortened(name, 8) for name in firms.names])
