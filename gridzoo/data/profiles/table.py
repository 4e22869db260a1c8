"""The columns that a profile needs, from a CSV file, a workbook or a data frame."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from gridzoo.core.errors import InputError, unknown_name
from gridzoo.core.text_files import MAX_EXPANSION, read_text
from gridzoo.data.profiles.layouts import UNTITLED, Columns, choose_area, column_name, find_columns, listed

MAX_TEXT_MB = 200
MAX_COLUMNS = 10_000
MAX_SHEET_ROWS = 2**20  # Excel's own limit
_ALWAYS_UNPACKED_MB = 4
_HEADER_LINES = 50
_SEPARATORS = ",;\t|"

Named = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: Columns
    cells: pd.DataFrame  # by line number, and by place in the header
    usual_decimal: str | None = None  # in a source of this kind

    def of(self, role: str) -> list[pd.Series]:
        return [self.cells[place].rename(self.header[place]) for place in self.columns.places.get(role, [])]

    def rows_of_area(self) -> pd.DataFrame:
        area = self.columns.area
        if not self.of("area_column"):
            if area is not None:
                raise InputError(f"there is no column area to choose {area!r} from: name one with area_column=")
            return self.cells
        cells = self.of("area_column")[0]
        labels = as_text(cells).str.normalize("NFKC").str.strip()
        names = sorted(set(labels) - {""})
        if labels.empty or (not names and area is None):
            return self.cells
        refuse_first(labels == "", cells, "the name of an area")
        return self.cells[labels.str.lower() == choose_area(names, area)]


def as_text(cells: pd.Series) -> pd.Series:
    """Empty where a cell is, and with 3.0 as 3."""
    text = cells.astype(object).where(cells.notna(), "").map(str).astype(str)
    return text.str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def refuse_first(is_bad: pd.Series, cells: pd.Series, wanted: str) -> None:
    if is_bad.any():
        line = is_bad.idxmax()
        cell = "" if cells[line] is None else str(cells[line])
        raise InputError(f"line {line}: {cell!r:.60} in {listed([str(cells.name)])} is not {wanted}")


def frame_table(frame: pd.DataFrame, named: Named, area: str | None) -> Table:
    names = set(map(column_name, frame.columns))
    wanted = {column_name(name) for given in named.values() for name in given}
    if isinstance(frame.index, pd.DatetimeIndex) and not {"time", column_name(frame.index.name)} & (names | wanted):
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and column_name(name) not in names]
    frame = frame.reset_index(levels).reset_index(drop=True)
    header = _as_header(frame.columns)
    columns = find_columns(header, named, area)
    if columns is None:
        raise _no_header([list(frame.columns)], named)
    return Table(header, columns, frame.set_axis(range(len(header)), axis=1), usual_decimal=".")


def csv_table(path: Path, named: Named, area: str | None) -> Table:
    lines = read_text(path, MAX_TEXT_MB, errors="replace").split("\n")
    tried = []
    for number, line in enumerate(lines[:_HEADER_LINES], start=1):
        for separator in filter(line.__contains__, _SEPARATORS):
            tried.append(next(_csv_reader([line], separator)))
            header = _as_header(tried[-1])
            if columns := find_columns(header, named, area):
                cells = _collected(_csv_rows(lines, number, separator, len(header), columns), tried[-1], columns)
                return Table(header, columns, cells, usual_decimal="." if separator == "," else None)
    raise _no_header(tried, named)


def workbook_table(path: Path, named: Named, area: str | None, sheet_name: str | None) -> Table:
    with _opened_workbook(path) as workbook:
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if sheet_name is not None and sheet_name not in sheets:
            raise unknown_name("sheet", sheet_name, sheets)
        tried = []
        found = {}
        for title in sheets if sheet_name is None else [sheet_name]:
            sheets[title].reset_dimensions()  # some programs state them wrongly
            for number, row in enumerate(islice(sheets[title].values, _HEADER_LINES), start=1):
                tried.append(list(filter(None, row)))
                if columns := find_columns(_as_header(row), named, area):
                    found[title] = number, row, columns
                    break
        if len(found) > 1:
            raise InputError(f"several sheets hold a profile: choose one with sheet=, from {listed(list(found))}")
        if not found:
            raise _no_header(tried, named)
        title, (number, row, columns) = found.popitem()
        return Table(_as_header(row), columns, _collected(_sheet_rows(sheets[title], number, columns), row, columns))


def _as_header(row: Iterable[object]) -> list[str]:
    header = ["" if cell is None else str(cell).strip() for cell in row]
    count = sum(map(bool, header))
    if count > MAX_COLUMNS:
        raise InputError(f"the header names {count:,} columns, past the limit of {MAX_COLUMNS:,}")
    if header[:1] in ([""], ["Unnamed: 0"]):
        header[0] = UNTITLED
    return header


def _no_header(rows: Sequence[Sequence[object]], named: Named) -> InputError:
    """Lists the likeliest header: the first row with the most cells that are not numbers."""
    titles = ([" ".join(str(cell).split()) for cell in row if cell not in (None, "")] for row in rows)
    texts = [row for row in titles if "".join(row).isprintable()]
    found = max(texts, key=lambda row: sum(not re.match(r"[-+\s]*\d", cell) for cell in row), default=[])
    wanted = [*named.get("time", ["time"]), *named.get("demand", ["demand_mw"])]
    missing = " and ".join([name for name in wanted if column_name(name) not in map(column_name, found)] or wanted)
    if not found:
        return InputError(f"no header names {missing}: a profile is a table, as UTF-8 text or .xlsx")
    return InputError(
        f"no header names {missing}. Its columns are {listed(found)}: choose with read_profile(time=..., demand=...)"
    )


def _collected(rows: Iterable[tuple[int, Sequence[Any]]], header: Sequence[object], columns: Columns) -> pd.DataFrame:
    """Without empty rows, comments, or the header again."""
    places = sorted({place for found in columns.places.values() for place in found})
    titles = [header[place] for place in places]
    kept = {}
    for number, row in rows:
        cells = [row[place] if place < len(row) else None for place in places]
        is_filled = any(cell is not None and str(cell).strip() for cell in cells)
        if is_filled and cells != titles and not str(row[0]).lstrip().startswith("#"):
            kept[number] = cells
    return pd.DataFrame(list(kept.values()), index=list(kept), columns=places, dtype=object)


def _csv_reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _csv_rows(
    lines: list[str], header_line: int, separator: str, width: int, columns: Columns
) -> Iterator[tuple[int, list[str]]]:
    def is_a_row(line: str) -> bool:
        cells = dict(enumerate(line.split(separator)))
        time, demand = (cells.get(columns.places[role][0], "") for role in ("time", "demand"))
        return bool(re.search(r"\d{4}|\d[./: -]\w", time) and re.search(r"\d", demand))

    reader = _csv_reader(islice(lines, header_line, None), separator)
    first = header_line + 1
    try:
        for cells in reader:
            last = header_line + reader.line_num
            # A quoted note may run over several lines, but not over other rows.
            if last > first and sum(map(is_a_row, lines[first - 1 : last])) > 1:
                raise InputError(f"line {first} opens a quote and does not close it")
            if "".join(cells[width:]).strip():
                raise InputError(f"line {first} has {len(cells)} values, and the header has {width}")
            yield first, cells
            first = last + 1
    except csv.Error as error:
        raise InputError(f"line {first} may open a quote that it does not close: {error}") from None


@contextmanager
def _opened_workbook(path: Path) -> Iterator[Any]:
    import openpyxl  # type: ignore[import-untyped, unused-ignore]  # slow to import

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and charts
        try:
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            if unpacked > MAX_TEXT_MB * 10**6:
                raise InputError(f"the file unpacks to more than the limit of {MAX_TEXT_MB} MB")
            if unpacked > max(MAX_EXPANSION * path.stat().st_size, _ALWAYS_UNPACKED_MB * 10**6):
                raise InputError(f"the file unpacks to more than the limit of {MAX_EXPANSION} times its size")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as workbook:
                yield workbook
        except InputError:
            raise
        except (zipfile.BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"it is damaged, locked or not an .xlsx workbook: {listed([str(error)])}") from None


def _sheet_rows(sheet: Any, header_line: int, columns: Columns) -> Iterator[tuple[int, tuple[object, ...]]]:
    width = 1 + max(map(max, columns.places.values()))
    rows = sheet.iter_rows(min_row=header_line + 1, max_col=width, values_only=True)
    for number, row in enumerate(rows, start=header_line + 1):
        if number > MAX_SHEET_ROWS:
            raise InputError(f"the sheet has more than the limit of {MAX_SHEET_ROWS:,} rows")
        yield number, row
