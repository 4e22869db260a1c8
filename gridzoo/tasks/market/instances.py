"""A market's days: 48 half-hours of load, drawn from a profile or given."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.data.profiles.loading import load_profile
from gridzoo.tasks.base import Instance
from gridzoo.tasks.market.options import MarketOptions, Megawatts

PERIODS = 48
PERIOD_MINUTES = 30
PERIOD_HOURS = PERIOD_MINUTES / 60
DAY_MINUTES = 1440


class MarketInstance(Schema):
    load_mw: list[Megawatts] = Field(min_length=PERIODS, max_length=PERIODS)  # the total, per half-hour
    forecast_mw: list[Megawatts] | None = Field(default=None, min_length=PERIODS, max_length=PERIODS)
    start_minute: int = Field(default=0, ge=0, lt=DAY_MINUTES)
    tie_seed: int | None = Field(default=None, ge=0, lt=2**64)


@dataclass(frozen=True, eq=False)
class MarketDay(Batch):
    """Loads are levels: shares of the network's `load_mw`."""

    level: Floats  # (batch, 48)
    forecast: Floats
    start_minute: Ints
    tie_key: Keys
    period_keys: Keys  # (batch, 48): ties are broken anew each period, so that equal offers favour no firm

    @classmethod
    def of(cls, level: Floats, forecast: Floats, start_minute: Ints, tie_key: Keys) -> "MarketDay":
        draws = Draws(tie_key.repeat(PERIODS)).branch(np.tile(1 + np.arange(PERIODS), len(level)))
        return cls(level, forecast, start_minute, tie_key, draws.keys.reshape(level.shape))

    @classmethod
    def read(cls, instance: Instance, peak_mw: float, draws: Draws) -> "MarketDay":
        given = validated(MarketInstance, instance, "instance")
        level = np.array([given.load_mw]) / peak_mw
        forecast = np.array([given.forecast_mw or given.load_mw]) / peak_mw
        if max(level.max(), forecast.max()) > 1000:
            raise InputError("instance: a load passes the limit of 1,000 times the market's peak")
        tie_key = draws.branch(0).keys if given.tie_seed is None else np.array([given.tie_seed], dtype=np.uint64)
        return cls.of(level, forecast, np.array([given.start_minute]), tie_key)

    def describe(self, peak_mw: float) -> Instance:
        load_mw = (self.level[0] * peak_mw).tolist()
        forecast_mw = (self.forecast[0] * peak_mw).tolist()
        instance = {"load_mw": load_mw, "start_minute": int(self.start_minute[0]), "tie_seed": int(self.tie_key[0])}
        return instance if forecast_mw == load_mw else instance | {"forecast_mw": forecast_mw}


class ProfileDays:
    """Any 24 hours of the split."""

    def __init__(self, options: MarketOptions) -> None:
        profile = load_profile(options.profile, options.area, options.timezone).half_hourly()
        self._starts = profile.run_starts(options.split, PERIODS)
        self._minute_of_day = profile.minute_of_day
        self._level = profile.demand
        self._forecast = profile.usable_forecast()

    def draw(self, draws: Draws) -> MarketDay:
        start = self._starts[draws.integers(0, len(self._starts) - 1)]
        periods = start[:, None] + np.arange(PERIODS)
        return MarketDay.of(
            self._level[periods], self._forecast[periods], self._minute_of_day[start], draws.branch(0).keys
        )


def time_of_day(minute: int) -> str:
    return f"{minute % DAY_MINUTES // 60:02}:{minute % 60:02}"
