"""A grid with its flows, its loading and a value at each bus."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gridzoo.core.batch import Floats, Ints
from gridzoo.plots.layout import Labels, bus_positions
from gridzoo.plots.style import BLACK, BLUE, GREY, ORANGE, PALE, RED

_LINE_STYLES = {  # colour, width and dashes
    "under 70% loaded": ("#BBBBBB", 1.5, "-"),
    "70-98%": (BLUE, 2.2, "-"),
    "at its limit": (ORANGE, 3.5, "-"),
    "overloaded": (RED, 6.0, "-"),
    "open": (GREY, 1.5, ":"),
    "out": (BLACK, 2.0, "--"),
    "worst outage": (BLACK, 2.0, "-."),
    "line": (GREY, 1.5, "-"),
}
SMALL_BUSES = 16  # up to which a grid is labelled in full
_MOST_LABELLED_LINES = 18
_LABELS_IF_LARGE = 5
_BUSY_LOADING = 0.7
_AROUND = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7)])


@dataclass(frozen=True)
class GridView:
    n_buses: int
    from_bus: Ints
    to_bus: Ints
    limit_mw: Floats  # in the direction of flow
    unit_buses: Ints
    flow_mw: Floats | None = None
    line_states: Mapping[int, str] = field(default_factory=dict)  # in place of the style that its loading gives
    line_names: tuple[str, ...] | None = None
    bus_marks: tuple[str, ...] = ()  # inside each bus of a small grid
    bus_notes: Mapping[int, str] = field(default_factory=dict)  # beside them, most important first
    bus_values: Floats | None = None
    value_label: str = ""
    value_range: tuple[float, float] | None = None

    @property
    def is_small(self) -> bool:
        return self.n_buses <= SMALL_BUSES

    @property
    def bus_radius_pixels(self) -> float:
        return 14.0 if self.is_small else max(1.5, 55 / np.sqrt(self.n_buses))

    @property
    def loading(self) -> Floats:
        if self.flow_mw is None:
            return np.zeros(len(self.limit_mw))
        return np.abs(self.flow_mw) / np.maximum(self.limit_mw, 1e-9)


def draw_grid(figure: Figure, view: GridView) -> None:
    """In the left three fifths of the figure."""
    axes = figure.add_axes((0.01, 0.1, 0.53, 0.82), xlim=(-0.13, 1.13), ylim=(-0.11, 1.11))
    axes.set_axis_off()
    points = bus_positions(view.n_buses, tuple(zip(view.from_bus.tolist(), view.to_bus.tolist(), strict=True)))
    paths = _paths(points, view)
    states = _states(view)
    for rank, (state, (colour, width, dashes)) in enumerate(_LINE_STYLES.items()):
        look = {"colors": colour, "linewidths": width if view.is_small else 0.7 * width, "linestyles": dashes}
        axes.add_collection(LineCollection(list(paths[states == state]), zorder=1 + rank / 10, **look))
    if view.flow_mw is not None:
        is_shown = (np.abs(view.flow_mw) > 0.05) & (view.is_small | (view.loading >= _BUSY_LOADING))
        _draw_arrows(axes, np.where(view.flow_mw[:, None, None] > 0, paths, paths[:, ::-1])[is_shown])
    _draw_buses(figure, axes, points, view)
    line_keys = [
        Line2D([], [], color=colour, linewidth=width, linestyle=dashes, label=state)
        for state, (colour, width, dashes) in _LINE_STYLES.items()
        if state in states
    ]
    bus_keys = [
        Line2D([], [], color=GREY, markerfacecolor=PALE, marker=marker, markersize=9, linestyle="", label=name)
        for marker, name in (("s", "bus with a unit"), ("o", "other bus"))
    ]
    figure.legend(handles=line_keys + bus_keys, loc="lower left", bbox_to_anchor=(0.01, 0.0), ncols=5, columnspacing=1)
    _draw_labels(Labels(axes), view, points, paths, states)


def _draw_labels(labels: Labels, view: GridView, points: Floats, paths: Floats, states: np.ndarray) -> None:
    """A large grid has only a few, in whatever space is free, and a crowded one none for its quiet lines."""
    labels.keep_clear(points[:: 1 + len(points) // 2000], view.bus_radius_pixels)
    if view.is_small:
        offsets = (view.bus_radius_pixels + 1) * np.sign(_AROUND)
    else:
        offsets = np.concatenate([reach * _AROUND for reach in range(25, 200, 15)])
    most = None if view.is_small else _LABELS_IF_LARGE
    for bus, note in list(view.bus_notes.items())[:most]:
        labels.put(note, ((points[bus], offset) for offset in offsets))
    is_marked = np.isin(np.arange(len(paths)), list(view.line_states))
    lines = (-view.loading - is_marked).argsort(kind="stable")
    if len(lines) > _MOST_LABELLED_LINES:
        lines = lines[(is_marked | (view.loading >= _BUSY_LOADING))[lines]]
    for line in lines[:most]:
        on_line = [(_along(paths[line], share), np.zeros(2)) for share in (0.5, 0.4, 0.6, 0.3, 0.2) if view.is_small]
        beside = [(_along(paths[line], 0.5), offset) for offset in (6 * _AROUND if view.is_small else offsets)]
        if words := _line_label(view, line, states[line]):
            labels.put(words, on_line + beside, color="#333333", style="italic")


def _paths(points: Floats, view: GridView) -> Floats:
    """(lines, 3, 2): each one's ends and middle. A line bends away from those that join the same buses before it."""
    low, high = np.sort([view.from_bus, view.to_bus], axis=0)
    counters: dict[tuple[int, int], count[int]] = defaultdict(count)
    twins = np.array([next(counters[pair]) for pair in zip(low, high, strict=True)])
    bend = 0.2 * np.ceil(twins / 2) * (-1) ** twins
    middle = (points[low] + points[high]) / 2 + bend[:, None] * (points[high] - points[low])[:, ::-1] * [1, -1]
    return np.stack([points[view.from_bus], middle, points[view.to_bus]], axis=1)


