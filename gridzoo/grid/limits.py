"""Sets of limits on a grid's flows: each line's own, or those and one for each line after each outage.

A limit is a *row*: a linear function of the intact flows that must stay inside one line's normal range.
"""

from copy import copy

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import pick
from gridzoo.grid.interface import Grid, per_row
from gridzoo.grid.network import Network
from gridzoo.grid.outages import RANK_RATIO

Rows = Ints | slice
_FAR_MW = 1e7  # stands for no limit on one side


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

    def tightest(self, flow_mw: Floats) -> tuple[Floats, Ints]:
        """(batch, lines) each: the value of each line's row with the least room, and that row."""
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
        if isinstance(grid, Network) and outages is None:
            self._search_order = grid.ranked_outages
        else:
            self._search_order = self.outages[None].astype(np.uint16)

    @property
    def n_rows(self) -> int:
        return self.n_lines + len(self.outages) * (self.n_lines - 1)

    def all_rows(self) -> Ints:
        lines, lost = np.arange(self.n_lines), np.append(-1, self.outages)[:, None]
        return ((lost + 1) * self.n_lines + lines)[lines != lost]

    def of_instances(self, instances: Ints) -> "OutageLimits":
        """The limits of some of a batch of small grids."""
        part = copy(self)
        part.grid, part._lodf = self.grid[instances], self._lodf[instances]  # type: ignore[index]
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
        return self._apply(_per_instance(rows), flow_mw[:, None])[:, 0]

    def shift_factors(self, rows: Rows, buses: Ints) -> Floats:
        return self.row_factors(_per_instance(rows), buses)

    def row_factors(self, rows: Ints, buses: Ints) -> Floats:
        return self._apply(rows, self.grid.shift_factors(slice(None), buses))

    def tightest(self, flow_mw: Floats, with_intact: bool = True) -> tuple[Floats, Ints]:
        low_mw, high_mw = per_row(self.grid.flow_min_mw), per_row(self.grid.flow_max_mw)
        flow_mw = np.ascontiguousarray(flow_mw)
        return _tightest(flow_mw, low_mw, high_mw, self._lodf, self._search_order, self.emergency_factor, with_intact)

    def line_prices(self, rows: Rows, row_prices: Floats) -> Floats:
        rows = _per_instance(rows)
        return _spread(row_prices, self.line_of(rows), self.outage_of(rows), self._lodf, self.emergency_factor)

    def _apply(self, rows: Ints, per_line: Floats) -> Floats:
        lines, outages = self.line_of(rows), self.outage_of(rows)
        return _combine(np.ascontiguousarray(per_line), lines, outages, self._lodf, self.emergency_factor)


def _per_instance(rows: Rows) -> Ints:
    return np.atleast_2d(np.asarray(rows))


def checked_factor(emergency_factor: float) -> float:
    if not (isinstance(emergency_factor, int | float) and 1 <= emergency_factor < np.inf):
        raise InputError(f"the emergency factor must be a number from 1 up, not {emergency_factor!r}")
    return emergency_factor


@compiled
def _combine(per_line: Floats, lines: Ints, outages: Ints, lodf: Floats, factor: float) -> Floats:
    """(batch, k, rows) from (batch, k, lines), for (batch or 1, rows) lines and outages."""
    count, depth, _ = per_line.shape
    values, scale = np.empty((count, depth, lines.shape[1])), 1 / factor
    for row in range(count):
        own, grid = min(row, len(lines) - 1), min(row, len(lodf) - 1)
        for index in range(lines.shape[1]):
            line, lost = np.uint64(lines[own, index]), np.uint64(max(outages[own, index], 0))  # no wraparound
            weight, share = (1.0, 0.0) if outages[own, index] < 0 else (scale, lodf[grid, lost, line])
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
            price, line, lost = row_prices[row, index], lines[own, index], outages[own, index]
            if price != 0:
                mu[row, line] += price if lost < 0 else price / factor
                if lost >= 0:
                    mu[row, lost] += price / factor * lodf[min(row, len(lodf) - 1), lost, line]
    return mu


@compiled
def _tightest(
    flow_mw: Floats, low_mw: Floats, high_mw: Floats, lodf: Floats, outages: Ints, factor: float, with_intact: bool
) -> tuple[Floats, Ints]:
    """Keeps, for each line, the value farthest from the middle of its range. Within 1e-7 MW, the first wins.

    `outages` is one row for all lines, or a ranked row for each, whose search ends once no later outage can matter.
    """
    (count, n_lines), is_ranked = flow_mw.shape, len(outages) > 1
    values, rows, scale = np.empty((count, n_lines)), np.empty((count, n_lines), dtype=np.int64), 1 / factor
    for row in range(count):
        limits, grid, largest_mw = min(row, len(low_mw) - 1), min(row, len(lodf) - 1), 0.0
        for line in range(n_lines):
            largest_mw = max(largest_mw, abs(flow_mw[row, line]))
        reach_mw = RANK_RATIO * largest_mw * scale  # no later outage moves a value by more than |LODF| times this
        for line in range(n_lines):
            flow, own = flow_mw[row, line], min(line, len(outages) - 1)
            middle = (max(low_mw[limits, line], -_FAR_MW) + min(high_mw[limits, line], _FAR_MW)) / 2
            value, to_beat = (flow, abs(flow - middle) + 1e-7) if with_intact else (middle, -1.0)
            worst, unmoved = -1, abs(flow * scale - middle)
            for index in range(outages.shape[1]):
                lost = outages[own, index]
                share = lodf[grid, lost, line]
                if is_ranked and not unmoved + abs(share) * reach_mw > to_beat:  # NaN flows end it too
                    break
                after = (flow + share * flow_mw[row, lost]) * scale
                is_tighter = (abs(after - middle) > to_beat) & (lost != line)  # a lost line has no limit
                worst = lost if is_tighter else worst
                to_beat = abs(after - middle) + 1e-7 if is_tighter else to_beat
            if worst >= 0:
                value = (flow + lodf[grid, worst, line] * flow_mw[row, worst]) * scale
            values[row, line], rows[row, line] = value, (worst + 1) * n_lines + line
    return values, rows


@compiled
def worst_pair(loading: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The outage and the line of the most loaded of `OutageLimits.tightest`'s rows. -1 where there is none."""
    count, n_lines = loading.shape
    outage, line = np.full(count, -1), np.full(count, -1)
    for row in range(count):
        highest = -1.0
        for column in range(n_lines):
            if rows[row, column] >= n_lines and abs(loading[row, column]) > highest + 1e-9:
                highest, outage[row], line[row] = abs(loading[row, column]), rows[row, column] // n_lines - 1, column
    return outage, line
