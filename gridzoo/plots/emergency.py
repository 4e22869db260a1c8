"""An emergency as it unfolds: the grid, the load served, and the orders given."""

from textwrap import shorten

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridzoo.plots.network import GridView, draw_grid
from gridzoo.plots.style import BLACK, BLUE, ORANGE, RED, legend_above, shortened
from gridzoo.tasks.emergency_ops.orders import in_words
from gridzoo.tasks.emergency_ops.scenario import priority_of
from gridzoo.tasks.emergency_ops.world import World
from gridzoo.tasks.episode import Episode

_ORDERS_SHOWN = 10


def emergency_ops(figure: Figure, episode: Episode) -> None:
    world, task = episode.now.world, episode.task
    draw_grid(figure, _view(world))
    hours, axes = world.hours[0, : world.status["step"][0] + 1], figure.add_axes((0.68, 0.5, 0.3, 0.37))
    steps = np.arange(len(hours))
    axes.bar(steps, hours["served_mw"], color=BLUE, label="served")
    axes.bar(
        steps, hours["demand_mw"] - hours["wanted_mw"], bottom=hours["served_mw"], color=ORANGE, label="shed by order"
    )
    lost_mw = hours["wanted_mw"] - hours["served_mw"]
    axes.bar(
        steps,
        lost_mw,
        bottom=hours["demand_mw"] - lost_mw,
        color=RED,
        hatch="///",
        edgecolor="white",
        linewidth=0,
        label="lost",
    )
    demand_mw = world.hours["demand_factor"][0] * world.zones["base_mw"].sum()
    axes.stairs(demand_mw, np.arange(len(demand_mw) + 1) - 0.5, baseline=None, color=BLACK, linewidth=1.5)
    axes.set(xlabel="step, h", ylabel="demand, MW", ylim=(0, 1.05 * demand_mw.max()))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)

    lines = []
    for number, (before, action, step) in enumerate(episode.moves, 1):
        order = in_words(step.state.log[-1]) if action is None else task.action_in_words(before, action)
        lines.append(shorten(f"{number}. {'refused: ' * bool(step.info['refused'][0])}{order}", 58, placeholder="…"))
    left = world.status["budget"][0] - world.status["spent"][0]
    figure.text(0.63, 0.385, f"Orders, with {left:,.0f} $ left", weight="bold", va="top")
    figure.text(0.63, 0.345, "\n".join(lines[-_ORDERS_SHOWN:]), va="top", fontsize=10, linespacing=1.4)


def _view(world: World) -> GridView:
    (lines,), (units,), (zones,), names = world.lines, world.units[:, :-1], world.zones, world.names
    n_buses = len(names.buses)
    served_mw, demand_mw = (np.bincount(zones["bus"], zones[key], n_buses) for key in ("served_mw", "demand_mw"))
    notes: dict[int, list[str]] = {}
    for unit in np.flatnonzero(units["has_tripped"]):
        notes.setdefault(int(units["bus"][unit]), []).append(f"{shortened(names.units[unit])} tripped")
    for index in np.lexsort((-zones["weight"], ~zones["is_dark"])):
        zone, name = zones[index], shortened(names.zones[index])
        state = "dark" if zone["is_dark"] else f"{zone['served_mw']:.0f}/{zone['demand_mw']:.0f} MW"
        if n_buses <= 16 or zone["is_dark"] or priority_of(zone["weight"]) == "critical":
            notes.setdefault(int(zone["bus"]), []).append(f"{name}\n{priority_of(zone['weight'])}, {state}")
    states = np.select(
        [lines["is_broken"], ~lines["is_closed"], lines["is_overloaded"]], ["out", "open", "overloaded"], ""
    )
    return GridView(
        n_buses,
        lines["from_bus"],
        lines["to_bus"],
        lines["limit_mw"],
        units["bus"],
        lines["flow_mw"],
        {int(line): str(states[line]) for line in np.flatnonzero(states)},
        tuple(shortened(name.removeprefix("line_"), 10) for name in names.lines),
        bus_notes={bus: "\n".join(each[:3]) for bus, each in notes.items()},
        bus_values=np.divide(100 * served_mw, demand_mw, out=np.full(n_buses, np.nan), where=demand_mw > 0),
        value_label="demand served, %",
        value_range=(0, 100),
    )
