"""Sets of limits on a grid's flows: each line's own, or those and one for each line after each outage.

A limit is a *row*: a linear function of the intact flows that must stay inside one line's normal range.
"""

from copy import copy

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import pick
from gridzoo.grid.interface import Grid, loading, per_row
from gridzoo.grid.outages import RANK_RATIO

Rows = Ints | slice
_FAR_MW = 1e7  # stands for no limit on one side
_TIE_MW = 1e-7
_OVERLOADED = 1 + 1e-6  # a loading that no line with room can tie


class LineLimits:
    """Row i is line i."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.n_lines = grid.flow_max_mw.shape[-1]

    @property
    def n_rows(self) -> int:
        return self.n_lines

    def all_rows(self) -> Rows:
        return slice(None)

    def bounds(self, rows: Rows) -> tuple[Floats, Floats]:
        """(batch or 1, rows) each: the least and the most that a row's value may be."""
        lines = np.arange(self.n_lines)[rows]
        return per_row(self.grid.flow_min_mw).take(lines, axis=1), per_row(self.grid.flow_max_mw).take(lines, axis=1)

    def values(self, rows: Rows, flow_mw: Floats) -> Floats:
        """(batch, rows), from (batch, lines) flows."""
        return flow_mw[:, rows]

    def shift_factors(self, rows: Rows, buses: Ints) -> Floats:
        """(batch or 1, k, rows): each row's value per MW injected at (batch or 1, k) `buses`."""
        return self.grid.shift_factors(rows, buses)

    def row_factors(self, rows: Ints, buses: Ints) -> Floats:
        """`shift_factors` for (batch, j) `rows`, which differ by instance."""
        return self.grid.line_factors(rows, buses)

    def tightest(self, flow_mw: Floats, *, ample_mw: Floats | float = np.inf) -> tuple[Floats, Ints]:
        """(batch, lines) each: the value of each line's row with the least room, and that row.

        A line that has `ample_mw` of room in all of its rows may give any of them, which saves searching.
        """
        return flow_mw, np.broadcast_to(np.arange(self.n_lines), flow_mw.shape)

    def line_prices(self, rows: Rows, row_prices: Floats) -> Floats:
        """(batch, lines): the price of each line's intact flow, from the shadow prices of `rows`."""
        if isinstance(rows, slice):
            return row_prices
        mu = np.zeros((len(row_prices), self.n_lines))
        mu[:, rows] = row_prices
        return mu


