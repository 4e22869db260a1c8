"""A network for whatever works on one period of units and lines, and a warning that names all that it leaves out."""

import warnings
from dataclasses import replace

from gridzoo.core.errors import DataWarning
from gridzoo.grid.links import NO_LINKS
from gridzoo.grid.network import Network
from gridzoo.grid.storage import NO_STORAGE

_MOST_NAMES = 3


def plain_network(network: Network) -> Network:
    """Its buses, lines and units alone, as they stand at its peak."""
    parts = [_named("DC links", network.links.ids.tolist()), *left_out_of_a_period(network)]
    warn_of(parts, network, "this environment")
    if not any(parts) and network.series is None:
        return network
    peak = network.at(network.peak_period)
    return replace(peak, links=NO_LINKS, storage=NO_STORAGE, ramps=None, commitment=None)


def left_out_of_a_period(network: Network, is_period_chosen: bool = False) -> list[str]:
    """In words, with "" for each part that the network lacks."""
    has_series = network.n_periods > 1 and not is_period_chosen
    return [
        _named("storage", network.storage.ids.tolist()),
        f"series (it takes the peak, period {network.peak_period} of {network.n_periods:,})" if has_series else "",
        "ramps" if network.ramps else "",
        "commitment data (every unit is on)" if network.commitment else "",
    ]


def warn_of(left_out: list[str], network: Network, user: str) -> None:
    if any(left_out):
        parts = "; ".join(filter(None, left_out))
        warnings.warn(f"{user} leaves out these parts of {network.name}: {parts}", DataWarning, stacklevel=3)


def _named(kind: str, ids: list[object]) -> str:
    more = f" and {len(ids) - _MOST_NAMES} more" if len(ids) > _MOST_NAMES else ""
    return f"{kind} ({', '.join(map(str, ids[:_MOST_NAMES]))}{more})" if ids else ""
