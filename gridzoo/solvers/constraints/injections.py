"""What gives or takes power: units that always run, other supply, shedding, spilling and DC links."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.links import Links
from gridzoo.solvers.model import Model, Term, read


class RunningUnits(NamedTuple):
    fleet: Fleet
    segments: Ints  # which of the fleet's units * segments have a variable
    variables: Ints  # (periods, those segments)

    def output_mw(self, x: Floats) -> Floats:
        """(batch, periods, units), from a solution's `x`."""
        segment_mw = read(x, self.variables)
        n_units, n_segments = self.fleet.segment_mw.shape[1:]
        if len(self.segments) < n_units * n_segments:
            segment_mw = np.zeros((*segment_mw.shape[:2], n_units * n_segments))
            segment_mw[..., self.segments] = read(x, self.variables)
        if n_segments == 1:
            return self.fleet.pmin_mw[:, None] + segment_mw
        periods = [self.fleet.output_mw(np.ascontiguousarray(each)) for each in segment_mw.swapaxes(0, 1)]
        return np.stack(periods, axis=1)

    def above_minimum(self) -> list[Term]:
        """The terms that sum to each unit's output above its minimum."""
        position = np.full(self.fleet.segment_mw.shape[1:], -1)
        position.flat[self.segments] = np.arange(len(self.segments))
        return [(1.0 * (each >= 0), self.variables[:, each]) for each in position.T]


def running_units(
    model: Model, fleet: Fleet, segments: Ints | None = None, share: Floats | None = None
) -> RunningUnits:
    """Each unit gives its minimum, and above that its segments at their prices. `fleet` has a batch axis.

    Only the `segments` listed can move, if some are. `share`, (batch, periods, 1), scales what each can give.
    """
    count, n_units, n_segments = fleet.segment_mw.shape
    segments = np.arange(n_units * n_segments) if segments is None else segments
    unit = segments // n_segments

    def of_segments(values: Floats) -> Floats:
        values = values.reshape(count, 1, -1)
        return values if len(segments) == values.shape[2] else values.take(segments, axis=2)

    width_mw = of_segments(fleet.segment_mw)
    variables = model.variables(
        len(segments),
        high=width_mw if share is None else share * width_mw,
        cost=of_segments(fleet.marginal_prices()[0]),
        curvature=fleet.quadratic_cost[:, None, unit] if fleet.is_curved else None,
    )
    is_one_each = n_segments == 1 and len(segments) == n_units
    model.inject(variables, fleet.bus if is_one_each else fleet.bus.take(unit, axis=1))
    model.inject_fixed(fleet.pmin_mw, fleet.bus)
    return RunningUnits(fleet, segments, variables)


def supply(model: Model, bus: Ints, most_mw: ArrayLike, price: ArrayLike = 0.0) -> Ints:
    """Any output up to `most_mw` at each `bus`: an offer, or at no price wind that may be curtailed."""
    variables = model.variables(len(bus), most_mw, price)
    model.inject(variables, bus)
    return variables


def shedding(model: Model, bus: Ints, price: float, most_mw: ArrayLike | None = None) -> Ints:
    """Load at each `bus` may go unserved, by default all of it."""
    return supply(model, bus, model.load_mw[..., bus].clip(min=0) if most_mw is None else most_mw, price)


def spilling(model: Model, bus: Ints, price: float, most_mw: ArrayLike) -> Ints:
    """A surplus at each `bus` may be thrown away."""
    variables = model.variables(len(bus), most_mw, price)
    model.inject(variables, bus, -1.0)
    return variables


def dc_links(model: Model, links: Links) -> Ints:
    """Each link's flow at its sending end. Its limits may have a row for each period."""
    sent = model.variables(len(links.ids), links.max_mw, links.price, low=links.min_mw)
    model.inject(sent, links.from_bus, -1.0)
    model.inject(sent, links.to_bus, links.efficiency)
    model.inject_fixed(-links.loss_mw[None], links.to_bus[None])
    return sent
