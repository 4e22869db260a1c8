"""NodalPricing's baselines."""

from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick, total
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Info
from gridzoo.tasks.nodal_pricing.instances import PricingState, offer_range
from gridzoo.tasks.nodal_pricing.observation import PricingView
from gridzoo.tasks.single_period.relief import relieve_network, relieve_shown_lines

_SOME_ROOM = 1e-6
_NEARLY_FULL = 0.002  # a line with less room than this share of the demand may bind


def uniform_price(state: PricingState) -> Floats:
    """No line binds, and merit order's marginal unit sets every price."""
    _, last = state.priced.snapshot.merit_order()
    marginal = np.arange(state.unit_order.shape[1]) == last[:, None]
    return state.action_for(np.zeros(state.line_order.shape, dtype=bool), marginal)


def cheapest_relief(state: PricingState) -> Floats:
    """The most overloaded line binds, with the unit that relieves it most cheaply in a swap with the marginal one."""
    snapshot = state.priced.snapshot
    fleet = snapshot.fleet
    output_mw, last = snapshot.merit_order()
    worst = state.line_order[:, :1]
    line_loading = pick(state.merit_loading, worst)
    factors = snapshot.grid.line_factors(worst, fleet.bus)[..., 0] * np.sign(line_loading)
    relief = pick(factors, last[:, None]) - factors
    can_help = np.where(relief > 0, output_mw < fleet.pmax_mw, output_mw > fleet.pmin_mw) & (np.abs(relief) > 1e-6)
    premium = fleet.first_price - pick(fleet.first_price, last[:, None])
    relief_price = np.divide(premium, relief, out=np.full(relief.shape, np.inf), where=can_help)
    binds = (np.abs(line_loading) > 1) & can_help.any(axis=1, keepdims=True)
    units = np.arange(relief.shape[1])
    marginal = (units == last[:, None]) | (binds & (units == relief_price.argmin(axis=1)[:, None]))
    return state.action_for(binds & (np.arange(state.line_order.shape[1]) == worst), marginal)


def rule(state: PricingState) -> Floats:
    """After the swaps of DC-OPF's rule, the full lines bind, and the units furthest from their limits are marginal."""
    snapshot = state.priced.snapshot
    n_lines = state.line_order.shape[1] + state.spare_lines
    if snapshot.grid.is_shared:
        room_up, room_down, overload = relieve_network(snapshot, LineLimits(snapshot.grid))
        room = pick(np.minimum(room_up, room_down), state.unit_order)
        overload = pick(overload, state.line_order) / np.maximum(snapshot.demand_mw, 1)
    else:
        view = PricingView(state.unit_order.shape[1], n_lines)
        seen = view.observe(state).view(view.features.dtype)[:, 0]
        room_up, room_down, overload = relieve_shown_lines(seen["tightest_lines"])
        room = np.minimum(room_up, room_down)
    n_binding = np.minimum(total(room > _SOME_ROOM) - 1, total(overload > -_NEARLY_FULL)).clip(0)[:, None]
    line_votes = np.pad(_votes(overload, n_binding), [(0, 0), (0, n_lines - overload.shape[1])], constant_values=-1)
    return state.action_from(np.hstack([line_votes, _votes(room, n_binding + 1)]))


def _votes(merit: Floats, count: Floats) -> Floats:
    """Falling with the rank of `merit`, and above 0 for the first (batch, 1) `count`."""
    rank = (-merit).argsort(axis=1, kind="stable").argsort(axis=1)
    return (count - rank - 0.5) / (merit.shape[1] + 1)


def reference(state: PricingState) -> Floats:
    return state.action_for(state.priced.truth.binding, state.priced.marginal)


def band_clipped(task: AnswerableTask[PricingState], state: PricingState) -> Info:
    """The truth, with prices clipped to the range of offers. It peeks, so it is a yardstick and no rival."""
    lmp = state.priced.truth.lmp.clip(*offer_range(state.priced.snapshot))
    return task.grade(state, replace(state.priced.truth, lmp=lmp, congestion=lmp - lmp[:, :1])).result


BASELINES = {"uniform-price": uniform_price, "cheapest-relief": cheapest_relief, "rule": rule, "reference": reference}
REPLY_BASELINES = {"band-clipped": band_clipped}
