"""Generated days for MultiperiodDispatch: cheap units are slow, and the load climbs faster than they can."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.sampling import tiered_prices

MAX_UNITS = 5
# By tier (base, mid, peak), the least and most pmin and ramp, as shares of pmax.
_PMIN_SHARE = np.array([[0.35, 0.25, 0.00], [0.50, 0.40, 0.15]])
_RAMP_SHARE = np.array([[0.05, 0.15, 0.50], [0.15, 0.35, 1.00]])


@dataclass(frozen=True)
class RampDays:
    """Ranges include both ends. K is the fleet's capacity."""

    periods: tuple[int, int]
    max_periods: int
    flat_chance: float
    climb: tuple[float, float]  # per period, of the fleet's ramp
    peaks: int = 1

    def draw(self, draws: Draws) -> tuple[Fleet, Floats, Floats, Ints]:
        """The units, their ramps, the load (its last value repeats as padding) and the number of periods."""
        fleet, ramp_mw = _random_units(draws)
        periods, capacity_mw = draws.integers(*self.periods), total(fleet.pmax_mw)[:, None]
        period = np.minimum(np.arange(self.max_periods), periods[:, None] - 1)
        share = self._load_share(draws, period, periods[:, None], total(ramp_mw)[:, None] / capacity_mw)
        share = np.where(draws.uniform(0, 1, 1) < self.flat_chance, draws.uniform(0.5, 0.7, 1), share)
        noise = np.take_along_axis(draws.uniform(0.98, 1.02, self.max_periods), period, axis=1)
        load_mw = (share * noise * capacity_mw).clip(1.05 * total(fleet.pmin_mw)[:, None], 0.95 * capacity_mw)
        return fleet, ramp_mw, load_mw.round(1), periods

    def _load_share(self, draws: Draws, period: Ints, periods: Ints, fleet_ramp: Floats) -> Floats:
        """Of K. Each peak has an equal part of the day: a valley, a climb, a hold, and an easing to its end."""
        length = periods // self.peaks
        share = level = draws.uniform(0.32, 0.45, 1)
        for peak in range(self.peaks):
            time, climb_periods = period - peak * length, draws.integers(1, 2, 1)
            valley_end = draws.integers(0, length // 3, 1)
            rise = draws.uniform(*self.climb, 1) * fleet_ramp
            top = np.minimum(level + rise * climb_periods, draws.uniform(0.80, 0.95, 1))
            hold_end = valley_end + climb_periods + 1
            end = np.minimum(draws.uniform(0.55, 0.70, 1), top)
            easing = ((time - hold_end) / np.maximum(length - 1 - hold_end, 2)).clip(0, 1)
            climbing = np.minimum(level + rise * (time - valley_end).clip(0), top)
            share, level = np.where(time >= 0, climbing + easing * (end - top), share), end
        return share


def _random_units(draws: Draws) -> tuple[Fleet, Floats]:
    n_units = draws.integers(3, MAX_UNITS, 1)
    present, price = np.arange(MAX_UNITS) < n_units, tiered_prices(draws, MAX_UNITS)
    # Some unit must be fast, so a fleet with no peaker turns one of its units into one.
    has_peaker = total(present & (price >= 70))[:, None] > 0
    is_turned = ~has_peaker & (np.arange(MAX_UNITS) == draws.integers(0, n_units - 1, 1))
    price = np.where(is_turned, draws.uniform(70, 130, 1).round(2), price)
    tier = (price >= 35).astype(np.int64) + (price >= 70)

    def share_of_pmax(shares: Floats) -> Floats:
        low, high = shares[0][tier], shares[1][tier]
        return (pmax_mw * (low + (high - low) * draws.uniform(0, 1, MAX_UNITS))).round(1)

    pmax_mw = draws.uniform(50, 300, MAX_UNITS).round(1)
    fleet = Fleet.at_flat_prices(np.zeros_like(tier), present, share_of_pmax(_PMIN_SHARE), pmax_mw, price)
    return fleet, share_of_pmax(_RAMP_SHARE) * present
