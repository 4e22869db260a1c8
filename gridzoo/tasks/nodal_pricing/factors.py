"""Shift factors on a network too large for its whole PTDF: only the rows that are needed, a block at a time."""

from functools import lru_cache
from typing import TypeGuard

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.interface import Grid
from gridzoo.grid.network import Network

_MAX_ENTRIES = 5_000_000  # of the PTDF at once: 40 MB


def is_large(grid: Grid) -> TypeGuard[Network]:
    return isinstance(grid, Network) and grid.n_lines * grid.n_buses > _MAX_ENTRIES


def in_blocks(network: Network, lines: Ints) -> list[Ints]:
    """One block or more, each of few enough `lines` that their rows of the PTDF fit."""
    return np.array_split(lines, 1 + len(lines) * network.n_buses // _MAX_ENTRIES)


def congestion_price(grid: Grid, mu: Floats) -> Floats:
    """`grid.congestion_price`, for an answer that may name any number of lines."""
    return -grid.power_flow.weighted_ptdf(mu) if is_large(grid) else grid.congestion_price(mu)


@lru_cache(maxsize=2)
def factor_bound(network: Network) -> float:
    """No shift factor is larger than this.

    Lines of positive reactance carry no loop flow, and so no more than is put into them: the MW that is injected,
    and what the lines of negative reactance bring.
    """
    blocks = in_blocks(network, np.flatnonzero(network.reactance_pu < 0))
    brought = sum(np.abs(network.power_flow.ptdf_rows(lines)).sum(axis=0) for lines in blocks)
    return 1.001 + float(np.max(brought))
