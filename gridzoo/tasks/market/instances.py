"""A market's days: the load, wind and sun of each period, from a profile or from the case's own series."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import gcd

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import DataWarning, InputError, Schema, validated
from gridzoo.data.profiles.loading import load_profile
from gridzoo.data.splits import days_in_split
from gridzoo.grid.network import Network
from gridzoo.tasks.base import Instance
from gridzoo.tasks.market.options import MarketOptions, Megawatts

DAY_MINUTES = 1440
_RENEWABLES = ("wind", "solar")
_LEAST_DAYS_TO_SPLIT = 3


@dataclass(frozen=True, eq=False)
class MarketDay(Batch):
    level: Floats  # (batch, periods, curves): the load is this times `Days.load_shapes_mw`
    forecast: Floats
    available_mw: Floats  # (batch, periods, the generators whose maximum varies)
    available_forecast_mw: Floats
    net_forecast: Floats  # (batch, periods): of the load less all that, as a share of the peak load
    origin: Ints  # the row of its source at which it starts
    start_minute: Ints
    tie_key: Keys
    period_keys: Keys  # (batch, periods): ties are broken anew each period, so that equal offers favour no firm


class Days(ABC):
    """Where they come from."""

    load_shapes_mw: Floats  # (curves, buses)
    renewable_mw: dict[str, float]  # the capacity of each unit that it adds to the case's
    varies: Bools  # (generators,): whether its maximum does
    is_split = True

    def __init__(self, network: Network, options: MarketOptions) -> None:
        self._options = options
        self._peak_mw = float(network.load_mw.sum())

    @staticmethod
    def of(network: Network, options: MarketOptions) -> "Days":
        return ProfileDays(network, options) if network.series is None else SeriesDays(network, options)

    @abstractmethod
    def draw(self, draws: Draws) -> MarketDay: ...

    @abstractmethod
    def read(self, instance: Instance, draws: Draws) -> MarketDay: ...

    @abstractmethod
    def describe(self, day: MarketDay) -> Instance: ...

    def _rows(self, row_minutes: int) -> Ints:
        """(periods, k): the rows of a source, counted from the day's first, whose mean is each period."""
        minutes = self._options.period_minutes
        step = gcd(minutes, row_minutes)
        return np.arange(0, self._options.periods * minutes, step).reshape(-1, minutes // step) // row_minutes

    def _day(self, series: list[Floats], origin: Ints, start_minute: Ints, tie_key: Keys) -> MarketDay:
        """`series` are the level, its forecast, what is available and its forecast."""
        level, forecast, available_mw, available_forecast_mw = series
        count, periods = level.shape[:2]
        net_forecast = (forecast * (self.load_shapes_mw.sum(axis=1) / self._peak_mw)).sum(axis=2)
        if available_mw.size:
            net_forecast -= available_forecast_mw.sum(axis=2) / self._peak_mw
        keys = Draws(tie_key.repeat(periods)).branch(np.tile(1 + np.arange(periods), count)).keys.reshape(count, -1)
        return MarketDay(
            level, forecast, available_mw, available_forecast_mw, net_forecast, origin, start_minute, tie_key, keys
        )


class _Instance(Schema):
    tie_seed: int | None = Field(default=None, ge=0, lt=2**64)

    def tie_key(self, draws: Draws) -> Keys:
        return draws.branch(0).keys if self.tie_seed is None else np.array([self.tie_seed], dtype=np.uint64)


class _ProfileInstance(_Instance):
    load_mw: list[Megawatts]  # the total, per period
    forecast_mw: list[Megawatts] | None = None
    wind_mw: list[Megawatts] | None = None
    solar_mw: list[Megawatts] | None = None
    start_minute: int = Field(default=0, ge=0, lt=DAY_MINUTES)


class _SeriesInstance(_Instance):
    first_period: int = Field(ge=0)  # of the case's series


class ProfileDays(Days):
    """From any half-hour of the split. The profile's wind and solar become a unit each."""

    def __init__(self, network: Network, options: MarketOptions) -> None:
        super().__init__(network, options)
        given = load_profile(options.profile, options.area, options.timezone)
        profile = given.half_hourly()
        shares = {name: getattr(given, name) for name in _RENEWABLES}
        shares = {name: share for name, share in shares.items() if share is not None and (share > 0).any()}
        by_row = np.reshape(list(shares.values()), (len(shares), len(given.demand))).T
        by_half_hour = by_row.repeat(len(profile.demand) // len(given.demand), axis=0)
        self._available_mw = by_half_hour.clip(min=0) * self._peak_mw / options.demand_scale
        self._level = profile.demand[:, None]
        self._forecast = profile.usable_forecast()[:, None]
        self._minute_of_day = profile.minute_of_day
        self._period_rows = self._rows(30)
        self._starts = self._without_gaps(profile.run_starts(options.split, self._period_rows.max() + 1))
        self.load_shapes_mw = network.load_mw[None]
        self.renewable_mw = dict(zip(shares, np.nanmax(self._available_mw, axis=0).tolist(), strict=True))
        self.varies = np.repeat([False, True], [int((network.fleet.pmax_mw > 0).sum()), len(shares)])

    def _without_gaps(self, starts: Ints) -> Ints:
        gaps_before = np.append(0, np.isnan(self._available_mw).any(axis=1).cumsum())
        whole = starts[gaps_before[starts + self._period_rows.max() + 1] == gaps_before[starts]]
        if len(whole) == 0:
            raise InputError(f"every day of the profile's {self._options.split} split has a gap in wind or solar")
        if len(whole) < len(starts):
            message = f"left out {1 - len(whole) / len(starts):.1%} of the {self._options.split} days"
            warnings.warn(f"{message}, for gaps in wind or solar", DataWarning, stacklevel=2)
        return whole

    def draw(self, draws: Draws) -> MarketDay:
        start = self._starts[draws.integers(0, len(self._starts) - 1)]
        rows = start[:, None, None] + self._period_rows
        level, forecast, available_mw = (
            _period_means(each.take(rows, axis=0)) for each in (self._level, self._forecast, self._available_mw)
        )
        series = [level, forecast, available_mw, available_mw]
        return self._day(series, start, self._minute_of_day[start], draws.branch(0).keys)

    def read(self, instance: Instance, draws: Draws) -> MarketDay:
        given = validated(_ProfileInstance, instance, "instance")
        periods = self._options.periods
        for key, values in given:
            if isinstance(values, list) and len(values) != periods:
                raise InputError(f"instance: {key} has {len(values)} values, for {periods} periods")
        for name in _RENEWABLES:
            values = getattr(given, f"{name}_mw")
            if values is not None and name not in self.renewable_mw:
                raise InputError(f"instance: it has {name}_mw, and the market's profile has no {name}")
            if values and max(values) > self.renewable_mw[name] + 1e-6:
                raise InputError(f"instance: {name}_mw passes that unit's {self.renewable_mw[name]:g} MW")
        level = np.reshape(given.load_mw, (1, -1, 1)) / self._peak_mw
        forecast = np.reshape(given.forecast_mw or given.load_mw, (1, -1, 1)) / self._peak_mw
        if max(level.max(), forecast.max()) > 1000:
            raise InputError("instance: a load passes the limit of 1,000 times the market's peak")
        none_mw = [0.0] * periods
        by_unit = np.reshape([getattr(given, f"{name}_mw") or none_mw for name in self.renewable_mw], (-1, periods))
        available_mw = by_unit.T[None].copy()
        series = [level, forecast, available_mw, available_mw]
        return self._day(series, np.zeros(1, dtype=np.int64), np.array([given.start_minute]), given.tie_key(draws))

    def describe(self, day: MarketDay) -> Instance:
        load_mw = (day.level[0, :, 0] * self._peak_mw).tolist()
        forecast_mw = (day.forecast[0, :, 0] * self._peak_mw).tolist()
        instance = {"load_mw": load_mw, "start_minute": int(day.start_minute[0]), "tie_seed": int(day.tie_key[0])}
        instance |= {
            f"{name}_mw": mw.tolist() for name, mw in zip(self.renewable_mw, day.available_mw[0].T, strict=True)
        }
        return instance if forecast_mw == load_mw else instance | {"forecast_mw": forecast_mw}


class SeriesDays(Days):
    """From any period of the case's series. A bus has one curve for what it takes, and one for what it gives."""

    def __init__(self, network: Network, options: MarketOptions) -> None:
        super().__init__(network, options)
        series = network.series
        assert series is not None
        row_minutes = round(60 * series.hours[0])
        if row_minutes == 0 or not np.allclose(60 * series.hours, row_minutes):
            raise InputError(f"the periods of {network.name} must be equally long, in whole minutes: or give a profile")
        self._period_rows = self._rows(row_minutes)
        every = np.arange(len(series))
        loads_mw = np.array([network.over("load_mw", every, forecast) for forecast in (False, True)])
        loads_mw *= network.bus_in_service
        shapes = np.vstack([np.eye(network.n_buses), -np.eye(network.n_buses)])
        levels = np.concatenate([loads_mw, -loads_mw], axis=2).clip(min=0)
        is_used = levels.any(axis=(0, 1))
        most_mw = np.array([network.over("pmax_mw", every, forecast) for forecast in (False, True)])
        gives_power = network.fleet.pmax_mw > 0
        varies = gives_power & (most_mw < network.fleet.pmax_mw).any(axis=(0, 1))
        self._series = [*levels[..., is_used], *most_mw[..., varies].clip(0, network.fleet.pmax_mw[varies])]
        self.load_shapes_mw = shapes[is_used]
        self.renewable_mw = {}
        self.varies = varies[gives_power]
        has_times = np.issubdtype(series.time.dtype, np.datetime64)
        self._minute = series.time.astype("datetime64[m]").astype(np.int64) if has_times else row_minutes * every
        self._starts = self._run_starts(network.name, row_minutes)

    def _run_starts(self, name: str, row_minutes: int) -> Ints:
        """Of runs with no gap, all inside the split."""
        date = self._minute // DAY_MINUTES
        self.is_split = len(np.unique(date)) >= _LEAST_DAYS_TO_SPLIT
        rows = np.flatnonzero(days_in_split(date, self._options.split if self.is_split else "train", name))
        span = self._period_rows.max()
        last = rows[span:]
        first = rows[: len(last)]
        starts = first[self._minute[last] - self._minute[first] == span * row_minutes]
        if len(starts) == 0:
            hours = self._options.periods * self._options.period_hours
            raise InputError(f"the {self._options.split} split of {name} has no {hours:g} hours in a row: set periods")
        return starts

    def _from(self, start: Ints, tie_key: Keys) -> MarketDay:
        rows = start[:, None, None] + self._period_rows
        series = [_period_means(each.take(rows, axis=0)) for each in self._series]
        return self._day(series, start, self._minute[start] % DAY_MINUTES, tie_key)

    def draw(self, draws: Draws) -> MarketDay:
        return self._from(self._starts[draws.integers(0, len(self._starts) - 1)], draws.branch(0).keys)

    def read(self, instance: Instance, draws: Draws) -> MarketDay:
        given = validated(_SeriesInstance, instance, "instance")
        latest = len(self._minute) - 1 - self._period_rows.max()
        if given.first_period > latest:
            raise InputError(f"instance: first_period must be from 0 to {latest}, not {given.first_period}")
        return self._from(np.array([given.first_period]), given.tie_key(draws))

    def describe(self, day: MarketDay) -> Instance:
        return {"first_period": int(day.origin[0]), "tie_seed": int(day.tie_key[0])}


def _period_means(by_row: Floats) -> Floats:
    """(batch, periods, k) from (batch, periods, rows of each, k)."""
    return by_row[:, :, 0] if by_row.shape[2] == 1 else by_row.mean(axis=2)


def time_of_day(minute: int) -> str:
    return f"{minute % DAY_MINUTES // 60:02}:{minute % 60:02}"
