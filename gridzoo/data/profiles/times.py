"""Times, however their dates and offsets are spelled. What is ambiguous is refused."""

import re

import pandas as pd

from gridzoo.core.errors import InputError
from gridzoo.data.profiles.table import refuse_first

# A date whose order is open: 01/02/2024, 1.2.24 or 24-Jan-05.
_OPEN_DATE = re.compile(
    r"(?<![\d./:-])(\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d)(?![\d./])|\d\d?[./ -]?[A-Za-z]{3,9}[./ -]?\d\d(?![\d.:]))"
)
_ORDERS = {
    "day first": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d", "%y %b %d"),
}
_NAMED_OFFSET = r"\s*(?:UTC|GMT)\s*([-+])(\d\d?):?(\d\d)?$"
_OFFSET = r"(?i)(?:T\d\d|\d:\d\d)[\d:.]*\s*(?:[AP]M)?\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r"[\dM]\s+(?![AP]M\b|UTC|GMT)[A-Z]{2,5}$"


def parse_times(text: pd.Series, cells: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Timestamps: in UTC if the text states an offset, and on a plain clock if none does. Errors quote `cells`."""
    is_number = text.str.fullmatch(r"\d+(?:[.,]\d*)?")  # a spreadsheet's serial, or seconds since 1970
    is_date = text.str.contains(r"\d{4}|\d[./ -]\w+[./ -]\d|\d[A-Za-z]{3}\d") & ~is_number
    refuse_first(~is_date & ~text.str.fullmatch(r"(?:19|20)\d{6}"), cells, "a date and time")
    # The parser would read UTC+2 as POSIX does, two hours behind.
    text = text.str.replace(_NAMED_OFFSET, lambda found: f"{found[1]}{found[2]:0>2}:{found[3] or '00'}", regex=True)
    has_offset = text.str.contains(_OFFSET)
    if has_offset.any():
        refuse_first(~has_offset, cells, "a time with an offset from UTC, as the others are")
    refuse_first(text.str.contains(_ZONE_NAME), cells, "a time that names no zone: give timezone=, or offsets from UTC")
    text = _with_iso_dates(text, cells, dayfirst)
    try:
        times = pd.to_datetime(text, format="ISO8601", utc=has_offset.any(), errors="coerce")
        if times.isna().any():
            times = pd.to_datetime(text, format="mixed", utc=has_offset.any(), errors="coerce")
    except ValueError:
        raise InputError("its offsets from UTC cannot be read: write times as 2024-01-31T06:00+01:00") from None
    refuse_first(times.isna(), cells, "a date and time")
    return times


def _with_iso_dates(text: pd.Series, cells: pd.Series, dayfirst: bool | None) -> pd.Series:
    """One order serves the whole file, where pandas would choose anew for each cell."""
    written = text.str.extract(_OPEN_DATE)[0]
    spellings = written.dropna().unique()
    if len(spellings) == 0:
        return text
    parts = pd.Series([" ".join(part[:3] if part.isalpha() else part for part in _parts(each)) for each in spellings])
    readings = {order: _read_as(parts, formats).set_axis(spellings) for order, formats in _ORDERS.items()}
    valid = {order: dates for order, dates in readings.items() if dates.notna().all()}
    if not valid:
        likeliest = max(readings.values(), key=pd.Series.count)
        refuse_first(written.isin(spellings[likeliest.isna()]), cells, "a date in the order of the others")
    fewest_years = min(dates.dt.year.nunique() for dates in valid.values())  # the year is the part that changes least
    valid = {order: dates for order, dates in valid.items() if dates.dt.year.nunique() == fewest_years}
    stated = "" if dayfirst is None else "day first" if dayfirst else "month first"
    dates = valid.get(stated, next(iter(valid.values())))
    for other in () if stated in valid else valid.values():
        wanted = f"clearly {' or '.join(valid)}: write dates as 2024-01-31, or give read_profile(dayfirst=...)"
        refuse_first(written.isin(spellings[dates != other]), cells, wanted)
    iso = dates.dt.strftime("%Y-%m-%d").to_dict()
    return text.str.replace(_OPEN_DATE, lambda found: iso[found[0]], n=1, regex=True)


def _parts(date: str) -> list[str]:
    return re.findall(r"\d+|[A-Za-z]+", date)


def _read_as(parts: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """Each date in the first of the formats that fits it."""
    readings = [pd.to_datetime(parts, format=each, errors="coerce") for each in formats]
    return pd.concat(readings).groupby(level=0).first()
