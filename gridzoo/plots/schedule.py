"""A day on a network: commitment, dispatch by fuel, storage, prices and congested lines."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.paths import replacing
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.interface import loading
from gridzoo.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, PALE, PURPLE, RED, SKY, STYLE, legend_above, shortened

_FUEL_COLOURS = ["#6B4C2A", GREY, PURPLE, SKY, BLUE, "#F0E442", GREEN]
_MOST_UNITS = 24
_MOST_LINES = 6
_FULL = 0.999  # of a line's limit


class Day(Protocol):
    """A `ScheduleResult` is one. While a day is played, arrays have a row for each period so far."""

    @property
    def horizon(self) -> Horizon: ...  # the whole day: its network, its hours and its load

    @property
    def on(self) -> np.ndarray: ...

    @property
    def dispatch_mw(self) -> Floats: ...

    @property
    def storage_mw(self) -> Floats: ...

    @property
    def stored_mwh(self) -> Floats: ...

    @property
    def shed_mw(self) -> Floats: ...

    @property
    def flow_mw(self) -> Floats: ...

    @property
    def lmp(self) -> Floats: ...


def draw_schedule(figure: Figure, day: Day) -> None:
    """It leaves the top of the figure free for a headline."""
    edges = np.append(0, day.horizon.hours.cumsum())
    panels: list[tuple[Callable[[Axes, Day, Floats], None], tuple[float, float, float, float]]] = [
        (_draw_commitment, (0.125, 0.33, 0.35, 0.55)),
        (_draw_lines, (0.125, 0.08, 0.35, 0.16)),
        (_draw_supply, (0.56, 0.52, 0.42, 0.32)),
        (_draw_storage, (0.56, 0.33, 0.42, 0.11)),
        (_draw_prices, (0.56, 0.08, 0.42, 0.16)),
    ]
    for draw, place in panels:
        axes = figure.add_axes(place)
        draw(axes, day, edges[: len(day.dispatch_mw) + 1])
        axes.set(xlim=(0, edges[-1]), xlabel="hour" if place[1] < 0.1 else "")
        axes.locator_params(axis="x", steps=[1, 2, 4, 6, 10], nbins=7)


def save_schedule(day: Day, headline: str, path: Path) -> None:
    with matplotlib.rc_context(STYLE), replacing(path) as draft:
        figure = Figure((12.8, 7.2), 100)
        figure.text(0.015, 0.975, headline, fontsize=15, weight="bold", va="top")
        draw_schedule(figure, day)
        figure.savefig(draft)


def _draw_commitment(axes: Axes, day: Day, edges: Floats) -> None:
    """Units that start or stop come first, and then those that give the most."""
    network = day.horizon.network
    switches = (day.on != day.on[:1]).any(axis=0)
    shown = np.lexsort((-day.dispatch_mw.sum(axis=0), ~day.horizon.commitment.is_committable, ~switches))[:_MOST_UNITS]
    share = day.dispatch_mw[:, shown] / np.maximum(day.horizon.pmax_mw[:, shown].max(axis=0), 1e-9)
    shade = np.where(day.on[:, shown] > 0, 0.2 + 0.8 * share.clip(0, 1), np.nan)
    _draw_rows(axes, shade, edges, network.ids("units"), shown, "Blues")
    axes.set_title(f"{len(shown)} of {network.n_units} units: white is off, and darker is fuller")


def _draw_lines(axes: Axes, day: Day, edges: Floats) -> None:
    network = day.horizon.network
    is_full = abs(loading(network, np.ascontiguousarray(day.flow_mw))) >= _FULL
    count = np.count_nonzero(is_full.any(axis=0))
    shown = (-is_full.sum(axis=0)).argsort(kind="stable")[: min(count, _MOST_LINES)]
    _draw_rows(axes, 1.0 * is_full[:, shown], edges, network.ids("lines"), shown, ListedColormap([PALE, RED]))
    axes.set_title(f"lines at their limits: {len(shown)} of {count}" if count else "no line is at its limit")


def _draw_rows(axes: Axes, shade: Floats, edges: Floats, ids: np.ndarray, shown: Ints, colours: object) -> None:
    rows = np.arange(len(shown))
    if shade.size:
        axes.pcolormesh(edges, np.arange(len(shown) + 1) - 0.5, shade.T, cmap=colours, vmin=0, vmax=1)
        axes.hlines(rows + 0.5, 0, edges[-1], color="white", linewidth=1.5)
    axes.set_yticks(rows, [shortened(str(name)) for name in ids[shown]], fontsize=9)
    axes.set_ylim(max(len(shown), 1) - 0.5, -0.5)


def _draw_supply(axes: Axes, day: Day, edges: Floats) -> None:
    layers = [(*each, colour) for each, colour in zip(_by_fuel(day).items(), _FUEL_COLOURS, strict=False)]
    layers += [("storage", day.storage_mw.clip(min=0).sum(axis=1), ORANGE), ("shed", day.shed_mw.sum(axis=1), RED)]
    below_mw = np.zeros(len(edges) - 1)
    for name, power_mw, colour in layers:
        if power_mw.max(initial=0) > 1e-6:
            label = shortened(name).lstrip("_")  # a legend leaves out what starts with _
            axes.stairs(below_mw + power_mw, edges, baseline=below_mw, fill=True, color=colour, label=label)
        below_mw = below_mw + power_mw
    if len(below_mw):
        load_mw = day.horizon.load_mw[: len(below_mw)].sum(axis=1)
        axes.stairs(load_mw, edges, baseline=None, color=BLACK, linewidth=2, label="load")
    axes.set(ylabel="MW", ylim=(0, None))
    legend_above(axes, columns=5)


def _by_fuel(day: Day) -> dict[str, Floats]:
    """The largest fuels in the file's order, so that each keeps its colour through a day, and then the rest."""
    network = day.horizon.network
    fuel = np.full(network.n_units, "") if network.unit_fuel is None else network.unit_fuel
    fuel = np.where(fuel == "", "units", fuel)
    names = list(dict.fromkeys(fuel.tolist()))
    if len(names) > len(_FUEL_COLOURS):
        could_mw = day.horizon.pmax_mw.sum(axis=0)
        largest = sorted(names, key=lambda name: -could_mw[fuel == name].sum())[: len(_FUEL_COLOURS) - 1]
        fuel = np.where(np.isin(fuel, largest), fuel, "others")
        names = [*(name for name in names if name in largest), "others"]
    return {name: day.dispatch_mw[:, fuel == name].clip(min=0).sum(axis=1) for name in names}


def _draw_storage(axes: Axes, day: Day, edges: Floats) -> None:
    energy_mwh = day.horizon.storage.energy_mwh.sum()
    if energy_mwh and len(edges) > 1:
        axes.stairs(day.stored_mwh.sum(axis=1), edges, fill=True, color=ORANGE)
    axes.set(title="stored at each period's end" if energy_mwh else "no storage", ylabel="MWh")
    axes.set_ylim(0, max(energy_mwh, 1))


def _draw_prices(axes: Axes, day: Day, edges: Floats) -> None:
    if len(edges) > 1:
        low, median, high = np.quantile(day.lmp[:, day.horizon.network.bus_in_service], [0, 0.5, 1], axis=1)
        axes.stairs(high, edges, baseline=low, fill=True, color=SKY, alpha=0.5, label="all buses")
        axes.stairs(median, edges, baseline=None, color=BLACK, linewidth=1.5, label="median price")
    axes.use_sticky_edges = False
    axes.set(ylabel="$/MWh")
    legend_above(axes)
