"""A user's demand as a `Profile`: whole, clean days on the local clock."""

import csv
import os
import warnings
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from gridzoo.core.errors import DataWarning, InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.profiles import table as profile_table
from gridzoo.data.profiles.profile import MINUTES_PER_DAY, Profile
from gridzoo.data.profiles.times import parse_times

MAX_YEARS = 100
_SHORTEST_DAY = pd.Timedelta(hours=22)  # where the clock goes forward most
_STUCK_HOURS = 6
_JUMP = np.log(1.3)


def read_profile(source: Any, area: str | None, timezone: str | None) -> Profile:
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"a profile is a bundled name, a CSV file or a data frame, not {type(source).__name__}")
    path = None if isinstance(source, pd.DataFrame) else user_path(source)
    subject = path.resolve().name if path else "profile"
    try:
        if path:
            return _from_file(path.resolve(), path.stat().st_mtime_ns, path.stat().st_size, area, timezone)
        return _from_table(source, area, timezone, subject)
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


@lru_cache(maxsize=4)
def _from_file(path: Path, changed_ns: int, size: int, area: str | None, timezone: str | None) -> Profile:
    """Cached for as long as the file is unchanged, since one run makes several environments."""
    return _from_table(profile_table.read_csv(path), area, timezone, path.name)


def _from_table(table: pd.DataFrame, area: str | None, timezone: str | None, subject: str) -> Profile:
    table = profile_table.of_area(profile_table.named_columns(table), area)
    if len(table) < 2:
        raise InputError("it has no whole day")
    times = _localised(parse_times(table["time"]), timezone)
    power = profile_table.parse_numbers(table).set_axis(pd.DatetimeIndex(times))
    return _of_clean_days(_on_whole_days(power), subject)


def _localised(times: pd.Series, timezone: str | None) -> pd.Series:
    """Times on the clock of `timezone`. A time that it skips is NaT."""
    if timezone is None:
        return times if times.dt.tz else times.dt.tz_localize("UTC")
    if timezone not in available_timezones():
        raise unknown_name("timezone", timezone, sorted(available_timezones()))
    if times.dt.tz:
        return times.dt.tz_convert(ZoneInfo(timezone))
    # Where the clock goes back, a time comes twice, in the order that the file runs.
    is_earlier = ~times.duplicated(keep="first" if times.iloc[0] < times.iloc[-1] else "last")
    return times.dt.tz_localize(ZoneInfo(timezone), ambiguous=is_earlier.to_numpy(), nonexistent="NaT")


def _on_whole_days(power: pd.DataFrame) -> pd.DataFrame:
    """A row for every period of every day, with NaN where one is missing or is given two different demands."""
    power = power[power.index.notna()]
    power.index = power.index.tz_convert("UTC").round("min").tz_convert(power.index.tz)
    by_time = power.groupby(level=0)
    power = by_time.first().mask(by_time["demand_mw"].nunique() > 1, axis=0)
    steps = power.index.to_series().diff().dropna()
    step = steps.mode().iloc[0] if len(steps) else pd.Timedelta(days=1)
    minutes = step // pd.Timedelta(minutes=1)
    if minutes != 60 and 30 % minutes:
        raise InputError(f"its rows are {minutes} minutes apart, and must be 60, 30 or a whole part of 30")
    first, last = power.index[[0, -1]]
    if last.year - first.year > MAX_YEARS:
        raise InputError(f"its times run from {first:%Y} to {last:%Y}, past the limit of {MAX_YEARS} years")
    is_off_step = (power.index - first) % step != pd.Timedelta(0)
    if is_off_step.any():
        raise InputError(f"{power.index[is_off_step][0]} is off the step of {minutes} minutes that most rows keep")
    if len(power) * step < _SHORTEST_DAY < last - first:
        raise InputError(
            f"it has no whole day: only {len(power)} times, at a step of {minutes} min, "
            f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        )
    if minutes >= 30:
        return power.reindex(_periods_of_days(first, last, step))
    # Gaps are filled only after averaging, since a stray date can be tens of millions of minutes away.
    ends = _periods_of_days(first, first, step)[:1].union(_periods_of_days(last, last, step)[-1:])
    halves = power.reindex(power.index.union(ends)).resample("30min")
    return halves.mean().where(halves.count() == 30 // minutes)


def _periods_of_days(first: pd.Timestamp, last: pd.Timestamp, step: pd.Timedelta) -> pd.DatetimeIndex:
    """From the start of the local day of `first` to the end of that of `last`."""
    margin = pd.Timedelta(days=2)
    periods = pd.date_range(first - margin, last + margin, freq=step)
    dates = periods.tz_localize(None).normalize()
    return periods[(dates >= first.tz_localize(None).normalize()) & (dates <= last.tz_localize(None).normalize())]


def _of_clean_days(power: pd.DataFrame, subject: str) -> Profile:
    clock = power.index.tz_localize(None)
    date = clock.normalize()
    demand = power["demand_mw"]
    minutes = (power.index[1] - power.index[0]) // pd.Timedelta(minutes=1)
    faults = {
        "gaps": ~np.isfinite(demand),
        "spikes": _is_spike(demand, minutes),
        "stuck values": _is_stuck(demand, minutes),
    }
    is_in_faulty_day = [date.isin(date[is_faulty.to_numpy()]) for is_faulty in faults.values()]
    fault = np.select(is_in_faulty_day, list(faults), "")  # a day counts under its first
    kept = fault == ""
    counts = ", ".join(f"{date[fault == name].nunique()} with {name}" for name in faults if name in fault)
    if not kept.any():
        raise InputError(f"it has no whole, clean day: {counts}")
    if counts:
        days = date[~kept].unique().strftime("%Y-%m-%d")
        shown = ", ".join([*days[:3], "..."] if len(days) > 3 else days)
        warnings.warn(
            f"{subject}: left out {len(days)} of {date.nunique()} days: {counts} ({shown})", DataWarning, stacklevel=2
        )
    shares = power[kept].replace([np.inf, -np.inf], np.nan) / demand[kept].max()
    return Profile(
        period_minutes=int(minutes),
        minute=power.index[kept].as_unit("s").asi8 // 60,
        date=date[kept].to_numpy().astype("datetime64[D]"),
        minute_of_day=(60 * clock.hour + clock.minute)[kept].to_numpy(dtype=np.int64),
        **{profile_table.NUMBERS[name]: column.to_numpy() for name, column in shares.items()},
    )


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
