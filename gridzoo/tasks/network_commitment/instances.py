"""The options, the days that they give, and a day as JSON."""

import datetime
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.data.cases.loading import BUNDLED_CASES, load_case
from gridzoo.data.profiles.loading import BUNDLED_PROFILES
from gridzoo.grid.series import Series, Varying
from gridzoo.tasks.base import Instance, NamesFile, Options
from gridzoo.tasks.network_commitment.case import playable
from gridzoo.tasks.network_commitment.dynamics import DayState
from gridzoo.tasks.network_commitment.system import System
from gridzoo.tasks.network_days import HOURS, NetworkDays

DEFAULT_CASE = "rts_gmlc"
_HARD_LINE_SHARE = 0.8  # of each limit
_HARD_TRIP_CHANCE = 0.04  # for each thermal unit, in a day
_LARGEST_MW = 1e7
_ROUNDING_MW = 1e-6  # an hour's mean of its parts may pass the largest of them


class NetworkCommitmentOptions(Options):
    case: Annotated[Any, NamesFile(BUNDLED_CASES)] = DEFAULT_CASE  # or a `Network`
    profile: Annotated[Any, NamesFile(BUNDLED_PROFILES)] = None  # or a data frame, for a case with no series
    area: str | None = Field(default=None, coerce_numbers_to_str=True)
    timezone: str | None = None
    score: bool = False  # work out the bound of a day that is not a stored test day

    @property
    def is_default_case(self) -> bool:
        return self.case is None or (isinstance(self.case, str) and self.case == DEFAULT_CASE)


class DayInstance(Schema):
    """Each table has a row for each hour. Availability is that of the units whose maximum varies."""

    date: datetime.date
    load_mw: list[list[float]]
    available_mw: list[list[float]]
    forecast_load_mw: list[list[float]]
    forecast_available_mw: list[list[float]]
    trip_hours: dict[str, Annotated[int, Field(ge=0, lt=HOURS)]] = Field(default={})  # by a thermal unit's name


def system_for(options: NetworkCommitmentOptions) -> System:
    network = playable(load_case(DEFAULT_CASE if options.is_default_case else options.case))
    is_hard = options.difficulty == "hard"
    if is_hard:
        network = network.with_limits_scaled(_HARD_LINE_SHARE)
    days = NetworkDays(network, options.split, options.profile, options.area, options.timezone)
    return System(days, options.solver, has_true_forecasts=options.difficulty == "easy", has_trips=is_hard)


def start_of(system: System, day: Ints, draws: Draws | None = None) -> DayState:
    """With no `draws`, a day's trips follow from its date, so that it is the same day for every policy and seed."""
    trip_hour = np.full((len(day), len(system.thermal)), HOURS)
    if system.has_trips:
        draws = draws or Draws.named("trips", len(day)).branch(system.days.date[day].astype(np.int64).view(np.uint64))
        luck = draws.uniform(0, 1, len(system.thermal))
        trip_hour = np.minimum((HOURS * luck / _HARD_TRIP_CHANCE).astype(np.int64), HOURS)
    return DayState.at_midnight(system, day, trip_hour)


def instance_of(state: DayState) -> Instance:
    system = state.system
    day = int(state.day[0])
    trips = zip(thermal_names(system), state.trip_hour[0].tolist(), strict=True)
    return {
        "date": str(system.days.date[day]),
        **{name: table.tolist() for name, table in _tables(system, day).items()},
        "trip_hours": {name: hour for name, hour in trips if hour < HOURS},
    }


def state_of(instance: Instance, system: System) -> DayState:
    """On the system's network. One of its own days keeps whatever is stored for it."""
    given = validated(DayInstance, instance, "instance")
    tables = {name: _checked(name, getattr(given, name), like.shape) for name, like in _tables(system, 0).items()}
    most_mw = system.network.fleet.pmax_mw[system.renewable] + _ROUNDING_MW
    for name in ("available_mw", "forecast_available_mw"):
        if ((tables[name] < 0) | (tables[name] > most_mw)).any():
            raise InputError(f"instance: {name} must lie between 0 and each unit's maximum")
    names = thermal_names(system)
    for name in given.trip_hours.keys() - set(names):
        raise unknown_name("thermal unit", name, names)
    trip_hour = np.array([[given.trip_hours.get(name, HOURS) for name in names]])
    for day in np.flatnonzero(system.days.date == np.datetime64(given.date)).tolist():
        if all(np.array_equal(tables[name], table) for name, table in _tables(system, day).items()):
            return DayState.at_midnight(system, np.array([day]), trip_hour)
    return DayState.at_midnight(_of_one_day(system, given.date, tables), np.array([0]), trip_hour)


def thermal_names(system: System) -> list[str]:
    return system.network.ids("units")[system.thermal].astype(str).tolist()


def _tables(system: System, day: int) -> dict[str, Floats]:
    return {
        "load_mw": system.load_mw(day),
        "available_mw": system.available_mw(day)[:, system.renewable],
        "forecast_load_mw": system.load_mw(day, forecast=True),
        "forecast_available_mw": system.available_mw(day, forecast=True)[:, system.renewable],
    }


def _checked(name: str, rows: list[list[float]], shape: tuple[int, ...]) -> Floats:
    if list(map(len, rows)) != [shape[1]] * HOURS:
        raise InputError(f"instance: {name} must have {HOURS} rows of {shape[1]} numbers")
    if (np.abs(rows) > _LARGEST_MW).any():
        raise InputError(f"instance: {name} is past the limit of {_LARGEST_MW:,.0f} MW")
    return np.array(rows)


def _of_one_day(system: System, date: datetime.date, tables: dict[str, Floats]) -> System:
    def varying(prefix: str) -> dict[str, Varying]:
        return {
            "load_mw": Varying.of_columns(tables[f"{prefix}load_mw"], np.arange(system.network.n_buses)),
            "pmax_mw": Varying.of_columns(tables[f"{prefix}available_mw"], system.renewable),
        }

    time = np.datetime64(date, "s") + np.arange(HOURS) * np.timedelta64(1, "h")
    series = Series(time, np.ones(HOURS), np.ones(HOURS), varying(""), varying("forecast_"))
    days = NetworkDays(replace(system.network, series=series), "train")
    return System(days, system.solver, has_true_forecasts=False, has_trips=False, origin=system)
