"""NodalPricing's rubric: is the story consistent, and is it the true one?"""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.compiled import compiled
from gridzoo.grid.interface import Grid
from gridzoo.tasks.nodal_pricing.dynamics import ROUNDING, Prices
from gridzoo.tasks.nodal_pricing.factors import congestion_price

IDENTITIES = (
    "The congestion price at bus 0 is not 0.",
    "The congestion prices are not lmp - lmp[0].",
    "mu is not non-zero on exactly the binding lines.",
    "The prices are not lmp[0] - PTDF' mu.",
)


def judge(grid: Grid, is_bus: Bools, truth: Prices, answer: Prices) -> tuple[Floats, Floats, Floats]:
    """(4, batch) broken identities, the (4, batch) parts of the rubric, and the mean error of the prices."""
    given = answer.lmp, answer.congestion, answer.binding, answer.mu
    return _judge(is_bus, truth.lmp, truth.binding, truth.mu, *given, congestion_price(grid, answer.mu))


@compiled
def _judge(
    is_bus: Bools,
    true_lmp: Floats,
    true_binding: Bools,
    true_mu: Floats,
    lmp: Floats,
    congestion: Floats,
    binding: Bools,
    mu: Floats,
    implied_congestion: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Every comparison leaves room for each number in it having been rounded to two decimals."""
    count = len(lmp)
    broken, parts, price_error = np.zeros((4, count)), np.zeros((4, count)), np.zeros(count)
    for row in range(count):
        named, shared, either, mu_error, mu_size = 0, 0, 0, 0.0, 0.0
        for line in range(mu.shape[1]):
            named += binding[row, line]
            shared += binding[row, line] and true_binding[row, line]
            either += binding[row, line] or true_binding[row, line]
            mu_error += max(abs(mu[row, line] - true_mu[row, line]) - ROUNDING, 0.0)
            mu_size += abs(true_mu[row, line])
            if binding[row, line] != (abs(mu[row, line]) > ROUNDING):
                broken[2, row] = 1
        broken[0, row] = abs(congestion[row, 0]) > ROUNDING
        n_buses = is_bus[row].sum()
        for bus in range(n_buses):
            spread = lmp[row, bus] - lmp[row, 0]
            if abs(congestion[row, bus] - spread) > 3 * ROUNDING:
                broken[1, row] = 1
            if abs(implied_congestion[row, bus] - spread) > (2 + named) * ROUNDING:
                broken[3, row] = 1
            price_error[row] += max(abs(lmp[row, bus] - true_lmp[row, bus]) - ROUNDING, 0.0) / n_buses
        parts[0, row] = 1 - broken[:, row].sum() / 4
        if parts[0, row] == 1:
            parts[1, row] = shared / either if either else 1.0
        if parts[1, row] == 1:
            parts[2, row] = 2 ** (-price_error[row] / 5)
            parts[3, row] = np.exp(-5 * mu_error / max(mu_size, 1.0))
    return broken, parts, price_error
