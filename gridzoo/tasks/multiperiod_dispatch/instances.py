"""Days, generated or given. In a generated one, cheap units are slow, and the load climbs faster than they can."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.problems.ramping import optimal_schedule
from gridzoo.tasks.base import Instance
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingDay, RampingState
from gridzoo.tasks.multiperiod_dispatch.options import RampOptions
from gridzoo.tasks.sampling import tiered_prices
from gridzoo.tasks.set_points import cheapest_first, dearest_price
from gridzoo.tasks.unit_format import Number, Offer, Unit, describe_fleet, read_fleet

MAX_UNITS = 5
MAX_SCHEDULE_ENTRIES = 3000  # periods x units of a given instance, whose LP is dense
_USUAL_COST_SHARE = 0.45  # an average period's cost, over that of the whole fleet at its maximum
# By tier (base, mid, peak), the least and most pmin and ramp, as shares of pmax.
_PMIN_SHARE = np.array([[0.35, 0.25, 0.00], [0.50, 0.40, 0.15]])
_RAMP_SHARE = np.array([[0.05, 0.15, 0.50], [0.15, 0.35, 1.00]])


class RampingUnit(Schema):
    name: str
    cost: Number
    p_min: Number
    p_max: Number
    ramp: Number = Field(ge=0)


class RampingInstance(Schema):
    periods: int = Field(ge=1)
    units: list[RampingUnit] = Field(min_length=1)
    loads_mw: list[Number]
    forecasts_mw: list[list[Number]] | None = None  # row t: the loads of all periods, as forecast in period t


@dataclass(frozen=True)
class LoadShapes:
    """Ranges include both ends. K is the fleet's capacity."""

    periods: tuple[int, int]
    max_periods: int
    flat_chance: float
    climb: tuple[float, float]  # per period, of the fleet's ramp
    peaks: int = 1

    def draw(self, options: RampOptions, draws: Draws) -> RampingDay:
        """The last load repeats as padding."""
        fleet, ramp_mw = _random_units(draws)
        periods = draws.integers(*self.periods)
        capacity_mw = total(fleet.pmax_mw)[:, None]
        period = np.minimum(np.arange(self.max_periods), periods[:, None] - 1)
        share = self._load_share(draws, period, periods[:, None], total(ramp_mw)[:, None] / capacity_mw)
        share = np.where(draws.uniform(0, 1, 1) < self.flat_chance, draws.uniform(0.5, 0.7, 1), share)
        noise = np.take_along_axis(draws.uniform(0.98, 1.02, self.max_periods), period, axis=1)
        load_mw = (share * noise * capacity_mw).clip(1.05 * total(fleet.pmin_mw)[:, None], 0.95 * capacity_mw).round(1)
        return _solved(options, fleet, ramp_mw, load_mw, periods, _seen_load_mw(options, load_mw, draws))

    def _load_share(self, draws: Draws, period: Ints, periods: Ints, fleet_ramp: Floats) -> Floats:
        """Of K. Each peak has an equal part of the day: a valley, a climb, a hold, and an easing to its end."""
        length = periods // self.peaks
        share = level = draws.uniform(0.32, 0.45, 1)
        for peak in range(self.peaks):
            time = period - peak * length
            climb_periods = draws.integers(1, 2, 1)
            valley_end = draws.integers(0, length // 3, 1)
            rise = draws.uniform(*self.climb, 1) * fleet_ramp
            top = np.minimum(level + rise * climb_periods, draws.uniform(0.80, 0.95, 1))
            hold_end = valley_end + climb_periods + 1
            end = np.minimum(draws.uniform(0.55, 0.70, 1), top)
            easing = ((time - hold_end) / np.maximum(length - 1 - hold_end, 2)).clip(0, 1)
            climbing = np.minimum(level + rise * (time - valley_end).clip(0), top)
            share = np.where(time >= 0, climbing + easing * (end - top), share)
            level = end
        return share


LOAD_SHAPES = {
    "easy": LoadShapes(periods=(4, 5), max_periods=8, flat_chance=0.5, climb=(0.3, 0.6)),
    "medium": LoadShapes(periods=(5, 8), max_periods=8, flat_chance=0.25, climb=(0.55, 0.95)),
    "hard": LoadShapes(periods=(24, 24), max_periods=24, flat_chance=0.0, climb=(0.7, 0.95), peaks=2),
}


def _random_units(draws: Draws) -> tuple[Fleet, Floats]:
    n_units = draws.integers(3, MAX_UNITS, 1)
    present = np.arange(MAX_UNITS) < n_units
    price = tiered_prices(draws, MAX_UNITS)
    # Some unit must be fast, so a fleet with no peaker turns one of its units into one.
    has_peaker = total(present & (price >= 70))[:, None] > 0
    is_turned = ~has_peaker & (np.arange(MAX_UNITS) == draws.integers(0, n_units - 1, 1))
    price = np.where(is_turned, draws.uniform(70, 130, 1).round(2), price)
    tier = (price >= 35).astype(np.int64) + (price >= 70)

    def share_of_pmax(shares: Floats) -> Floats:
        low, high = shares[:, tier]
        return (pmax_mw * (low + (high - low) * draws.uniform(0, 1, MAX_UNITS))).round(1)

    pmax_mw = draws.uniform(50, 300, MAX_UNITS).round(1)
    fleet = Fleet.at_flat_prices(np.zeros_like(tier), present, share_of_pmax(_PMIN_SHARE), pmax_mw, price)
    return fleet, share_of_pmax(_RAMP_SHARE) * present


def _seen_load_mw(options: RampOptions, load_mw: Floats, draws: Draws) -> Floats:
    """Each period brings a new forecast, with errors of its own, so memory of the earlier ones helps."""
    if options.forecast_noise == 0:
        return load_mw[:, None].copy()
    reach = np.sqrt(3) * options.forecast_noise  # of a uniform error with that standard deviation
    error = np.triu(draws.uniform(-reach, reach, load_mw.shape[1], load_mw.shape[1]), 1)
    return np.where(error == 0, load_mw[:, None], (load_mw[:, None] * (1 + error)).round(1))


def _solved(
    options: RampOptions, fleet: Fleet, ramp_mw: Floats, load_mw: Floats, periods: Ints, seen_load_mw: Floats
) -> RampingDay:
    optimal_mw = optimal_schedule(fleet, ramp_mw, load_mw, periods, options.solver)
    price = fleet.segment_price[..., 0].copy()
    is_real = np.arange(load_mw.shape[1]) < periods[:, None]
    return RampingDay(
        periods,
        load_mw,
        seen_load_mw,
        fleet,
        price,
        ramp_mw,
        order=cheapest_first(fleet),
        penalty_price=2 * periods * dearest_price(fleet),
        usual_cost=np.maximum(periods * total(price * fleet.pmax_mw) * _USUAL_COST_SHARE, 1.0),
        optimal_mw=optimal_mw,
        optimal_cost=total(np.einsum("btu,bu->bt", optimal_mw, price) * is_real),
    )


def read(options: RampOptions, instance: Instance, draws: Draws) -> RampingState:
    given = validated(RampingInstance, instance, "instance")
    periods = given.periods
    if len(given.loads_mw) != periods:
        raise InputError(f"instance: loads_mw has {len(given.loads_mw)} values for {periods} periods")
    if periods * max(len(given.units), MAX_UNITS) > MAX_SCHEDULE_ENTRIES:
        raise InputError(f"instance: periods x units passes the limit of {MAX_SCHEDULE_ENTRIES:,}")
    fleet = read_fleet([Unit(0, unit.p_min, unit.p_max, unit.cost, Offer()) for unit in given.units], MAX_UNITS, 1)
    ramp_mw = np.zeros(fleet.pmax_mw.shape)
    ramp_mw[fleet.present] = [unit.ramp for unit in given.units]
    padding = max(LOAD_SHAPES[options.difficulty].max_periods - periods, 0)
    load_mw = np.pad(given.loads_mw, (0, padding), mode="edge")[None]
    seen_load_mw = _seen_load_mw(options, load_mw, draws)
    if given.forecasts_mw is not None and options.forecast_noise > 0:
        if [len(row) for row in given.forecasts_mw] != [periods] * periods:
            raise InputError(f"instance: forecasts_mw must be {periods} lists of {periods} numbers")
        forecast_mw = np.pad(given.forecasts_mw, (0, padding), mode="edge")
        seen_load_mw = np.where(np.tri(len(forecast_mw), dtype=bool), load_mw, forecast_mw)[None]
    day = _solved(options, fleet, ramp_mw, load_mw, np.array([periods]), seen_load_mw)
    if np.isnan(day.optimal_cost[0]):
        raise InputError("instance: no dispatch follows the load within the units' ranges and ramps")
    return RampingState.at_start(day, tuple(unit.name for unit in given.units), options.observation == "features")


def describe(options: RampOptions, state: RampingState) -> Instance:
    day = state.day
    periods = int(day.periods[0])
    units = zip(state.names, describe_fleet(day.fleet, "cost", "p_min", "p_max"), day.ramp_mw[0].tolist(), strict=False)
    instance = {
        "periods": periods,
        "units": [{"name": name, **unit, "ramp": ramp_mw} for name, unit, ramp_mw in units],
        "loads_mw": day.load_mw[0, :periods].tolist(),
    }
    if options.forecast_noise > 0:
        instance["forecasts_mw"] = day.seen_load_mw[0, :periods, :periods].tolist()
    return instance
