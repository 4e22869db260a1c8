"""NodalPricing's rubric: is the story consistent, and is it the true one?"""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.compiled import compiled
from gridzoo.tasks.answerable import AnswerableTask, Grade
from gridzoo.tasks.nodal_pricing.dynamics import ROUNDING, Prices
from gridzoo.tasks.nodal_pricing.instances import PricingState

RUBRIC = {"format": 0.10, "consistency": 0.15, "binding_set": 0.15, "prices": 0.45, "shadow_prices": 0.15}
IDENTITIES = {
    "reference_bus": "The congestion price at bus 0 is not 0.",
    "decomposition": "The congestion prices are not lmp - lmp[0].",
    "slackness": "mu is not non-zero on exactly the binding lines.",
    "stationarity": "The prices are not lmp[0] - PTDF' mu.",
}
_REFERENCE_BUS, _DECOMPOSITION, _SLACKNESS, _STATIONARITY = range(len(IDENTITIES))
_CONSISTENCY, _BINDING_SET, _PRICES, _SHADOW_PRICES = range(len(RUBRIC) - 1)
_HALVING_ERROR = 5.0  # $/MWh of mean error that halve the marks for prices
_MU_DECAY = 5.0  # per error in mu, as a share of its size


def grade_prices(task: AnswerableTask[PricingState], state: PricingState, answer: Prices) -> Grade:
    priced = state.priced
    truth = priced.truth
    broken, parts, price_error = _judge(
        priced.is_bus,
        truth.lmp,
        truth.binding,
        truth.mu,
        answer.lmp,
        answer.congestion,
        answer.binding,
        answer.mu,
        priced.snapshot.grid.congestion_price(answer.mu),
    )
    result = task.scored(
        *parts,
        price_error=price_error,
        binding_count=priced.binding_count.copy(),
        out_of_range=priced.out_of_range.copy(),
    )
    return Grade(result, dict(zip(IDENTITIES, broken, strict=True)), broken.sum(axis=0))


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
    """(4, batch) broken identities, the (4, batch) parts of the rubric, and the mean error of the prices.

    Every comparison leaves room for each number in it having been rounded to two decimals.
    """
    broken = np.zeros((4, len(lmp)))
    parts = np.zeros((4, len(lmp)))
    price_error = np.zeros(len(lmp))
    for row in range(len(lmp)):
        named = shared = either = 0
        mu_error = mu_size = 0.0
        for line in range(mu.shape[1]):
            named += binding[row, line]
            shared += binding[row, line] and true_binding[row, line]
            either += binding[row, line] or true_binding[row, line]
            mu_error += max(abs(mu[row, line] - true_mu[row, line]) - ROUNDING, 0.0)
            mu_size += abs(true_mu[row, line])
            if binding[row, line] != (abs(mu[row, line]) > ROUNDING):
                broken[_SLACKNESS, row] = 1
        broken[_REFERENCE_BUS, row] = abs(congestion[row, 0]) > ROUNDING
        n_buses = is_bus[row].sum()
        for bus in range(n_buses):
            spread = lmp[row, bus] - lmp[row, 0]
            if abs(congestion[row, bus] - spread) > 3 * ROUNDING:
                broken[_DECOMPOSITION, row] = 1
            if abs(implied_congestion[row, bus] - spread) > (2 + named) * ROUNDING:
                broken[_STATIONARITY, row] = 1
            price_error[row] += max(abs(lmp[row, bus] - true_lmp[row, bus]) - ROUNDING, 0.0) / n_buses
        parts[_CONSISTENCY, row] = 1 - broken[:, row].sum() / len(broken)
        if parts[_CONSISTENCY, row] == 1:
            parts[_BINDING_SET, row] = shared / either if either else 1.0
        if parts[_BINDING_SET, row] == 1:
            parts[_PRICES, row] = 2 ** (-price_error[row] / _HALVING_ERROR)
            parts[_SHADOW_PRICES, row] = np.exp(-_MU_DECAY * mu_error / max(mu_size, 1.0))
    return broken, parts, price_error
