"""The commitment chart: what ran and what is planned, the battery, trips and shedding."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gridzoo.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, PALE, RED, legend_above, shortened
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.unit_commitment.actions import with_chosen_plans
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import HourlyDispatch, Operation, forecast_mw, run_hours

_STATES = {"off": "white", "ran": BLUE, "planned": "#B5DCF2", "tripped": PALE}
_EDGES = np.arange(HOURS + 1)


def unit_commitment(figure: Figure, episode: Episode) -> None:
    day = episode.now.day
    operation = episode.now.operation
    plans = [with_chosen_plans(day, move.before.operation, move.action) for move in episode.moves]
    steps = [run_hours(day, plan, STEP_HOURS)[1] for plan in plans] or [run_hours(day, operation, 0)[1]]
    past = HourlyDispatch(*(np.concatenate(each)[:, 0] for each in zip(*steps, strict=True)))
    _draw_chart(figure.add_axes((0.135, 0.09, 0.36, 0.78)), day, operation)
    _draw_supply(figure.add_axes((0.58, 0.38, 0.4, 0.46)), day, operation, past)
    _draw_battery(figure.add_axes((0.58, 0.09, 0.4, 0.18)), day, operation, past)
    for axes in figure.axes:
        axes.set(xlim=(0, HOURS), xticks=_EDGES[::STEP_HOURS])
        axes.axvline(len(past.price), color=BLACK, linewidth=1)
    energy = f"{operation.shed_mwh[0]:,.0f} MWh shed, {operation.stored_mwh[0]:z,.0f} MWh stored"
    figure.text(0.98, 0.97, f"cost {operation.total_cost[0]:,.0f} $, {energy}", ha="right", va="top")


def _draw_supply(axes: Axes, day: CommitmentDay, operation: Operation, past: HourlyDispatch) -> None:
    now = len(past.price)
    layers = {
        "plants": (past.output_mw.sum(axis=1), BLUE),
        "renewables": (past.renewable_mw, GREEN),
        "battery": (past.battery_mw.clip(0), ORANGE),
        "shed": (past.shed_mw, RED),
    }
    below_mw = np.zeros(now)
    for name, (power_mw, colour) in layers.items():
        if now:
            axes.stairs(below_mw + power_mw, _EDGES[: now + 1], baseline=below_mw, fill=True, color=colour, label=name)
        below_mw = below_mw + power_mw
    demand_mw, renewable_mw = forecast_mw(day, operation.hour)[0]
    net_mw = demand_mw - renewable_mw
    capacity_mw = day.plants.fleet.pmax_mw[0] @ operation.schedule[0]
    axes.stairs(demand_mw, _EDGES, baseline=None, color=BLACK, linewidth=2, label="demand")
    axes.stairs(net_mw, _EDGES, baseline=None, color=BLACK, linestyle=":", linewidth=1.5, label="net load")
    axes.stairs(capacity_mw, _EDGES, baseline=None, color=GREY, linestyle="--", linewidth=2, label="capacity on")
    axes.set(
        ylabel="MW; forecast after the present hour",
        ylim=(0, 1.15 * max(day.day_ahead_mw[0, DEMAND].max(), day.plants.fleet.pmax_mw.sum())),
    )
    legend_above(axes, columns=4)


def _draw_battery(axes: Axes, day: CommitmentDay, operation: Operation, past: HourlyDispatch) -> None:
    now = len(past.price)
    axes.bar(_EDGES[:now] + 0.5, past.battery_mw, 0.9, color=ORANGE)
    axes.bar(_EDGES[now:-1] + 0.5, operation.battery_plan_mw[0, now:], 0.9, color=PALE)
    reach_mw = 1.1 * day.battery.power_mw[0] + 1
    axes.set(xlabel="hour", ylabel="MW", ylim=(-reach_mw, reach_mw))
    axes.axhline(0, color=GREY, linewidth=0.8)
    legend_above(
        axes, handles=[Patch(color=ORANGE, label="battery, discharging upwards"), Patch(color=PALE, label="planned")]
    )


def _draw_chart(axes: Axes, day: CommitmentDay, operation: Operation) -> None:
    ids = day.labels[0].unit_ids
    hours = np.arange(HOURS)
    rows = np.arange(len(ids))
    trip_hour = np.where(operation.has_tripped[0, rows], day.trip_hour[0, rows], HOURS)
    off, ran, planned, tripped = range(len(_STATES))
    states = np.select(
        [hours >= trip_hour[:, None], ~operation.schedule[0, rows], hours < operation.hour[0]],
        [tripped, off, ran],
        planned,
    )
    colours = ListedColormap(list(_STATES.values()))
    axes.pcolormesh(
        _EDGES,
        np.arange(len(ids) + 1) - 0.5,
        states,
        cmap=colours,
        vmin=off,
        vmax=tripped,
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
