"""How secure a case is: its worst outages, or those that cannot be secured and what that would take."""

from bisect import bisect_left
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits, OutageLimits
from gridzoo.grid.network import Network
from gridzoo.grid.outages import post_outage_flows
from gridzoo.solvers.problems.dcopf import DcopfResult
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.solvers.screen import screen_n1

DEFAULT_EMERGENCY_FACTOR = 1.2
MAX_EMERGENCY_FACTOR = 1000
_OUTAGES_AT_ONCE = 256  # whose flows are held in memory together


def security_report(network: Network, result: DcopfResult, emergency_factor: float) -> dict[str, Any]:
    """For the `result` of a secure solve at the case's own load: its worst outages, or why there is none."""
    report: dict[str, Any] = {"emergency_factor": emergency_factor, "bridges": network.bridges.tolist()}
    if result.feasible:
        return report | {
            "worst_outages": screen_n1(network, result.dispatch_mw, link_mw=result.link_mw).worst_outages(10)
        }
    factor = smallest_secure_factor(network, network.fleet[None], network.load_mw[None])
    if factor == np.inf:
        return report
    alone, together = unsecurable_outages(network, emergency_factor, network.fleet[None], network.load_mw[None])
    return report | {"unsecurable_outages": alone, "conflicting_outages": together, "smallest_factor": factor}


def smallest_secure_factor(network: Network, fleet: Fleet, load_mw: Floats) -> float:
    """The least factor from 1 up, in hundredths, at which (1, buses) `load_mw` is secure. Infinite if none is."""
    fleet = fleet.in_chords(1)  # costs have no bearing on it, and flat ones solve fastest

    def is_secure(hundredths: int) -> bool:
        return bool(optimal_dispatch(OutageLimits(network, hundredths / 100), fleet, load_mw, "auto").feasible[0])

    if not is_secure(100 * MAX_EMERGENCY_FACTOR):
        return np.inf
    insecure, secure = 99, 128
    while not is_secure(secure):
        insecure, secure = secure, 2 * secure
    return (insecure + 1 + bisect_left(range(insecure + 1, secure), True, key=is_secure)) / 100


def unsecurable_outages(
    network: Network, emergency_factor: float, fleet: Fleet, load_mw: Floats
) -> tuple[list[int], list[int]]:
    """Those that no dispatch secures even alone, and those that must also go before the rest can be secured.

    An outage is secured if it is at each of the (hours, buses) loads, all of which the intact grid must serve.
    None of those listed can join the rest. Where outages conflict, a search keeps as many as it can.
    """
    fleet = fleet.in_chords(1)
    every_limit = OutageLimits(network, emergency_factor)

    def can_secure(outages: list[int]) -> bool:
        if len(outages) == 1:
            limits = OutageLimits(network, emergency_factor, np.array(outages))
        else:  # their ranking is worth its cost
            limits = every_limit.without(np.setdiff1d(network.outages, outages))
        return bool(optimal_dispatch(limits, fleet, load_mw, "auto").feasible.all())

    def conflicts(secured: list[int], doubtful: list[int]) -> list[int]:
        """Those of `doubtful` that cannot join `secured` in their turn. Few cannot, so halves are tried whole."""
        if not doubtful or can_secure(secured + doubtful):
            return []
        if len(doubtful) == 1:
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        refused = conflicts(secured, first)
        return refused + conflicts(secured + [outage for outage in first if outage not in refused], second)

    severity = _worst_loading(network, optimal_dispatch(LineLimits(network), fleet, load_mw, "auto").flow_mw)
    mildest_first = severity.round(6).argsort(kind="stable")
    outages = network.outages[mildest_first].tolist()
    n_harmless = np.count_nonzero(severity.round(6) < emergency_factor)  # the plain optimum secures these
    alone = [outage for outage in outages[n_harmless:] if not can_secure([outage])]
    doubtful = [outage for outage in outages[n_harmless:] if outage not in alone]
    together = conflicts(outages[:n_harmless], doubtful)
    # One outage that was kept may shut out several, so those get the first turn for as long as that helps.
    while len(together) > 1:
        others = [outage for outage in outages if outage not in alone + together]
        fewer = conflicts([], together + others)
        if len(fewer) >= len(together):
            break
        together = fewer
    return sorted(alone), sorted(together)


def _worst_loading(network: Network, flow_mw: Floats) -> Floats:
    """(outages,): the highest loading of any line after each, over (hours, lines) intact flows."""

    def after(outages: Ints) -> Floats:
        after_mw = post_outage_flows(flow_mw, network.lodf, outages)
        shares = loading(network, after_mw.reshape(-1, network.n_lines)).reshape(after_mw.shape)
        return np.abs(shares).max(axis=(0, 2), initial=0)

    blocks = np.array_split(network.outages, 1 + len(network.outages) // _OUTAGES_AT_ONCE)
    return np.concatenate([after(block) for block in blocks])
