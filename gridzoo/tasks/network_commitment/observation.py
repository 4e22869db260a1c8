"""The features: some numbers about the whole grid, and then a row for each entry of the action.

Power is in eighths of the thermal capacity, and prices are ratios to the fleet's mean price at full output.
"""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.core.rows import total
from gridzoo.tasks.network_commitment.dynamics import DayState
from gridzoo.tasks.network_commitment.system import OTHER_RENEWABLES, WIND, System, net
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.observation import Features

_AHEAD = [0, 1, 2, 3, 5, 8, 12]  # hours from now
_WITHIN = [0, 1, 3, 7, 23]  # the last hour of each window, from now
_LAGS = [1, 2, 3]
_PARTS = 8
_SHARP = 3.0  # a margin near 0 decides a unit, so it is drawn larger
_BASE_HOURS = 8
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
        shed=(),
        curtailed=(),
        usual_cost=(),
        entries=ENTRY.times(len(system.thermal) + len(system.network.storage)),
    )


def observe(state: DayState, features: Features) -> Floats:
    system = state.system
    seen = features.blank(len(state))
    base_mw = system.capacity_mw / _PARTS
    outlook = system.outlook_mw(state.day, state.hour) / base_mw
    net_load = net(outlook)
    peak = np.maximum.accumulate(net_load, axis=1)[:, _WITHIN]
    seen["hour"] = 2 * state.hour / HOURS - 1
    seen["is_midnight"] = state.hour == 0
    seen["daylight"] = np.sin(2 * np.pi * (state.hour[:, None] / HOURS + [0, 0.25]))
    seen["net_load"] = net_load[:, _AHEAD] / 2 - 1
    seen["peak"] = peak[:, 1:] - peak[:, :1]
    wind = outlook[:, WIND]
    seen["wind"] = np.column_stack([wind[:, 0], np.sqrt(wind[:, 0].clip(min=0)), wind[:, 1] - wind[:, 0]])
    seen["other_renewables"] = outlook[:, OTHER_RENEWABLES, 0]

    past = state.hour[:, None] - _LAGS
    was = np.take_along_axis(net(system.actual_mw[state.day]), past, axis=1) / base_mw
    was_forecast = np.take_along_axis(net(system.day_ahead_mw[state.day]), past, axis=1) / base_mw
    seen["errors"] = (was - was_forecast) * (past >= 0)
    seen["expected_change"] = 2 * (net_load[:, 0] - was[:, 0]) * (state.hour > 0)

    size = system.fleet.pmax_mw / base_mw
    is_on = state.is_on
    held_hours = state.held_hours
    running = is_on @ size
    reach_mw = np.fmin((state.output_mw + system.ramps.up_mw).take(system.thermal, axis=1), system.fleet.pmax_mw)
    reach = total(reach_mw * is_on) / base_mw
    seen["running"] = running / 2 - 2
    seen["spare"] = np.column_stack([running - peak[:, 0], running - peak[:, 2], reach - peak[:, 0]])
    seen["minimum"] = is_on @ system.fleet.pmin_mw / base_mw - 1
    seen["startable"] = (~is_on & (held_hours == 0)) @ size / 2
    price = np.arcsinh(state.last.lmp / system.mean_price)
    seen["mean_price"] = price.mean(axis=1)
    seen["price_spread"] = price.std(axis=1)
    seen["shed"] = np.sqrt(total(state.last.shed_mw) / base_mw)
    seen["curtailed"] = total(state.curtailed_mw) / base_mw
    seen["usual_cost"] = np.log(system.usual_cost[state.day] / (HOURS * system.mean_price * 2 * base_mw))

    entries = seen["entries"]
    entries[:] = _fixed_rows(system)
    units = entries[:, : len(size)]
    stores = entries[:, len(size) :]
    units["is_on"] = 2 * is_on - 1
    units["held"] = held_hours / _BASE_HOURS
    stores["is_on"] = 2 * state.stored_mwh / np.maximum(system.network.storage.energy_mwh, 1e-9) - 1
    bus = np.append(system.fleet.bus, system.network.storage.bus)
    entries["bus_price"] = price.take(bus, axis=1) - seen["mean_price"][:, None]
    before = _capacity_before(system, is_on, held_hours > 0) / base_mw
    _write_margins(units["margin"], units["hours_needed"], peak, net_load, state.hour, before)
    return features.flat(seen)


def _capacity_before(system: System, is_on: np.ndarray, is_held: np.ndarray) -> Floats:
    """A running unit comes after those that must run, and cheaper ones that do. An idle unit comes after all that
    run, and cheaper ones that could start."""
    size_mw = system.fleet.pmax_mw
    rank = system.priority.argsort()

    def cheaper_mw(counts: np.ndarray) -> Floats:
        own_mw = counts * size_mw
        return own_mw.take(system.priority, axis=1).cumsum(axis=1).take(rank, axis=1) - own_mw

    if_running_mw = cheaper_mw(is_on & ~is_held) + ((is_on & is_held) @ size_mw)[:, None]
    if_idle_mw = cheaper_mw(~is_on & ~is_held) + (is_on @ size_mw)[:, None]
    return np.where(is_on, if_running_mw, if_idle_mw)


@in_place
def _write_margins(margin: Floats, hours_needed: Floats, peak: Floats, net_load: Floats, hour: Ints, before: Floats) -> None:
    for row in range(len(before)):
        coming = net_load[row, : HOURS - hour[row]]
        for unit in range(before.shape[1]):
            for window in range(peak.shape[1]):
                gap = peak[row, window] + _RESERVE - before[row, unit]
                margin[row, unit, window] = _SHARP * gap / (1 + abs(gap))
            without_reserve = 0
            with_reserve = 0
            for load in coming:
                without_reserve += load > before[row, unit]
                with_reserve += load + _RESERVE > before[row, unit]
            hours_needed[row, unit, 0] = without_reserve / _BASE_HOURS
            hours_needed[row, unit, 1] = with_reserve / _BASE_HOURS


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
