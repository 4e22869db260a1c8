"""Days of 24 hours on a network, as they were and as they were forecast: from its own series, or from a profile."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.profiles.loading import load_profile
from gridzoo.data.splits import Split, days_in_split
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.network import Network
from gridzoo.grid.ramps import Ramps
from gridzoo.grid.series import Series, Varying

HOURS = 24
DEFAULT_PROFILE = "rts_gmlc"  # the bundled one that has real forecasts
_LEAST_DAYS_TO_SPLIT = 3
_HOUR = np.timedelta64(1, "h")

# The default ramp per hour, as a share of a unit's maximum, by the share of all capacity that is cheaper than it.
_CHEAPER_SHARES = [0.0, 0.4, 0.8, 1.0]
_RAMP_SHARES = [0.05, 0.15, 0.35, 1.0]


class NetworkDays:
    """A day is a number, so a batch of them is one array of integers, and the year is held once, in `network`.

    A case with no series follows `profile`: every bus's load is its own times the demand, with the highest demand at
    `peak` times the case's load. What has no forecast is known exactly.

    Periods shorter than an hour are averaged, longer ones are repeated, and each hour's cost counts once. A day runs
    from midnight or, if the series has no such whole day, from its first period. Under three days cannot be split,
    so every split then has them all.
    """

    def __init__(
        self,
        case: Network,
        split: Split,
        profile: Any = None,
        area: str | None = None,
        timezone: str | None = None,
        peak: float = 1.0,
    ) -> None:
        if case.series is None:
            series = _of_profile(peak * case.load_mw, DEFAULT_PROFILE if profile is None else profile, area, timezone)
        elif profile is None and area is None and timezone is None:
            series = case.series
        else:
            raise InputError(f"{case.name} has series of its own, so it takes no profile: `at(period)` drops them")
        series = _hourly(series, case.name)
        first_hour, every_date = _day_starts(series.time, case.name)
        kept = (first_hour[:, None] + np.arange(HOURS)).ravel()
        self.network = replace(case, series=_in_hours(series, series.time[kept], kept[:, None]))
        self.date = every_date[first_hour]  # (all days,). A series with no times counts from 1970-01-01
        self.has_forecast = bool(series.forecast)
        self._first_hour = first_hour
        self._every_date = every_date if case.series is None else None  # a profile is split as in every other task
        self.days = self.in_split(split)
        if len(self.date) < _LEAST_DAYS_TO_SPLIT and split != "train":
            message = f"{case.name} has under {_LEAST_DAYS_TO_SPLIT} days, so its {split} days are its train days too"
            warnings.warn(message, DataWarning, stacklevel=2)

    def in_split(self, split: Split) -> Ints:
        """The days of any split."""
        if len(self.date) < _LEAST_DAYS_TO_SPLIT:
            return np.arange(len(self.date))
        if self._every_date is None:
            return np.flatnonzero(days_in_split(self.date, split, self.network.name))
        days = np.flatnonzero(days_in_split(self._every_date, split, "the profile")[self._first_hour])
        if len(days) == 0:
            raise InputError(f"the profile's {split} split has no day of {HOURS} hours")
        return days

    def draw(self, draws: Draws) -> Ints:
        """(batch,): a day of the split for each stream."""
        return self.days[draws.integers(0, len(self.days) - 1)]

    def periods(self, day: ArrayLike, hour: ArrayLike | None = None) -> Ints:
        """Positions in `network`'s series: (..., 24) for whole days, or those of `day` and `hour` broadcast."""
        first = HOURS * np.asarray(day)
        return first[..., None] + np.arange(HOURS) if hour is None else first + hour

    def load_mw(self, day: ArrayLike, hour: ArrayLike | None = None, forecast: bool = False) -> Floats:
        """(..., buses)"""
        return self.network.over("load_mw", self.periods(day, hour), forecast) * self.network.bus_in_service

    def available_mw(self, day: ArrayLike, hour: ArrayLike | None = None, forecast: bool = False) -> Floats:
        """(..., units): each one's maximum."""
        return self.network.over("pmax_mw", self.periods(day, hour), forecast)

    def horizon(self, day: int, forecast: bool = False) -> Horizon:
        return Horizon.of(self.network, self.periods(day), forecast)


def is_renewable(network: Network) -> Bools:
    """(units,): whether its maximum varies."""
    varying = network.series.actual.get("pmax_mw") if network.series else None
    return np.isin(np.arange(network.n_units), [] if varying is None else varying.elements)


def extreme_loads_mw(network: Network) -> Floats:
    """(2, buses), for `within_reach`: its own load with every store at full discharge, and at full charge."""
    stores = network.storage
    flows_mw = -stores.discharge_mw, stores.charge_mw
    return network.load_mw + np.array([np.bincount(stores.bus, each, network.n_buses) for each in flows_mw])


def left_out_of_days(case: Network) -> list[str]:
    """In words, for `warn_of`."""
    is_weighted = case.series is not None and not np.allclose(case.series.weight, case.series.hours)
    return ["the weights of periods (each hour counts once)"] if is_weighted else []


