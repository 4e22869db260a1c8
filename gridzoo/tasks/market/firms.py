"""The firms: a fleet with ramp limits, and the segments in which they offer it."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.grid.fleet import Fleet, segment_cost
from gridzoo.tasks.market.options import MarketOptions

_MOST_COEFFICIENTS = 8
_PLANNER_CHORDS = 24  # per segment of a curved cost


@dataclass(frozen=True, eq=False, kw_only=True)
class Firms(Fleet):
    """One for each unit with pmax > 0. True cost is that of the fleet's segments, plus a polynomial in output."""

    ramp_up_mw: Floats
    ramp_down_mw: Floats
    polynomial: Floats  # (firms, terms) in $/h, highest power first. It takes in the fleet's square and fixed cost

    @classmethod
    def of(cls, units: Fleet, options: MarketOptions) -> "Firms":
        fleet = units[np.flatnonzero(units.pmax_mw > 0)]
        if options.marginal_costs is None:
            square = fleet.quadratic_cost  # of the output above pmin
            terms = [square, -2 * square * fleet.pmin_mw, square * fleet.pmin_mw**2 + fleet.cost_at_pmin]
            polynomial = np.column_stack(terms)
        else:
            polynomial = _integrals(options.marginal_costs, len(fleet))
            fleet = fleet.with_prices_scaled(np.zeros(len(fleet)))
        up_mw, down_mw = (_ramp_mw(fleet, options, name) for name in ("ramp_up_mw", "ramp_down_mw"))
        return cls(**vars(fleet), ramp_up_mw=up_mw, ramp_down_mw=down_mw, polynomial=polynomial)

    def full_range(self, count: int) -> tuple[Floats, Floats]:
        """(count, firms) each: the least and the most output when no ramp limits it."""
        return np.tile(self.pmin_mw, (count, 1)), np.tile(self.pmax_mw, (count, 1))

    def profit(self, lmp: Floats, output_mw: Floats, hours: float) -> Floats:
        """(batch, firms) in $, at (batch, buses) prices."""
        return _profit(
            lmp, output_mw, hours, self.bus, self.pmin_mw, self.segment_mw, self.segment_price, self.polynomial
        )

    def true_cost(self, output_mw: Floats) -> Floats:
        """(batch, firms) in $/h: what they would lose at a price of 0."""
        return -self.profit(np.zeros((len(output_mw), self.bus.max() + 1)), output_mw, 1.0)

    def equal_segments(self, count: int) -> tuple[Floats, Floats]:
        """(firms, count) widths, and each one's mean true marginal cost."""
        return self._chords(np.repeat(self.range_mw[:, None] / count, count, axis=1))

    def planner_segments(self) -> tuple[Floats, Floats]:
        """Segments that follow the true cost: exactly where it is piecewise linear, and by fine chords if not."""
        return self._chords(self.in_chords(_PLANNER_CHORDS if self.polynomial[:, :-2].any() else 1).segment_mw)

    def _chords(self, width_mw: Floats) -> tuple[Floats, Floats]:
        start_mw = self.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
        span_mw = np.maximum(width_mw, 1e-3)  # a segment of no width costs what the next kilowatt would
        rise = self.true_cost((start_mw + span_mw).T.copy()) - self.true_cost(start_mw.T.copy())
        price = (rise.T / span_mw).round(7)
        if (np.diff(price) < -1e-5).any():
            raise InputError("marginal_costs must not fall as output rises")
        return width_mw, np.ascontiguousarray(np.maximum.accumulate(price, axis=1))


def _integrals(marginal_costs: list[list[float]], n_firms: int) -> Floats:
    if len(marginal_costs) != n_firms or not all(0 < len(row) <= _MOST_COEFFICIENTS for row in marginal_costs):
        raise InputError(
            f"marginal_costs must hold 1 to {_MOST_COEFFICIENTS} coefficients for each of the {n_firms} firms"
        )
    longest = max(map(len, marginal_costs))
    return np.array([np.polyint(np.pad(row, (longest - len(row), 0))) for row in marginal_costs])


def _ramp_mw(fleet: Fleet, options: MarketOptions, name: str) -> Floats:
    given = getattr(options, name)
    if isinstance(given, list) and len(given) != len(fleet):
        raise InputError(f"{name} has {len(given)} values for {len(fleet)} firms")
    return options.ramp_rate_fraction * fleet.pmax_mw if given is None else np.full(len(fleet), given)


@compiled
def _profit(
    lmp: Floats,
    output_mw: Floats,
    hours: float,
    bus: Ints,
    pmin_mw: Floats,
    segment_mw: Floats,
    segment_price: Floats,
    polynomial: Floats,
) -> Floats:
    profit = np.empty(output_mw.shape)
    for row in range(len(output_mw)):
        for firm, mw in enumerate(output_mw[row]):
            cost = 0.0
            for term in range(polynomial.shape[1]):
                cost = cost * mw + polynomial[firm, term]
            cost += segment_cost(mw - pmin_mw[firm], segment_mw[None], segment_price[None], 0, firm)
            profit[row, firm] = hours * (lmp[row, bus[firm]] * mw - cost)
    return profit