def _along(path: Floats, share: float) -> Floats:
    """The point at a share of the way, on one path or on each."""
    leg = int(share > 0.5)
    return path[..., leg, :] + (path[..., leg + 1, :] - path[..., leg, :]) * (2 * share - leg)


def _states(view: GridView) -> np.ndarray:
    states = np.full(len(view.limit_mw), "line", dtype=object)
    if view.flow_mw is not None:
        states[:] = np.array(list(_LINE_STYLES))[np.digitize(view.loading, [_BUSY_LOADING, 0.98])]
        states[np.abs(view.flow_mw) > view.limit_mw + 0.5] = "overloaded"
    states[list(view.line_states)] = list(view.line_states.values())
    return states


def _draw_arrows(axes: Axes, downstream: Floats) -> None:
    """One on each of these paths, which run with their flows."""
    if len(downstream):
        way = axes.transData.transform(downstream[:, 2]) - axes.transData.transform(downstream[:, 1])
        way /= np.maximum(np.hypot(*way.T), 1e-9)[:, None]
        head = {"width": 3, "headwidth": 3.5, "headlength": 4, "headaxislength": 3.5, "pivot": "mid"}
        axes.quiver(*_along(downstream, 0.72).T, *way.T, units="dots", scale=1 / 12, color="#444444", zorder=3, **head)


def _draw_buses(figure: Figure, axes: Axes, points: Floats, view: GridView) -> None:
    has_unit = np.isin(np.arange(view.n_buses), view.unit_buses)
    size = (1.44 * view.bus_radius_pixels) ** 2  # the diameter in points, of which a pixel is 0.72, squared
    values = np.full(view.n_buses, np.nan) if view.bus_values is None else view.bus_values
    is_known = np.isfinite(values)
    low, high = view.value_range or (
        (values[is_known].min() - 0.5, values[is_known].max() + 0.5) if is_known.any() else (0, 1)
    )
    for marker, is_of_kind in (("o", ~has_unit), ("s", has_unit)):
        look = {"s": size, "marker": marker, "edgecolors": "#444444", "linewidths": 0.7, "zorder": 4}
        axes.scatter(*points[is_of_kind & ~is_known].T, c="white", **look)
        shown = is_of_kind & is_known
        dots = axes.scatter(*points[shown].T, c=values[shown], cmap="cividis", norm=Normalize(low, high), **look)
    if is_known.any():
        figure.colorbar(dots, figure.add_axes((0.545, 0.3, 0.01, 0.45)), label=view.value_label)
    for bus, mark in enumerate(view.bus_marks if view.is_small else ()):
        colour = "white" if values[bus] < (low + high) / 2 else "black"
        axes.text(*points[bus], mark, ha="center", va="center", color=colour, fontsize=10, zorder=5)


def _line_label(view: GridView, line: int, state: str) -> str:
    limit = f"{view.limit_mw[line]:.0f}" if view.limit_mw[line] < np.inf else ""
    if state in ("open", "out"):
        words = state
    elif view.flow_mw is None:
        words = f"≤ {limit} MW" if limit else ""
    else:
        words = f"{abs(view.flow_mw[line]):.0f}{f'/{limit}' if limit else ''} MW"
    return f"{view.line_names[line]}: {words}" if view.line_names else words
