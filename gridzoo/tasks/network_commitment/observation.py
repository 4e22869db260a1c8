"""The features: some numbers about the whole grid, and then a row for each entry of the action.

Power is in eighths of the thermal capacity, and prices are ratios to the fleet's mean price at full output.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import total
from gridzoo.grid.interface import loading
from gridzoo.tasks.network_commitment.dynamics import DayState
from gridzoo.tasks.network_commitment.system import OTHER_RENEWABLES, WIND, System, net
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.observation import Features

_AHEAD = [0, 1, 2, 3, 5, 8, 12]  # hours from now
_WITHIN = [0, 1, 3, 7, 23]  # the last hour of each window, from now
_LAGS = [1, 2, 3]
_SHARP = 3.0  # a margin near 0 decides a unit, so it is drawn larger
_BASE_HOURS = 8
_NEARLY_FULL = 0.7  # of a line's limit
_RESERVE = 0.6  # a usual one, which centres the margins

ENTRY = Features(
    is_store=(),
    is_on=(),  # of a store, the share of its energy that it holds
    held=(),
    size=(),
    minimum_share=(),
    price=(),
    cost_at_minimum=(),
    startup_hours=(),  # its start costs as much as this long at its minimum
    min_up=(),
    min_down=(),
    bus_price=(),  # in the last hour, over the mean of all buses
    relief=(),  # that its output would have given the lines that were nearly full then
    margin=len(_WITHIN),  # the highest net load in each window, less the capacity that comes before this unit
    hours_needed=2,  # for how many hours that margin is above 0, and above minus a reserve
)


def features_for(system: System) -> Features:
    return Features(
        hour=(),
        is_midnight=(),
        daylight=2,
        net_load=len(_AHEAD),
        peak=len(_WITHIN) - 1,
        wind=3,  # now, its root, and its change into the next hour
        other_renewables=(),
        errors=len(_LAGS),  # of the day-ahead net load, latest first
        expected_change=(),  # of the net load, from the last hour to this
        running=(),  # capacity
        spare=3,  # that, less the net load now; less its peak in 4 hours; and what ramps allow of the first
        minimum=(),  # the running units' least output
        startable=(),
        mean_price=(),
        price_spread=(),
        full_lines=(),
        shed=(),
        curtailed=(),
        usual_cost=(),
        entries=ENTRY.times(len(system.thermal) + len(system.network.storage)),
    )


class Constants(NamedTuple):
    """What no hour changes."""

    rows: np.ndarray  # of `ENTRY`
    cheaper_mw: Floats  # (thermal units, thermal units): the size of the first, if it comes before the second
    rival_mw: Floats  # likewise, if it also starts for no more


def constants_of(system: System) -> Constants:
    rank = system.priority.argsort()
    startup_cost = system.commitment.startup_cost
    cheaper_mw = system.fleet.pmax_mw[:, None] * (rank[:, None] < rank)
    return Constants(_fixed_rows(system), cheaper_mw, cheaper_mw * (startup_cost[:, None] <= startup_cost))


def observe(state: DayState, features: Features, constants: Constants) -> Floats:
    system = state.system
    network = system.network
    seen = features.blank(len(state))
    outlook = system.outlook_mw(state.day, state.hour) / system.base_mw
    net_load = net(outlook)
    peak = np.maximum.accumulate(net_load, axis=1)[:, _WITHIN]
    is_on = state.is_on
    held_hours = state.held_hours
    _write_weather(seen, state, outlook, peak)
    _write_capacity(seen, state, held_hours > 0, peak)

    price = np.arcsinh(state.last.lmp.astype(np.float32) / np.float32(system.mean_price))
    line_loading = loading(network, state.last.flow_mw)
    stress = np.copysign((abs(line_loading) - _NEARLY_FULL).clip(min=0) / (1 - _NEARLY_FULL), line_loading)
    relief = 2 * network.congestion_price(stress)
    seen["mean_price"] = price.mean(axis=1)
    seen["price_spread"] = price.std(axis=1)
    seen["full_lines"] = total(abs(stress)) / 2
    seen["shed"] = np.sqrt(total(state.last.shed_mw) / system.base_mw)
    seen["curtailed"] = total(state.curtailed_mw) / system.base_mw

    bus = np.append(system.fleet.bus, network.storage.bus)
    charge = state.stored_mwh / np.maximum(network.storage.energy_mwh, 1e-9)
    before = _capacity_before(system, constants, is_on, held_hours > 0) / system.base_mw
    of_entries = constants.rows, bus, np.hstack([is_on, charge]), held_hours, before
    _write_entries(seen["entries"], *of_entries, price, relief, peak, net_load, state.hour)
    return features.flat(seen)


def _write_weather(seen: np.ndarray, state: DayState, outlook: Floats, peak: Floats) -> None:
    system = state.system
    wind = outlook[:, WIND]
    seen["hour"] = 2 * state.hour / HOURS - 1
    seen["is_midnight"] = state.hour == 0
    seen["daylight"] = np.sin(2 * np.pi * (state.hour[:, None] / HOURS + [0, 0.25]))
    seen["net_load"] = net(outlook)[:, _AHEAD] / 2 - 1
    seen["peak"] = peak[:, 1:] - peak[:, :1]
    seen["wind"] = np.column_stack([wind[:, 0], np.sqrt(wind[:, 0].clip(min=0)), wind[:, 1] - wind[:, 0]])
    seen["other_renewables"] = outlook[:, OTHER_RENEWABLES, 0]
    seen["usual_cost"] = np.log(system.usual_cost[state.day] / (HOURS * system.mean_price * 2 * system.base_mw))
    past = state.hour[:, None] - _LAGS
    was = np.take_along_axis(net(system.actual_mw[state.day]), past, axis=1) / system.base_mw
    was_forecast = np.take_along_axis(net(system.day_ahead_mw[state.day]), past, axis=1) / system.base_mw
    seen["errors"] = (was - was_forecast) * (past >= 0)
    seen["expected_change"] = 2 * (peak[:, 0] - was[:, 0]) * (state.hour > 0)


def _write_capacity(seen: np.ndarray, state: DayState, is_held: Bools, peak: Floats) -> None:
    system = state.system
    is_on = state.is_on
    size = system.fleet.pmax_mw / system.base_mw
    running = is_on @ size
    reach_mw = state.output_mw.take(system.thermal, axis=1) + system.ramps.up_mw[system.thermal]
    reach = total(np.fmin(reach_mw, system.fleet.pmax_mw) * is_on) / system.base_mw
    seen["running"] = running / 2 - 2
    seen["spare"] = np.column_stack([running - peak[:, 0], running - peak[:, 2], reach - peak[:, 0]])
    seen["minimum"] = is_on @ system.fleet.pmin_mw / system.base_mw - 1
    seen["startable"] = (~is_on & ~is_held) @ size / 2


def _capacity_before(system: System, constants: Constants, is_on: Bools, is_held: Bools) -> Floats:
    """A running unit comes after those that must run, and cheaper ones that do.

    An idle unit comes after all that run, and after cheaper ones that could start for no more than it can.
    """
    size_mw = system.fleet.pmax_mw
    if_running_mw = 1.0 * (is_on & ~is_held) @ constants.cheaper_mw + ((is_on & is_held) @ size_mw)[:, None]
    if_idle_mw = 1.0 * (~is_on & ~is_held) @ constants.rival_mw + (is_on @ size_mw)[:, None]
    return np.where(is_on, if_running_mw, if_idle_mw)


@compiled
def _write_entries(
    entries: np.ndarray,
    fixed: np.ndarray,
    bus: Ints,
    level: Floats,
    held_hours: Floats,
    before: Floats,
    price: Floats,
    relief: Floats,
    peak: Floats,
    net_load: Floats,
    hour: Ints,
) -> None:
    """Thermal units come first, and `before` has a column for each."""
    for row in range(len(entries)):
        mean_price = price[row].mean()
        mean_relief = relief[row].mean()
        for index in range(len(fixed)):
            entries[row, index] = fixed[index]
            entry = entries[row, index]
            entry.is_on = 2 * level[row, index] - 1
            entry.bus_price = price[row, bus[index]] - mean_price
            entry.relief = relief[row, bus[index]] - mean_relief
            if index >= before.shape[1]:
                continue
            entry.held = held_hours[row, index] / _BASE_HOURS
            for window in range(peak.shape[1]):
                gap = peak[row, window] + _RESERVE - before[row, index]
                entry.margin[window] = _SHARP * gap / (1 + abs(gap))
            without_reserve = 0
            with_reserve = 0
            for ahead in range(HOURS - hour[row]):
                without_reserve += net_load[row, ahead] > before[row, index]
                with_reserve += net_load[row, ahead] + _RESERVE > before[row, index]
            entry.hours_needed[0] = without_reserve / _BASE_HOURS
            entry.hours_needed[1] = with_reserve / _BASE_HOURS


def _fixed_rows(system: System) -> np.ndarray:
    fleet = system.fleet
    commitment = system.commitment
    rows = ENTRY.blank(len(fleet.bus) + len(system.network.storage))
    units = rows[: len(fleet.bus)]
    rows["is_store"][len(units) :] = 1
    rows["size"] = np.sqrt(np.append(fleet.pmax_mw, system.network.storage.discharge_mw) / fleet.pmax_mw.mean()) - 1
    units["minimum_share"] = fleet.pmin_mw / fleet.pmax_mw
    units["price"] = np.arcsinh(system.full_price / system.mean_price) * 2 - 2
    units["cost_at_minimum"] = np.arcsinh(fleet.cost_at_pmin / fleet.pmax_mw / system.mean_price) * 2 - 1
    units["startup_hours"] = np.log1p(commitment.startup_cost / np.maximum(fleet.cost_at_pmin, 1)) - 1
    units["min_up"] = np.log1p(commitment.min_up_hours) - 1
    units["min_down"] = np.log1p(commitment.min_down_hours) - 1
    return rows
