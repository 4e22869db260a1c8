"""A profile's CSV file as a table of named columns and numbers, however it was saved. What is ambiguous is refused."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from gridzoo.core.errors import InputError, unknown_name
from gridzoo.core.text_files import read_text

REQUIRED = ("time", "demand_mw")
# Each column of power, and the field of a `Profile` that it fills.
NUMBERS = {"demand_mw": "demand", "demand_forecast_mw": "forecast", "wind_mw": "wind", "solar_mw": "solar"}
MAX_TEXT_MB = 200
MAX_COLUMNS = 10_000
_READ = ("time", "area", *NUMBERS)
_HEADER_LINES = 50
_MISSING = ("", "-", "na", "n/a", "nan", "null", "none", "#n/a")
_OTHER_MARK = {".": ",", ",": "."}


def column_name(cell: object) -> str:
    """'Demand (MW)' is demand_mw."""
    return re.sub(r"[\W_]+", "_", str(cell).lower()).strip("_")


def read_csv(path: Path) -> pd.DataFrame:
    """The cells of the columns that a profile may have, as text, indexed by line number."""
    lines = read_text(path, MAX_TEXT_MB, errors="replace").split("\n")
    header_line, separator, header = _find_header(lines[:_HEADER_LINES])
    places = _places_of_columns(header)
    columns: dict[str, list[str]] = {name: [] for name in places}
    numbers = []
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=separator != "\t")
    for cells in reader:
        number = header_line + reader.line_num
        filled = "".join(cells).strip()
        if "".join(cells[len(header) :]).strip():
            raise InputError(f"line {number} has {len(cells)} values, and the header has {len(header)}")
        if filled and cells != header and not filled.startswith("#"):
            numbers.append(number)
            for name, place in places.items():
                columns[name].append(cells[place] if place < len(cells) else "")
    return pd.DataFrame(columns, index=numbers, dtype=str)


def _places_of_columns(header: list[str]) -> dict[str, int]:
    named = [place for place, cell in enumerate(header) if cell]
    if len(named) > MAX_COLUMNS:
        raise InputError(f"the header names {len(named):,} columns, past the limit of {MAX_COLUMNS:,}")
    places: dict[str, int] = {}
    for place in named:
        name = column_name(header[place])
        if name in places:
            raise InputError(f"the column {name} is given twice")
        if name in _READ:
            places[name] = place
    return places


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, its separator and its cells."""
    seen = set()
    for number, line in enumerate(lines, start=1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
            names = set(map(column_name, set(cells)))
            if names.issuperset(REQUIRED):
                return number, separator, cells
            seen |= names & set(REQUIRED)
    missing = " and ".join(name for name in REQUIRED if name not in seen) or " and ".join(REQUIRED)
    raise InputError(f"no header names {missing}: a profile is UTF-8 text with the columns time and demand_mw")


def named_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that a profile may have, under their own names."""
    table = table.rename(columns=column_name)
    if "time" not in table and isinstance(table.index, pd.DatetimeIndex):
        table = table.rename_axis("time")
    if "time" not in table and "time" in table.index.names:
        table = table.reset_index()
    table = table.loc[:, table.columns.isin(_READ)]
    for name in REQUIRED:
        if name not in table:
            raise InputError(f"the column {name} is missing")
    if table.columns.has_duplicates:
        raise InputError(f"the column {table.columns[table.columns.duplicated()][0]} is given twice")
    return table


def of_area(table: pd.DataFrame, area: str | None) -> pd.DataFrame:
    if "area" not in table:
        if area is not None:
            raise InputError(f"there is no column area to choose {area!r} from")
        return table
    labels = table["area"].fillna("").astype(str).str.normalize("NFKC").str.strip()
    keys = labels.str.lower()
    names = sorted(set(labels) - {""})
    if names:
        refuse_first(labels == "", table["area"], "the name of an area, as the others are")
    if area is None:
        if len(set(keys) - {""}) > 1:
            raise InputError(f"it holds several areas: choose one with area=, from {', '.join(names[:20])}")
        return table
    if not (keys == area.lower()).any():
        raise unknown_name("area", area, names)
    return table[keys == area.lower()]


def parse_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of power as floats, with NaN where a cell is empty."""
    numbers = table[[name for name in NUMBERS if name in table]].copy()
    texts = {
        name: cells.fillna("")
        .astype(str)
        .str.replace(r"(?i)[\s'\u2019\u00a0\u202f]|mw$", "", regex=True)
        .str.replace("\u2212", "-")
        for name, cells in numbers.items()
        if not pd.api.types.is_numeric_dtype(cells)
    }
    decimal_mark = _decimal_mark(list(texts.values()))
    group_mark = _OTHER_MARK[decimal_mark]
    for name, text in texts.items():
        is_grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}(\{group_mark}\d{{3}})+(\{decimal_mark}\d*)?")
        plain = text.mask(is_grouped, text.str.replace(group_mark, "")).str.replace(group_mark, "?")
        numbers[name] = pd.to_numeric(plain.str.replace(decimal_mark, "."), errors="coerce")
        refuse_first(numbers[name].isna() & ~text.str.lower().isin(_MISSING), table[name], "a number")
    return numbers.astype(float)


def _decimal_mark(columns: list[pd.Series]) -> str:
    """A mark before exactly three digits may group thousands. The other cells, or the sizes, show which it does."""
    cells = pd.concat(columns) if columns else pd.Series([], dtype=str)
    clear = cells[~cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")]
    for mark, other in _OTHER_MARK.items():
        if clear.str.contains(rf"^[^{mark}]*\{mark}\d+(?:[eE][-+]?\d+)?$|\{other}\d{{3}}\{other}").any():
            return mark
    for column in columns:
        marked = column[column.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}")]
        whole = column[column.str.fullmatch(r"[1-9]\d*")].astype(float)
        if len(marked) and len(whole):
            mark = marked.iloc[0][-4]
            as_thousands = marked.str.replace(r"[.,]", "", regex=True).astype(float)
            # Read rightly, the two kinds are of one size. Read wrongly, they are a thousand times apart.
            return _OTHER_MARK[mark] if as_thousands.min() / whole.max() < np.sqrt(1000) else mark
    return "."  # every value has the same mark, and either reading gives the same shares of the peak


def refuse_first(is_bad: pd.Series, cells: pd.Series, wanted: str) -> None:
    if is_bad.any():
        position = int(is_bad.to_numpy().argmax())
        raise InputError(
            f"line {cells.index[position]}: {str(cells.iloc[position])!r:.60} in {cells.name} is not {wanted}"
        )
