"""What an agent sees of a grid: the merit-order dispatch, and the lines that it strains."""

import numpy as np

from gridzoo.core.batch import Floats, Ints, pick, total
from gridzoo.grid.interface import Grid, loading, overload_mw
from gridzoo.tasks.base import as_observation
from gridzoo.tasks.scenario import Scenario
from gridzoo.tasks.set_points import cheapest_first, set_points


class WorstLines:
    """For grids that change every episode: units by price, and the lines with least room, worst first."""

    def __init__(self, n_units: int, n_lines: int) -> None:
        self.n_lines = n_lines
        self.size = 5 * n_units + n_lines * (1 + n_units)

    def observe(self, scenario: Scenario, grid: Grid) -> tuple[Floats, Ints]:
        """The observation, and the order of the units in it."""
        fleet, order = scenario.fleet, cheapest_first(scenario.fleet)
        output_mw, marginal = scenario.merit_order()
        demand_mw = np.maximum(total(scenario.demand_mw), 1)[:, None]
        present, price = pick(fleet.present, order), fleet.segment_price[..., 0]
        mean_price = np.maximum(np.abs(fleet.cost(output_mw))[:, None] / demand_mw, 1)

        flow_mw = grid.flow_mw(scenario.injection_mw(output_mw))
        excess_mw = overload_mw(grid, flow_mw)
        worst = (-excess_mw.round(6)).argsort(axis=1, kind="stable")[:, : self.n_lines]
        factors = grid.line_factors(worst, fleet.bus) * np.sign(pick(flow_mw, worst).round(6))[:, None]
        # Per MW that a unit takes over from the marginal one, in the direction that the line flows.
        factors = pick(factors - pick(factors, marginal[:, None]), order) * present[..., None]
        missing = [(0, 0), (0, self.n_lines - worst.shape[1])]
        observation = as_observation(
            present,
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw) * present,
            pick(price - pick(price, marginal[:, None]), order) / mean_price * present,
            pick(fleet.pmax_mw - output_mw, order) * (3 / demand_mw),
            pick(output_mw - fleet.pmin_mw, order) * (3 / demand_mw),
            np.pad(np.maximum(pick(excess_mw, worst) * (10 / demand_mw), -3), missing, constant_values=-3),
            np.pad(2 * factors, [(0, 0), *missing]),
        )
        return observation, order


class WatchedLines:
    """For one fixed case: units in the file's order, and the loading of the lines that its hours can strain."""

    _MIN_LOADING, _MAX_LINES = 0.7, 64

    def __init__(self, sample: Scenario, grid: Grid, price: Floats) -> None:
        """`sample` holds hours that choose the lines, and `price` the case's own first prices."""
        fleet = sample.fleet
        even_mw = fleet.pmin_mw + fleet.range_mw * (
            -total(sample.surplus_mw(fleet.pmin_mw)) / total(fleet.range_mw)
        )[:, None].clip(0, 1)
        flows_mw = [grid.flow_mw(sample.injection_mw(output_mw)) for output_mw in (sample.merit_order()[0], even_mw)]
        highest = np.abs(loading(grid, np.concatenate(flows_mw))).max(axis=0).round(6)
        ranked = (-highest).argsort(kind="stable")[: self._MAX_LINES]
        self.lines = np.sort(ranked[highest[ranked] >= self._MIN_LOADING])
        self._price, self._demand_mw = price, total(sample.demand_mw).mean()
        self.size = 1 + 2 * len(price) + len(self.lines)

    def observe(self, scenario: Scenario, grid: Grid) -> tuple[Floats, Ints]:
        fleet, output_mw = scenario.fleet, scenario.merit_order()[0]
        order = np.tile(np.arange(output_mw.shape[1]), (len(output_mw), 1))
        line_loading = loading(grid, grid.flow_mw(scenario.injection_mw(output_mw)))
        observation = as_observation(
            5 * (total(scenario.demand_mw) / self._demand_mw - 0.9),
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw),
            10 * (fleet.segment_price[..., 0] - self._price) / np.maximum(np.abs(self._price), 1),
            2 * line_loading[:, self.lines],
        )
        return observation, order
