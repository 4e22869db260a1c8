"""The N-1 screen: every flow of a dispatch after the loss of each line, or of each unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError, check_memory
from gridzoo.core.rows import total_by_group
from gridzoo.data.cases.loading import Case, load_case
from gridzoo.grid.checks import refuse_any
from gridzoo.grid.interface import loading
from gridzoo.grid.network import Network, checked_vectors
from gridzoo.grid.outages import post_outage_flows
from gridzoo.grid.unit_outages import UnitOutages

MAX_SCREEN_GB = 4
_ROUNDING_MW = 0.5 + 1e-9  # of one output, to a whole MW
_NEGLIGIBLE_MW = 0.01
_MOST_IMBALANCE = 0.01  # as a share of an island's load


@dataclass(frozen=True, eq=False)
class Screen:
    """For a batch of dispatches, each array about flows gains a leading axis."""

    network: Network
    flow_mw: Floats  # (lines,), on the intact grid
    post_outage_flow_mw: Floats  # (outages, lines)
    dispatch_mw: Floats  # (units,)

    @property
    def unit_outages(self) -> Ints:
        """The units whose loss can be screened: those with others on their island to make it up."""
        return self._unit_outages.lost

    @cached_property
    def post_unit_outage_flow_mw(self) -> Floats:
        """(unit outages, lines), when the others make up the loss in proportion to their ranges."""
        check_memory(2 * self.flow_mw.nbytes * len(self.unit_outages), "the screen of the units' outages")
        return self._unit_outages.flow_mw(self.flow_mw, self.dispatch_mw)

    @cached_property
    def _unit_outages(self) -> UnitOutages:
        return UnitOutages.of(self.network, self.network.fleet)

    @property
    def outages(self) -> Ints:
        """The lines whose loss is screened."""
        return self.network.outages

    @property
    def bridges(self) -> Ints:
        """The lines left out, because their loss splits the grid."""
        return self.network.bridges

    @cached_property
    def loading(self) -> Floats:
        """(outages, lines): the size of each flow as a share of its line's normal limit."""
        after_mw = self.post_outage_flow_mw
        return np.abs(loading(self.network, after_mw.reshape(-1, after_mw.shape[-1]))).reshape(after_mw.shape)

    def worst_outages(self, count: int) -> list[dict[str, float]]:
        """For one dispatch: the outages that load a line most, worst first, each with that line."""
        if not self.loading.any():
            return []
        lines = self.loading.argmax(axis=1)
        worst = (-self.loading.max(axis=1).round(9)).argsort(kind="stable")[:count]
        return [
            {
                "outage": int(self.outages[index]),
                "line": int(lines[index]),
                "flow_mw": float(self.post_outage_flow_mw[index, lines[index]]),
                "loading": float(self.loading[index, lines[index]]),
            }
            for index in worst
            if self.loading[index, lines[index]] > 0
        ]


def screen_n1(
    network: Case,
    dispatch_mw: ArrayLike,
    load_mw: ArrayLike | None = None,
    *,
    link_mw: ArrayLike | None = None,
    period: int | None = None,
) -> Screen:
    """Screen (units,) or (batch, units) outputs, which must meet each island's load, but for rounding.

    A network with DC links needs their flows too, which an outage does not change. `period` is as in `solve_dcopf`.
    """
    network = load_case(network)
    if network.series is not None or period is not None:
        network = network.at(network.peak_period if period is None else period)
    outputs_mw = checked_vectors("dispatch_mw", dispatch_mw, network.n_units)
    loads_mw = network.checked_loads(load_mw)
    if outputs_mw.ndim == loads_mw.ndim == 2 and len(outputs_mw) != len(loads_mw):
        raise InputError(f"there are {len(outputs_mw)} dispatches for {len(loads_mw)} loads")
    fleet = network.fleet
    batch_mw = outputs_mw.reshape(-1, network.n_units)
    injection_mw = total_by_group(batch_mw, fleet.bus[None], network.n_buses) - loads_mw
    if link_mw is not None or len(network.links.ids):
        injection_mw += _given_by_links(network, link_mw, len(injection_mw))
    if not _is_exact(batch_mw, fleet.pmin_mw, fleet.pmax_mw, injection_mw, network.island):
        _check_balance(network, injection_mw, loads_mw)
        _check_outputs(network, batch_mw)
    flow_mw = network.flow_mw(injection_mw)
    if flow_mw.nbytes * len(network.outages) > MAX_SCREEN_GB * 1e9:
        raise InputError(f"the screen would pass the limit of {MAX_SCREEN_GB} GB: give it a smaller batch")
    after_mw = post_outage_flows(flow_mw, network.lodf, network.outages)
    if outputs_mw.ndim == loads_mw.ndim == 1:
        return Screen(network, flow_mw[0], after_mw[0], outputs_mw.copy())
    return Screen(network, flow_mw, after_mw, batch_mw.copy())


