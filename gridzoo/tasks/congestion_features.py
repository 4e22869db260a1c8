"""What an agent sees of a grid: the merit-order dispatch, and the lines that it strains."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.core.rows import largest, pick, total
from gridzoo.grid.interface import loading, overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.base import as_observation
from gridzoo.tasks.scenario import Scenario
from gridzoo.tasks.set_points import cheapest_first, set_points


class WorstLines:
    """For grids that change every episode: units by price, and the lines with the least room, worst first."""

    _DETAILED = 2  # how many of the lines also show what each unit must do to relieve them

    def __init__(self, n_units: int, n_lines: int, n_second_lines: int = 0) -> None:
        """`n_second_lines` more are those that a proportional split strains."""
        self._n_lines, self._n_second_lines = n_lines, n_second_lines
        self.size = 5 * n_units + (n_lines + n_second_lines) * (1 + n_units) + self._DETAILED * (1 + 3 * n_units)

    def observe(self, scenario: Scenario, limits: LineLimits, line_order: Ints | None = None) -> tuple[Floats, Ints]:
        """The observation, and the order of the units in it. A `line_order` chooses the lines by another measure."""
        fleet, order = scenario.fleet, cheapest_first(scenario.fleet)
        output_mw, marginal = scenario.merit_order()
        marginal, present, price = marginal[:, None], pick(fleet.present, order), fleet.segment_price[..., 0]
        demand_mw = np.maximum(total(scenario.demand_mw), 1)[:, None]
        mean_price = np.maximum(np.abs(fleet.cost(output_mw))[:, None] / demand_mw, 1)
        premium = (pick(price, order) - pick(price, marginal)) / mean_price * present

        def strain(output_mw: Floats, n_lines: int) -> tuple[Floats, Floats, Floats]:
            excess_mw, line_loading, factors = _worst_lines(scenario, limits, output_mw, n_lines, line_order)
            # The flow, in its own direction, per MW that a unit takes over from the marginal one.
            return excess_mw, line_loading, (pick(factors, order) - pick(factors, marginal)) * present[..., None]

        excess_mw, line_loading, factors = strain(output_mw, self._n_lines)
        second = []
        if self._n_second_lines:
            even_excess_mw, _, even_factors = strain(scenario.proportional_mw(), self._n_second_lines)
            second = [np.maximum(even_excess_mw * (10 / demand_mw), -3), 2 * even_factors]
        needed_mw, relief = np.maximum(excess_mw[:, None, : self._DETAILED], 0), -factors[..., : self._DETAILED]
        relief = np.where((np.abs(relief) > 1e-3) & (needed_mw > 1e-6), relief, np.inf)
        swap_mw, relief_price = needed_mw / relief, premium[..., None] / np.abs(relief)
        half_range_mw = np.maximum(fleet.range_mw, 1e-6) / 2
        observation = as_observation(
            present,
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw) * present,
            premium,
            pick(fleet.pmax_mw - output_mw, order) * (3 / demand_mw),
            pick(output_mw - fleet.pmin_mw, order) * (3 / demand_mw),
            np.maximum(excess_mw * (10 / demand_mw), -3),
            2 * factors,
            2 * np.abs(line_loading[:, : self._DETAILED]) - 2,
            (swap_mw / pick(half_range_mw, order)[..., None]).clip(-2, 2),
            (swap_mw / pick(half_range_mw, marginal)[..., None]).clip(-2, 2),
            relief_price / (1 + np.abs(relief_price) / 2),
            *second,
        )
        return observation, order


def _worst_lines(
    scenario: Scenario, limits: LineLimits, output_mw: Floats, count: int, line_order: Ints | None
) -> tuple[Floats, Floats, Floats]:
    """The overload and loading of `count` lines, and (batch, units, count) shift factors along their flows."""
    flow_mw, rows = limits.tightest(scenario.flow_mw(output_mw))
    all_excess_mw, n_real = overload_mw(scenario.grid, flow_mw), min(count, flow_mw.shape[1])
    worst = largest(all_excess_mw, n_real) if line_order is None else line_order[:, :n_real]
    excess_mw, line_loading = pick(all_excess_mw, worst), pick(loading(scenario.grid, flow_mw), worst)
    factors = limits.row_factors(pick(rows, worst), scenario.fleet.bus) * np.sign(line_loading.round(9))[:, None]
    if n_real == count:
        return excess_mw, line_loading, factors
    padding = [(0, 0), (0, count - n_real)]
    return (
        np.pad(excess_mw, padding, constant_values=-np.inf),
        np.pad(line_loading, padding),
        np.pad(factors, [(0, 0), *padding]),
    )


class WatchedLines:
    """For one fixed case: units in the file's order, and the loading of the lines that its hours can strain."""

    _MIN_LOADING, _MAX_LINES = 0.8, 64

    def __init__(self, sample: Scenario, limits: LineLimits, price: Floats) -> None:
        """`sample` holds the hours that choose the lines, and `price` the case's own first prices."""
        outputs_mw = sample.merit_order()[0], sample.proportional_mw()
        flow_mw = np.concatenate([limits.tightest(sample.flow_mw(output_mw))[0] for output_mw in outputs_mw])
        highest = np.abs(loading(sample.grid, flow_mw)).max(axis=0).round(6)
        ranked = (-highest).argsort(kind="stable")[: self._MAX_LINES]
        self.lines = np.sort(ranked[highest[ranked] >= self._MIN_LOADING])
        self._price, self._demand_mw = price, total(sample.demand_mw).mean()
        self._network = sample.grid
        self.size = 1 + 2 * len(price) + len(self.lines)

    def observe(self, scenario: Scenario, limits: LineLimits) -> tuple[Floats, Ints]:
        fleet, output_mw, grid = scenario.fleet, scenario.merit_order()[0], scenario.grid
        same_lines = all(
            np.array_equal(getattr(grid, end), getattr(self._network, end)) for end in ("from_bus", "to_bus")
        )
        if not same_lines or output_mw.shape[1] != len(self._price):
            raise InputError("instance: it does not fit this environment's case, as it has other units or lines")
        order = np.tile(np.arange(output_mw.shape[1]), (len(output_mw), 1))
        line_loading = loading(scenario.grid, limits.tightest(scenario.flow_mw(output_mw))[0])
        observation = as_observation(
            5 * (total(scenario.demand_mw) / self._demand_mw - 0.9),
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw),
            10 * (fleet.segment_price[..., 0] - self._price) / np.maximum(np.abs(self._price), 1),
            2 * line_loading[:, self.lines],
        )
        return observation, order
