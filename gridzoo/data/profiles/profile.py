"""Real days of demand, and their division into training, validation and test days."""

import os
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import DataWarning, InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.bundled import DATA_FOLDER

Split = Literal["train", "val", "test"]
BUNDLED_PROFILES = ("gb", "rts_gmlc")

_SPLIT_CYCLE = np.array(["train"] * 4 + ["val"] + ["train"] * 4 + ["test"])
_MOST_DAYS_PER_BLOCK = 7


@dataclass(frozen=True, eq=False)
class Profile:
    """The periods of whole days, in order of time. Power is a share of the highest demand of all."""

    period_minutes: int  # 30 or 60
    minute: Ints  # when each period starts, counted from any fixed instant
    date: np.ndarray  # datetime64[D], on the local clock
    minute_of_day: Ints
    demand: Floats
    forecast: Floats | None = None  # of demand; NaN where there is none
    wind: Floats | None = None
    solar: Floats | None = None

    def in_split(self, split: Split) -> Bools:
        return days_in_split(self.date, split, "the profile")

    def half_hourly(self) -> "Profile":
        """Demand and its forecast by the half-hour. An hourly value holds for both of its halves."""
        if self.period_minutes == 30:
            return self
        halves = np.tile([0, 30], len(self.minute))
        forecast = None if self.forecast is None else self.forecast.repeat(2)
        clock = self.minute.repeat(2) + halves, self.date.repeat(2), self.minute_of_day.repeat(2) + halves
        return Profile(30, *clock, self.demand.repeat(2), forecast)

    def lifted(self, share: Floats, least_share: float) -> Floats:
        """`share`, squeezed towards the peak just enough that the lightest period is `least_share` or more."""
        lightest, wanted = self.demand.min(), min(least_share, 1.0)
        return share if wanted <= lightest else 1 - (1 - share) * (1 - wanted) / (1 - lightest)

    def usable_forecast(self) -> Floats:
        """The demand itself if there is no forecast. Where one is missing or wild, the period before stands in."""
        if self.forecast is None:
            return self.demand
        before = np.append(self.demand[0], self.demand[:-1])
        is_usable = np.abs(self.forecast / self.demand - 1) < 0.5
        if not is_usable.all():
            message = f"demand_forecast_mw is missing or 50% off in {sum(~is_usable):,} of {len(before):,} periods"
            warnings.warn(f"{message}: the demand of the period before stands in", DataWarning, stacklevel=2)
        return np.where(is_usable, self.forecast, before)

    def run_starts(self, split: Split, length: int) -> Ints:
        """The periods that begin `length` in a row, with no gap and all in `split`."""
        periods = np.flatnonzero(self.in_split(split))
        first, last = periods[: max(len(periods) - length + 1, 0)], periods[length - 1 :]
        starts = first[self.minute[last] - self.minute[first] == (length - 1) * self.period_minutes]
        if len(starts) == 0:
            raise InputError(f"the profile's {split} split has no {length} periods in a row")
        return starts


def days_in_split(date: np.ndarray, split: Split, subject: str) -> Bools:
    """Blocks of up to seven days take turns, so that each split sees every season and weekday."""
    days, day = np.unique(date, return_inverse=True)
    if len(days) >= len(_SPLIT_CYCLE):
        block = day // min(_MOST_DAYS_PER_BLOCK, len(days) // len(_SPLIT_CYCLE))
        return _SPLIT_CYCLE[block % len(_SPLIT_CYCLE)] == split
    if len(days) < 3 and split != "train":
        raise InputError(f"{subject} has {len(days)} whole days, and needs 3 to have a {split} split")
    held_out = ["val", "test"] if len(days) >= 3 else []
    return np.array(["train"] * (len(days) - len(held_out)) + held_out)[day] == split


def load_profile(profile: Any, area: str | None = None, timezone: str | None = None) -> Profile:
    """A bundled name, the path of a CSV file, or a data frame. A `Profile` passes through."""
    is_bundled = isinstance(profile, str) and profile in BUNDLED_PROFILES
    if is_bundled or isinstance(profile, Profile):
        if area is not None or timezone is not None:
            raise InputError("area and timezone apply only to a profile of your own")
        return _bundled(profile) if is_bundled else profile
    if isinstance(profile, str | os.PathLike):
        path = user_path(profile)
        if not path.suffix and len(path.parts) == 1 and not path.exists():
            raise unknown_name("profile", str(profile), BUNDLED_PROFILES)
    from gridzoo.data.profiles.reader import read_profile  # pandas is slow to import

    return read_profile(profile, area, timezone)


@cache
def _bundled(name: str) -> Profile:
    with np.load(DATA_FOLDER / f"{name}.npz") as arrays:
        date, demand = arrays["date"], arrays["demand_share"].astype(np.float64)
    n_days, n_periods = demand.shape
    minute_of_day = np.tile(np.arange(0, 1440, 1440 // n_periods), n_days)
    minute = 1440 * date.astype(np.int64).repeat(n_periods) + minute_of_day
    return Profile(1440 // n_periods, minute, date.repeat(n_periods), minute_of_day, demand.ravel())
