"""Cutting limits that are only placeholders, such as an external grid's, to the output that a unit can reach."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW
from gridzoo.grid.network import Network

LOAD_HEADROOM = 1.3  # over a case's own load, which no drawn load passes
_LINE_HEADROOM = 1.05  # so that a line binds before the limit that was cut to it
_LEAST_MW = 1.0  # that is left of any segment, and on either side of 0


def within_reach(
    network: Network, loads_mw: Floats | None = None, *, with_lines: bool = True, all_curved: bool = False
) -> Network:
    """The same optima at any load up to `LOAD_HEADROOM` times its own or these, between limits of a useful size.

    A limit is cut if it stands for none, or if it is past all of that load and the unit's cost is curved.
    """
    fleet = network.fleet
    is_curved = all_curved | (fleet.quadratic_cost > 0)
    loads_mw = LOAD_HEADROOM * (network.load_mw[None] if loads_mw is None else loads_mw)
    most_mw = loads_mw.max(axis=0, initial=0).sum()
    placeholder_mw = np.where(is_curved, min(most_mw, UNLIMITED_UNIT_MW), UNLIMITED_UNIT_MW)
    cuts_low, cuts_high = fleet.pmin_mw <= -placeholder_mw, fleet.pmax_mw >= placeholder_mw
    if not (cuts_low | cuts_high).any():
        return network
    low_mw, high_mw = _reach_mw(network, loads_mw, with_lines)

    # Every segment keeps some width, so that a case has the same offers at any load.
    has_width = fleet.segment_mw > 0
    ends_mw = fleet.pmin_mw[:, None] + fleet.segment_mw.cumsum(axis=1)
    first_end_mw = ends_mw.min(axis=1, where=has_width, initial=0)
    last_start_mw = (ends_mw - fleet.segment_mw).max(axis=1, where=has_width, initial=0)
    low_mw = np.floor(np.minimum(low_mw, first_end_mw - _LEAST_MW))
    high_mw = np.ceil(np.maximum(high_mw, last_start_mw + _LEAST_MW))
    return network.with_unit_limits(
        np.where(cuts_low, np.maximum(low_mw, fleet.pmin_mw), fleet.pmin_mw),
        np.where(cuts_high, np.minimum(high_mw, fleet.pmax_mw), fleet.pmax_mw),
    )


def _reach_mw(network: Network, loads_mw: Floats, with_lines: bool) -> tuple[Floats, Floats]:
    """A unit gives no more than the rest of its area can take, and takes no more than that can give."""
    areas: list[tuple[Ints, np.ndarray]] = [(np.zeros(network.n_buses, dtype=np.int64), np.zeros(network.n_buses))]
    if with_lines:
        # First each bus alone, with what its lines carry, and then each island.
        rating_mw = np.maximum(network.flow_max_mw, -network.flow_min_mw)
        rating_mw = np.where(np.isfinite(network.reactance_pu), _LINE_HEADROOM * rating_mw, 0)
        ends = np.append(network.from_bus, network.to_bus)
        carried_mw = np.bincount(ends, np.tile(rating_mw, 2), network.n_buses)
        areas = [(np.arange(network.n_buses), carried_mw), (network.island, np.zeros(network.n_buses))]
    links = network.links
    most_mw = np.maximum(links.max_mw, -links.min_mw) * np.maximum(abs(links.efficiency), 1) + abs(links.loss_mw)
    linked_mw = np.bincount(np.append(links.from_bus, links.to_bus), np.tile(most_mw, 2), network.n_buses)
    low_mw, high_mw = network.fleet.pmin_mw, network.fleet.pmax_mw
    for bus_area, border_mw in areas:
        area = bus_area[network.fleet.bus]
        border_mw = border_mw + linked_mw
        taken_mw = np.bincount(bus_area, border_mw + loads_mw.max(axis=0, initial=0))[area]
        given_mw = np.bincount(bus_area, border_mw - loads_mw.min(axis=0, initial=0))[area]
        others_low_mw = np.bincount(area, low_mw)[area] - low_mw
        others_high_mw = np.bincount(area, high_mw)[area] - high_mw
        low_mw = np.maximum(low_mw, -given_mw - others_high_mw)
        high_mw = np.minimum(high_mw, taken_mw - others_low_mw)
    return low_mw, high_mw
