"""When each row's period starts, and how long it is, from stamps that may begin it, end it or number it."""

import re
import warnings
from datetime import datetime, time, timedelta, tzinfo

import numpy as np
import pandas as pd

from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.profiles.layouts import Layout, column_name
from gridzoo.data.profiles.table import as_text, refuse_first
from gridzoo.data.profiles.times import parse_times

MINUTE = pd.Timedelta(minutes=1)
_DAY = pd.Timedelta(days=1)
_STEPS = (60, 30, 15, 10, 6, 5, 3, 2, 1)  # minutes
_STEADY_ROWS = 22  # fewer at one spacing are taken for gaps or stray rows, not for a change of step
_PERIODS_PER_DAY = np.array([24, 48, 96, 144, 288])
_HOUR_24 = r"(?<![\d:+-])24(?=:00)"
_HOUR_0 = r"(?<![\d:+-])0?0:00"
_RANGE = r"(?<=\d:\d\d)(?: \(\w+\))?(\s*[-\u2013]\s*(?:\S+ )?\d\d?:\d\d.*)$"  # 00:00 - 01:00, less its start
_ENDING_TITLE = r"(^|_)(he|(hour|hr|interval|period|time)?end(time|date|datetime)?)(_|$)|ending"


def period_starts(columns: list[pd.Series], layout: Layout, clock: tzinfo, subject: str) -> pd.Series:
    """Times with no offset are on `clock`, and one that it skips is NaT."""
    is_titled_end = any(re.search(_ENDING_TITLE, column_name(cells.name)) for cells in columns)
    stamps = layout.stamps or ("end" if is_titled_end else None)
    if len(columns) == 1 and pd.api.types.is_datetime64_any_dtype(columns[0]):
        refuse_first(columns[0].isna(), columns[0], "a time")
        times = columns[0]
    else:
        text = _stamp_text(columns[-1])
        if len(columns) > 1:
            dates = _dates(columns[:-1], layout.dayfirst)
            number = pd.to_numeric(text, errors="coerce")
            if number.notna().mean() > 0.5:
                return _numbered_starts(dates, number, columns[-1], stamps == "end", clock)
            refuse_first(~text.str.match(r"\d\d?(?::\d\d|\s*[AaPp][Mm])"), columns[-1], "a time of day")
            text = dates.dt.strftime("%Y-%m-%d ") + text
        if text.str.extract(_RANGE)[0].nunique() > 4:  # offsets from UTC look alike, but are few
            text = text.str.replace(_RANGE, "", regex=True)
            stamps = "start"
        is_hour_24 = text.str.contains(_HOUR_24)
        if is_hour_24.sum() > text.str.contains(_HOUR_0).sum():
            stamps = stamps or "end"
        times = parse_times(text.str.replace(_HOUR_24, "00", regex=True), columns[-1], layout.dayfirst)
        times = times.mask(is_hour_24, times + _DAY)
    if times.dt.tz is None:
        closes_day = _closes_its_day(times)
        if closes_day.any():
            times = times.mask(closes_day, times + _DAY)
            stamps = stamps or "end"
    if stamps is None and _spans_whole_days_as_ends(times, clock):
        message = "its times run from one period past midnight to midnight, so they are read as the ends of periods"
        warnings.warn(f"{subject}: {message}. read_profile(stamps=...) says otherwise", DataWarning, stacklevel=2)
        stamps = "end"
    if stamps == "end":
        return _starts_of_ends(times, period_minutes(times, are_ends=True) * MINUTE, clock)
    return _localised(times, clock)


def period_minutes(times: pd.Series, are_ends: bool = False) -> pd.Series:
    """The length of each row's period. The step may change within a file, as when a market moves to quarter-hours."""
    minute = (times.dt.tz_convert(None) if times.dt.tz else times).dt.round("min")
    distinct = minute.dropna().drop_duplicates().sort_values()
    spacing = (distinct.diff() if are_ends else -distinct.diff(-1)) / MINUTE
    run_length = spacing.groupby((spacing != spacing.shift()).cumsum()).transform("size")
    steady = spacing.where((run_length >= _STEADY_ROWS) & spacing.isin(_STEPS))
    usual = int(spacing.mode().iloc[0]) if len(distinct) > 1 else _DAY // MINUTE
    if usual not in _STEPS:
        raise InputError(f"its rows are {usual} minutes apart, and must be 60, 30 or a whole part of 30")
    lengths = np.fmin(steady.ffill(), steady.bfill()).fillna(usual)
    return lengths.set_axis(distinct).reindex(minute).set_axis(times.index)


