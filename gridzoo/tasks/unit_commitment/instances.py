"""Where days come from: drawn from RTS-GMLC's fleet and real weather, or listed in a file of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints, concatenate
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.paths import user_path
from gridzoo.core.rows import largest, pick, place, total
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.splits import days_in_split
from gridzoo.grid.plants import Battery, Plants, fleet_of_curves
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.unit_commitment.day import (
    DEMAND,
    HOURS,
    N_UNITS,
    NEVER,
    RENEWABLES,
    STEP_HOURS,
    CommitmentDay,
    DayLabels,
    price_fields,
)
from gridzoo.tasks.unit_commitment.dynamics import CommitmentState, Operation
from gridzoo.tasks.unit_commitment.options import CommitmentOptions
from gridzoo.tasks.unit_commitment.rows import (
    FIXED_DAYS_FILE,
    Reference,
    Row,
    day_of,
    instance_key,
    instance_of,
    read_rows,
)
from gridzoo.tasks.unit_commitment.weather import load_weather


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
_LARGE_MW = 150  # only such units trip
_BEFORE_PEAK_CHANCE = 0.8
_BEFORE_PEAK_HOURS = 6
_BATTERY_SHARE = 0.06  # of the fleet's capacity
_BATTERY_HOURS = 4


class RandomDays:
    """A fleet drawn from RTS-GMLC, real weather scaled to it, and random trips."""

    def __init__(self, options: CommitmentOptions) -> None:
        self._difficulty = options.difficulty
        self.weather = load_weather(options.profile, options.area, options.timezone, options.split)
        area = (options.area or "own profile") if options.has_own_profile else "RTS-GMLC"
        self._labels = np.array([DayLabels(area, str(date), _UNIT_IDS, _UNIT_KINDS) for date in self.weather.date])
        with np.load(DATA_FOLDER / "rts_gmlc_plants.npz") as table:
            fleet = fleet_of_curves(table["curve"])
            of_kind = [np.isin(fleet.pmax_mw, kind.sizes_mw) for kind in _KINDS.values()]
            self._pool = Plants(
                fleet,
                ramp_mw=table["ramp_up_limit"],
                start_cap_mw=table["ramp_startup_limit"],
                stop_cap_mw=table["ramp_shutdown_limit"],
                min_up_hours=table["time_up_minimum"],
                min_down_hours=table["time_down_minimum"],
                lead_hours=np.select(of_kind, [kind.lead_hours for kind in _KINDS.values()]),
                startup_cost=table["startup_cost"],
            )
        largest_first = np.lexsort((self._pool.full_load_price, -fleet.pmax_mw))
        self._of_kind = [largest_first[is_of_kind[largest_first]] for is_of_kind in of_kind]

    def draw(self, draws: Draws, date: Ints | None = None) -> CommitmentDay:
        """On random dates, or on those at the positions `date`."""
        drawn_date = draws.integers(0, len(self.weather.date) - 1)  # in either case, so that the later draws are alike
        date = drawn_date if date is None else date
        units = [
            pool[np.sort(largest(draws.uniform(0, 1, len(pool)), kind.count, 0.0))]
            for pool, kind in zip(self._of_kind, _KINDS.values(), strict=True)
        ]
        plants = self._pool[np.hstack(units)]
        prices = price_fields(plants)
        capacity_mw = total(plants.fleet.pmax_mw)
        day_ahead = self.weather.day_ahead[date]
        net = day_ahead[:, DEMAND] - day_ahead[:, RENEWABLES]
        scale = (_PEAK_SHARE[self._difficulty] * capacity_mw / net.max(axis=1))[:, None, None]
        is_on, output_mw = _at_midnight(plants, prices["merit_order"], prices["full_load_price"], scale[:, 0] * net)
        battery_mw = _BATTERY_SHARE * capacity_mw
        return CommitmentDay(
            labels=self._labels[date],
            plants=plants,
            battery=Battery(
                battery_mw.round(), (_BATTERY_HOURS * battery_mw).round(), efficiency=np.full(len(draws), 0.96)
            ),
            initial_charge=np.full(len(draws), 0.5),
            initially_on=is_on,
            initial_output_mw=output_mw,
            day_ahead_mw=(scale * day_ahead).round(1),
            actual_mw=(scale * self.weather.actual[date]).round(1),
            trip_hour=self._trip_hours(draws, plants, net.argmax(axis=1)),
            blends_forecast=np.zeros(len(draws), dtype=bool),
            **prices,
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
    fleet = plants.fleet
    is_base = plants.min_down_hours > HOURS
    order = np.where(is_base, 0, price).argsort(axis=1, kind="stable")
    sizes_mw = pick(fleet.pmax_mw, order)
    cheaper_mw = place(sizes_mw.cumsum(axis=1) - sizes_mw, order)
    is_on = is_base | (cheaper_mw < (net_mw[:, :STEP_HOURS].max(axis=1) + fleet.pmax_mw.max(axis=1))[:, None])
    open_mw = fleet.segment_mw * is_on[..., None]
    output_mw, _ = fill_in_order(merit_order, fleet.pmin_mw * is_on, open_mw, fleet.bus, net_mw[:, :1].copy())
    return is_on, output_mw.round(2)


class ListedDays:
    """The rows of a file, by id, and their days at midnight."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = {row.id: row for row in rows}
        self.starts = start_of(concatenate([day_of(row.world) for row in rows]), [row.reference for row in rows])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def reference_of(self, day: CommitmentDay) -> Reference | None:
        return self._references.get(instance_key(instance_of(day)))

    @cached_property
    def _references(self) -> dict[str, Reference | None]:
        return {instance_key(instance_of(start.day)): start.reference[0] for start in self.starts.split()}


@cache
def fixed_days() -> ListedDays:
    return ListedDays(read_rows(FIXED_DAYS_FILE))


def listed_days(options: CommitmentOptions) -> ListedDays | None:
    """Those that the options ask for, or None if days are drawn."""
    if not options.rows_file:
        return fixed_days() if options.split == "test" and not options.has_own_profile else None
    rows = read_rows(user_path(options.rows_file))
    if options.divides_rows:
        dates = np.array([row.world.date or row.id for row in rows])
        rows = list(compress(rows, days_in_split(dates, options.split, str(options.rows_file))))
    unscored = [row.id for row in rows if row.reference is None]
    if 0 < len(unscored) < len(rows) and not options.score:
        raise InputError(
            f"{options.rows_file}: only some rows have a reference, and {unscored[0]} has none: pass score=True"
        )
    return ListedDays(rows)


def start_of(days: CommitmentDay, references: Sequence[Reference | None]) -> CommitmentState:
    return CommitmentState(days, Operation.at_midnight(days), np.fromiter(references, dtype=object))
