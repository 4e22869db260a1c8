"""Rows of power as whole, clean days of hours or half-hours, on the local clock."""

import warnings

import numpy as np
import pandas as pd

from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.profiles.periods import MINUTE, period_minutes
from gridzoo.data.profiles.profile import MINUTES_PER_DAY

MAX_YEARS = 100
_SHORTEST_DAY = pd.Timedelta(hours=22)  # where the clock goes forward most
_STUCK_HOURS = 6
_JUMP = np.log(1.3)


def on_whole_days(power: pd.DataFrame) -> pd.DataFrame:
    """A row for every period of every day, with NaN where one is missing or is given two different demands."""
    power = _by_minute(power[power.index.notna()])
    minutes = period_minutes(power.index.to_series()).astype(int)
    first, last = power.index[[0, -1]]
    if last.year - first.year > MAX_YEARS:
        raise InputError(f"its times run from {first:%Y} to {last:%Y}, past the limit of {MAX_YEARS} years")
    phase = (power.index.as_unit("s").asi8 // 60) % minutes
    is_on_step = phase == phase.groupby(minutes).transform(lambda phases: phases.mode().iloc[0])
    # Among readings every few minutes, an extra one adds nothing. Among hours, it shows that something is wrong.
    strays = minutes[~is_on_step & (minutes >= 30)]
    if len(strays):
        raise InputError(f"{strays.index[0]} is off the step of {strays.iloc[0]} minutes that most rows keep")
    if minutes.sum() * MINUTE < _SHORTEST_DAY < last - first:
        raise InputError(
            f"it has no whole day: only {len(power)} times, at a step of {minutes.min()} min, "
            f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        )
    step = 60 if minutes.min() == 60 else 30
    if (minutes != step).any():
        power = _as_half_hours(power[is_on_step], minutes[is_on_step])
    return power.reindex(_periods_of_days(power.index[0], power.index[-1], step * MINUTE))


def _by_minute(power: pd.DataFrame) -> pd.DataFrame:
    """One row for each time, in order. A time is rounded to its minute, unless that minute has a row of its own."""
    minute = power.index.tz_convert("UTC").round("min").tz_convert(power.index.tz)
    is_exact = minute == power.index
    by_time = power.set_axis(minute)[is_exact | ~minute.isin(minute[is_exact])].groupby(level=0)
    is_contradicted = by_time["demand_mw"].nunique() > 1
    if is_contradicted.mean() > 0.9:
        raise InputError("its times each have several demands: name an area_column=, or the hour's column in time=")
    return by_time.first().mask(is_contradicted, axis=0)


def _as_half_hours(power: pd.DataFrame, minutes: pd.Series) -> pd.DataFrame:
    """An hour holds for both of its halves, and shorter periods are averaged. A half that lacks any is NaN."""
    second_halves = power[minutes == 60].shift(freq=30 * MINUTE)
    power = pd.concat([power, second_halves])
    share = np.append(minutes.clip(upper=30), np.full(len(second_halves), 30)) / 30
    half_hour = power.index - (power.index.minute % 30) * MINUTE
    mean = power.mul(share, axis=0).groupby(half_hour).sum()
    covered = power.notna().mul(share, axis=0).groupby(half_hour).sum()
    return mean.where(np.isclose(covered, 1))


def _periods_of_days(first: pd.Timestamp, last: pd.Timestamp, step: pd.Timedelta) -> pd.DatetimeIndex:
    """From the start of the local day of `first` to the end of that of `last`."""
    margin = pd.Timedelta(days=2)
    periods = pd.date_range(first - margin, last + margin, freq=step)
    dates = periods.tz_localize(None).normalize()
    return periods[(dates >= first.tz_localize(None).normalize()) & (dates <= last.tz_localize(None).normalize())]


def clean_days(power: pd.DataFrame, subject: str, is_screened: bool) -> pd.DataFrame:
    """Without days that have a fault. What `is_screened` was judged already, among all of its file's days."""
    date = power.index.tz_localize(None).normalize()
    demand = power["demand_mw"]
    minutes = (power.index[1] - power.index[0]) // MINUTE
    faults = {"gaps": ~np.isfinite(demand)}
    if not is_screened:
        faults |= {"spikes": _is_spike(demand, minutes), "stuck values": _is_stuck(demand, minutes)}
    is_in_faulty_day = [date.isin(date[is_faulty.to_numpy()]) for is_faulty in faults.values()]
    fault = np.select(is_in_faulty_day, list(faults), "")  # a day counts under its first
    kept = fault == ""
    counts = ", ".join(f"{date[fault == name].nunique()} with {name}" for name in faults if name in fault)
    if not kept.any():
        raise InputError(f"it has no whole, clean day: {counts}")
    if counts and not is_screened:
        days = date[~kept].unique().strftime("%Y-%m-%d")
        shown = ", ".join([*days[:3], "..."] if len(days) > 3 else days)
        warnings.warn(
            f"{subject}: left out {len(days)} of {date.nunique()} days: {counts} ({shown})", DataWarning, stacklevel=2
        )
    return power[kept].replace([np.inf, -np.inf], np.nan)


def _is_spike(demand: pd.Series, minutes: int) -> pd.Series:
    """At or under 0, five times off the median, or the odd side of a jump of 30% that is rare in this series."""
    level = np.log(demand.where((demand > 0) & np.isfinite(demand)))
    jump = level.diff().abs()
    is_jump = jump > max(_JUMP, 2 * jump.quantile(0.95))
    # Oddness is against the same time of day over a month, which a fault of some days hardly moves.
    by_time_of_day = level.groupby(np.arange(len(level)) % (MINUTES_PER_DAY // minutes))
    oddness = level - by_time_of_day.transform(lambda days: days.rolling(29, center=True, min_periods=1).median())
    is_odder = oddness.abs() >= oddness.abs().shift()
    at_jump = (is_jump & is_odder) | (is_jump & ~is_odder).shift(-1, fill_value=False)
    between_jumps = oddness.groupby(is_jump.cumsum()).transform("median").abs() > _JUMP
    spread = max(np.log(5), 3 * (level.quantile(0.9) - level.quantile(0.1)))
    return (demand <= 0) | at_jump | between_jumps | ((level - level.median()).abs() > spread)


def _is_stuck(demand: pd.Series, minutes: int) -> pd.Series:
    """One value for six hours. A series that often stands still is taken to be made that way."""
    is_still = demand.groupby((demand != demand.shift()).cumsum()).transform("size") >= _STUCK_HOURS * 60 // minutes
    return is_still & ((demand == demand.shift()).mean() < 0.2)
