"""One table as a user gives it, a data frame or a list of dicts, read a column at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW


class Table:
    """An empty cell takes its column's default. A column with no default is required."""

    def __init__(self, title: str, rows: Any, columns: Iterable[str]) -> None:
        self.title = title
        try:
            self.frame = pd.DataFrame(rows)
        except (TypeError, ValueError) as error:
            raise InputError(f"{title} must be a data frame or a list of dicts: {error}") from None
        known = ["name", *columns]
        for column in self.frame.columns:
            if column not in known:
                raise unknown_name(f"column of {title}", column, known)
        names = self.frame.get("name", self.frame.index)
        if names.isna().any():
            raise InputError(f"{title}: some rows have a name, and row {np.argmax(names.isna()) + 1} has none")
        self.ids = _labels(names)
        self._index = pd.Index(self.ids.astype(str))
        self.refuse_any(self._index.duplicated(), "is named twice")

    def __len__(self) -> int:
        return len(self.ids)

    def has_any(self, *columns: str) -> bool:
        return any(self.cells(column).notna().any() for column in columns)

    def cells(self, column: str) -> pd.Series:
        return self.frame[column] if column in self.frame else pd.Series(np.nan, self.frame.index)

    def numbers(self, column: str, default: Any = None) -> Floats:
        cells = self._required(column) if default is None else self.cells(column)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        self.refuse_any(np.isnan(numbers) & cells.notna().to_numpy(), f"has a {column} that is not a number")
        return numbers if default is None else np.where(np.isnan(numbers), default, numbers)

    def flags(self, column: str, default: Any) -> Bools:
        cells = self.cells(column)
        self.refuse_any((cells.notna() & ~cells.isin([True, False])).to_numpy(), f"needs True or False for {column}")
        return self.numbers(column, default) != 0

    def references(self, column: str, target: "Table") -> Ints:
        """Where in `target` the rows that this column names stand."""
        return target.positions(self._required(column), f"{column} of {self.title}")

    def positions(self, names: Any, subject: str) -> Ints:
        """101 and "101" are the same name."""
        labels = _labels(names).astype(str)
        positions = self._index.get_indexer(labels).astype(np.int64)
        if (positions < 0).any():
            raise InputError(f"{subject} names {labels.item(positions.argmin())!r}, which is not in {self.title}")
        return positions

    def refuse_any(self, is_faulty: Bools, fault: str) -> None:
        if is_faulty.any():
            raise InputError(f"{self.title}: {self.ids.item(is_faulty.argmax())!r} {fault}")

    def _required(self, column: str) -> pd.Series:
        self.refuse_any(self.cells(column).isna().to_numpy(), f"has no {column}")
        return self.cells(column)


def finite_limit(limit: Floats, most: float = UNLIMITED_UNIT_MW) -> Floats:
    return np.where(np.isinf(limit), np.sign(limit) * most, limit)


def _labels(names: Any) -> np.ndarray:
    """Whole numbers if all are, and text if not."""
    labels = pd.Series(list(names)).convert_dtypes()
    return labels.to_numpy(dtype=np.int64) if pd.api.types.is_integer_dtype(labels) else np.array(list(labels), str)
