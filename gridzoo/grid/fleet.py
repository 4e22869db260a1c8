"""Generating units and their convex, piecewise-linear offers."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.rows import total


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

    @classmethod
    def at_flat_prices(cls, bus: Ints, present: Bools, pmin_mw: Floats, pmax_mw: Floats, price: Floats) -> "Fleet":
        """Units that charge one price for all of their output."""
        pmin_mw, pmax_mw, price = pmin_mw * present, pmax_mw * present, price * present
        range_mw = pmax_mw - pmin_mw
        return cls(bus, present, pmin_mw, pmax_mw, price * pmin_mw, range_mw[..., None], price[..., None])

    @property
    def range_mw(self) -> Floats:
        return self.pmax_mw - self.pmin_mw

    def arrays(self) -> dict[str, np.ndarray]:
        """Under the names that exported data sets give them."""
        return {f"unit_{name}": values for name, values in vars(self).items()}

    def working_units(self) -> Ints:
        """Those of a `Network`'s units that can give or take power."""
        return np.flatnonzero((self.pmax_mw != 0) | (self.pmin_mw != 0))

    def unit_cost(self, output_mw: Floats) -> Floats:
        """Each unit's cost in $/h. Outside its range, the nearest segment's price goes on."""
        above_mw = output_mw - self.pmin_mw
        cost = self.cost_at_pmin + self.segment_price[..., 0] * above_mw
        for segment in range(1, self.segment_mw.shape[-1]):
            above_mw = above_mw - self.segment_mw[..., segment - 1]
            price_step = self.segment_price[..., segment] - self.segment_price[..., segment - 1]
            cost += price_step * np.maximum(above_mw, 0)
        return cost

    def cost(self, output_mw: Floats) -> Floats:
        """The whole fleet's cost in $/h, for (batch, units) outputs."""
        return total(self.unit_cost(output_mw))

    def output_mw(self, segment_output_mw: Floats) -> Floats:
        """Each unit's output, from (batch, units * segments) outputs of its segments."""
        if self.segment_mw.shape[-1] == 1:
            return self.pmin_mw + segment_output_mw
        return self.pmin_mw + total(segment_output_mw.reshape(-1, self.segment_mw.shape[-1])).reshape(
            len(segment_output_mw), -1
        )

    def segments_as_units(self, min_units: int) -> "Fleet":
        """A unit for each segment that has a width. The first of each keeps the minimum output and its cost."""
        n_segments = self.segment_mw.shape[2]
        if n_segments == 1:
            return self
        is_first = np.arange(self.segment_mw[0].size) % n_segments == 0
        width_mw, price = self.segment_mw.reshape(len(self), -1, 1), self.segment_price.reshape(len(self), -1, 1)
        owner = self.map_arrays(lambda array: array.repeat(n_segments, axis=1))
        present, pmin_mw = owner.present & (is_first | (width_mw[..., 0] > 0)), owner.pmin_mw * is_first
        cost = owner.cost_at_pmin * is_first
        fleet = Fleet(owner.bus, present, pmin_mw, pmin_mw + width_mw[..., 0], cost, width_mw, price)
        kept = (~present[0]).argsort(kind="stable")[: max(min_units, int(present[0].sum()))]
        return fleet.map_arrays(lambda array: array.take(kept, axis=1))

    def with_prices_scaled(self, factor: Floats) -> "Fleet":
        """The same units, with each one's whole cost curve multiplied by its `factor`."""
        return replace(
            self,
            cost_at_pmin=self.cost_at_pmin * factor,
            segment_price=self.segment_price * factor[..., None],
        )
