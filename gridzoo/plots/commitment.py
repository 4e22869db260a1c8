"""The commitment chart: what ran and what is planned, the battery, trips and shedding."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gridzoo.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, PALE, RED, legend_above, shortened
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, RENEWABLES, STEP_HOURS
from gridzoo.tasks.unit_commitment.dynamics import Hours, forecast_mw, run_hours

_STATES = {"off": "white", "ran": BLUE, "planned": "#B5DCF2", "tripped": PALE}


def unit_commitment(figure: Figure, episode: Episode) -> None:
    task: Any = episode.task
    day, operation = episode.now.day, episode.now.operation
    steps = [run_hours(day, task.planned(before, action), STEP_HOURS)[1] for before, action, _ in episode.moves]
    past = Hours(*(np.concatenate(each)[:, 0] for each in zip(run_hours(day, operation, 0)[1], *steps, strict=True)))
    chart, supply, battery = (
        figure.add_axes(box) for box in [(0.135, 0.09, 0.36, 0.78), (0.58, 0.38, 0.4, 0.46), (0.58, 0.09, 0.4, 0.18)]
    )
    _draw_chart(chart, day, operation)

    now, edges = len(past.price), np.arange(HOURS + 1)
    layers = {
        "plants": (past.output_mw.sum(axis=1), BLUE),
        "renewables": (past.renewable_mw, GREEN),
        "battery": (past.battery_mw.clip(0), ORANGE),
        "shed": (past.shed_mw, RED),
    }
    below_mw = np.zeros(now)
    for name, (power_mw, colour) in layers.items():
        if now:
            supply.stairs(below_mw + power_mw, edges[: now + 1], baseline=below_mw, fill=True, color=colour, label=name)
        below_mw = below_mw + power_mw
    known_mw = forecast_mw(day, operation.hour)[0]
    capacity_mw = day.plants.fleet.pmax_mw[0] @ operation.schedule[0]
    supply.stairs(known_mw[DEMAND], edges, baseline=None, color=BLACK, linewidth=2, label="demand")
    supply.stairs(
        known_mw[DEMAND] - known_mw[RENEWABLES],
        edges,
        baseline=None,
        color=BLACK,
        linestyle=":",
        linewidth=1.5,
        label="net load",
    )
    supply.stairs(capacity_mw, edges, baseline=None, color=GREY, linestyle="--", linewidth=2, label="capacity on")
    supply.set(
        ylabel="MW; forecast after the present hour",
        ylim=(0, 1.15 * max(day.day_ahead_mw[0, DEMAND].max(), day.plants.fleet.pmax_mw.sum())),
    )
    legend_above(supply, columns=4)

    battery.bar(edges[:now] + 0.5, past.battery_mw, 0.9, color=ORANGE, label="battery: discharge is up")
    battery.bar(edges[now:-1] + 0.5, operation.battery_plan_mw[0, now:], 0.9, color=PALE, label="planned")
    reach_mw = 1.1 * day.battery.power_mw[0] + 1
    battery.set(xlabel="hour", ylabel="MW", ylim=(-reach_mw, reach_mw))
    battery.axhline(0, color=GREY, linewidth=0.8)
    legend_above(
        battery, handles=[Patch(color=ORANGE, label="battery, discharging upwards"), Patch(color=PALE, label="planned")]
    )
    for axes in (chart, supply, battery):
        axes.set(xlim=(0, HOURS), xticks=edges[::STEP_HOURS])
        axes.axvline(now, color=BLACK, linewidth=1)
    energy = f"{operation.shed_mwh[0]:,.0f} MWh shed, {operation.stored_mwh[0]:z,.0f} MWh stored"
    figure.text(0.98, 0.97, f"cost {operation.total_cost[0]:,.0f} $, {energy}", ha="right", va="top")


def _draw_chart(axes: Axes, day: Any, operation: Any) -> None:
    ids, hours = day.labels[0].unit_ids, np.arange(HOURS)
    rows = np.arange(len(ids))
    trip_hour = np.where(operation.has_tripped[0, rows], day.trip_hour[0, rows], HOURS)
    states = np.where(hours >= trip_hour[:, None], 3, operation.schedule[0, rows] * (1 + (hours >= operation.hour[0])))
    colours = ListedColormap(list(_STATES.values()))
    axes.pcolormesh(
        np.arange(HOURS + 1),
        np.arange(len(ids) + 1) - 0.5,
        states,
        cmap=colours,
        vmin=0,
        vmax=3,
        edgecolors="white",
        linewidth=0.6,
    )
    trips = axes.scatter(trip_hour[trip_hour < HOURS] + 0.5, rows[trip_hour < HOURS], 90, RED, marker="X", label="trip")
    axes.set_yticks(
        rows,
        [f"{shortened(name, 10)}, {mw:.0f} MW" for name, mw in zip(ids, day.plants.fleet.pmax_mw[0], strict=False)],
        fontsize=10,
    )
    axes.set(xlabel="hour", ylim=(len(ids) - 0.5, -0.5))
    legend_above(axes, handles=[*(Patch(color=_STATES[name], label=name) for name in ("ran", "planned")), trips])