def _given_by_links(network: Network, link_mw: ArrayLike | None, count: int) -> Floats:
    links = network.links
    if link_mw is None and (links.min_mw < links.max_mw).any():
        raise InputError(f"{network.name} has DC links: give their flows as link_mw, as a solver's result has them")
    if len(links) == np.asarray(link_mw).size == 0:
        return np.zeros(network.n_buses)
    flows_mw = np.atleast_2d(links.min_mw if link_mw is None else checked_vectors("link_mw", link_mw, len(links)))
    if len(flows_mw) not in (1, count):
        raise InputError(f"there are {len(flows_mw)} rows of link_mw for {count} dispatches")
    excess_mw = np.maximum(flows_mw - links.max_mw, links.min_mw - flows_mw).max(axis=0)
    refuse_any(excess_mw > _ROUNDING_MW, "link", "has a flow past its limits in link_mw", links.ids)
    return links.injection_mw(flows_mw, network.n_buses)


@compiled
def _is_exact(outputs_mw: Floats, pmin_mw: Floats, pmax_mw: Floats, injection_mw: Floats, island: Ints) -> bool:
    """Whether all is in range and in balance, as a solver's answer is. The full checks take as long as a screen."""
    surplus_mw = np.zeros((len(injection_mw), island.max() + 1))
    for row in range(len(injection_mw)):
        for bus in range(len(island)):
            surplus_mw[row, island[bus]] += injection_mw[row, bus]
    excess_mw = np.maximum(outputs_mw - pmax_mw, pmin_mw - outputs_mw)
    return max(np.abs(surplus_mw).max(), excess_mw.max()) <= _NEGLIGIBLE_MW


def _check_balance(network: Network, injection_mw: Floats, load_mw: Floats) -> None:
    """The reference bus would make up any imbalance, and the flows would be those of another dispatch."""
    island = network.island
    n_islands = len(network.power_flow.reference_buses)
    surplus_mw = total_by_group(injection_mw, island[None], n_islands)
    # Rounding n outputs to whole MW leaves a standard deviation of sqrt(n / 12).
    n_units = np.bincount(island[network.fleet.bus[network.fleet.working_units()]], minlength=n_islands)
    demand_mw = total_by_group(np.abs(np.atleast_2d(load_mw)), island[None], n_islands)
    allowed_mw = np.minimum(np.sqrt(n_units), _MOST_IMBALANCE * demand_mw).clip(min=_NEGLIGIBLE_MW)
    is_unbalanced = np.abs(surplus_mw) > allowed_mw
    if is_unbalanced.any():
        row, unbalanced = np.argwhere(is_unbalanced)[0]
        gap_mw = surplus_mw[row, unbalanced]
        where = f" in the island of bus {np.argmax(island == unbalanced)}" if n_islands > 1 else ""
        raise InputError(
            f"{_named(row, len(surplus_mw))} is {abs(gap_mw):,.2f} MW {'over' if gap_mw > 0 else 'short of'} "
            f"the load{where}: balance it, or give the load_mw that it serves"
        )


def _check_outputs(network: Network, outputs_mw: Floats) -> None:
    """A unit may be off, or on its way between off and its minimum."""
    low_mw = np.minimum(network.fleet.pmin_mw, 0)
    high_mw = np.maximum(network.fleet.pmax_mw, 0)
    is_outside = np.maximum(outputs_mw - high_mw, low_mw - outputs_mw) > _ROUNDING_MW
    if np.count_nonzero(is_outside):
        row, unit = np.argwhere(is_outside)[0]
        raise InputError(
            f"{_named(row, len(outputs_mw))} asks {outputs_mw[row, unit]:g} MW of unit {unit}, which can give "
            f"{low_mw[unit]:g} to {high_mw[unit]:g}: to allow it, use `network.with_unit_limits`"
        )


def _named(row: int, count: int) -> str:
    return "dispatch_mw" if count == 1 else f"dispatch_mw, in row {row} of the batch,"
