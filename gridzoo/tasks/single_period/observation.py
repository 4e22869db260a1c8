"""What an agent sees of a grid: the merit-order dispatch, and the lines that it strains."""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import largest, pick, total
from gridzoo.grid.interface import loading, overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.observation import as_observation
from gridzoo.tasks.set_points import cheapest_first, set_points
from gridzoo.tasks.single_period.scenario import Scenario

_DETAILED = 2  # how many of the worst lines also show what each unit could do to relieve them
_SWAP_FEATURES = 7


class Strain(NamedTuple):
    """The lines with the least room at one dispatch, worst first."""

    excess_mw: Floats  # (batch, lines); negative where there is room
    loading: Floats
    factors: Floats  # (batch, units, lines): flow, in its own direction, per MW taken over from the marginal unit


class WorstLines:
    """For grids that change every episode: units by price, and the lines with the least room, worst first."""

    def __init__(self, n_units: int, n_lines: int, n_second_lines: int = 0) -> None:
        """`n_lines` are those that merit order strains, and `n_second_lines` those that a proportional split does."""
        self._n_lines, self._n_second_lines = n_lines, n_second_lines
        self.size = 5 * n_units + (n_lines + n_second_lines) * (1 + n_units)
        self.size += _DETAILED * (1 + _SWAP_FEATURES * n_units + n_lines)

    def observe(self, scenario: Scenario, limits: LineLimits, line_order: Ints | None = None) -> tuple[Floats, Ints]:
        """The observation, and the order of the units in it. A `line_order` chooses the lines by another measure."""
        fleet, order = scenario.fleet, cheapest_first(scenario.fleet)
        output_mw, marginal = scenario.merit_order()
        marginal, present, price = marginal[:, None], pick(fleet.present, order), fleet.first_price
        demand_mw = np.maximum(total(scenario.demand_mw), 1)[:, None]
        mean_price = np.maximum(np.abs(fleet.cost(output_mw))[:, None] / demand_mw, 1)
        premium = (pick(price, order) - pick(price, marginal)) / mean_price * present
        up_mw, down_mw = pick(fleet.pmax_mw - output_mw, order), pick(output_mw - fleet.pmin_mw, order)

        def strain(output_mw: Floats, n_lines: int) -> Strain:
            excess_mw, line_loading, factors = _worst_lines(scenario, limits, output_mw, n_lines, line_order)
            factors = (pick(factors, order) - pick(factors, marginal)) * present[..., None]
            return Strain(excess_mw, line_loading, factors)

        def scaled(excess_mw: Floats) -> Floats:
            return np.maximum(excess_mw * (10 / demand_mw), -3)

        strains = [strain(output_mw, self._n_lines)]
        if self._n_second_lines:
            strains.append(strain(scenario.proportional_mw(), self._n_second_lines))
        first, place = strains[0], (order == marginal).argmax(axis=1)
        swaps, after_mw = _swaps(first.excess_mw, first.factors, premium, up_mw, down_mw, place)
        observation = as_observation(
            present,
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw) * present,
            premium,
            up_mw * (3 / demand_mw),
            down_mw * (3 / demand_mw),
            *(feature for each in strains for feature in (scaled(each.excess_mw), 2 * each.factors)),
            2 * np.abs(first.loading[:, :_DETAILED]) - 2,
            swaps,
            scaled(after_mw),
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
    excess_mw = np.pad(excess_mw, padding, constant_values=-np.inf)
    return excess_mw, np.pad(line_loading, padding), np.pad(factors, [(0, 0), *padding])


@compiled
def _swaps(
    excess_mw: Floats, factors: Floats, premium: Floats, up_mw: Floats, down_mw: Floats, marginal: Ints
) -> tuple[Floats, Floats]:
    """For each detailed line that is overloaded, each unit's swap of output with the marginal unit to relieve it.

    Also every shown line's overload after the cheapest such swap, made as far as the two units have room.
    """
    count, n_units, n_lines = factors.shape
    features = np.zeros((count, _DETAILED, _SWAP_FEATURES, n_units))
    after_mw, price = np.empty((count, _DETAILED * n_lines)), np.empty(n_units)
    for row in range(count):
        last = marginal[row]
        for line in range(_DETAILED):
            table, best, best_swap_mw = features[row, line], last, 0.0
            for unit in range(n_units):
                price[unit], relief = np.inf, -factors[row, unit, line]
                if abs(relief) <= 1e-3 or excess_mw[row, line] <= 1e-6:
                    continue
                swap_mw = excess_mw[row, line] / relief
                own_mw, other_mw = up_mw[row, unit], down_mw[row, last]
                if relief < 0:
                    own_mw, other_mw = down_mw[row, unit], up_mw[row, last]
                table[0, unit] = min(max(2 * swap_mw / (up_mw[row, unit] + down_mw[row, unit] + 1e-6), -2.0), 2.0)
                table[1, unit] = min(max(2 * swap_mw / (up_mw[row, last] + down_mw[row, last] + 1e-6), -2.0), 2.0)
                cost = premium[row, unit] / relief
                table[2, unit] = cost / (1 + abs(cost) / 2)
                if own_mw > 1e-6:
                    price[unit] = cost
                    table[3, unit], table[4, unit] = min(own_mw / abs(swap_mw), 2.0), min(other_mw / abs(swap_mw), 2.0)
                    if best == last or cost < price[best] - 1e-9:
                        best, best_swap_mw = unit, np.sign(swap_mw) * min(abs(swap_mw), own_mw, other_mw)
            for unit in range(n_units):  # how much of the overload the cheaper swaps could clear
                for other in range(n_units if price[unit] < np.inf else 0):
                    table[5, unit] = min(table[5, unit] + table[3, other] * (price[other] < price[unit] - 1e-9), 2.0)
            table[6, best] = best != last
            for other in range(n_lines):
                after_mw[row, line * n_lines + other] = excess_mw[row, other] + best_swap_mw * factors[row, best, other]
    return features, after_mw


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
        line_loading = loading(grid, limits.tightest(scenario.flow_mw(output_mw))[0])
        observation = as_observation(
            5 * (total(scenario.demand_mw) / self._demand_mw - 0.9),
            set_points(output_mw, order, fleet.pmin_mw, fleet.pmax_mw),
            10 * (fleet.first_price - self._price) / np.maximum(np.abs(self._price), 1),
            2 * line_loading[:, self.lines],
        )
        return observation, order
