"""`read_profile`: a user's demand as a data frame of whole, clean days."""

import csv
import os
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from gridzoo.core.errors import DataWarning, InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.profiles.days import MAX_YEARS, clean_days, on_whole_days
from gridzoo.data.profiles.layouts import POWER, Stamps, listed
from gridzoo.data.profiles.periods import MINUTE, period_minutes, period_starts
from gridzoo.data.profiles.power import read_power, unit_of
from gridzoo.data.profiles.profile import Profile
from gridzoo.data.profiles.table import Table, as_text, csv_table, frame_table, workbook_table

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class _Request:
    area: str | None = None
    timezone: str | None = None
    named: dict[str, list[str]] = field(default_factory=dict)
    stamps: Stamps | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    sheet: str | None = None


def read_profile(
    source: Source,
    area: str | None = None,
    timezone: str | None = None,
    *,
    time: Names = None,
    demand: Names = None,
    forecast: Names = None,
    wind: Names = None,
    solar: Names = None,
    area_column: str | None = None,
    stamps: Stamps | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """The whole, clean days of a CSV file, an .xlsx workbook or a data frame, by the hour or the half-hour.

    The result has `time`, the start of each period in UTC, `demand_mw`, and any of `demand_forecast_mw`, `wind_mw` and
    `solar_mw`. Days start at midnight in `timezone`. Operators' downloads are recognised. For any other table, name its
    columns, and say with `stamps` whether a time is the "start" or the "end" of its period.
    """
    given = {"time": time, "demand": demand, "forecast": forecast, "wind": wind, "solar": solar}
    named = {
        role: [str(name) for name in (names if pd.api.types.is_list_like(names) else [names])]
        for role, names in (given | {"area_column": area_column}).items()
        if names is not None
    }
    if [] in (named.get("time"), named.get("demand")):
        raise InputError("read_profile: time and demand each need a column")
    if stamps not in (None, "start", "end"):
        raise unknown_name("value of stamps", stamps, ("start", "end"))
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r}")
    request = _Request(None if area is None else str(area), timezone, named, stamps, dayfirst, decimal, sheet)
    power = _read(source, request, needs_scale=True)
    frame = power.tz_convert("UTC").rename_axis("time").reset_index()
    # So that `profile=frame` finds the same days.
    zone = power.index.tz
    frame.attrs = {"timezone": str(zone) if str(zone) in _zone_names() else zone, "screened": _fingerprint(power)}
    return frame


def own_profile(source: Any, area: str | None, timezone: str | None) -> Profile:
    if isinstance(source, str | os.PathLike) and user_path(source).is_file():
        path = user_path(source).resolve()
        return _of_file(path, path.stat().st_mtime_ns, path.stat().st_size, area, timezone)
    return _profile(source, area, timezone)


@lru_cache(maxsize=4)
def _of_file(path: Path, changed_ns: int, size: int, area: str | None, timezone: str | None) -> Profile:
    """Cached for as long as the file is unchanged, since one run makes several environments."""
    return _profile(path, area, timezone)


def _profile(source: Any, area: str | None, timezone: str | None) -> Profile:
    power = _read(source, _Request(area=area, timezone=timezone), needs_scale=False)
    clock = power.index.tz_localize(None)
    shares = power / power["demand_mw"].max()
    return Profile(
        period_minutes=(power.index[1] - power.index[0]) // MINUTE,
        minute=power.index.as_unit("s").asi8 // 60,
        date=clock.to_numpy().astype("datetime64[D]"),
        minute_of_day=(60 * clock.hour + clock.minute).to_numpy(dtype=np.int64),
        **{role: shares[name].to_numpy() for role, name in POWER.items() if name in shares},
    )


def _read(source: Any, request: _Request, needs_scale: bool) -> pd.DataFrame:
    """MW, by the start of each period on the local clock."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"a profile is a CSV file, an .xlsx file or a data frame, not {type(source).__name__}")
    subject = "profile" if isinstance(source, pd.DataFrame) else user_path(source).name
    notes = getattr(source, "attrs", {})
    try:
        table = _table(source, request)
        table = _checked_guesses(replace(table, cells=table.rows_of_area()), subject)
        if len(table.cells) < 2:
            raise InputError("it has no whole day")
        starts = _starts(table, request, notes.get("timezone"), subject)
        power = read_power(table, period_minutes(starts) / 60, request.decimal, needs_scale)
        power = power.set_axis(pd.DatetimeIndex(starts))
        return clean_days(on_whole_days(power), subject, is_screened=notes.get("screened") == _fingerprint(power))
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{user_path(source)}: {getattr(error, 'strerror', None) or error}") from None
    except (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta, OverflowError):
        raise InputError(f"{subject}: its times run past the limit of {MAX_YEARS} years") from None
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def _table(source: Source, request: _Request) -> Table:
    suffix = "" if isinstance(source, pd.DataFrame) else user_path(source).suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return workbook_table(user_path(source), request.named, request.area, request.sheet)
    if suffix in (".xls", ".ods", ".zip"):
        raise InputError(f"a {suffix} file is not read: save its table as .xlsx or .csv")
    if request.sheet is not None:
        raise InputError("sheet= applies only to an .xlsx file")
    if isinstance(source, pd.DataFrame):
        return frame_table(source, request.named, request.area)
    return csv_table(user_path(source), request.named, request.area)


def _checked_guesses(table: Table, subject: str) -> Table:
    """Say which columns may be power and are not read, and which are read as power though they state no unit."""
    places = dict(table.columns.places)
    unread = [table.header[place] for place in table.columns.unread]
    remarks = []
    for role in table.columns.guessed:
        (cells,) = table.of(role)
        if not as_text(cells).str.fullmatch(r"[-+]?\d[\d\s.,']*").any():  # such as a forecast of the weather
            unread.append(cells.name)
            del places[role]
        elif not unit_of(cells.name):
            remarks.append(f"read {listed([cells.name])} as {POWER[role]}")
    if unread:
        remarks.append(f"did not read {listed(unread)}")
    if remarks:
        advice = "To choose, give read_profile forecast=, wind= or solar= its columns, or []"
        warnings.warn(f"{subject}: {'; '.join(remarks)}. {advice}", DataWarning, stacklevel=2)
    return replace(table, columns=replace(table.columns, places=places))


def _starts(table: Table, request: _Request, noted_zone: str | tzinfo | None, subject: str) -> pd.Series:
    """Of each row's period, on the clock whose midnight starts a day."""
    layout = table.columns.layout
    dayfirst = layout.dayfirst if request.dayfirst is None else request.dayfirst
    layout = replace(layout, stamps=request.stamps or layout.stamps, dayfirst=dayfirst)
    columns = table.of("time")
    own_zone = getattr(columns[0].dtype, "tz", None)
    if str(own_zone) == "UTC":
        own_zone = noted_zone
    zone = _zone(request.timezone or own_zone or layout.timezone or layout.clock or "UTC")
    return period_starts(columns, layout, _zone(layout.clock or zone), subject).dt.tz_convert(zone)


def _zone(zone: str | tzinfo) -> tzinfo:
    if isinstance(zone, tzinfo):
        return zone
    if str(zone) not in _zone_names():
        raise unknown_name("timezone", str(zone), sorted(_zone_names()))
    return ZoneInfo(zone)


_zone_names = cache(available_timezones)


def _fingerprint(power: pd.DataFrame) -> int:
    """Changes with any time or demand, or with the zone."""
    clock = power.index.tz_localize(None).as_unit("s").asi8
    return zlib.crc32(clock.tobytes() + power["demand_mw"].to_numpy().tobytes())
