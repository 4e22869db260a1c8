"""Columns of power as numbers, whichever marks they were saved with. What is ambiguous is refused."""

import re

import numpy as np
import pandas as pd

from gridzoo.core.errors import InputError
from gridzoo.data.profiles.layouts import POWER, column_name, listed
from gridzoo.data.profiles.table import Table, refuse_first

_MISSING = ("", "-", "na", "n/a", "n/e", "nan", "null", "none", "#n/a")
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 is about one, or about a thousand
_MOST_TIMES_DEMAND = 10  # no area's wind, solar or forecast runs this far above its demand
_MW_PER_UNIT = {"k": 1e-3, "m": 1.0, "g": 1e3}


def unit_of(title: object) -> str | None:
    """Such as mw or kwh, if a column's title states one."""
    found = re.search(r"(?:^|_)([kmg]wh?)(?:_|$)", column_name(title))
    return found[1] if found else None


def read_power(table: Table, period_hours: pd.Series, decimal: str | None, needs_scale: bool) -> pd.DataFrame:
    """MW, with NaN where a cell is empty. Unless it `needs_scale`, all of it may be a thousand times off."""
    columns = [(role, cells, _text(cells)) for role in POWER for cells in table.of(role)]
    texts = [text for _, _, text in columns]

    def read_with(mark: str) -> pd.DataFrame:
        power: dict[str, pd.Series] = {}
        for role, cells, text in columns:
            unit = unit_of(cells.name) or "mw"
            mw = _numbers(cells, text, mark) * _MW_PER_UNIT[unit[0]] / (period_hours if unit.endswith("h") else 1)
            power[POWER[role]] = power.get(POWER[role], 0) + mw
        return pd.DataFrame(power)

    mark = decimal or _clear_mark(texts) or table.columns.layout.decimal
    mark = mark or _mark_by_size([(cells, text) for _, cells, text in columns])
    is_open = [text.str.fullmatch(_EITHER_WAY) for text in texts]
    if mark or not any(each.any() for each in is_open):
        return read_with(mark or ".")

    readings = {mark: read_with(mark) for mark in _OTHER_MARK}
    highs = {mark: power.quantile(0.9) for mark, power in readings.items()}  # not the peak, which may be a spike
    shares = {mark: high / high["demand_mw"] for mark, high in highs.items()}
    possible = [mark for mark, share in shares.items() if _is_possible(share)]
    possible = [mark for mark in possible or readings if table.usual_decimal in (None, mark)]
    if len(possible) == 1 or (not needs_scale and np.allclose(shares["."], shares[","], equal_nan=True)):
        return readings[possible[0]]
    cells, line = next((column[1], each.idxmax()) for column, each in zip(columns, is_open, strict=True) if each.any())
    raise InputError(
        f"line {line}: {cells[line]!r:.60} in {listed([cells.name])} may have decimals or thousands: "
        "say which mark is for decimals, with read_profile(decimal=...)"
    )


def _is_possible(share: pd.Series) -> bool:
    is_forecast_tiny = share.get("demand_forecast_mw", 1) < 1 / _MOST_TIMES_DEMAND
    return not (is_forecast_tiny or (share > _MOST_TIMES_DEMAND).any())


def _text(cells: pd.Series) -> pd.Series:
    """The cells that are not numbers already, without spaces or a unit."""
    is_number = cells.isna() | cells.astype(object).map(pd.api.types.is_number)
    text = cells[~is_number].astype(object).astype(str).str.normalize("NFKC")
    return text.str.replace("(?i)[\\s'\u2019]|mw$", "", regex=True).str.replace("\u2212", "-")


def _numbers(cells: pd.Series, text: pd.Series, decimal: str) -> pd.Series:
    """pandas' own `thousands=` would take 1,5 for 15, so a mark is dropped only between groups of three."""
    group = _OTHER_MARK[decimal]
    is_grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}(\{group}\d{{3}})+(\{decimal}\d*)?")
    plain = text.mask(is_grouped, text.str.replace(group, "")).str.replace(group, "?")
    numbers = pd.to_numeric(plain.str.replace(decimal, "."), errors="coerce").astype(float)
    refuse_first(numbers.isna() & ~text.str.lower().isin(_MISSING), cells, "a number")
    return _stored_numbers(cells, text).reindex(cells.index).fillna(numbers)


def _stored_numbers(cells: pd.Series, text: pd.Series) -> pd.Series:
    return cells.drop(text.index).dropna().astype(float)


def _clear_mark(texts: list[pd.Series]) -> str | None:
    """The decimal mark, if some cell can be read in one way only."""
    cells = pd.concat(texts)
    clear = cells[~cells.str.fullmatch(_EITHER_WAY)]
    for mark, other in _OTHER_MARK.items():
        if clear.str.contains(rf"^[^{mark}]*\{mark}\d+(?:[eE][-+]?\d+)?$|\{other}\d{{3}}\{other}").any():
            return mark
    return None


def _mark_by_size(columns: list[tuple[pd.Series, pd.Series]]) -> str | None:
    """Read rightly, a column's values with a mark and without are of one size. Read wrongly, a thousand times apart."""
    for cells, text in columns:
        marked = text[text.str.fullmatch(_EITHER_WAY)]
        plain = np.append(text[text.str.fullmatch(r"\d+")].astype(float), _stored_numbers(cells, text))
        if len(marked) and plain.max(initial=0) > 0:
            mark = marked.iloc[0][-4]
            as_thousands = marked.str.replace(r"[.,]", "", regex=True).astype(float).abs()
            return _OTHER_MARK[mark] if as_thousands.min() / plain.max() < np.sqrt(1000) else mark
    return None
