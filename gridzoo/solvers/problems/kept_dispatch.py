"""One network's dispatch at one load after another. Its program is assembled once, with a row for every line.

With F the slopes of the rows in the buses' injections, a load lowers the offsets by `F @ load`, and `lmp = F.T @ dual`.
"""

import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.limits import LineLimits, Rows
from gridzoo.grid.network import Network
from gridzoo.solvers.kept import KeptProgram
from gridzoo.solvers.problems.dispatch import dispatch_model

if TYPE_CHECKING:
    from gridzoo.grid.power_flow import PowerFlow

_MAX_ENTRIES = 1_000_000  # variables x rows, or x buses if they are more: 8 MB
_MAX_DENSE_ENTRIES = 200_000  # rows x buses up to which a product with F beats a sparse power flow
_KEPT_NETWORKS = 16

Product = Callable[[Floats], Floats]
# As in a `DcopfResult`: cost, dispatch_mw, flow_mw, lmp, mu, island, island_price, link_mw.
Optimum = tuple[float, Floats, Floats, Floats, Floats, Ints, Floats, Floats]


def kept_optimum(network: Network, load_mw: Floats) -> Optimum | None:
    """For a (buses,) load. None unless the network's program is linear and small enough, and its optimum is proved."""
    kept = _kept(weakref.ref(network))
    return None if kept is None else kept.optimum(load_mw)


@lru_cache(maxsize=_KEPT_NETWORKS)
def _kept(reference: Any) -> "_KeptDispatch | None":
    """By a weak reference, since a network may carry a year of series, or its outage factors."""
    network = reference()
    n_variables = np.count_nonzero(network.fleet.segment_mw) + len(network.links.ids)
    if network.fleet.is_curved or n_variables * max(_n_rows(network), network.n_buses) > _MAX_ENTRIES:
        return None
    return _KeptDispatch(network)


class _KeptDispatch:
    def __init__(self, network: Network) -> None:
        fleet = network.fleet
        is_dense = _n_rows(network) * network.n_buses <= _MAX_DENSE_ENTRIES
        limits = LineLimits(network) if is_dense else _LimitsByBus(network)
        no_load_mw = np.zeros((1, network.n_buses))
        model, units, _, islands, _ = dispatch_model(limits, fleet[None], no_load_mw, limits.all_rows())
        self._fall_mw, self._lmp = _by_matrix(model.price_factors()) if is_dense else _by_power_flow(network.power_flow)
        self._program = KeptProgram(model.program(), self._fall_mw(network.load_mw))
        self._cost_at_pmin = float(fleet.cost_at_pmin.sum())
        self._pmin_mw = fleet.pmin_mw
        self._owner = units.segments // fleet.segment_mw.shape[1]
        self._island = network.island
        self._n_islands = islands.size

    def optimum(self, load_mw: Floats) -> Optimum | None:
        answer = self._program.optimum(self._fall_mw(load_mw))
        if answer is None:
            return None
        cost, x, row_value, dual = answer
        n_segments = len(self._owner)
        n_islands = self._n_islands
        return (
            self._cost_at_pmin + cost,
            self._pmin_mw + np.bincount(self._owner, x[:n_segments], len(self._pmin_mw)),
            row_value[n_islands:],
            self._lmp(dual),
            0.0 - dual[n_islands:],
            self._island.copy(),
            dual[:n_islands],
            x[n_segments:],
        )


class _LimitsByBus(LineLimits):
    """Shift factors by a power flow for each bus, since units are far fewer than lines."""

    def shift_factors(self, rows: Rows, buses: Ints) -> Floats:
        network = cast(Network, self.grid)
        one_mw = 1.0 * (np.arange(network.n_buses) == buses.T)
        return network.power_flow.flow_mw(one_mw)[None, :, rows]


def _n_rows(network: Network) -> int:
    """A balance for each island, and then the lines."""
    return len(network.power_flow.reference_buses) + network.n_lines


def _by_matrix(factors: Floats) -> tuple[Product, Product]:
    return factors.dot, factors.T.dot


def _by_power_flow(power_flow: "PowerFlow") -> tuple[Product, Product]:
    """The products with F and with its transpose, with no PTDF built."""
    n_islands = len(power_flow.reference_buses)
    return (
        lambda mw: np.concatenate([np.bincount(power_flow.island, mw), power_flow.flow_mw(mw)]),
        lambda dual: dual[power_flow.island] + power_flow.weighted_ptdf(dual[None, n_islands:])[0],
    )
