"""What solvers and tasks ask of a grid, whether it is one shared network or a batch of small ones."""

from typing import ClassVar, Protocol

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import total_outside
from gridzoo.grid.links import Links

PLAIN_FACTOR_BOUND = 1.001  # where reactances are positive, no line carries more than is injected


class Grid(Protocol):
    """Limited flows that are affine in the bus injections.

    Arrays about lines are (lines,) if the batch shares them, and (batch, lines) if not.
    """

    is_shared: ClassVar[bool]  # one network for the whole batch, whose units then stand at the same buses

    @property
    def n_buses(self) -> int | Ints: ...

    @property
    def from_bus(self) -> Ints: ...

    @property
    def to_bus(self) -> Ints: ...

    @property
    def reactance_pu(self) -> Floats: ...

    @property
    def shift_mw(self) -> Floats: ...

    @property
    def flow_min_mw(self) -> Floats: ...

    @property
    def flow_max_mw(self) -> Floats: ...

    @property
    def links(self) -> Links: ...

    @property
    def real_size(self) -> tuple[int, int]:
        """The buses and lines of a batch of one, without padding."""

    @property
    def island(self) -> Ints:
        """(buses,): each bus's island, counted from 0."""

    @property
    def bridges(self) -> Ints:
        """The lines whose loss splits an island."""

    @property
    def outages(self) -> Ints:
        """The lines that may be lost one at a time."""

    @property
    def ranked_outages(self) -> Ints:
        """(lines, outages), with those that move each line most first; or (1, outages), in no such order."""

    @property
    def lodf(self) -> Floats:
        """(lines, lines): entry k, i is the share of line k's flow that line i takes when k is lost."""

    @property
    def is_large(self) -> bool:
        """Whether `bus_factors` would take too much memory, so that only some lines' factors should be asked for."""

    @property
    def bus_factors(self) -> Floats:
        """(batch or 1, buses, lines): the whole PTDF, transposed."""

    @property
    def factor_bound(self) -> float:
        """No shift factor is larger than this."""

    def line_blocks(self, lines: Ints) -> list[Ints]:
        """`lines` in one block or more, each so short that its factors at every bus fit in memory."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Under the names that exported data sets give them."""

    def flow_mw(self, injection_mw: Floats) -> Floats:
        """(batch, lines) flows from (batch, buses) injections."""

    def shift_factors(self, lines: Ints | slice, buses: Ints) -> Floats:
        """(batch or 1, k, lines): the flow on `lines` per MW injected at (batch or 1, k) `buses`."""

    def line_factors(self, lines: Ints, buses: Ints) -> Floats:
        """`shift_factors` for (batch, j) `lines`, which differ by row."""

    def congestion_price(self, mu: Floats) -> Floats:
        """(batch, buses): -PTDF' mu, for (batch, lines) shadow prices."""


def line_arrays(grid: Grid) -> dict[str, np.ndarray]:
    """The part of `Grid.arrays` that every grid has."""
    names = "from_bus", "to_bus", "reactance_pu", "flow_min_mw", "flow_max_mw"
    return {f"line_{name}": getattr(grid, name) for name in names}


def overload_mw(grid: Grid, flow_mw: Floats) -> Floats:
    """How far each flow is past its limit. Negative where there is room."""
    return np.maximum(flow_mw - grid.flow_max_mw, grid.flow_min_mw - flow_mw)


def total_overload_mw(grid: Grid, flow_mw: Floats, tolerance_mw: float) -> Floats:
    """The sum of the overloads that exceed the tolerance."""
    return total_outside(flow_mw, per_row(grid.flow_min_mw), per_row(grid.flow_max_mw), tolerance_mw)


def loading(grid: Grid, flow_mw: Floats) -> Floats:
    """Signed flow as a share of the limit in its direction: 1 at `flow_max_mw`, -1 at `flow_min_mw`."""
    return _loading(flow_mw, per_row(grid.flow_min_mw), per_row(grid.flow_max_mw))


def per_row(by_line: np.ndarray) -> np.ndarray:
    """A grid's array about lines, with a leading axis: the batch, or 1."""
    return by_line[None] if by_line.ndim == 1 else by_line


@compiled
def _loading(flow_mw: Floats, min_mw: Floats, max_mw: Floats) -> Floats:
    share = np.empty(flow_mw.shape)
    for row in range(len(flow_mw)):
        low, high = min_mw[min(row, len(min_mw) - 1)], max_mw[min(row, len(max_mw) - 1)]
        for line in range(len(low)):
            flow = flow_mw[row, line]
            share[row, line] = flow / max(high[line] if flow > 0 else -low[line], 1e-9)
    return share
