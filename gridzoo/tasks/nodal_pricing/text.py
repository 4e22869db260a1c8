"""NodalPricing in words, and its replies as JSON holds them."""

from typing import Any

import numpy as np

from gridzoo.core.errors import InputError
from gridzoo.tasks.base import Instance
from gridzoo.tasks.nodal_pricing.dynamics import Prices
from gridzoo.tasks.nodal_pricing.instances import PricingState
from gridzoo.tasks.single_period.text import grid_in_words
from gridzoo.tasks.unit_format import read_numbers, write_numbers

LMP, CONGESTION, BINDING, MU = "lmp_usd_per_mwh", "congestion_usd_per_mwh", "binding_lines", "mu_usd_per_mwh"


def statement(instance: Instance) -> str:
    return (
        f"{grid_in_words(instance)}\n\nThe grid is dispatched at the least total cost. Give, to two decimals:\n"
        f"- {LMP}: each bus's price, the cost of serving one more MW there;\n"
        f"- {CONGESTION}: each bus's price less the price at bus 0;\n"
        f"- {BINDING}: the numbers of the lines that are at their limits;\n"
        f"- {MU}: each line's shadow price, the cost saved per MW of extra limit. It is positive if the line binds "
        "from from_bus to to_bus, negative if it binds the other way, and 0 if it does not bind.\n"
        "These must agree: a bus's price is the price at bus 0, less the sum over lines of mu times the flow that "
        "the line gains when 1 MW is injected at that bus and taken out at bus 0."
    )


def reply_format(instance: Instance) -> str:
    per_bus = f"[<{instance['n_buses']} numbers>]"
    per_line = f"[<{len(instance['lines'])} numbers>]"
    return f'{{"{LMP}": {per_bus}, "{CONGESTION}": {per_bus}, "{BINDING}": [<line numbers>], "{MU}": {per_line}}}'


def read_reply(state: PricingState, reply: dict[str, Any]) -> Prices:
    n_buses, n_lines = state.priced.snapshot.grid.real_size
    line_width = state.line_order.shape[1]
    lmp, congestion = (
        read_numbers(reply.get(key), n_buses, key, state.priced.is_bus.shape[1]) for key in (LMP, CONGESTION)
    )
    mu = read_numbers(reply.get(MU), n_lines, MU, line_width)
    lines = reply.get(BINDING)
    if not (
        isinstance(lines, list)
        and all(type(line) in (int, float) and line in range(n_lines) for line in lines)
        and len(set(lines)) == len(lines)
    ):
        raise InputError(f"{BINDING} must be a list of different line numbers, from 0 to {n_lines - 1}")
    return Prices(lmp, congestion, np.isin(np.arange(line_width), lines)[None], mu)


def write_reply(state: PricingState, answer: Prices) -> dict[str, Any]:
    n_buses, n_lines = state.priced.snapshot.grid.real_size
    return {
        LMP: write_numbers(answer.lmp[0, :n_buses].round(2)),
        CONGESTION: write_numbers(answer.congestion[0, :n_buses].round(2)),
        BINDING: np.flatnonzero(answer.binding[0]).tolist(),
        MU: write_numbers(answer.mu[0, :n_lines].round(2)),
    }
