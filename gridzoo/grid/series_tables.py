"""The `periods`, `series` and `forecasts` of `Network.from_tables`, as a `Series`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.grid.series import QUANTITIES, Series, Varying
from gridzoo.grid.table import Table, finite_limit

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ANY_TIME = r"\d:\d\d|\d[-./]\w+[-./]\d"


def series_of(tables: Mapping[str, Table], series: Any, forecasts: Any) -> Series | None:
    periods = tables["periods"]
    frames = [_frames("series", series), _frames("forecasts", forecasts)]
    indexes = [_as_times(frame.index) for each in frames for frame in each.values()]
    if not indexes and len(periods) == 0:
        return None
    time = _time(periods, indexes)
    hours = periods.numbers("hours") if periods.has_any("hours") else _hours_between(time)
    weight = periods.numbers("weight", hours) if len(periods) else hours
    actual, forecast = (
        {name: _varying(name, frame, tables) for name, frame in each.items() if frame.size} for each in frames
    )
    return Series(time.to_numpy(), hours, weight, actual, forecast)


def _frames(title: str, given: Any) -> dict[str, pd.DataFrame]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{title} must be a dict such as {{'load_mw': frame}}, not a {type(given).__name__}")
    return {name: _frame(name, values) for name, values in (given or {}).items()}


def _frame(name: str, values: Any) -> pd.DataFrame:
    if name not in QUANTITIES:
        raise unknown_name("series", name, QUANTITIES)
    try:
        return pd.DataFrame(values).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the series {name} must be a data frame of numbers, or a dict of lists: {error}") from None


def _time(periods: Table, indexes: list[pd.Index]) -> pd.Index:
    """The periods' labels: the table's times if it has any, and else the series' index."""
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("all series and forecasts must have the same periods, in the same order")
    times = periods.cells("time")
    listed = _as_times(pd.Index(times, dtype=times.dtype) if periods.has_any("time") else periods.frame.index)
    of_series = indexes[0] if indexes else listed
    if len(of_series) == 0 or len(periods) not in (0, len(of_series)):
        raise InputError(f"the series have {len(of_series)} periods, and the table of periods has {len(periods)}")
    is_dated = len(periods) > 0 and isinstance(listed, pd.DatetimeIndex)
    if is_dated and isinstance(of_series, pd.DatetimeIndex) and not listed.equals(of_series):
        raise InputError("the series and the table of periods must have the same times, in the same order")
    return listed if is_dated or periods.has_any("time") else of_series


def _as_times(labels: pd.Index) -> pd.Index:
    """Times in UTC, if that is what the labels are: also as ISO text, as `read_csv` leaves them."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return labels.tz_convert(None) if labels.tz else labels
    text = _as_text(labels)
    if not text.str.match(_ISO_DATE).all():
        return labels
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    return labels if times.hasnans else times.tz_convert(None)


def _as_text(labels: pd.Index) -> pd.Index:
    return pd.Index([str(label) for label in labels], dtype=object)


def _hours_between(time: pd.Index) -> Floats:
    advice = "give each period's hours in `periods`"
    if len(time) == 1:
        return np.ones(1)
    if not isinstance(time, pd.DatetimeIndex):
        if _as_text(time).str.contains(_ANY_TIME).any():
            raise InputError(f"the series' times begin {str(time[0])!r:.60}: write 2024-01-31 06:00, or {advice}")
        return np.ones(len(time))
    steps = np.unique(np.diff(time.to_numpy()) / np.timedelta64(1, "h"))
    if len(steps) > 1 or not steps[0] > 0:
        raise InputError(f"the series' times do not rise in equal steps: {advice}")
    return steps.repeat(len(time))


def _varying(name: str, frame: pd.DataFrame, tables: Mapping[str, Table]) -> Varying:
    table = tables[QUANTITIES[name]]
    elements = table.positions(frame.columns, f"the series {name}")
    table.refuse_any(np.bincount(elements, minlength=len(table)) > 1, f"has two columns in the series {name}")
    values = frame.to_numpy()
    if name in ("pmin_mw", "pmax_mw", "link_min_mw", "link_max_mw"):
        values = finite_limit(values)
    is_bad = np.isnan(values) if name.startswith("ramp") else ~np.isfinite(values)
    if is_bad.any():
        period, column = np.argwhere(is_bad)[0]
        raise InputError(f"the series {name} has no number for {frame.columns[column]} at {frame.index[period]}")
    works = table.flags("in_service", True)
    for column in {"bus", "from_bus", "to_bus"}.intersection(table.frame.columns):
        works &= tables["buses"].flags("in_service", True)[table.references(column, tables["buses"])]
    return Varying.of_columns(values[:, works[elements]], elements[works[elements]])