class OutageLimits(LineLimits):
    """Row `(k + 1) * lines + i` is line i's flow after the loss of line k, over the emergency factor.

    On a batch of small grids, `rows` may be (batch, j), with each instance's own.
    """

    def __init__(
        self, grid: Grid, emergency_factor: float, outages: Ints | None = None, lodf: Floats | None = None
    ) -> None:
        """`outages` are by default all of the grid's. Small grids compute their `lodf` anew unless it is given."""
        super().__init__(grid)
        self.emergency_factor = float(emergency_factor)
        self.outages = grid.outages if outages is None else outages
        lodf = grid.lodf if lodf is None else lodf
        self._lodf = lodf if lodf.ndim == 3 else lodf[None]
        self._search_order = grid.ranked_outages if outages is None else outages[None].astype(np.uint16)

    @property
    def n_rows(self) -> int:
        return self.n_lines + len(self.outages) * (self.n_lines - 1)

    def all_rows(self) -> Ints:
        lines = np.arange(self.n_lines)
        lost = np.append(-1, self.outages)[:, None]
        return ((lost + 1) * self.n_lines + lines)[lines != lost]

    def without(self, outages: Ints) -> "OutageLimits":
        """The same limits, but for those after these outages."""
        part = copy(self)
        is_kept = np.ones(self.n_lines, dtype=bool)
        is_kept[outages] = False
        part.outages = self.outages[is_kept[self.outages]]
        order = self._search_order
        part._search_order = order[is_kept[order]].reshape(len(order), len(part.outages))
        return part

    def of_instances(self, instances: Ints) -> "OutageLimits":
        """The limits of some of a batch of small grids."""
        part = copy(self)
        part.grid = self.grid[instances]  # type: ignore[index]
        part._lodf = self._lodf[instances]
        return part

    def bounds(self, rows: Rows) -> tuple[Floats, Floats]:
        lines = self.line_of(rows)
        if lines.ndim == 1:
            return super().bounds(lines)
        return pick(self.grid.flow_min_mw, lines), pick(self.grid.flow_max_mw, lines)

    def line_of(self, rows: Rows) -> Ints:
        return np.asarray(rows) % self.n_lines

    def outage_of(self, rows: Rows) -> Ints:
        """-1 for a row of the intact grid."""
        return np.asarray(rows) // self.n_lines - 1

    def values(self, rows: Rows, flow_mw: Floats) -> Floats:
        return self._apply(rows, flow_mw[:, None])[:, 0]

    def shift_factors(self, rows: Rows, buses: Ints) -> Floats:
        return self._apply(rows, self.grid.shift_factors(slice(None), buses))

    row_factors = shift_factors

    def tightest(
        self, flow_mw: Floats, with_intact: bool = True, *, ample_mw: Floats | float = np.inf
    ) -> tuple[Floats, Ints]:
        limits_mw = per_row(self.grid.flow_min_mw), per_row(self.grid.flow_max_mw), np.full(self.n_lines, ample_mw)
        outages = self._lodf, self._search_order, self.emergency_factor
        return _tightest(np.ascontiguousarray(flow_mw), *limits_mw, *outages, with_intact)

    def after_outages(self, flow_mw: Floats) -> tuple[Floats, Ints, Ints]:
        """(batch, lines) values that hold each line's worst overload, and the most loaded row's outage and line."""
        values_mw, rows = self.tightest(flow_mw, with_intact=False, ample_mw=0.0)
        outage, line, highest = _worst_pair(loading(self.grid, values_mw), rows)
        secure = np.flatnonzero(highest < _OVERLOADED)
        if self.grid.is_shared and len(secure):  # the most loaded has room, so a ranked search may have passed it by
            ample_mw = (_OVERLOADED - highest.min()) * np.maximum(self.grid.flow_max_mw, -self.grid.flow_min_mw)
            closer_mw, rows = self.tightest(flow_mw[secure], with_intact=False, ample_mw=ample_mw)
            outage[secure], line[secure], _ = _worst_pair(loading(self.grid, closer_mw), rows)
        return values_mw, outage, line

    def line_prices(self, rows: Rows, row_prices: Floats) -> Floats:
        return _spread(row_prices, *self._lines_and_outages(rows), self._lodf, self.emergency_factor)

    def _apply(self, rows: Rows, per_line: Floats) -> Floats:
        per_line = np.ascontiguousarray(per_line)
        return _combine(per_line, *self._lines_and_outages(rows), self._lodf, self.emergency_factor)

    def _lines_and_outages(self, rows: Rows) -> tuple[Ints, Ints]:
        """(batch or 1, rows) each."""
        return per_row(self.line_of(rows)), per_row(self.outage_of(rows))


def checked_factor(emergency_factor: float) -> float:
    if not (isinstance(emergency_factor, int | float) and 1 <= emergency_factor < np.inf):
        raise InputError(f"the emergency factor must be a number from 1 up, not {emergency_factor!r}")
    return emergency_factor


@compiled
def _combine(per_line: Floats, lines: Ints, outages: Ints, lodf: Floats, factor: float) -> Floats:
    """(batch, k, rows) from (batch, k, lines), for (batch or 1, rows) lines and outages."""
    count, depth, _ = per_line.shape
    values = np.empty((count, depth, lines.shape[1]))
    for row in range(count):
        own, grid = min(row, len(lines) - 1), min(row, len(lodf) - 1)
        for index in range(lines.shape[1]):
            line, lost = np.uint64(lines[own, index]), np.uint64(max(outages[own, index], 0))  # no wraparound
            weight = 1.0 if outages[own, index] < 0 else 1 / factor
            share = 0.0 if outages[own, index] < 0 else lodf[grid, lost, line]
            for layer in range(depth):
                values[row, layer, index] = weight * (per_line[row, layer, line] + share * per_line[row, layer, lost])
    return values


