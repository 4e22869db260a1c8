"""Pictures of the dispatch and pricing tasks. The optimum appears only once the episode is over."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridzoo.core.batch import Floats
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.limits import LineLimits
from gridzoo.plots.network import SMALL_BUSES, GridView, draw_grid
from gridzoo.plots.style import BLACK, BLUE, GREY, ORANGE, PALE, SERIES, legend_above, shortened
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.n1_security import SecurityState
from gridzoo.tasks.single_period.snapshot import Snapshot

_RIGHT = (0.76, 0.1, 0.22, 0.77)
_MOST_NAMED_UNITS = 30
_MOST_NAMED_OUTAGES = 4
_CHORDS_DRAWN = 100  # so many that a curve looks smooth


def _played(episode: Episode) -> Any:
    task: Any = episode.task
    return task.answer_for(episode.moves[-1].before, episode.moves[-1].action) if episode.moves else None


def _draw_units(axes: Axes, fleet: Fleet, names: list[str], played_mw: Floats | None, optimal_mw: Floats) -> None:
    units = np.flatnonzero(fleet.present[0])
    units = units[fleet.first_price[0, units].argsort(kind="stable")]
    rows = np.arange(len(units))
    axes.barh(rows, fleet.range_mw[0, units], 0.8, fleet.pmin_mw[0, units], color=PALE, label="range")
    if played_mw is not None:
        axes.barh(rows, played_mw[0, units], 0.4, color=BLUE, label="played")
        axes.vlines(optimal_mw[0, units], rows - 0.45, rows + 0.45, ORANGE, linewidth=3, label="optimum", clip_on=False)
    named = rows[:: ceil(len(rows) / _MOST_NAMED_UNITS)]
    axes.set_yticks(named, [f"{names[unit]}: {fleet.first_price[0, unit]:.0f} $/MWh" for unit in units[named]])
    axes.set(xlabel="output, MW", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(left=min(0, fleet.pmin_mw.min()))
    legend_above(axes)


def economic_dispatch(figure: Figure, episode: Episode) -> None:
    state = episode.now
    fleet = state.snapshot.fleet
    offers = fleet.in_chords(_CHORDS_DRAWN if fleet.is_curved else 1)
    price = offers.segment_price[fleet.present].ravel()
    width_mw = offers.segment_mw[fleet.present].ravel()[price.argsort(kind="stable")]
    axes = figure.add_axes((0.07, 0.1, 0.5, 0.77))
    axes.stairs(
        np.sort(price),
        fleet.pmin_mw.sum() + np.append(0, width_mw.cumsum()),
        fill=True,
        color=PALE,
        edgecolor=GREY,
        linewidth=1.5,
        label="offers above the units' minimums",
    )
    axes.axvline(state.load_mw[0], color=BLACK, linestyle="--", label=f"load, {state.load_mw[0]:,.0f} MW")
    axes.set(xlabel="supply, MW", ylabel="price, $/MWh")
    legend_above(axes)
    names = [shortened(name, 6) for name in state.names]
    _draw_units(figure.add_axes(_RIGHT), fleet, names, _played(episode), state.optimal_mw)


def _view(snapshot: Snapshot, flow_mw: Floats | None = None, price: Floats | None = None) -> GridView:
    grid = snapshot.grid
    n_buses, n_lines = grid.real_size

    def of_lines(values: Any) -> np.ndarray:
        return np.atleast_2d(values)[0, :n_lines]

    runs_backwards = flow_mw is not None and flow_mw < 0
    loaded_buses = np.flatnonzero(snapshot.load_mw[0, :n_buses]).tolist() if n_buses <= SMALL_BUSES else []
    return GridView(
        n_buses,
        from_bus=of_lines(grid.from_bus),
        to_bus=of_lines(grid.to_bus),
        limit_mw=of_lines(np.where(runs_backwards, -grid.flow_min_mw, grid.flow_max_mw)),
        unit_buses=snapshot.fleet.bus[snapshot.fleet.present],
        flow_mw=None if flow_mw is None else of_lines(flow_mw),
        line_states=dict.fromkeys(np.flatnonzero(np.isinf(of_lines(grid.reactance_pu))).tolist(), "open"),
        bus_marks=tuple(map(str, range(n_buses))),
        bus_notes={bus: f"load {snapshot.load_mw[0, bus]:.0f} MW" for bus in loaded_buses},
        bus_values=None if price is None else price[0, :n_buses],
        value_label="price at the optimum, $/MWh",
    )


def _outage_in_words(state: Any, view: Any, lost: int, line: int) -> str:
    lodf = state.snapshot.grid.lodf
    after_mw = view.flow_mw[line] + lodf.reshape(lodf.shape[-2:])[lost, line] * view.flow_mw[lost]
    return (
        f"If line {view.from_bus[lost]}-{view.to_bus[lost]} is lost, "
        f"line {view.from_bus[line]}-{view.to_bus[line]} then carries {abs(after_mw):.0f} MW, "
        f"of {state.emergency_factor * view.limit_mw[line]:.0f} allowed"
    )


def _left_out_in_words(state: SecurityState, view: GridView) -> str:
    names = [f"line {view.from_bus[line]}-{view.to_bus[line]}" for line in state.unsecured]
    if len(names) > _MOST_NAMED_OUTAGES:
        names[_MOST_NAMED_OUTAGES:] = [f"{len(names) - _MOST_NAMED_OUTAGES} more"]
    if n_bridges := len(state.snapshot.grid.bridges):
        names.append(f"{n_bridges} whose loss splits the grid")
    return f"Never lost: {', '.join(names)}" if names else ""


def grid_dispatch(figure: Figure, episode: Episode) -> None:
    state = episode.now
    snapshot = state.snapshot
    played_mw = _played(episode)
    if played_mw is None:
        view = _view(snapshot)
    else:
        price = optimal_dispatch(state.limits(), snapshot.fleet, snapshot.load_mw, "auto").lmp(snapshot.grid)
        view = _view(snapshot, snapshot.flow_mw(played_mw), price)
    result = episode.result or {}
    if result.get("worst_outage", -1) >= 0:
        view = replace(view, line_states={**view.line_states, result["worst_outage"]: "worst outage"})
        figure.text(0.015, 0.915, _outage_in_words(state, view, result["worst_outage"], result["worst_line"]))
    if isinstance(state, SecurityState) and (left_out := _left_out_in_words(state, view)):
        figure.text(0.015, 0.885, left_out, color=GREY)
    draw_grid(figure, view)
    names = [f"bus {bus}" for bus in snapshot.fleet.bus[0]]
    _draw_units(figure.add_axes(_RIGHT), snapshot.fleet, names, played_mw, state.optimal_mw)


def nodal_pricing(figure: Figure, episode: Episode) -> None:
    snapshot = episode.now.priced.snapshot
    fleet = snapshot.fleet
    buses = np.arange(snapshot.grid.real_size[0])
    size = 70 if len(buses) <= 30 else 14
    axes = figure.add_axes((0.68, 0.1, 0.3, 0.77))
    axes.scatter(
        fleet.bus[fleet.present], fleet.segment_price[fleet.present][:, 0], 2 * size, GREY, marker="_", label="offers"
    )
    if episode.moves:
        lmp = episode.now.priced.truth.lmp
        flow_mw = optimal_dispatch(LineLimits(snapshot.grid), fleet, snapshot.load_mw, "auto").flow_mw
        draw_grid(figure, _view(snapshot, flow_mw, lmp))
        axes.scatter(buses, lmp[0, buses], 1.5 * size, "none", edgecolors=ORANGE, linewidths=1.5, label="true price")
        axes.scatter(buses, _played(episode).lmp[0, buses], size / 2, BLUE, marker="x", label="answer")
    else:
        draw_grid(figure, _view(snapshot))
    axes.set(xlabel="bus", ylabel="price, $/MWh", xlim=(-0.5, len(buses) - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)


def multiperiod_dispatch(figure: Figure, episode: Episode) -> None:
    state = episode.now
    day = state.day
    periods = np.arange(day.periods[0])
    now = min(state.period[0], periods[-1], day.seen_load_mw.shape[1] - 1)
    load_mw = day.seen_load_mw[0, now, periods]
    optimal_mw = day.optimal_mw if episode.result else np.zeros_like(day.optimal_mw)
    played = figure.add_axes((0.07, 0.1, 0.43, 0.73), title="played")
    optimum = figure.add_axes(
        (0.55, 0.1, 0.43, 0.73), title="optimum" if episode.result else "optimum, shown at the end"
    )
    for axes, schedule_mw in ((played, state.schedule_mw[0]), (optimum, optimal_mw[0])):
        below_mw = np.zeros(len(periods))
        for rank, unit in enumerate(day.order[0, : day.fleet.present.sum()]):
            label = f"{shortened(state.names[unit], 6)}: {day.price[0, unit]:.0f} $/MWh, ±{day.ramp_mw[0, unit]:.0f} MW"
            axes.bar(
                periods + 1,
                schedule_mw[periods, unit],
                0.9,
                below_mw,
                color=SERIES[rank % 6],
                edgecolor="white",
                label=label,
            )
            below_mw += schedule_mw[periods, unit]
        axes.stairs(load_mw, np.arange(len(periods) + 1) + 0.5, baseline=None, color=BLACK, linewidth=2, label="load")
        axes.set(xlabel="period, h", ylim=(0, day.fleet.pmax_mw.sum()))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    played.set_ylabel("output, MW")
    figure.legend(
        *played.get_legend_handles_labels(),
        loc="upper left",
        bbox_to_anchor=(0.01, 0.935),
        ncols=6,
        columnspacing=1,
        handlelength=1,
    )
