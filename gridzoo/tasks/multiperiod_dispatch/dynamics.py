"""A day of dispatch under ramp limits: its data, its window, its naive schedules and its violations."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.answerable import TOLERANCE_MW
from gridzoo.tasks.set_points import fill_in_order


@dataclass(frozen=True, eq=False)
class Day(Batch):
    """Arrays over periods are padded past `periods`. Each unit has one price."""

    periods: Ints  # (batch,)
    load_mw: Floats  # (batch, periods)
    seen_load_mw: Floats  # (batch, 1, periods): the load itself; or (batch, periods, periods): each period's forecast
    fleet: Fleet
    price: Floats  # (batch, units)
    ramp_mw: Floats  # (batch, units), per period in either direction
    order: Ints  # (batch, units), cheapest first
    penalty_price: Floats  # 2 T cmax, per MW of any violation
    optimal_mw: Floats  # (batch, periods, units)
    optimal_cost: Floats  # NaN where there is no feasible schedule

    def window(self, previous_mw: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each unit can give, one period after `previous_mw`."""
        low_mw = np.maximum(previous_mw - self.ramp_mw, self.fleet.pmin_mw)
        return low_mw, np.minimum(previous_mw + self.ramp_mw, self.fleet.pmax_mw)

    def merit_order(self, low_mw: Floats, high_mw: Floats, load_mw: Floats) -> Floats:
        """The cheapest output inside a window, or the nearest to the load that it allows."""
        return fill_in_order(self.order, low_mw, (high_mw - low_mw)[..., None], self.fleet.bus, load_mw[:, None])[0]

    def naive_schedule(self, keep_ramps: bool) -> Floats:
        """Merit order, period by period: inside the ramp window, or with no regard for it."""
        window, schedule = (self.fleet.pmin_mw, self.fleet.pmax_mw), []
        for load_mw in np.ascontiguousarray(self.load_mw.T):
            schedule.append(self.merit_order(*window, load_mw))
            window = self.window(schedule[-1]) if keep_ramps else window
        return np.stack(schedule, axis=1)

    def audit(self, schedule_mw: Floats) -> tuple[Floats, Floats]:
        """The cost with penalties, and (3, batch) MW past the tolerance: of balance, ranges and ramps."""
        limits = self.fleet.pmin_mw, self.fleet.pmax_mw, self.ramp_mw
        return _audit(schedule_mw, self.periods, self.load_mw, self.price, self.penalty_price, *limits)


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
    count, _, n_units = schedule_mw.shape
    cost, faults_mw = np.zeros(count), np.zeros((3, count))
    for row in range(count):
        for period in range(periods[row]):
            surplus_mw = -load_mw[row, period]
            for unit in range(n_units):
                output_mw = schedule_mw[row, period, unit]
                outside_mw = max(output_mw - pmax_mw[row, unit], pmin_mw[row, unit] - output_mw, 0.0)
                too_fast_mw = max(abs(output_mw - schedule_mw[row, max(period - 1, 0), unit]) - ramp_mw[row, unit], 0.0)
                surplus_mw += output_mw
                cost[row] += price[row, unit] * output_mw + penalty_price[row] * (outside_mw + too_fast_mw)
                faults_mw[1, row] += outside_mw * (outside_mw > TOLERANCE_MW)
                faults_mw[2, row] += too_fast_mw * (too_fast_mw > TOLERANCE_MW)
            cost[row] += penalty_price[row] * abs(surplus_mw)
            faults_mw[0, row] += abs(surplus_mw) * (abs(surplus_mw) > TOLERANCE_MW)
    return cost, faults_mw