@compiled
def _spread(row_prices: Floats, lines: Ints, outages: Ints, lodf: Floats, factor: float) -> Floats:
    """The transpose of `_combine`."""
    mu = np.zeros((len(row_prices), lodf.shape[2]))
    for row in range(len(mu)):
        own = min(row, len(lines) - 1)
        for index in range(lines.shape[1]):
            price = row_prices[row, index]
            line, lost = lines[own, index], outages[own, index]
            mu[row, line] += price if lost < 0 else price / factor
            if lost >= 0 and price != 0:
                mu[row, lost] += price / factor * lodf[min(row, len(lodf) - 1), lost, line]
    return mu


@compiled
def _tightest(
    flow_mw: Floats,
    low_mw: Floats,
    high_mw: Floats,
    ample_mw: Floats,
    lodf: Floats,
    outages: Ints,
    factor: float,
    with_intact: bool,
) -> tuple[Floats, Ints]:
    """Keeps, for each line, the value farthest from the middle of its range. Within `_TIE_MW`, the first wins.

    `outages` is one row for all lines, or a ranked row for each, whose search ends once no later outage can matter.
    """
    count, n_lines = flow_mw.shape
    is_ranked = len(outages) > 1
    scale = 1 / factor
    values = np.empty((count, n_lines))
    rows = np.empty((count, n_lines), dtype=np.int64)
    for row in range(count):
        limits, grid = min(row, len(low_mw) - 1), min(row, len(lodf) - 1)
        largest_mw = 0.0
        for lost in outages[0]:
            largest_mw = max(largest_mw, abs(flow_mw[row, lost]))
        reach_mw = RANK_RATIO * largest_mw * scale  # no later outage moves a value by more than |LODF| times this
        for line in range(n_lines):
            flow = flow_mw[row, line]
            high = min(high_mw[limits, line], _FAR_MW)
            middle = (max(low_mw[limits, line], -_FAR_MW) + high) / 2
            harmless = high - middle - ample_mw[line]
            to_beat = abs(flow - middle) + _TIE_MW if with_intact else -1.0
            unmoved = abs(flow * scale - middle)
            worst = -1
            for index in range(outages.shape[1]):
                lost = outages[min(line, len(outages) - 1), index]
                share = lodf[grid, lost, line]
                if is_ranked and not unmoved + abs(share) * reach_mw > max(to_beat, harmless):  # NaN flows end it too
                    break
                after = (flow + share * flow_mw[row, lost]) * scale
                is_tighter = (abs(after - middle) > to_beat) & (lost != line)  # a lost line has no limit
                worst = lost if is_tighter else worst
                to_beat = abs(after - middle) + _TIE_MW if is_tighter else to_beat
            if worst >= 0:
                values[row, line] = (flow + lodf[grid, worst, line] * flow_mw[row, worst]) * scale
            else:
                values[row, line] = flow if with_intact else middle
            rows[row, line] = (worst + 1) * n_lines + line
    return values, rows


@compiled
def _worst_pair(loadings: Floats, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The outage, the line and the loading of the most loaded of `tightest`'s rows. -1 where there is none."""
    count, n_lines = loadings.shape
    outage, line = np.full(count, -1), np.full(count, -1)
    highest = np.full(count, -1.0)
    for row in range(count):
        for column in range(n_lines):
            if rows[row, column] >= n_lines and abs(loadings[row, column]) > highest[row] + 1e-9:
                highest[row] = abs(loadings[row, column])
                outage[row], line[row] = rows[row, column] // n_lines - 1, column
    return outage, line, highest