def with_default_ramps(network: Network, fleet_ramp_mw: float | None = None) -> Network:
    """If no unit has a ramp limit, cheap units become slow: from 5% of their maximum an hour, to 100% for the dearest.

    With `fleet_ramp_mw`, all are scaled to add up to that. Renewables get no limit.
    """
    ramps = network.ramps or Ramps.unlimited(network.n_units)
    series = network.series.actual if network.series else {}
    if np.isfinite([ramps.up_mw, ramps.down_mw]).any() or {"ramp_up_mw", "ramp_down_mw"} & set(series):
        return network
    fleet = network.fleet
    is_limited = ~is_renewable(network) & (fleet.range_mw > 0)
    if not is_limited.any():
        return network
    size_mw = np.maximum(fleet.pmax_mw, -fleet.pmin_mw)[is_limited]
    price = (fleet.unit_cost(fleet.pmax_mw) - fleet.cost_at_pmin)[is_limited] / fleet.range_mw[is_limited]
    _, rank = np.unique(price.round(6), return_inverse=True)  # equal prices get equal shares
    at_price_mw = np.bincount(rank, size_mw)
    cheaper_share = (at_price_mw.cumsum() - at_price_mw / 2)[rank] / size_mw.sum()
    ramp_mw = np.full(network.n_units, np.inf)
    ramp_mw[is_limited] = size_mw * np.interp(cheaper_share, _CHEAPER_SHARES, _RAMP_SHARES)
    if fleet_ramp_mw:
        ramp_mw *= fleet_ramp_mw / ramp_mw[is_limited].sum()
    return replace(network, ramps=replace(ramps, up_mw=ramp_mw, down_mw=ramp_mw))


def _of_profile(peak_load_mw: Floats, source: Any, area: str | None, timezone: str | None) -> Series:
    """On the local clock, so that a day on which it changes is not a whole one."""
    profile = load_profile(source, area, timezone)
    unused = [name for name in ("wind", "solar") if getattr(profile, name) is not None]
    if unused:
        message = f"left out the profile's {' and '.join(unused)}, which the case has no units for"
        warnings.warn(message, DataWarning, stacklevel=3)
    forecast = None if profile.forecast is None else profile.usable_forecast()
    if isinstance(source, str) and source == "rts_gmlc":
        with np.load(DATA_FOLDER / "rts_gmlc_weather.npz") as year:
            forecast = year["day_ahead_mw"][:, 0].ravel().astype(float) / year["actual_mw"][:, 0].max()

    def by_bus(share: Floats) -> dict[str, Varying]:
        buses = np.arange(len(peak_load_mw))
        return {"load_mw": Varying(share[:, None], buses, np.zeros_like(buses), peak_load_mw)}

    time = profile.date + profile.minute_of_day.astype("timedelta64[m]")
    hours = np.full(len(time), profile.period_minutes / 60)
    return Series(time, hours, hours, by_bus(profile.demand), {} if forecast is None else by_bus(forecast))


def _hourly(series: Series, subject: str) -> Series:
    per_hour = round(1 / series.hours[0])
    if np.allclose(series.hours, series.hours.round(), atol=0):
        repeats = series.hours.round().astype(int)
        periods = np.arange(len(series)).repeat(repeats)[:, None]
        later = np.arange(len(periods)) - (repeats.cumsum() - repeats).repeat(repeats)
    elif np.allclose(per_hour * series.hours, 1):
        periods = np.arange(len(series) - len(series) % per_hour).reshape(-1, per_hour)
        later = np.zeros(len(periods), dtype=int)
    else:
        raise InputError(f"the periods of {subject} must be whole hours, or equal parts of one")
    time = series.time[periods[:, 0]]
    return _in_hours(series, time + later * _HOUR if time.dtype.kind == "M" else time, periods)


def _in_hours(series: Series, time: np.ndarray, periods: Ints) -> Series:
    """A series whose every hour is the mean of a row of `periods`."""

    def mean(curves: Floats) -> Floats:
        return curves[periods[:, 0]] if periods.shape[1] == 1 else curves[periods].mean(axis=1)

    actual, forecast = (
        {name: replace(varying, curves=mean(varying.curves)) for name, varying in source.items()}
        for source in (series.actual, series.forecast)
    )
    hours = np.ones(len(time))
    return Series(time, hours, hours, actual, forecast)


def _day_starts(time: np.ndarray, subject: str) -> tuple[Ints, np.ndarray]:
    """The first hour of each whole day, and the date of every hour."""
    if len(time) < HOURS:
        raise InputError(f"{subject} has {len(time)} hours of series, and a day needs {HOURS}")
    if time.dtype.kind == "M":
        date = time.astype("datetime64[D]")
        _, first, count = np.unique(date, return_index=True, return_counts=True)
        first = first[count == HOURS]
        first = first[(np.diff(time[first[:, None] + np.arange(HOURS)]) == _HOUR).all(axis=1)]
        if len(first):
            return first, date
    start = time[0] if time.dtype.kind == "M" else np.datetime64(0, "D")
    date = start.astype("datetime64[D]") + np.arange(len(time)) // HOURS
    return HOURS * np.arange(len(time) // HOURS), date
