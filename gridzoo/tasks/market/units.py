"""All that bids, in the order of its numbers: the case's units, a profile's wind and solar, and the stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Bools, Floats, concatenate
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.grid.fleet import Fleet, segment_cost
from gridzoo.grid.network import Network
from gridzoo.grid.storage import Storage
from gridzoo.solvers.problems.auction import SPREAD
from gridzoo.tasks.market.network import is_default_grid
from gridzoo.tasks.market.options import MarketOptions

STORE_PRICES = 2  # one to charge, and one to discharge
_MOST_COEFFICIENTS = 8
_PLANNER_CHORDS = 24  # per segment of a curved cost
_SLIVER_MW = 1e-3
_SEARCH_STEPS = 60  # each keeps two thirds of the range


@dataclass(frozen=True, eq=False, kw_only=True)
class Units(Fleet):
    """True cost is that of the fleet's segments, plus a polynomial in output.

    A unit that need not run has a `pmin_mw` of 0. Under `economic_mw`, where its mean cost per MWh is least, it runs
    there for a part of the period. So its cost is the convex hull of being off and being on.
    """

    n_generators: int  # the stores come after them
    ramp_up_mw: Floats  # per period
    ramp_down_mw: Floats
    polynomial: Floats  # (units, terms) in $/h, highest power first. It takes in the fleet's square and fixed cost
    economic_mw: Floats

    @classmethod
    def of(cls, network: Network, renewable_mw: Sequence[float], varies: Bools, options: MarketOptions) -> "Units":
        """`varies` marks the generators whose maximum does. Those and the stores have no ramp limits."""
        gives_power = network.fleet.pmax_mw > 0
        plants = network.fleet[np.flatnonzero(gives_power)]
        n_plants = len(plants)
        if options.marginal_costs is not None:
            plants = plants.with_prices_scaled(np.zeros(n_plants))
        fleet = _joined(plants, _renewables(np.array(renewable_mw)), _stores(network.storage))
        square = fleet.quadratic_cost  # of the output above pmin
        terms = [square, -2 * square * fleet.pmin_mw, square * fleet.pmin_mw**2 + fleet.cost_at_pmin]
        polynomial = np.column_stack(terms)
        if options.marginal_costs is not None:
            polynomial = _with_integrals(polynomial, options.marginal_costs, n_plants)
        up_mw, down_mw = np.full((2, len(fleet)), np.inf)
        for way, ramp_mw in (("up", up_mw), ("down", down_mw)):
            ramp_mw[:n_plants] = _ramp_mw(network, gives_power, options, way)
            ramp_mw[np.flatnonzero(varies)] = np.inf
        units = cls(
            **vars(fleet),
            n_generators=len(varies),
            ramp_up_mw=up_mw,
            ramp_down_mw=down_mw,
            polynomial=polynomial,
            economic_mw=np.zeros(len(fleet)),
        )
        return units if is_default_grid(options) else units._free_to_stop()

    @property
    def is_store(self) -> Bools:
        return np.arange(len(self)) >= self.n_generators

    def full_range(self, count: int) -> tuple[Floats, Floats]:
        """(count, units) each: the least and the most output when nothing else limits it."""
        return np.tile(self.pmin_mw, (count, 1)), np.tile(self.pmax_mw, (count, 1))

    def true_cost(self, output_mw: Floats) -> Floats:
        """(batch, units) in $/h."""
        return _cost(output_mw, self.economic_mw, self.pmin_mw, self.segment_mw, self.segment_price, self.polynomial)

    def offered_segments(self, count: int) -> tuple[Floats, Floats]:
        """(units, segments) widths, and each one's mean true marginal cost. Any that is only padding has no width."""
        stores = self.is_store
        width_mw = np.zeros((len(self), max(count, STORE_PRICES if stores.any() else 0)))
        width_mw[~stores, :count] = self.range_mw[~stores, None] / count
        if stores.any():
            width_mw[stores, :STORE_PRICES] = self.segment_mw[stores, :STORE_PRICES]
        return self._chords(width_mw)

    def planner_segments(self) -> tuple[Floats, Floats]:
        """Segments that follow the true cost: exactly where it is piecewise linear, and by fine chords if not."""
        ends_mw = self.in_chords(_PLANNER_CHORDS if self.polynomial[:, :-2].any() else 1).segment_mw.cumsum(axis=1)
        if self.economic_mw.any():
            ends_mw = np.sort(np.column_stack([ends_mw, np.where(self.is_store, self.range_mw, self.economic_mw)]))
        return self._chords(np.diff(ends_mw, prepend=0))

    def _chords(self, width_mw: Floats) -> tuple[Floats, Floats]:
        start_mw = self.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
        span_mw = np.maximum(width_mw, _SLIVER_MW)  # a segment of no width costs what the next kilowatt would
        rise = self.true_cost((start_mw + span_mw).T.copy()) - self.true_cost(start_mw.T.copy())
        price = (rise.T / span_mw).round(7)
        # A last sliver's kilowatt lies past the maximum, where the hull of a unit's cost ends and may fall.
        if ((np.diff(price) < -1e-5) & (width_mw[:, 1:] >= _SLIVER_MW)).any():
            raise InputError("marginal_costs must not fall as output rises")
        return width_mw, np.ascontiguousarray(np.maximum.accumulate(price, axis=1))

    def _free_to_stop(self) -> "Units":
        """The same costs from `economic_mw` up. A ternary search finds it, as mean cost falls and then rises."""
        least_cost = self.true_cost(self.pmin_mw[None].copy())[0]
        can_stop = (self.pmin_mw > 0) | ((self.pmin_mw == 0) & (least_cost > 0))
        if not can_stop.any():
            return self
        low_mw, high_mw = np.maximum(self.pmin_mw, 1e-6), np.maximum(self.pmax_mw, 1e-6)
        for _ in range(_SEARCH_STEPS):
            tried_mw = low_mw + np.array([[1], [2]]) / 3 * (high_mw - low_mw)
            falls = np.diff(self.true_cost(tried_mw) / tried_mw, axis=0)[0] < 0
            low_mw = np.where(falls, tried_mw[0], low_mw)
            high_mw = np.where(falls, high_mw, tried_mw[1])
        # The first segment reaches down to 0, and the constant term gives back what that adds.
        added_mw = self.pmin_mw * can_stop
        segment_mw = self.segment_mw.copy()
        segment_mw[:, 0] += added_mw
        polynomial = self.polynomial.copy()
        polynomial[:, -1] -= self.segment_price[:, 0] * added_mw
        return replace(
            self,
            pmin_mw=self.pmin_mw - added_mw,
            segment_mw=segment_mw,
            polynomial=polynomial,
            economic_mw=low_mw * can_stop,
        )


