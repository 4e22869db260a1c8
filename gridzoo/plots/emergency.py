"""An emergency as it unfolds: the grid, the load served, and the orders given."""

from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridzoo.plots.network import GridView, draw_grid
from gridzoo.plots.style import BLACK, BLUE, ORANGE, RED, legend_above, shortened
from gridzoo.tasks.emergency_ops.orders import in_words
from gridzoo.tasks.emergency_ops.system import CRITICAL, PRIORITIES, PowerSystem
from gridzoo.tasks.emergency_ops.text import line_status
from gridzoo.tasks.episode import Episode

_ORDERS_SHOWN = 10
_HATCHED = {"hatch": "///", "edgecolor": "white", "linewidth": 0}


def emergency_ops(figure: Figure, episode: Episode) -> None:
    system = episode.now.system
    draw_grid(figure, _view(system))
    _draw_demand(figure.add_axes((0.68, 0.5, 0.3, 0.37)), system)
    lines = []
    for number, move in enumerate(episode.moves, 1):
        if move.action is None:
            order = in_words(move.step.state.log[-1])
        else:
            order = episode.task.action_in_words(move.before, move.action)
        verdict = "refused: " if move.step.info["refused"][0] else ""
        lines.append(shorten(f"{number}. {verdict}{order}", 58, placeholder="…"))
    figure.text(0.63, 0.385, f"Orders, with {system.budget_left[0]:,.0f} $ left", weight="bold", va="top")
    figure.text(0.63, 0.345, "\n".join(lines[-_ORDERS_SHOWN:]), va="top", fontsize=10, linespacing=1.4)
    figure.text(0.63, 0.015, _heat_in_words(system), weight="bold", fontsize=10)


def _draw_demand(axes: Axes, system: PowerSystem) -> None:
    hours = system.hours[0, : system.status["step"][0] + 1]
    steps = np.arange(len(hours))
    shed_mw = hours["demand_mw"] - hours["wanted_mw"]
    lost_mw = hours["wanted_mw"] - hours["served_mw"]
    axes.bar(steps, hours["served_mw"], color=BLUE, label="served")
    axes.bar(steps, shed_mw, bottom=hours["served_mw"], color=ORANGE, label="shed by order")
    axes.bar(steps, lost_mw, bottom=hours["demand_mw"] - lost_mw, color=RED, label="lost", **_HATCHED)
    demand_mw = system.hours["demand_factor"][0] * system.zones["base_mw"].sum()
    axes.stairs(demand_mw, np.arange(len(demand_mw) + 1) - 0.5, baseline=None, color=BLACK, linewidth=1.5)
    axes.set(xlabel="step, h", ylabel="demand, MW", ylim=(0, 1.05 * demand_mw.max()))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)


def _line_name(name: str) -> str:
    return shortened(name.removeprefix("line_"), 10)


def _heat_in_words(system: PowerSystem) -> str:
    """Hottest first."""
    heat = system.lines["heat"][0]
    hottest = (-heat).argsort(kind="stable")[: np.count_nonzero(heat)]
    listed = ", ".join(f"{_line_name(system.names.lines[line])} at {heat[line]:.0%}" for line in hottest)
    return shorten(f"Line heat: {listed or 'none'}", 50, placeholder="…")


def _view(system: PowerSystem) -> GridView:
    names = system.names
    lines = system.lines[0]
    units = system.units[0, :-1]
    zones = system.zones[0]
    n_buses = len(names.buses)
    served_mw, demand_mw = (np.bincount(zones["bus"], zones[key], n_buses) for key in ("served_mw", "demand_mw"))
    notes: dict[int, list[str]] = {}
    for unit in np.flatnonzero(units["has_tripped"]):
        notes.setdefault(int(units["bus"][unit]), []).append(f"{shortened(names.units[unit])} tripped")
    for index in np.lexsort((-zones["weight"], ~zones["is_dark"])):
        zone = zones[index]
        state = "dark" if zone["is_dark"] else f"{zone['served_mw']:.0f}/{zone['demand_mw']:.0f} MW"
        if n_buses <= 16 or zone["is_dark"] or zone["weight"] == CRITICAL:
            note = f"{shortened(names.zones[index])}\n{PRIORITIES[zone['weight']]}, {state}"
            notes.setdefault(int(zone["bus"]), []).append(note)
    return GridView(
        n_buses,
        lines["from_bus"],
        lines["to_bus"],
        lines["limit_mw"],
        units["bus"],
        lines["flow_mw"],
        {line: status for line, status in enumerate(map(line_status, lines)) if status != "closed"},
        tuple(map(_line_name, names.lines)),
        bus_notes={bus: "\n".join(each[:3]) for bus, each in notes.items()},
        bus_values=np.divide(100 * served_mw, demand_mw, out=np.full(n_buses, np.nan), where=demand_mw > 0),
        value_label="demand served, %",
        value_range=(0, 100),
    )
