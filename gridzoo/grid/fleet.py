"""Generating units and their convex costs: piecewise linear, plus a square."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.rows import total

UNLIMITED_UNIT_MW = 1e6  # stands for no limit on a unit's output


@dataclass(frozen=True, eq=False)
class Fleet(Batch):
    """Arrays are (batch, units) or (batch, units, segments). A `Network`'s lack the batch axis.

    A unit's segments run from `pmin_mw` to `pmax_mw`, at prices that never fall.
    """

    bus: Ints
    present: Bools  # False for padding and for units out of service, which have no range and no cost
    pmin_mw: Floats
    pmax_mw: Floats
    cost_at_pmin: Floats  # $/h
    segment_mw: Floats
    segment_price: Floats  # $/MWh
    curvature: Floats | None = None  # `quadratic_cost`, which the many fleets that have none need not carry

    @classmethod
    def at_flat_prices(cls, bus: Ints, present: Bools, pmin_mw: Floats, pmax_mw: Floats, price: Floats) -> "Fleet":
        """Units that charge one price for all of their output."""
        pmin_mw, pmax_mw = pmin_mw * present, pmax_mw * present
        price = price * present
        return cls(bus, present, pmin_mw, pmax_mw, price * pmin_mw, (pmax_mw - pmin_mw)[..., None], price[..., None])

    @property
    def range_mw(self) -> Floats:
        return self.pmax_mw - self.pmin_mw

    @property
    def quadratic_cost(self) -> Floats:
        """$/MW^2h: a unit costs its segments plus this times (output - pmin)^2."""
        return np.zeros(self.pmin_mw.shape) if self.curvature is None else self.curvature

    def with_quadratic_cost(self, quadratic_cost: Floats) -> "Fleet":
        return replace(self, curvature=quadratic_cost if quadratic_cost.any() else None)

    @property
    def is_curved(self) -> bool:
        """Whether any unit has a quadratic cost."""
        return self.curvature is not None and bool(self.curvature.any())

    @property
    def first_price(self) -> Floats:
        """Each unit's mean price over its first segment."""
        price = self.segment_price[..., 0]
        return price + self.quadratic_cost * self.segment_mw[..., 0] if self.is_curved else price

    @property
    def linear_price(self) -> Floats:
        """c1 of a cost c2 p^2 + c1 p + c0. Of a piecewise cost, the first segment's price."""
        return self.segment_price[..., 0] - 2 * self.quadratic_cost * self.pmin_mw

    def with_linear_price(self, price: Floats) -> "Fleet":
        """Each marginal cost moves up or down as a whole. `price` may add leading axes."""
        rise = (price - self.linear_price) * self.present
        cost = self.cost_at_pmin + rise * self.pmin_mw
        segment_price = self.segment_price + rise[..., None]
        segment_mw = np.broadcast_to(self.segment_mw, segment_price.shape).copy()  # `unit_cost` reads them together
        return replace(self, cost_at_pmin=cost, segment_mw=segment_mw, segment_price=segment_price)

    def with_limits(self, pmin_mw: Floats, pmax_mw: Floats) -> "Fleet":
        """The same cost curves between new limits, which may add leading axes."""
        low_mw, high_mw = pmin_mw[..., None], pmax_mw[..., None]
        inner_mw = self.pmin_mw[..., None] + self.segment_mw.cumsum(axis=-1)[..., :-1]
        edges_mw = np.concatenate([low_mw, inner_mw.clip(low_mw, high_mw), high_mw], axis=-1)
        return replace(
            self,
            pmin_mw=pmin_mw,
            pmax_mw=pmax_mw,
            cost_at_pmin=self.unit_cost(pmin_mw),
            segment_mw=np.diff(edges_mw),
            segment_price=self.segment_price + (2 * self.quadratic_cost * (pmin_mw - self.pmin_mw))[..., None],
        )

    def without(self, is_out: Bools) -> "Fleet":
        """With these units out of service."""
        present = self.present & ~is_out
        zeroed = {name: np.where(present, getattr(self, name), 0.0) for name in ("pmin_mw", "pmax_mw", "cost_at_pmin")}
        return replace(self, present=present, segment_mw=np.where(present[..., None], self.segment_mw, 0.0), **zeroed)

    def marginal_prices(self) -> tuple[Floats, Floats]:
        """The marginal cost at the start of each segment, and at its end."""
        if not self.is_curved:
            return self.segment_price, self.segment_price
        rise = 2 * self.quadratic_cost[..., None] * self.segment_mw
        start = self.segment_price + (rise.cumsum(axis=-1) - rise)
        return start, start + rise

    def arrays(self) -> dict[str, np.ndarray]:
        """Under the names that exported data sets give them."""
        arrays = {f"unit_{name}": values for name, values in vars(self).items() if name != "curvature"}
        return arrays | {"unit_quadratic_cost": self.quadratic_cost}

    def working_units(self) -> Ints:
        """Those of a `Network`'s units that can give or take power."""
        return np.flatnonzero((self.pmax_mw != 0) | (self.pmin_mw != 0))

    def unit_cost(self, output_mw: Floats) -> Floats:
        """Each unit's cost in $/h. Outside its range, the nearest segment's curve goes on."""
        above_mw = output_mw - self.pmin_mw
        by_row = -1, *self.segment_mw.shape[-2:]
        rows = above_mw.reshape(by_row[:2]), self.segment_mw.reshape(by_row), self.segment_price.reshape(by_row)
        cost = _segment_costs(*rows).reshape(above_mw.shape)
        cost += self.cost_at_pmin
        return cost if self.curvature is None else cost + self.curvature * above_mw**2

    def cost(self, output_mw: Floats) -> Floats:
        """The whole fleet's cost in $/h, for (batch, units) outputs."""
        return total(self.unit_cost(output_mw))

    def output_mw(self, segment_output_mw: Floats) -> Floats:
        """Each unit's output, from (batch, units * segments) outputs of its segments."""
        n_segments = self.segment_mw.shape[-1]
        if n_segments == 1:
            return self.pmin_mw + segment_output_mw
        return self.pmin_mw + total(segment_output_mw.reshape(-1, n_segments)).reshape(len(segment_output_mw), -1)

    def in_chords(self, count: int) -> "Fleet":
        """With each segment cut into `count` equal and flat ones, at their mean marginal costs."""
        if count == 1 and not self.is_curved:
            return self
        width_mw = self.segment_mw.repeat(count, axis=-1) / count
        middle_mw = width_mw.cumsum(axis=-1) - width_mw / 2
        price = self.segment_price.repeat(count, axis=-1) + 2 * self.quadratic_cost[..., None] * middle_mw
        return replace(self, segment_mw=width_mw, segment_price=price, curvature=None)

    def segments_as_units(self, min_units: int) -> "Fleet":
        """A unit for each flat segment that has a width. The first of each keeps the minimum output and its cost."""
        n_segments = self.segment_mw.shape[2]
        if n_segments == 1:
            return self
        is_first = np.arange(self.segment_mw[0].size) % n_segments == 0
        width_mw = self.segment_mw.reshape(len(self), -1)
        owner = self.map_arrays(lambda array: array.repeat(n_segments, axis=1))
        present = owner.present & (is_first | (width_mw > 0))
        fleet = Fleet(
            bus=owner.bus,
            present=present,
            pmin_mw=owner.pmin_mw * is_first,
            pmax_mw=owner.pmin_mw * is_first + width_mw,
            cost_at_pmin=owner.cost_at_pmin * is_first,
            segment_mw=width_mw[..., None],
            segment_price=self.segment_price.reshape(len(self), -1, 1),
        )
        kept = (~present[0]).argsort(kind="stable")[: max(min_units, int(present[0].sum()))]
        return fleet.map_arrays(lambda array: array.take(kept, axis=1))

    def with_prices_scaled(self, factor: Floats) -> "Fleet":
        """The same units, with each one's whole cost curve multiplied by its `factor`."""
        return replace(
            self,
            cost_at_pmin=self.cost_at_pmin * factor,
            segment_price=self.segment_price * factor[..., None],
            curvature=None if self.curvature is None else self.curvature * factor,
        )


@inlined
def segment_cost(above_mw: float, widths_mw: Floats, prices: Floats, row: int, unit: int) -> float:
    """$/h for one unit's output above its minimum, on (rows, units, segments) of a convex piecewise-linear cost."""
    cost = prices[row, unit, 0] * above_mw
    for segment in range(1, prices.shape[2]):
        above_mw -= widths_mw[row, unit, segment - 1]
        cost += (prices[row, unit, segment] - prices[row, unit, segment - 1]) * max(above_mw, 0.0)
    return cost


@compiled
def _segment_costs(above_mw: Floats, widths_mw: Floats, prices: Floats) -> Floats:
    cost = np.empty(above_mw.shape)
    for row in range(len(above_mw)):
        for unit in range(above_mw.shape[1]):
            cost[row, unit] = segment_cost(above_mw[row, unit], widths_mw, prices, min(row, len(prices) - 1), unit)
    return cost