def _renewables(capacity_mw: Floats) -> Fleet:
    nothing = np.zeros(len(capacity_mw))
    return Fleet.at_flat_prices(np.full(len(nothing), SPREAD), nothing == 0, nothing, capacity_mw, nothing)


def _stores(storage: Storage) -> Fleet:
    """A store's first segment is charging less, and its second is discharging."""
    return Fleet(
        bus=storage.bus,
        present=np.ones(len(storage), dtype=bool),
        pmin_mw=-storage.charge_mw,
        pmax_mw=storage.discharge_mw,
        cost_at_pmin=storage.charge_price * storage.charge_mw,
        segment_mw=np.column_stack([storage.charge_mw, storage.discharge_mw]),
        segment_price=np.column_stack([-storage.charge_price, storage.price]),
    )


def _joined(*fleets: Fleet) -> Fleet:
    fleets = tuple(fleet for fleet in fleets if len(fleet))
    n_segments = max(fleet.segment_mw.shape[1] for fleet in fleets)

    def padded(fleet: Fleet) -> Fleet:
        padding = (0, 0), (0, n_segments - fleet.segment_mw.shape[1])
        segment_price = np.pad(fleet.segment_price, padding, "edge")
        segment_mw = np.pad(fleet.segment_mw, padding)
        return replace(fleet, segment_mw=segment_mw, segment_price=segment_price, curvature=fleet.quadratic_cost)

    return concatenate([padded(fleet) for fleet in fleets])


def _with_integrals(polynomial: Floats, marginal_costs: list[list[float]], n_plants: int) -> Floats:
    if len(marginal_costs) != n_plants or not all(0 < len(row) <= _MOST_COEFFICIENTS for row in marginal_costs):
        raise InputError(
            f"marginal_costs must hold 1 to {_MOST_COEFFICIENTS} coefficients for each of the {n_plants} units"
        )
    n_terms = max(polynomial.shape[1], 1 + max(map(len, marginal_costs)))
    polynomial = np.pad(polynomial, ((0, 0), (n_terms - polynomial.shape[1], 0)))
    polynomial[:n_plants] = [np.polyint(np.pad(row, (n_terms - 1 - len(row), 0))) for row in marginal_costs]
    return polynomial


def _ramp_mw(network: Network, gives_power: Bools, options: MarketOptions, way: str) -> Floats:
    """Per period. The options are per half-hour, and a case's own limits per hour."""
    pmax_mw = network.fleet.pmax_mw[gives_power]
    given = getattr(options, f"ramp_{way}_mw")
    if isinstance(given, list) and len(given) != len(pmax_mw):
        raise InputError(f"ramp_{way}_mw has {len(given)} values for {len(pmax_mw)} units")
    hourly_mw = 2 * (options.ramp_rate_fraction * pmax_mw if given is None else np.full(len(pmax_mw), given))
    if network.ramps is not None and given is None and "ramp_rate_fraction" not in options.model_fields_set:
        hourly_mw = getattr(network.ramps, f"{way}_mw")[gives_power]
    return hourly_mw * options.period_hours


@compiled
def _cost(
    output_mw: Floats,
    economic_mw: Floats,
    pmin_mw: Floats,
    segment_mw: Floats,
    segment_price: Floats,
    polynomial: Floats,
) -> Floats:
    costs = np.empty(output_mw.shape)
    for row in range(len(output_mw)):
        for unit, mean_mw in enumerate(output_mw[row]):
            runs_part_time = economic_mw[unit] > 0 and mean_mw < economic_mw[unit]
            mw = economic_mw[unit] if runs_part_time else mean_mw
            cost = 0.0
            for term in range(polynomial.shape[1]):
                cost = cost * mw + polynomial[unit, term]
            cost += segment_cost(mw - pmin_mw[unit], segment_mw[None], segment_price[None], 0, unit)
            costs[row, unit] = cost * mean_mw / mw if runs_part_time else cost
    return costs
