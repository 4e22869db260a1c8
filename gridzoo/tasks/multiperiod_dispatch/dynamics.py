"""A day of dispatch under ramp limits: its data, its state, its window and its violations."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.answerable import TOLERANCE_MW
from gridzoo.tasks.set_points import fill_in_order, set_points

_BALANCE, _RANGES, _RAMPS = range(3)


@dataclass(frozen=True, eq=False)
class RampingDay(Batch):
    """Arrays over periods are padded past `periods`. Each unit has one price."""

    periods: Ints  # (batch,)
    load_mw: Floats  # (batch, periods)
    seen_load_mw: Floats  # (batch, 1, periods): the load itself; or (batch, periods, periods): each period's forecast
    fleet: Fleet
    price: Floats  # (batch, units)
    ramp_mw: Floats  # (batch, units), per period in either direction
    order: Ints  # (batch, units), cheapest first
    penalty_price: Floats  # 2 T cmax, per MW of any violation
    usual_cost: Floats  # of the day, if every period were an average one
    optimal_mw: Floats  # (batch, periods, units)
    optimal_cost: Floats  # NaN where there is no feasible schedule

    def window(self, previous_mw: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each unit can give, one period after `previous_mw`."""
        low_mw = np.maximum(previous_mw - self.ramp_mw, self.fleet.pmin_mw)
        return low_mw, np.minimum(previous_mw + self.ramp_mw, self.fleet.pmax_mw)

    def merit_order(self, low_mw: Floats, high_mw: Floats, load_mw: Floats) -> Floats:
        """The cheapest output inside a window, or the nearest to the load that it allows."""
        return fill_in_order(self.order, low_mw, (high_mw - low_mw)[..., None], self.fleet.bus, load_mw[:, None])[0]

    def audit(self, schedule_mw: Floats) -> tuple[Floats, Floats]:
        """The cost with penalties, and (3, batch) MW past the tolerance: of balance, ranges and ramps."""
        limits = self.fleet.pmin_mw, self.fleet.pmax_mw, self.ramp_mw
        return _audit(schedule_mw, self.periods, self.load_mw, self.price, self.penalty_price, *limits)


@dataclass(frozen=True, eq=False)
class RampingState(Batch):
    day: RampingDay
    period: Ints  # (batch,): the one to dispatch next
    schedule_mw: Floats  # (batch, periods, units), so far
    low_mw: Floats  # (batch, units): this period's window
    high_mw: Floats
    has_failed: Bools
    names: tuple[str, ...]
    is_ranked: bool  # whether an action sets the units cheapest first, or as they are listed

    @classmethod
    def at_start(cls, day: RampingDay, names: tuple[str, ...], is_ranked: bool) -> "RampingState":
        period = np.zeros_like(day.periods)
        window = day.fleet.pmin_mw, day.fleet.pmax_mw
        return cls(day, period, np.zeros(day.optimal_mw.shape), *window, period > 0, names, is_ranked)

    @property
    def order(self) -> Ints:
        """(batch, units): whom each entry of the action sets."""
        return self.day.order if self.is_ranked else np.sort(self.day.order)

    def now(self) -> tuple[Ints, Ints]:
        """The index of this period in an array over periods. After the end, it is the last."""
        return np.arange(len(self.period)), np.minimum(self.period, self.day.periods - 1)

    def myopic_mw(self) -> Floats:
        return self.day.merit_order(self.low_mw, self.high_mw, self.day.load_mw[self.now()])

    def action_for(self, output_mw: Floats) -> Floats:
        return set_points(output_mw, self.order, self.low_mw, self.high_mw)


@compiled
def _audit(
    schedule_mw: Floats,
    periods: Ints,
    load_mw: Floats,
    price: Floats,
    penalty_price: Floats,
    pmin_mw: Floats,
    pmax_mw: Floats,
    ramp_mw: Floats,
) -> tuple[Floats, Floats]:
    cost = np.zeros(len(periods))
    faults_mw = np.zeros((3, len(periods)))
    for row in range(len(periods)):
        for period in range(periods[row]):
            surplus_mw = -load_mw[row, period]
            for unit in range(schedule_mw.shape[2]):
                output_mw = schedule_mw[row, period, unit]
                outside_mw = max(output_mw - pmax_mw[row, unit], pmin_mw[row, unit] - output_mw, 0.0)
                too_fast_mw = max(abs(output_mw - schedule_mw[row, max(period - 1, 0), unit]) - ramp_mw[row, unit], 0.0)
                surplus_mw += output_mw
                cost[row] += price[row, unit] * output_mw + penalty_price[row] * (outside_mw + too_fast_mw)
                faults_mw[_RANGES, row] += outside_mw * (outside_mw > TOLERANCE_MW)
                faults_mw[_RAMPS, row] += too_fast_mw * (too_fast_mw > TOLERANCE_MW)
            cost[row] += penalty_price[row] * abs(surplus_mw)
            faults_mw[_BALANCE, row] += abs(surplus_mw) * (abs(surplus_mw) > TOLERANCE_MW)
    return cost, faults_mw
