"""A `Fleet` from costs as files give them: a polynomial, or points on a curve."""

from collections.abc import Mapping

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.grid.checks import element
from gridzoo.grid.fleet import Fleet

_PRICE_ROUNDING = 1e-3  # the share by which a piecewise price may fall and not count as concave


def fleet_from_costs(
    bus: Ints,
    present: Bools,
    pmin_mw: Floats,
    pmax_mw: Floats,
    polynomial: Floats,
    curves: Mapping[int, Floats],
    ids: np.ndarray | None = None,
) -> Fleet:
    """A unit costs c2 p^2 + c1 p + c0, from (3, units) `polynomial`, plus any curve of (points, 2) MW and $/h."""
    pmin_mw, pmax_mw = np.where(present, [pmin_mw, pmax_mw], 0.0)
    c2, c1, c0 = np.where(present, polynomial, 0.0)
    n_segments = max([1, *(len(points) - 1 for points in curves.values())])
    segment_mw = np.zeros((len(bus), n_segments))
    segment_mw[:, 0] = pmax_mw - pmin_mw
    segment_price = np.tile((c1 + 2 * c2 * pmin_mw)[:, None], n_segments)
    cost_at_pmin = c2 * pmin_mw**2 + c1 * pmin_mw + c0
    for unit in filter(present.item, curves):
        output_mw, curve_cost = curves[unit].T
        try:
            cost, widths_mw, prices = _convex_segments(output_mw, curve_cost, pmin_mw[unit], pmax_mw[unit])
        except InputError as error:
            raise InputError(f"{element('unit', unit, len(bus), ids)} has {error}") from None
        cost_at_pmin[unit] += cost
        segment_mw[unit, : len(prices)] = widths_mw
        segment_price[unit] += np.pad(prices, (0, n_segments - len(prices)), mode="edge")
    return Fleet(bus, present, pmin_mw, pmax_mw, cost_at_pmin, segment_mw, segment_price, c2)


def _convex_segments(output_mw: Floats, cost: Floats, pmin_mw: float, pmax_mw: float) -> tuple[float, Floats, Floats]:
    """The cost at pmin, and each segment's width and price. The end segments extend to the unit's limits."""
    if len(output_mw) < 2 or not (np.diff(output_mw) > 0).all():
        raise InputError("a piecewise cost that lacks two or more points of rising output")
    prices = np.diff(cost) / np.diff(output_mw)
    if (np.diff(prices) < -_PRICE_ROUNDING * np.abs(prices[1:])).any():
        raise InputError("a concave piecewise cost, whose price falls: only convex costs are solved")
    if (np.diff(prices) < 0).any():  # a straight line whose points were rounded: pool its prices
        from scipy.optimize import isotonic_regression

        prices = isotonic_regression(prices, weights=np.diff(output_mw)).x
        cost = cost[0] + np.append(0, np.cumsum(prices * np.diff(output_mw)))
    edges_mw = np.concatenate([[pmin_mw], output_mw[1:-1].clip(pmin_mw, pmax_mw), [pmax_mw]])
    cost_at_pmin = np.max(cost[:-1] + prices * (pmin_mw - output_mw[:-1]))  # convex: the highest line
    return float(cost_at_pmin), np.diff(edges_mw), prices
