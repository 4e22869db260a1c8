"""The market: the offers last made against true costs, prices through the day, and profits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gridzoo.core.batch import Floats, Ints
from gridzoo.plots.style import BLACK, BLUE, GREY, ORANGE, PALE, SERIES, legend_above
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.market.dynamics import Exchange, MarketState
from gridzoo.tasks.market.instances import PERIOD_HOURS, PERIODS

_MOST_NAMED = 6


def market(figure: Figure, episode: Episode) -> None:
    exchange = episode.now.exchange
    largest = (-exchange.firms.pmax_mw).argsort(kind="stable")[:_MOST_NAMED]
    bids = episode.moves[-1].action if episode.moves else None
    _draw(figure, exchange, [move.step.state for move in episode.moves], bids, sorted(largest.tolist()))


def bidding(figure: Figure, episode: Episode) -> None:
    bids = episode.moves[-1].before.bids_with(episode.moves[-1].action) if episode.moves else None
    played = [move.step.state.market for move in episode.moves]
    _draw(figure, episode.now.market.exchange, played, bids, [episode.now.firm])


def _draw(figure: Figure, exchange: Exchange, played: list[MarketState], bids: Floats | None, named: list[int]) -> None:
    """`played` is the state after each auction, and `bids` are every firm's in the last."""
    n_firms = len(exchange.firms)
    colours = dict(zip(named, SERIES, strict=False))
    offers, prices, profits = (
        figure.add_axes(box) for box in [(0.07, 0.1, 0.45, 0.73), (0.62, 0.58, 0.36, 0.27), (0.62, 0.1, 0.36, 0.33)]
    )
    order, edges_mw = _supply_curve(exchange, exchange.segment_cost)
    costs = exchange.segment_cost.ravel()[order]
    offers.stairs(costs, edges_mw, baseline=None, color=BLACK, linewidth=2, zorder=3, label="true costs")
    if bids is not None:
        _draw_offers(offers, played[-1], bids, colours)
        hours = PERIOD_HOURS * np.arange(len(played) + 1)
        lmp = np.array([state.last.lmp[0, exchange.network.bus_in_service] for state in played])
        prices.stairs(
            lmp.max(axis=1), hours, baseline=lmp.min(axis=1), fill=True, color="#B5DCF2", label="lowest to highest bus"
        )
        prices.stairs(lmp.mean(axis=1), hours, baseline=None, color=BLUE, linewidth=2, label="mean")

    offers.set(xlabel="supply, MW", ylabel="offer, $/MWh", xlim=(0, exchange.firms.pmax_mw.sum()))
    offers.set_ylim(min(0, costs.min()), 1.03 * exchange.offers(exchange.uniform_bids(1.0, 1)).max() + 1)
    legend_above(offers, columns=5)

    prices.set(
        xlabel="hours since the start", ylabel="price, $/MWh", xlim=(0, PERIODS * PERIOD_HOURS), xticks=range(0, 25, 4)
    )
    prices.set_ylim(min(0, prices.get_ylim()[0]), 1.05 * prices.get_ylim()[1])
    legend_above(prices)

    earned = sum((state.last_profit[0] for state in played), np.zeros(n_firms))
    profits.bar(range(n_firms), earned / 1000, color=[colours.get(firm, GREY) for firm in range(n_firms)])
    profits.set(xlabel="firm", ylabel="profit so far, 1,000 $", xticks=range(0, n_firms, -(-n_firms // 12)))


def _draw_offers(axes: Axes, after: MarketState, bids: Floats, colours: dict[int, str]) -> None:
    offered = after.exchange.offers(bids)[0]
    order, edges_mw = _supply_curve(after.exchange, offered)
    firms = order // offered.shape[1]
    groups = [(after.exchange.agents[firm], colour, firms == firm) for firm, colour in colours.items()]
    for label, colour, own in [*groups, ("other firms", PALE, ~np.isin(firms, list(colours)))]:
        if own.any():
            axes.bar(
                edges_mw[:-1][own],
                offered.ravel()[order][own],
                np.diff(edges_mw)[own],
                align="edge",
                color=colour,
                edgecolor="white",
                linewidth=0.5,
                label=label,
            )
    load_mw = after.day.level[0, after.period[0] - 1] * after.exchange.peak_mw
    axes.axvline(load_mw, color=ORANGE if len(colours) == 1 else BLACK, linestyle="--", linewidth=2, label="load")


def _supply_curve(exchange: Exchange, price: Floats) -> tuple[Ints, Floats]:
    """The segments from the cheapest up, and the supply at their edges."""
    order = price.ravel().argsort(kind="stable")
    return order, exchange.firms.pmin_mw.sum() + np.append(0, exchange.segment_mw.ravel()[order].cumsum())
