"""Least-cost output with no line limits: on each island, the one price at which supply meets demand.

A segment's marginal cost rises in a straight line from its first price to its last, so supply is piecewise linear
in the price. The search finds the piece that holds the demand, and solves it exactly.
"""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, inlined

_CRUMB_MW = 1e-9  # a segment that is full to within this still sets the price
_STRIDE = 1_000_003  # a prime, so that its multiples visit every corner


@compiled
def meet_demand(
    first_price: Floats, last_price: Floats, width_mw: Floats, island: Ints, demand_mw: Floats
) -> tuple[Floats, Floats]:
    """(batch, segments) output and (batch, islands) prices. All but `demand_mw` are (batch or 1, segments).

    Flat segments of equal price fill in order. A demand out of range is met as nearly as it can be.
    """
    count, n_islands = demand_mw.shape
    n_segments = width_mw.shape[1]
    output_mw = np.zeros((count, n_segments))
    price = np.zeros((count, n_islands))
    own_mw = np.empty(n_segments)
    per_price = np.empty(n_segments)
    for row in range(count):
        first, last = first_price[min(row, len(first_price) - 1)], last_price[min(row, len(last_price) - 1)]
        widths_mw = width_mw[min(row, len(width_mw) - 1)]
        islands = island[min(row, len(island) - 1)]
        for here in range(n_islands):
            for segment in range(n_segments):
                own_mw[segment] = widths_mw[segment] * (islands[segment] == here)
                per_price[segment] = 1 / max(last[segment] - first[segment], 1e-300)
            price[row, here] = _fill(first, last, per_price, own_mw, demand_mw[row, here], output_mw[row])
    return output_mw, price


@inlined
def _fill(
    first: Floats, last: Floats, per_price: Floats, width_mw: Floats, demand_mw: float, output_mw: Floats
) -> float:
    """Add one island's output to `output_mw`, and return its price."""
    low, high = _corners_around(first, last, per_price, width_mw, demand_mw)
    if high == -np.inf:  # no segment can move
        return 0.0
    low_mw = _supply_mw(low, first, last, per_price, width_mw)
    high_mw = 0.0
    for segment in range(len(first)):
        high_mw += width_mw[segment] * _share(high, first[segment], per_price[segment])
    # Between the corners only sloping segments move. What they leave falls to those that are flat at `high`.
    way = max((demand_mw - low_mw) / (high_mw - low_mw), 0.0) if high_mw > max(demand_mw, low_mw) else 1.0
    missing_mw = max(demand_mw - high_mw, 0.0)
    for segment in range(len(first)):
        at_low = 1.0 if low >= last[segment] else _share(low, first[segment], per_price[segment])
        share = at_low + way * (_share(high, first[segment], per_price[segment]) - at_low)
        added_mw = width_mw[segment] * min(share, 1.0)
        if first[segment] == last[segment] == high:
            added_mw = min(missing_mw, width_mw[segment])
            missing_mw -= added_mw
        output_mw[segment] += added_mw
    return high if way == 1 else low + way * (high - low)


@inlined
def _corners_around(
    first: Floats, last: Floats, per_price: Floats, width_mw: Floats, demand_mw: float
) -> tuple[float, float]:
    """The lowest corner of the supply curve that meets the demand, or else its highest, after the corner before it."""
    low, high = -np.inf, np.inf
    for step in range(2 * len(first)):
        # Corners are tried in a scattered order, so that few need a sum even when the units come sorted.
        segment, is_end = divmod(step * _STRIDE % (2 * len(first)), 2)
        corner = last[segment] if is_end else first[segment]
        if low < corner < high and width_mw[segment] > 0:
            if _supply_mw(corner, first, last, per_price, width_mw) >= demand_mw - _CRUMB_MW:
                high = corner
            else:
                low = corner
    return (low, high) if high < np.inf else (-np.inf, low)


@inlined
def _supply_mw(price: float, first: Floats, last: Floats, per_price: Floats, width_mw: Floats) -> float:
    """The most that is offered at `price`."""
    supply_mw = 0.0
    for segment in range(len(first)):
        share = _share(price, first[segment], per_price[segment])
        supply_mw += width_mw[segment] * (1.0 if price >= last[segment] else share)
    return supply_mw


@inlined
def _share(price: float, first: float, per_price: float) -> float:
    """How much of a segment costs less than `price`."""
    return min(max((price - first) * per_price, 0.0), 1.0)
