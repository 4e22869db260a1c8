"""The firms: a fleet with ramp limits, and the segments in which they offer it."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.market.options import MarketOptions

_MOST_COEFFICIENTS = 8
_PLANNER_CHORDS = 24  # per segment of a curved cost


@dataclass(frozen=True, eq=False, kw_only=True)
class Firms(Fleet):
    """One for each unit with pmax > 0."""

    ramp_up_mw: Floats
    ramp_down_mw: Floats
    polynomial: Floats | None  # (terms, firms) in $/h, highest power first: the option's cost, in place of the fleet's

    @classmethod
    def of(cls, units: Fleet, options: MarketOptions) -> "Firms":
        fleet = units[np.flatnonzero(units.pmax_mw > 0)]
        return cls(
            **vars(fleet),
            polynomial=None if options.marginal_costs is None else _integrals(options.marginal_costs, len(fleet)),
            ramp_up_mw=_ramp_mw(fleet, options, "ramp_up_mw"),
            ramp_down_mw=_ramp_mw(fleet, options, "ramp_down_mw"),
        )

    def full_range(self, count: int) -> tuple[Floats, Floats]:
        """(count, firms) each: the least and the most output when no ramp limits it."""
        return np.tile(self.pmin_mw, (count, 1)), np.tile(self.pmax_mw, (count, 1))

    def true_cost(self, output_mw: Floats) -> Floats:
        """(batch, firms) in $/h."""
        return self.unit_cost(output_mw) if self.polynomial is None else np.polyval(self.polynomial, output_mw)

    def equal_segments(self, count: int) -> tuple[Floats, Floats]:
        """(firms, count) widths, and each one's mean true marginal cost."""
        return self._chords(np.repeat(self.range_mw[:, None] / count, count, axis=1))

    def planner_segments(self) -> tuple[Floats, Floats]:
        """Segments that follow the true cost: exactly where it is piecewise linear, and by fine chords if not."""
        is_curved = self.is_curved if self.polynomial is None else self.polynomial[:-2].any()
        return self._chords(self.in_chords(_PLANNER_CHORDS if is_curved else 1).segment_mw)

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
    return np.column_stack([np.polyint(np.pad(row, (longest - len(row), 0))) for row in marginal_costs])


def _ramp_mw(fleet: Fleet, options: MarketOptions, name: str) -> Floats:
    given = getattr(options, name)
    if isinstance(given, list) and len(given) != len(fleet):
        raise InputError(f"{name} has {len(given)} values for {len(fleet)} firms")
    return options.ramp_rate_fraction * fleet.pmax_mw if given is None else np.full(len(fleet), given)