def _stamp_text(cells: pd.Series) -> pd.Series:
    def spelled(cell: object) -> object:
        if isinstance(cell, datetime) and cell == datetime(1900, 1, 1):
            return "24:00"  # as a spreadsheet stores it
        if isinstance(cell, timedelta):
            return "{:02}:{:02}".format(*divmod(round(cell / MINUTE), 60))
        return cell.isoformat() if isinstance(cell, datetime | time) else cell

    text = as_text(cells.astype(object).map(spelled))
    return text.str.removesuffix(" DST")  # ERCOT marks the repeated hour so, and the order of rows says the same


def _dates(columns: list[pd.Series], dayfirst: bool | None) -> pd.Series:
    """From one column, or from those of the year, the month and the day."""
    if len(columns) not in (1, 3):
        raise InputError("time names one column; or a date and an hour; or a year, a month, a day and an hour")
    if len(columns) == 1 and pd.api.types.is_datetime64_any_dtype(columns[0]):
        columns = [columns[0].dt.tz_localize(None)]
    first, *others = map(_stamp_text, columns)
    text = first.str.cat(others, sep="-") if others else first
    spellings = text.drop_duplicates().rename("-".join(cells.name for cells in columns))
    dates = parse_times(spellings, spellings, dayfirst)
    if dates.dt.tz:
        raise InputError(f"{columns[0].name} has offsets from UTC, so it is a whole time: name it alone")
    return text.map(dates.dt.normalize().set_axis(spellings))


def _numbered_starts(dates: pd.Series, number: pd.Series, cells: pd.Series, are_ends: bool, clock: tzinfo) -> pd.Series:
    """Hours or shorter periods of a day. Counted from 1, each number is its period's end."""
    refuse_first(~number.isin(range(300 + 1)), cells, "the number of an hour or a period")  # 25 hours, by five minutes
    per_day = _PERIODS_PER_DAY[np.abs(_PERIODS_PER_DAY - number.groupby(dates).max().quantile(0.75)).argmin()]
    step = _DAY / per_day
    are_ends = are_ends or number.min() > 0
    since_midnight = (number - int(are_ends)) * step
    midnight = dates.dt.tz_localize(clock, ambiguous=np.ones(len(dates), bool), nonexistent="shift_forward")
    counted = midnight + since_midnight
    is_in_day = counted.dt.tz_localize(None) < dates + _DAY
    refuse_first(~is_in_day & (number > per_day), cells, f"a period of that day in {clock}: check timezone=")
    # Where the clock changes, some files count on to 23 or 25, and others skip or repeat a number.
    on_the_clock = dates + number * step
    shown = _starts_of_ends(on_the_clock, step, clock) if are_ends else _localised(on_the_clock, clock)
    return max(shown, counted.where(is_in_day), key=pd.Series.nunique)


def _closes_its_day(times: pd.Series) -> pd.Series:
    """Whether a row is a 00:00 that stands for 24:00, as where every one follows the last hour of its own date."""
    is_midnight = times == times.dt.normalize()
    follows_last_hour = (times.shift() - times).between(_DAY - 60 * MINUTE, _DAY, inclusive="left")
    closes = is_midnight & follows_last_hour
    return closes & (closes.sum() > is_midnight.sum() / 2)


def _spans_whole_days_as_ends(times: pd.Series, clock: tzinfo) -> bool:
    first = times.min()
    last = times.max()
    if first.tz:
        if first.tz_convert("UTC").time() == time():
            return False  # whole days of UTC, seen from an hour to its east
        first = first.tz_convert(clock)
        last = last.tz_convert(clock)
    if last.time() != time() or first == last:
        return False
    step = times[times > first].min() - first
    return step <= 60 * MINUTE and (first - step).time() == time()


def _starts_of_ends(ends: pd.Series, length: pd.Series | pd.Timedelta, clock: tzinfo) -> pd.Series:
    """As the clock changes, a period's end is written on the old clock or the new. The right reading loses no row."""
    return max(_localised(ends - length, clock), _localised(ends, clock) - length, key=pd.Series.nunique)


def _localised(times: pd.Series, clock: tzinfo) -> pd.Series:
    if times.dt.tz:
        return times
    # Where the clock goes back, a time comes twice, in the order that the file runs.
    times = times.dt.round("s")
    is_earlier = ~times.duplicated(keep="first" if times.iloc[0] < times.iloc[-1] else "last")
    return times.dt.tz_localize(clock, ambiguous=is_earlier.to_numpy(), nonexistent="NaT")
