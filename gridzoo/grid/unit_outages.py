"""The loss of one unit. The others on its island make up its output, each in proportion to its range."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import check_memory
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network


@dataclass(frozen=True, eq=False)
class UnitOutages:
    lost: Ints  # (outages,): each unit that can give power, unless no other on its island can move
    output_change: Floats  # (outages, units), per MW that the lost unit gave: -1 for itself
    flow_change: Floats  # (outages, lines)

    @classmethod
    def of(cls, network: Network, fleet: Fleet) -> "UnitOutages":
        """`fleet` lacks the batch axis."""
        check_memory(32 * network.n_units * (network.n_units + network.n_lines), f"{network.n_units:,} units' outages")
        island = network.island[fleet.bus]
        itself = np.eye(network.n_units)
        pickup_mw = (island[:, None] == island) * (1 - itself) * fleet.range_mw
        lost = np.flatnonzero((fleet.pmax_mw > 0) & pickup_mw.any(axis=1))
        change = pickup_mw[lost] / pickup_mw[lost].sum(axis=1, keepdims=True) - itself[lost]
        return cls(lost, change, change @ network.shift_factors(slice(None), fleet.bus[None])[0])

    def flow_mw(self, flow_mw: Floats, dispatch_mw: Floats) -> Floats:
        """(..., outages, lines), from the intact flows and outputs."""
        return flow_mw[..., None, :] + dispatch_mw[..., self.lost, None] * self.flow_change
