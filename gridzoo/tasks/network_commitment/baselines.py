"""The baselines that need no solver: every unit on, a fixed set of them, and a priority list with a reserve."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.data.splits import Split
from gridzoo.tasks.network_commitment.dynamics import DayState, as_allowed, run_hour
from gridzoo.tasks.network_commitment.instances import start_of
from gridzoo.tasks.network_commitment.system import WIND, System, net
from gridzoo.tasks.network_days import HOURS

Act = Callable[[DayState, Floats], Ints]  # with (batch, n) numbers

_TUNING_DAYS = 24
_RESERVES = [0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.3, 0.45]
_CAPACITY_SHARES = np.linspace(1, 0.3, 15)


class RuleNumbers(NamedTuple):
    """Reserves are shares of the thermal capacity."""

    reserve: float = 0.04
    reserve_for_wind: float = 0.0  # times the root of the wind's share
    reserve_for_rise: float = 0.3  # as a share of the wind's expected rise in the hour
    reserve_at_midnight: float = 0.09  # more, while no error has been seen
    reserve_to_stop: float = 0.03  # more, before a unit may stop
    energy_value: float = 0.6  # of a unit's minimum output, as a share of the mean price
    patience: float = 0.1  # a unit waits for its next need this share of the time in which idling costs a start
    scarcity: float = 10.0  # a unit runs if its bus's last price was this many times its own


RULE_RANGES = RuleNumbers(-0.05, 0, 0, 0, -0.1, 0, 0, 1), RuleNumbers(0.25, 0.4, 1, 0.2, 0.1, 1, 1.5, 20)


def all_on(state: DayState) -> Ints:
    return as_allowed(state, np.ones(state.is_on.shape, dtype=bool))


def constant(state: DayState) -> Ints:
    """The cheapest units run all day: as many as do best on training days."""
    system = state.system
    if "constant" not in system.tuned:
        system.tuned["constant"] = _best_of(system.origin, "train", _cheapest, _CAPACITY_SHARES[:, None])
    return _cheapest(state, np.tile(system.tuned["constant"], (len(state), 1)))


def _cheapest(state: DayState, capacity_share: Floats) -> Ints:
    system = state.system
    size_mw = system.fleet.pmax_mw[system.priority]
    cheaper_mw = (size_mw.cumsum() - size_mw)[system.priority.argsort()]
    return as_allowed(state, cheaper_mw < capacity_share * system.capacity_mw)


def rule(state: DayState) -> Ints:
    return priority_list(state, np.tile(rule_numbers(state.system), (len(state), 1)))


def rule_numbers(system: System) -> RuleNumbers:
    """Those of the default case are stored. On any other, the reserve alone is tuned."""
    if "rule" not in system.tuned:
        candidates = np.array([RuleNumbers(reserve) for reserve in _RESERVES])
        system.tuned["rule"] = _best_of(system.origin, "val", priority_list, candidates)
    return RuleNumbers(*system.tuned["rule"])


def reserve_mw(state: DayState, numbers: Any) -> Floats:
    """(batch, hours from now). Each of the `numbers` may be a column, with a row for each day."""
    system = state.system
    wind = system.outlook_mw(state.day, state.hour)[:, WIND].clip(min=0) / system.capacity_mw
    at_midnight = numbers.reserve_at_midnight * (state.hour[:, None] + np.arange(HOURS) == 0)
    last = np.where(state.hour > 0, system.actual_mw[state.day, WIND, state.hour - 1] / system.capacity_mw, wind[:, 0])
    for_rise = numbers.reserve_for_rise * np.diff(wind, prepend=last[:, None]).clip(min=0)
    return system.capacity_mw * (numbers.reserve + numbers.reserve_for_wind * np.sqrt(wind) + for_rise + at_midnight)


def priority_list(state: DayState, given: Floats) -> Ints:
    """Running units stay, cheapest first, while they will soon be needed. The best buys then fill any gap."""
    system = state.system
    fleet = system.fleet
    commitment = system.commitment
    numbers: Any = RuleNumbers(*given.T[..., None])
    needed_mw = net(system.outlook_mw(state.day, state.hour)) + reserve_mw(state, numbers)
    idling_cost = fleet.cost_at_pmin - numbers.energy_value * system.mean_price * fleet.pmin_mw
    idling_cost = np.maximum(idling_cost, 0.01 * system.mean_price * fleet.pmax_mw)
    wait_hours = np.maximum(commitment.min_down_hours, numbers.patience * commitment.startup_cost / idling_cost)
    wait_hours = np.ceil(wait_hours).clip(1, np.maximum(HOURS - state.hour, 1)[:, None]).astype(np.int64)
    peak_mw = np.take_along_axis(np.maximum.accumulate(needed_mw, axis=1), wait_hours - 1, axis=1)
    is_free = state.held_hours == 0
    is_scarce = state.last.lmp[:, fleet.bus] > numbers.scarcity * np.maximum(system.full_price, system.mean_price)

    runs = np.where(is_free, is_scarce, state.is_on)
    to_stop_mw = peak_mw + numbers.reserve_to_stop * system.capacity_mw
    _keep(runs, state.is_on, system.priority, fleet.pmax_mw, np.maximum(to_stop_mw, needed_mw[:, :1]))
    start_cost = ~state.is_on * commitment.startup_cost
    _start(runs, is_free, state.hour, needed_mw, fleet.pmax_mw, commitment.min_up_hours, start_cost, idling_cost)
    return as_allowed(state, runs)


@compiled
def _keep(runs: Bools, is_on: Bools, priority: Ints, size_mw: Floats, needed_mw: Floats) -> None:
    for row in range(len(runs)):
        running_mw = (runs[row] * size_mw).sum()
        for unit in priority:
            if is_on[row, unit] and not runs[row, unit] and running_mw < needed_mw[row, unit]:
                runs[row, unit] = True
                running_mw += size_mw[unit]


@compiled
def _start(
    runs: Bools,
    is_free: Bools,
    hour: Ints,
    needed_mw: Floats,
    size_mw: Floats,
    min_up_hours: Floats,
    start_cost: Floats,
    idling_cost: Floats,
) -> None:
    """While this hour is short, start the unit that covers the coming gap at the least cost for each MWh of it."""
    for row in range(len(runs)):
        gap_mw = needed_mw[row, : HOURS - hour[row]] - (runs[row] * size_mw).sum()
        while len(gap_mw) and gap_mw[0] > 0:
            best = -1
            least = np.inf
            for unit in range(len(size_mw)):
                if is_free[row, unit] and not runs[row, unit]:
                    costs = start_cost[row, unit], idling_cost[row, unit]
                    price = _price_of_cover(gap_mw, size_mw[unit], min_up_hours[unit], *costs)
                    if price < least:
                        best = unit
                        least = price
            if best < 0:
                break
            runs[row, best] = True
            gap_mw -= size_mw[best]


@inlined
def _price_of_cover(gap_mw: Floats, size_mw: float, min_up_hours: float, cost: float, idling_cost: float) -> float:
    """$/MWh, over the best length of run."""
    least = np.inf
    covered_mwh = 0.0
    for ahead in range(len(gap_mw)):
        cost += idling_cost
        covered_mwh += min(max(gap_mw[ahead], 0.0), size_mw)
        if ahead + 1 >= min(min_up_hours, len(gap_mw)):
            least = min(least, cost / covered_mwh)
    return least


def day_costs(start: DayState, act: Act, candidates: Floats) -> Floats:
    """(candidates, days): each row of numbers plays every day, in one batch."""
    state = start[np.tile(np.arange(len(start)), len(candidates))]
    numbers = candidates.repeat(len(start), axis=0)
    for _ in range(HOURS):
        state = run_hour(state, act(state, numbers))
    return state.total_cost.reshape(len(candidates), -1)


def _best_of(system: System, split: Split, act: Act, candidates: Floats) -> Floats:
    """A day's usual cost stands in for its bound."""
    days = system.days.in_split(split)
    days = days[:: -(-len(days) // _TUNING_DAYS)]
    cost = np.maximum(day_costs(start_of(system, days), act, candidates), 1.0)
    return candidates[(system.usual_cost[days] / cost).mean(axis=1).argmax()]
