"""The market: the offers last made against true costs, prices through the day, and profits."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gridzoo.core.batch import Floats
from gridzoo.plots.style import BLACK, BLUE, GREY, ORANGE, PALE, SERIES, legend_above
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.market.dynamics import PERIOD_HOURS, PERIODS

_MOST_NAMED = 6


def market(figure: Figure, episode: Episode) -> None:
    rounds = [(before, action, step.state) for before, action, step in episode.moves]
    _draw(figure, episode.task, rounds, None)


def bidding(figure: Figure, episode: Episode) -> None:
    rounds = [(before.market, before.bids_with(action), step.state.market) for before, action, step in episode.moves]
    _draw(figure, episode.now.game, rounds, episode.now.firm)


def _draw(figure: Figure, game: Any, rounds: list[tuple[Any, Any, Any]], own_firm: int | None) -> None:
    """A round is the state before, every firm's bids, and the state after."""
    n_firms = len(game.firms)
    by_size = (-game.firms.pmax_mw).argsort(kind="stable")
    named = [own_firm] if own_firm is not None else sorted(by_size[:_MOST_NAMED].tolist())
    colours = [SERIES[named.index(firm)] if firm in named else PALE for firm in range(n_firms)]
    offers, prices, profits = (
        figure.add_axes(box) for box in [(0.07, 0.1, 0.45, 0.73), (0.62, 0.58, 0.36, 0.27), (0.62, 0.1, 0.36, 0.33)]
    )
    _draw_offers(offers, game, rounds[-1] if rounds else None, colours, named)

    hours = PERIOD_HOURS * np.arange(len(rounds) + 1)
    if rounds:
        lmp = np.array([after.last.lmp[0, game.network.bus_in_service] for _, _, after in rounds])
        prices.stairs(
            lmp.max(axis=1), hours, baseline=lmp.min(axis=1), fill=True, color="#B5DCF2", label="lowest to highest bus"
        )
        prices.stairs(lmp.mean(axis=1), hours, baseline=None, color=BLUE, linewidth=2, label="mean")
    prices.set(
        xlabel="hours since the start", ylabel="price, $/MWh", xlim=(0, PERIODS * PERIOD_HOURS), xticks=range(0, 25, 4)
    )
    prices.set_ylim(min(0, prices.get_ylim()[0]), 1.05 * prices.get_ylim()[1])
    legend_above(prices)

    earned = sum((game.profit(after.last)[0] for _, _, after in rounds), np.zeros(n_firms))
    profits.bar(range(n_firms), earned / 1000, color=[GREY if colour == PALE else colour for colour in colours])
    profits.set(xlabel="firm", ylabel="profit so far, 1,000 $", xticks=range(0, n_firms, -(-n_firms // 12)))


def _draw_offers(
    axes: Axes, game: Any, last: tuple[Any, Any, Any] | None, colours: list[str], named: list[int]
) -> None:
    def stack(price: Floats) -> tuple[Any, Floats]:
        order = price.ravel().argsort(kind="stable")
        return order, game.firms.pmin_mw.sum() + np.append(0, game.segment_mw.ravel()[order].cumsum())

    order, edges_mw = stack(game.segment_cost)
    axes.stairs(
        game.segment_cost.ravel()[order],
        edges_mw,
        baseline=None,
        color=BLACK,
        linewidth=2,
        zorder=3,
        label="true costs",
    )
    if last:
        before, bids, _ = last
        offered = game.offers(bids)[0]
        order, edges_mw = stack(offered)
        firms = order // offered.shape[1]
        for firm in [*named, None]:
            own = firms == firm if firm is not None else ~np.isin(firms, named)
            if own.any():
                label, colour = ("other firms", PALE) if firm is None else (game.agents[firm], colours[firm])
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
        axes.axvline(
            before.level[0] * game.peak_mw,
            color=ORANGE if len(named) == 1 else BLACK,
            linestyle="--",
            linewidth=2,
            label="load",
        )
    axes.set(xlabel="supply, MW", ylabel="offer, $/MWh", xlim=(0, game.firms.pmax_mw.sum()))
    axes.set_ylim(min(0, game.segment_cost.min()), 1.03 * game.offers(np.ones((1, *game.segment_cost.shape))).max() + 1)
    legend_above(axes, columns=5)
