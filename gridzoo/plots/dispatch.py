"""Pictures of the dispatch and pricing tasks. The optimum appears only once the episode is over."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridzoo.core.batch import Floats
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.limits import LineLimits
from gridzoo.plots.network import GridView, draw_grid
from gridzoo.plots.style import BLACK, BLUE, GREY, ORANGE, PALE, SERIES, legend_above, shortened
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks.episode import Episode
from gridzoo.tasks.single_period.snapshot import Snapshot

_RIGHT = (0.76, 0.1, 0.22, 0.77)
_MOST_NAMED_UNITS = 30
_CHORDS_DRAWN = 100  # so many that a curve looks smooth


def _played(episode: Episode) -> Any:
    task: Any = episode.task
    return task.answer_for(*episode.moves[-1][:2]) if episode.moves else None


def _draw_units(axes: Axes, fleet: Fleet, names: list[str], played_mw: Floats | None, optimal_mw: Floats) -> None:
    units = np.flatnonzero(fleet.present[0])
    units = units[fleet.first_price[0, units].argsort(kind="stable")]
    rows = np.arange(len(units))
    axes.barh(rows, fleet.range_mw[0, units], 0.8, fleet.pmin_mw[0, units], color=PALE, label="range")
    if played_mw is not None:
        axes.barh(rows, played_mw[0, units], 0.4, color=BLUE, label="played")
        axes.vlines(optimal_mw[0, units], rows - 0.45, rows + 0.45, ORANGE, linewidth=3, label="optimum", clip_on=False)
    named = rows[:: -(-len(rows) // _MOST_NAMED_UNITS)]
    axes.set_yticks(named, [f"{names[unit]}: {fleet.first_price[0, unit]:.0f} $/MWh" for unit in units[named]])
    axes.set(xlabel="output, MW", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(left=min(0, fleet.pmin_mw.min()))
    legend_above(axes)


def economic_dispatch(figure: Figure, episode: Episode) -> None:
    state, names = episode.now, [shortened(name, 6) for name in episode.now.names]
    fleet, axes = state.snapshot.fleet, figure.add_axes((0.07, 0.1, 0.5, 0.77))
    offers = fleet.in_chords(_CHORDS_DRAWN if fleet.is_curved else 1)
    width_mw, price = offers.segment_mw[fleet.present].ravel(), offers.segment_price[fleet.present].ravel()
    order = price.argsort(kind="stable")
    edges_mw = fleet.pmin_mw.sum() + np.append(0, width_mw[order].cumsum())
    axes.stairs(
        price[order],
        edges_mw,
        fill=True,
        color=PALE,
        edgecolor=GREY,
        linewidth=1.5,
        label="offers above the units' minimums",
    )
    axes.axvline(state.load_mw[0], color=BLACK, linestyle="--", label=f"load, {state.load_mw[0]:,.0f} MW")
    axes.set(xlabel="supply, MW", ylabel="price, $/MWh")
    legend_above(axes)
    _draw_units(figure.add_axes(_RIGHT), fleet, names, _played(episode), state.optimal_mw)


def _view(scenario: Snapshot, flow_mw: Floats | None, price: Floats | None, states: dict[int, str]) -> GridView:
    (n_buses, n_lines), grid, fleet = scenario.grid.real_size, scenario.grid, scenario.fleet
    columns: list[Any] = [grid.from_bus, grid.to_bus, grid.reactance_pu, grid.flow_min_mw, grid.flow_max_mw]
    from_bus, to_bus, reactance_pu, min_mw, max_mw = (np.atleast_2d(each)[0, :n_lines] for each in columns)
    flows_mw, load_mw = None if flow_mw is None else flow_mw[0, :n_lines], scenario.load_mw[0, :n_buses]
    notes = {int(bus): f"load {load_mw[bus]:.0f} MW" for bus in np.flatnonzero(load_mw)} if n_buses <= 16 else {}
    return GridView(
        n_buses,
        from_bus,
        to_bus,
        max_mw if flows_mw is None else np.where(flows_mw < 0, -min_mw, max_mw),
        fleet.bus[fleet.present],
        flows_mw,
        dict.fromkeys(np.flatnonzero(np.isinf(reactance_pu)).tolist(), "open") | states,
        bus_marks=tuple(map(str, range(n_buses))),
        bus_notes=notes,
        bus_values=None if price is None else price[0, :n_buses],
        value_label="price at the optimum, $/MWh",
    )


def grid_dispatch(figure: Figure, episode: Episode) -> None:
    state, played_mw, result = episode.now, _played(episode), episode.result or {}
    scenario, flow_mw, price, states = state.snapshot, None, None, {}
    if played_mw is not None:
        flow_mw = scenario.flow_mw(played_mw)
        price = optimal_dispatch(state.limits(), scenario.fleet, scenario.load_mw, "auto").lmp(scenario.grid)
    if result.get("worst_outage", -1) >= 0:
        lost, line, lodf = result["worst_outage"], result["worst_line"], scenario.grid.lodf
        after_mw = flow_mw[0, line] + lodf.reshape(lodf.shape[-2:])[lost, line] * flow_mw[0, lost]  # type: ignore[index]
        view, states = _view(scenario, flow_mw, None, {}), {lost: "worst outage"}
        words = f"{view.from_bus[line]}-{view.to_bus[line]} then carries {abs(after_mw):.0f} MW"
        allowed_mw = state.emergency_factor * view.limit_mw[line]
        figure.text(
            0.015,
            0.915,
            f"If line {view.from_bus[lost]}-{view.to_bus[lost]} is lost, line {words}, of {allowed_mw:.0f} allowed",
        )
    draw_grid(figure, _view(scenario, flow_mw, price, states))
    names = [f"bus {bus}" for bus in scenario.fleet.bus[0]]
    _draw_units(figure.add_axes(_RIGHT), scenario.fleet, names, played_mw, state.optimal_mw)


def nodal_pricing(figure: Figure, episode: Episode) -> None:
    priced, answer = episode.now.priced, _played(episode)
    scenario, axes = priced.snapshot, figure.add_axes((0.68, 0.1, 0.3, 0.77))
    fleet, buses = scenario.fleet, np.arange(scenario.grid.real_size[0])
    size = 70 if len(buses) <= 30 else 14
    axes.scatter(
        fleet.bus[fleet.present], fleet.segment_price[fleet.present][:, 0], 2 * size, GREY, marker="_", label="offers"
    )
    if answer is None:
        draw_grid(figure, _view(scenario, None, None, {}))
    else:
        flow_mw = optimal_dispatch(LineLimits(scenario.grid), fleet, scenario.load_mw, "auto").flow_mw
        draw_grid(figure, _view(scenario, flow_mw, priced.truth.lmp, {}))
        axes.scatter(
            buses, priced.truth.lmp[0, buses], 1.5 * size, "none", edgecolors=ORANGE, linewidths=1.5, label="true price"
        )
        axes.scatter(buses, answer.lmp[0, buses], size / 2, BLUE, marker="x", label="answer")
    axes.set(xlabel="bus", ylabel="price, $/MWh", xlim=(-0.5, len(buses) - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)


def multiperiod_dispatch(figure: Figure, episode: Episode) -> None:
    state, day = episode.now, episode.now.day
    periods, now = np.arange(day.periods[0]), min(state.period[0], day.periods[0] - 1)
    load_mw = day.seen_load_mw[0, min(now, day.seen_load_mw.shape[1] - 1), periods]
    played = figure.add_axes((0.07, 0.1, 0.43, 0.73), title="played")
    optimum = figure.add_axes(
        (0.55, 0.1, 0.43, 0.73), title="optimum" if episode.result else "optimum, shown at the end"
    )
    for axes, schedule_mw in ((played, state.schedule_mw[0]), (optimum, day.optimal_mw[0] * bool(episode.result))):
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
