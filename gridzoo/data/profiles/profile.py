"""Real days of demand."""

import warnings
from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.splits import Split, days_in_split

MINUTES_PER_DAY = 24 * 60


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
        return Profile(
            period_minutes=30,
            minute=self.minute.repeat(2) + halves,
            date=self.date.repeat(2),
            minute_of_day=self.minute_of_day.repeat(2) + halves,
            demand=self.demand.repeat(2),
            forecast=None if self.forecast is None else self.forecast.repeat(2),
        )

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
        last = periods[length - 1 :]
        first = periods[: len(last)]
        starts = first[self.minute[last] - self.minute[first] == (length - 1) * self.period_minutes]
        if len(starts) == 0:
            raise InputError(f"the profile's {split} split has no {length} periods in a row")
        return starts
