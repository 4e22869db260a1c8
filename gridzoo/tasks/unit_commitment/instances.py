"""Our own days: a fleet drawn from RTS-GMLC, real weather scaled to it, and random trips."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.rows import largest, pick, place, total
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.grid.plants import Battery, Plants, fleet_of_curves
from gridzoo.tasks.base import Difficulty
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.unit_commitment.day import (
    DEMAND,
    HOURS,
    N_UNITS,
    NEVER,
    RENEWABLES,
    STEP_HOURS,
    Day,
    Labels,
    price_orders,
)
from gridzoo.tasks.unit_commitment.weather import Weather


@dataclass(frozen=True)
class _Kind:
    count: int
    lead_hours: int
    sizes_mw: tuple[int, ...]  # the pmax of each type of RTS-GMLC unit that is of this kind


_KINDS = {
    "nuclear": _Kind(1, 8, (400,)),
    "coal": _Kind(2, 6, (350,)),
    "cc": _Kind(3, 3, (355,)),
    "steam": _Kind(4, 4, (155, 76)),
    "ct": _Kind(7, 1, (55, 20, 12)),
}
_UNIT_KINDS = tuple(name for name, kind in _KINDS.items() for _ in range(kind.count))
_UNIT_IDS = tuple(f"{kind.upper()}{number:02}" for number, kind in enumerate(_UNIT_KINDS, 1))
_PEAK_SHARE = {"easy": 0.75, "medium": 0.85, "hard": 0.90}  # the forecast's peak net load, over capacity
_TRIP_CHANCES = {"easy": (0.5, 0.5, 0.0), "medium": (0.1, 0.5, 0.4), "hard": (0.0, 0.4, 0.6)}  # of 0, 1 and 2
_LARGE_MW = 150
_BEFORE_PEAK_CHANCE, _BEFORE_PEAK_HOURS = 0.8, 6
_BATTERY_SHARE, _BATTERY_HOURS, _BATTERY_EFFICIENCY = 0.06, 4, 0.96


class RandomDays:
    def __init__(self, weather: Weather, area: str, difficulty: Difficulty) -> None:
        self._weather, self._difficulty, self.n_dates = weather, difficulty, len(weather.date)
        self._labels = np.array([Labels(area, str(date), _UNIT_IDS, _UNIT_KINDS) for date in weather.date])
        with np.load(DATA_FOLDER / "rts_gmlc_plants.npz") as table:
            fleet = fleet_of_curves(table["curve"])
            of_kind = [np.isin(fleet.pmax_mw, kind.sizes_mw) for kind in _KINDS.values()]
            limits = table["ramp_up_limit"], table["ramp_startup_limit"], table["ramp_shutdown_limit"]
            times = table["time_up_minimum"], table["time_down_minimum"]
            lead_hours = np.select(of_kind, [kind.lead_hours for kind in _KINDS.values()])
            self._pool = Plants(fleet, *limits, *times, lead_hours, table["startup_cost"])
        largest_first = np.lexsort((self._pool.full_load_price, -fleet.pmax_mw))
        self._of_kind = [largest_first[is_of_kind[largest_first]] for is_of_kind in of_kind]

    def draw(self, draws: Draws, date: Ints | None = None) -> Day:
        """On random dates, or on those at the positions `date`."""
        drawn_date, count = draws.integers(0, self.n_dates - 1), len(draws)
        date = drawn_date if date is None else date
        units = np.hstack(
            [
                pool[np.sort(largest(draws.uniform(0, 1, len(pool)), kind.count, 0.0))]
                for pool, kind in zip(self._of_kind, _KINDS.values(), strict=True)
            ]
        )
        plants, day_ahead = self._pool[units], self._weather.day_ahead[date]
        capacity_mw, net = total(plants.fleet.pmax_mw), day_ahead[:, DEMAND] - day_ahead[:, RENEWABLES]
        scale = (_PEAK_SHARE[self._difficulty] * capacity_mw / net.max(axis=1))[:, None, None]
        day_ahead_mw, actual_mw = (scale * day_ahead).round(1), (scale * self._weather.actual[date]).round(1)
        battery_mw, orders = _BATTERY_SHARE * capacity_mw, price_orders(plants)
        is_on, output_mw = _at_midnight(plants, orders[0], orders[1], scale[:, 0] * net)
        return Day(
            self._labels[date],
            plants,
            Battery(battery_mw.round(), (_BATTERY_HOURS * battery_mw).round(), np.full(count, _BATTERY_EFFICIENCY)),
            np.full(count, 0.5),
            is_on,
            output_mw,
            day_ahead_mw,
            actual_mw,
            self._trip_hours(draws, plants, net.argmax(axis=1)),
            np.zeros(count, dtype=bool),
            *orders,
        )

    def _trip_hours(self, draws: Draws, plants: Plants, peak_hour: Ints) -> Ints:
        n_trips = np.searchsorted(np.cumsum(_TRIP_CHANCES[self._difficulty]), draws.uniform(0, 1, 1), side="right")
        units = largest(draws.uniform(0, 1, N_UNITS) + (plants.fleet.pmax_mw >= _LARGE_MW), 2, 0.0)
        before_peak = peak_hour[:, None] - draws.integers(1, _BEFORE_PEAK_HOURS, 2)
        is_before_peak = (draws.uniform(0, 1, 2) < _BEFORE_PEAK_CHANCE) & (before_peak > 0)
        hours = np.where(is_before_peak, before_peak, draws.integers(1, HOURS - 1, 2))
        trip_hour = np.full((len(draws), N_UNITS), NEVER)
        np.put_along_axis(trip_hour, units, np.where(np.arange(2) < n_trips, hours, NEVER), axis=1)
        return trip_hour


def _at_midnight(plants: Plants, merit_order: Ints, price: Floats, net_mw: Floats) -> tuple[Bools, Floats]:
    """Nuclear and coal run, and then the cheapest units, until they cover the first step's forecast and the loss of
    the largest. They share the first hour's forecast in merit order."""
    fleet, is_base = plants.fleet, plants.min_down_hours > HOURS
    order = np.where(is_base, 0, price).argsort(axis=1, kind="stable")
    sizes_mw = pick(fleet.pmax_mw, order)
    cheaper_mw = place(sizes_mw.cumsum(axis=1) - sizes_mw, order)
    is_on = is_base | (cheaper_mw < (net_mw[:, :STEP_HOURS].max(axis=1) + fleet.pmax_mw.max(axis=1))[:, None])
    ranges_mw = fleet.pmin_mw * is_on, fleet.segment_mw * is_on[..., None]
    return is_on, fill_in_order(merit_order, *ranges_mw, fleet.bus, net_mw[:, :1].copy())[0].round(2)
