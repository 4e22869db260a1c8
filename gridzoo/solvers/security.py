"""Why a case cannot be made N-1 secure, and what it would take."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits, OutageLimits
from gridzoo.grid.network import Network
from gridzoo.solvers.dispatch import Dispatch, optimal_dispatch

DEFAULT_EMERGENCY_FACTOR = 1.2


@dataclass(frozen=True, eq=False)
class Insecurity:
    alone: list[int]  # outages that no dispatch secures, even one at a time
    together: list[int]  # outages that must also be given up before all the others can be secured at once
    smallest_factor: float  # the emergency factor that would secure them all


def smallest_secure_factor(network: Network, fleet: Fleet, load_mw: Floats) -> float:
    """The least factor from 1 up, in hundredths, at which (1, buses) `load_mw` is secure. Infinite if none is."""
    plain = optimal_dispatch(LineLimits(network), fleet, load_mw, "auto")
    if not plain.feasible[0]:
        return np.inf
    insecure, secure = 99, int(np.ceil(100 * max(_worst_loading(network, plain, network.outages), 1)))
    while secure - insecure > 1:
        middle = (secure + insecure) // 2
        if optimal_dispatch(OutageLimits(network, middle / 100), fleet, load_mw, "auto").feasible[0]:
            secure = middle
        else:
            insecure = middle
    return secure / 100


def explain_insecurity(network: Network, emergency_factor: float) -> Insecurity:
    """For a case that is feasible at its own load, but not secure."""
    fleet, load_mw = network.fleet[None], network.load_mw[None]

    def solve(outages: list[int]) -> Dispatch:
        limits = OutageLimits(network, emergency_factor, np.array(outages, dtype=np.int64))
        return optimal_dispatch(limits, fleet, load_mw, "auto")

    # Secure the outages one by one. Only those that the dispatch so far fails need a solve.
    secured: list[int] = []
    alone, together, best = [], [], solve([])
    for outage in network.outages.tolist():
        if _worst_loading(network, best, np.array([outage])) > emergency_factor + 1e-9:
            if not solve([outage]).feasible[0]:
                alone.append(outage)
                continue
            if not (joint := solve([*secured, outage])).feasible[0]:
                together.append(outage)
                continue
            best = joint
        secured.append(outage)
    factor = smallest_secure_factor(network, fleet, load_mw)
    return Insecurity(alone, together, factor)


def _worst_loading(network: Network, dispatch: Dispatch, outages: Ints) -> float:
    after_mw, _ = OutageLimits(network, 1.0, outages).tightest(dispatch.flow_mw, with_intact=False)
    return float(np.abs(loading(network, after_mw)).max(initial=0))
