"""`solve_dcopf`: the public face of the kernel."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import InputError, check_memory, unknown_name
from gridzoo.data.cases.loading import Case, load_case
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW, Fleet
from gridzoo.grid.limits import LineLimits, OutageLimits, checked_factor
from gridzoo.grid.reach import within_reach
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.dispatch import dispatch_in_angles, optimal_dispatch

_SOLVERS = get_args(Solver)
_MIN_SPARSE_BUSES = 400  # from here up, HiGHS works in bus angles


@dataclass(frozen=True, eq=False)
class DcopfResult:
    """One optimum in the file's order, or a batch with a leading axis. Numbers are NaN where infeasible."""

    feasible: Any  # bool, or (batch,)
    cost: Any  # $/h: float, or (batch,)
    dispatch_mw: Floats  # per unit
    flow_mw: Floats  # per line, positive from -> to
    lmp: Floats  # per bus, $/MWh: the price at the island's reference bus - ptdf.T @ mu
    mu: Floats  # per line, $/MWh: positive when the limit binds from -> to
    island: Ints  # per bus, for the whole batch
    island_price: Floats  # per island, $/MWh at its reference bus

    @property
    def energy_price(self) -> Floats:
        """Per bus: the part of `lmp` that its whole island shares."""
        return self.island_price[..., self.island]

    @property
    def congestion_price(self) -> Floats:
        """Per bus: the rest of `lmp`."""
        return self.lmp - self.energy_price

    def binding_lines(self) -> list[int]:
        """Of one optimum: the lines with a shadow price."""
        return np.flatnonzero(np.abs(self.mu) > 1e-9).tolist()

    def summary(self) -> dict[str, Any]:
        """One optimum, ready for JSON. Where it is infeasible, its numbers are None."""
        if self.lmp.ndim > 1:
            raise InputError("a summary is of one optimum, and this is a batch")
        names = ("cost", "dispatch_mw", "flow_mw", "lmp", "energy_price", "congestion_price", "mu")
        numbers = {name: np.asarray(getattr(self, name)).tolist() if self.feasible else None for name in names}
        return {
            "status": "optimal" if self.feasible else "infeasible",
            **numbers,
            "binding_lines": self.binding_lines(),
        }


def solve_dcopf(
    network: Case, load_mw: ArrayLike | None = None, *, solver: Solver = "auto", emergency_factor: float | None = None
) -> DcopfResult:
    """The least-cost dispatch and its prices, for the case's own load, a (buses,) vector or (batch, buses).

    With an `emergency_factor`, flows must also stay within that many times their limits after the loss of any
    one line of `network.outages`. `mu` is then the price of each line's intact flow, over all those limits.
    """
    network = load_case(network)
    if solver not in _SOLVERS:
        raise unknown_name("solver", solver, _SOLVERS)
    if isinstance(load_mw, np.ndarray) and load_mw.ndim == 2:  # its results, and as much again while they are joined
        check_memory(32 * len(load_mw) * (network.n_buses + network.n_lines), f"{len(load_mw):,} loads")
    given_mw = network.checked_loads(load_mw)
    loads_mw = given_mw.reshape(-1, network.n_buses)
    fleet = network.fleet
    if fleet.is_curved and fleet.range_mw.max() >= UNLIMITED_UNIT_MW:
        fleet = within_reach(network, loads_mw).fleet  # over so wide a range, rounding would fail the check
    limits = (
        LineLimits(network) if emergency_factor is None else OutageLimits(network, checked_factor(emergency_factor))
    )
    if solver == "highs" and emergency_factor is None and network.n_buses >= _MIN_SPARSE_BUSES and not fleet.is_curved:
        best = dispatch_in_angles(network, loads_mw)
    else:
        best = optimal_dispatch(limits, _as_batch(fleet), loads_mw, solver)
    cost = fleet.cost(best.dispatch_mw)
    problems = slice(None) if given_mw.ndim == 2 else 0
    return DcopfResult(
        feasible=best.feasible if given_mw.ndim == 2 else best.feasible.item(),
        cost=cost if given_mw.ndim == 2 else cost.item(),
        dispatch_mw=best.dispatch_mw[problems],
        flow_mw=best.flow_mw[problems],
        lmp=best.lmp(network)[problems],
        mu=best.mu[problems],
        island=network.island,
        island_price=best.energy_price[problems],
    )


@lru_cache(maxsize=8)  # making it anew is a tenth of a small solve
def _as_batch(fleet: Fleet) -> Fleet:
    return fleet[None]
