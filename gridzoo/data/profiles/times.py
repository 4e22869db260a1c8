"""A profile's column of times, however its dates and offsets are spelled. What is ambiguous is refused."""

import re
from datetime import datetime

import pandas as pd

from gridzoo.core.errors import InputError
from gridzoo.data.profiles.table import refuse_first

_DAY_AND_MONTH = r"(?<![\d./:-])(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})(?![\d./])"
_NAMED_OFFSET = r"\s*(?:UTC|GMT)\s*([-+])(\d\d?):?(\d\d)?$"
_OFFSET = r"(?i)(?:T\d\d|\d:\d\d)[\d:.]*\s*(?:[AP]M)?\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r"[\dM]\s+(?![AP]M\b|UTC|GMT)[A-Z]{2,5}$"


def parse_times(cells: pd.Series) -> pd.Series:
    """Timestamps: in UTC if the cells state an offset, and on a plain clock if none does."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        refuse_first(cells.isna(), cells, "a time")
        return cells
    text = cells.map(lambda cell: cell.isoformat() if isinstance(cell, datetime) else str(cell)).str.strip()
    is_number = text.str.fullmatch(r"\d+(?:[.,]\d*)?")  # a spreadsheet's serial, or seconds since 1970
    refuse_first(is_number | ~text.str.contains(r"\d{4}|\d[./ -]\w+[./ -]\d"), cells, "a date and time")
    # The parser would read UTC+2 as POSIX does, two hours behind.
    text = text.str.replace(_NAMED_OFFSET, lambda found: f"{found[1]}{found[2]:0>2}:{found[3] or '00'}", regex=True)
    has_offset = text.str.contains(_OFFSET)
    if has_offset.any():
        refuse_first(~has_offset, cells, "a time with an offset from UTC, as the others are")
    refuse_first(text.str.contains(_ZONE_NAME), cells, "a time that names no zone: give timezone=, or offsets from UTC")
    text = _with_year_first(text)
    try:
        times = pd.to_datetime(text, format="ISO8601", utc=has_offset.any(), errors="coerce")
        if times.isna().any():
            times = pd.to_datetime(text, format="mixed", utc=has_offset.any(), errors="coerce")
    except ValueError:
        raise InputError("its offsets from UTC cannot be read: write times as 2024-01-31T06:00+01:00") from None
    refuse_first(times.isna(), cells, "a date and time")
    return times


def _with_year_first(text: pd.Series) -> pd.Series:
    """Dates such as 31/01/2024 or 1/31/24 as 2024-01-31. One value above 12 settles the order for the file."""
    first, second, year = (part for _, part in text.str.extract(_DAY_AND_MONTH).astype(float).items())
    if first.isna().all():
        return text
    day_first = (first > 12).any()
    month_first = (second > 12).any()
    if year.max() < 100 and year.nunique() > max(first.nunique(), second.nunique()):
        refuse_first(year.notna(), text, "a date with its year last: write dates as 2024-01-31")
    if day_first == month_first:
        refuse_first(abs(first - second) > 0, text, "clearly day first or month first: write dates as 2024-01-31")

    def year_first(date: re.Match[str]) -> str:
        day, month = date.group(1, 2) if day_first else date.group(2, 1)
        century = "" if len(date[3]) == 4 else "19" if date[3] >= "70" else "20"
        return f"{century}{date[3]}-{month:0>2}-{day:0>2}"

    return text.str.replace(_DAY_AND_MONTH, year_first, regex=True)
