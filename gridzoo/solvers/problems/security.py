"""How secure a case is: its worst outages, or those that cannot be secured and what that would take."""

from bisect import bisect_left
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import total_overload_mw
from gridzoo.grid.limits import OutageLimits
from gridzoo.grid.network import Network
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE
from gridzoo.solvers.problems.dcopf import DcopfResult
from gridzoo.solvers.problems.dispatch import Dispatch, optimal_dispatch
from gridzoo.solvers.screen import screen_n1

DEFAULT_EMERGENCY_FACTOR = 1.2
MAX_EMERGENCY_FACTOR = 1000


def security_report(network: Network, result: DcopfResult, emergency_factor: float) -> dict[str, Any]:
    """For the `result` of a secure solve at the case's own load: its worst outages, or why there is none."""
    report: dict[str, Any] = {"emergency_factor": emergency_factor, "bridges": network.bridges.tolist()}
    if result.feasible:
        return report | {"worst_outages": screen_n1(network, result.dispatch_mw).worst_outages(10)}
    factor = smallest_secure_factor(network, network.fleet[None], network.load_mw[None])
    if factor == np.inf:
        return report
    alone, together = _unsecurable_outages(network, emergency_factor)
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


def _unsecurable_outages(network: Network, emergency_factor: float) -> tuple[list[int], list[int]]:
    """Those that no dispatch secures even alone, and those that must also go before the rest can be secured."""
    fleet = network.fleet[None].in_chords(1)
    load_mw = network.load_mw[None]

    def solve(outages: list[int]) -> Dispatch:
        limits = OutageLimits(network, emergency_factor, np.array(outages, dtype=np.int64))
        return optimal_dispatch(limits, fleet, load_mw, "auto")

    # Secure the outages one by one. Only those that the dispatch so far fails need a solve.
    secured: list[int] = []
    alone, together = [], []
    best = solve([])
    for outage in network.outages.tolist():
        after_mw, _ = OutageLimits(network, emergency_factor, np.array([outage])).tightest(best.flow_mw)
        if total_overload_mw(network, after_mw, 2 * FEASIBILITY_TOLERANCE)[0]:
            if not solve([outage]).feasible[0]:
                alone.append(outage)
                continue
            joint = solve([*secured, outage])
            if not joint.feasible[0]:
                together.append(outage)
                continue
            best = joint
        secured.append(outage)
    return alone, together
