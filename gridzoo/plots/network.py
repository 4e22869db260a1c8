"""A grid with its flows, its loading and a value at each bus."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
_SMALL_BUSES, _MOST_LABELLED_LINES, _LABELS_IF_LARGE = 16, 18, 5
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
    bus_marks: tuple[str, ...] | None = None  # inside each bus of a small grid
    bus_notes: Mapping[int, str] = field(default_factory=dict)  # beside them, most important first
    bus_values: Floats | None = None
    value_label: str = ""
    value_range: tuple[float, float] | None = None


def draw_grid(figure: Figure, view: GridView) -> None:
    """In the left three fifths of the figure."""
    axes = figure.add_axes((0.01, 0.1, 0.53, 0.82), xlim=(-0.13, 1.13), ylim=(-0.11, 1.11))
    axes.set_axis_off()
    points = bus_positions(view.n_buses, tuple(zip(view.from_bus.tolist(), view.to_bus.tolist(), strict=True)))
    is_small, paths = view.n_buses <= _SMALL_BUSES, _paths(points, view)
    loading = np.zeros(len(paths)) if view.flow_mw is None else np.abs(view.flow_mw) / np.maximum(view.limit_mw, 1e-9)
    states = _states(view, loading)
    for rank, (state, (colour, width, dashes)) in enumerate(_LINE_STYLES.items()):
        widths = width * (1 if is_small else 0.7)
        axes.add_collection(
            LineCollection(
                list(paths[states == state]), colors=colour, linewidths=widths, linestyles=dashes, zorder=1 + rank / 10
            )
        )
    if view.flow_mw is not None:
        _draw_arrows(axes, paths, view.flow_mw, (np.abs(view.flow_mw) > 0.05) & (is_small | (loading >= 0.7)))
    radius = 14.0 if is_small else max(1.5, 55 / np.sqrt(view.n_buses))
    _draw_buses(figure, axes, points, view, radius)
    handles = [
        Line2D([], [], c=c, lw=w, ls=d, label=state) for state, (c, w, d) in _LINE_STYLES.items() if state in states
    ]
    handles += [
        Line2D([], [], c=GREY, mfc=PALE, marker=m, ms=9, ls="", label=name)
        for m, name in (("s", "bus with a unit"), ("o", "other bus"))
    ]
    figure.legend(handles=handles, loc="lower left", bbox_to_anchor=(0.01, 0.0), ncols=5, columnspacing=1)

    _draw_labels(Labels(axes), view, points, paths, states, loading, radius)


def _draw_labels(
    labels: Labels, view: GridView, points: Floats, paths: Floats, states: np.ndarray, loading: Floats, radius: float
) -> None:
    """A large grid has only a few, in whatever space is free, and a crowded one none for its quiet lines."""
    is_small, is_marked = view.n_buses <= _SMALL_BUSES, np.isin(np.arange(len(paths)), list(view.line_states))
    labels.keep_clear(points[:: 1 + len(points) // 2000], radius)
    ways = (
        (radius + 1) * np.sign(_AROUND)
        if is_small
        else np.concatenate([reach * _AROUND for reach in range(25, 200, 15)])
    )
    most, is_busy = None if is_small else _LABELS_IF_LARGE, is_marked | (loading >= 0.7)
    for bus, note in list(view.bus_notes.items())[:most]:
        labels.put(note, ((points[bus], way) for way in ways))
    lines = (-loading - is_marked).argsort(kind="stable")
    for line in (lines if len(lines) <= _MOST_LABELLED_LINES else lines[is_busy[lines]])[:most]:
        spots = [(_along(paths[line], share), np.zeros(2)) for share in (0.5, 0.4, 0.6, 0.3, 0.2) if is_small]
        beside = [(_along(paths[line], 0.5), way) for way in (6 * _AROUND if is_small else ways)]
        if words := _line_label(view, line, states[line]):
            labels.put(words, spots + beside, color="#333333", style="italic")


def _paths(points: Floats, view: GridView) -> Floats:
    """(lines, 3, 2): each one's ends and middle. A line bends away from those that join the same buses before it."""
    low, high = np.minimum(view.from_bus, view.to_bus), np.maximum(view.from_bus, view.to_bus)
    seen: dict[tuple[int, int], int] = {}
    twins = np.zeros(len(low))
    for line, pair in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        twins[line] = seen[pair] = seen.get(pair, -1) + 1
    bend = 0.2 * np.ceil(twins / 2) * (-1) ** twins
    middle = (points[low] + points[high]) / 2 + bend[:, None] * (points[high] - points[low])[:, ::-1] * [1, -1]
    return np.stack([points[view.from_bus], middle, points[view.to_bus]], axis=1)


def _along(path: Floats, share: float) -> Floats:
    """The point at a share of the way, on one path or on each."""
    start, end = path[..., int(share > 0.5), :], path[..., 1 + int(share > 0.5), :]
    return start + (end - start) * (2 * share - (share > 0.5))


def _states(view: GridView, loading: Floats) -> np.ndarray:
    states = np.full(len(loading), "line", dtype=object)
    if view.flow_mw is not None:
        is_over = np.abs(view.flow_mw) > view.limit_mw + 0.5
        states[:] = np.array(list(_LINE_STYLES))[np.where(is_over, 3, np.digitize(loading, [0.7, 0.98]))]
    states[list(view.line_states)] = list(view.line_states.values())
    return states


def _draw_arrows(axes: Axes, paths: Floats, flow_mw: Floats, is_shown: np.ndarray) -> None:
    if is_shown.any():
        downstream = np.where(flow_mw[:, None, None] > 0, paths, paths[:, ::-1])[is_shown]
        way = axes.transData.transform(downstream[:, 2]) - axes.transData.transform(downstream[:, 1])
        way /= np.maximum(np.hypot(*way.T), 1e-9)[:, None]
        head = {"width": 3, "headwidth": 3.5, "headlength": 4, "headaxislength": 3.5, "pivot": "mid"}
        axes.quiver(*_along(downstream, 0.72).T, *way.T, units="dots", scale=1 / 12, color="#444444", zorder=3, **head)


def _draw_buses(figure: Figure, axes: Axes, points: Floats, view: GridView, radius_pixels: float) -> None:
    has_unit, size = np.isin(np.arange(view.n_buses), view.unit_buses), (1.44 * radius_pixels) ** 2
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
    for bus, mark in enumerate(view.bus_marks or () if view.n_buses <= _SMALL_BUSES else ()):
        colour = "white" if values[bus] < (low + high) / 2 else "black"
        axes.text(*points[bus], mark, ha="center", va="center", color=colour, fontsize=10, zorder=5)


def _line_label(view: GridView, line: int, state: str) -> str:
    limit = f"{view.limit_mw[line]:.0f}" if view.limit_mw[line] < np.inf else ""
    if state in ("open", "out"):
        words = state
    elif view.flow_mw is None:
        words = f"≤ {limit} MW" * bool(limit)
    else:
        words = f"{abs(view.flow_mw[line]):.0f}{'/' * bool(limit)}{limit} MW"
    return f"{view.line_names[line]}: {words}" if view.line_names else words
