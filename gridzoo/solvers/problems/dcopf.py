"""`solve_dcopf`: the public face of the kernel."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.errors import InputError, check_memory, unknown_name
from gridzoo.data.cases.loading import Case, load_case
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW, Fleet
from gridzoo.grid.limits import LineLimits, OutageLimits, checked_factor
from gridzoo.grid.network import Network, checked_vectors
from gridzoo.grid.one_period import left_out_of_a_period, warn_of
from gridzoo.grid.reach import within_reach
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.dispatch import dispatch_in_angles, dispatch_surviving_units, optimal_dispatch
from gridzoo.solvers.problems.kept_dispatch import kept_optimum
from gridzoo.solvers.problems.results import frames_of

if TYPE_CHECKING:
    import pandas as pd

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
    link_mw: Floats  # per link, at its sending end
    network: Network = field(repr=False)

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

    def to_frames(self) -> dict[str, "pd.DataFrame"]:
        """A frame for each field, with a row for each problem, under the network's own names."""
        by_bus = dict.fromkeys(["lmp", "energy_price", "congestion_price"], "buses")
        others = {"dispatch_mw": "units", "link_mw": "links", "flow_mw": "lines", "mu": "lines"}
        return frames_of(self, others | by_bus, self.network)

    def summary(self) -> dict[str, Any]:
        """One optimum, ready for JSON. Where it is infeasible, its numbers are None."""
        if self.lmp.ndim > 1:
            raise InputError("a summary is of one optimum, and this is a batch")
        names = ["cost", "dispatch_mw", "flow_mw", "lmp", "energy_price", "congestion_price", "mu"]
        names += ["link_mw"] if self.link_mw.size else []
        numbers = {name: np.asarray(getattr(self, name)).tolist() if self.feasible else None for name in names}
        return {
            "status": "optimal" if self.feasible else "infeasible",
            **numbers,
            "binding_lines": self.binding_lines(),
        }


def solve_dcopf(
    network: Case,
    load_mw: ArrayLike | None = None,
    *,
    available_mw: ArrayLike | None = None,
    offer: ArrayLike | None = None,
    period: int | None = None,
    solver: Solver = "auto",
    emergency_factor: float | None = None,
    unit_outages: bool = False,
) -> DcopfResult:
    """The least-cost dispatch and its prices, for the case's own load, a (buses,) vector or (batch, buses).

    `available_mw` replaces each unit's maximum, and a unit with less than its minimum is off. `offer` replaces each
    one's price in $/MWh, and a cost that is not flat keeps its shape. Each is (units,) or (batch, units).

    It solves one `period` of any series, by default the peak, with the links. Storage is idle, and every unit is on.

    With an `emergency_factor`, flows must also stay within that many times their limits after the loss of any
    one line of `network.outages` and, with `unit_outages`, of any one unit, which the others must have room to make up.
    `mu` is then the price of each line's intact flow, over all those limits.
    """
    whole = network = load_case(network)
    if solver not in _SOLVERS:
        raise unknown_name("solver", solver, _SOLVERS)
    if unit_outages and emergency_factor is None:
        raise InputError("unit_outages needs an emergency_factor, such as 1.2")
    if network.series is not None or period is not None:
        network = _in_period(network, network.peak_period if period is None else period)
    if whole.n_periods > 1 or len(whole.storage.ids) or whole.ramps or whole.commitment:
        warn_of(left_out_of_a_period(whole, period is not None), whole, "solve_dcopf, unlike solve_schedule,")
    if isinstance(load_mw, np.ndarray) and load_mw.ndim == 2:  # its results, and as much again while they are joined
        check_memory(32 * len(load_mw) * (network.n_buses + network.n_lines), f"{len(load_mw):,} loads")
    loads_mw = network.checked_loads(load_mw)
    if available_mw is None and offer is None:
        is_batch = loads_mw.ndim == 2
        is_one_of_many = load_mw is not None and not is_batch  # most likely, so that keeping its program pays
        if is_one_of_many and solver == "auto" and emergency_factor is None:
            optimum = kept_optimum(network, loads_mw)
            if optimum is not None:
                return DcopfResult(True, *optimum, network)
        loads_mw = loads_mw.reshape(-1, network.n_buses)
        fleet = _as_batch(_within_reach(network, loads_mw))
    else:
        is_batch, loads_mw, fleet = _offered(network, whole.fleet, loads_mw, available_mw, offer)

    if emergency_factor is not None:
        solve = dispatch_surviving_units if unit_outages else optimal_dispatch
        best = solve(OutageLimits(network, checked_factor(emergency_factor)), fleet, loads_mw, solver)
    elif solver == "highs" and network.n_buses >= _MIN_SPARSE_BUSES and not fleet.is_curved:
        best = dispatch_in_angles(network, fleet, loads_mw)
    else:
        best = optimal_dispatch(LineLimits(network), fleet, loads_mw, solver)
    cost = fleet.cost(best.dispatch_mw)
    if best.link_mw is not None:
        cost += best.link_mw @ network.links.price
    problems = slice(None) if is_batch else 0
    return DcopfResult(
        feasible=best.feasible if is_batch else best.feasible.item(),
        cost=cost if is_batch else cost.item(),
        dispatch_mw=best.dispatch_mw[problems],
        flow_mw=best.flow_mw[problems],
        lmp=best.lmp(network)[problems],
        mu=best.mu[problems],
        island=network.island.copy(),
        island_price=best.energy_price[problems],
        link_mw=best.mu[problems, :0] if best.link_mw is None else best.link_mw[problems],
        network=network,
    )


def _within_reach(network: Network, loads_mw: Floats) -> Fleet:
    """Over the range of a curved unit that has no limit, rounding would fail the engine's check."""
    fleet = network.fleet
    return (
        within_reach(network, loads_mw).fleet
        if fleet.is_curved and fleet.range_mw.max() >= UNLIMITED_UNIT_MW
        else fleet
    )


def _offered(
    network: Network, curves: Fleet, loads_mw: Floats, available_mw: ArrayLike | None, offer: ArrayLike | None
) -> tuple[bool, Floats, Fleet]:
    """Whether it is a batch, and a load and a fleet for each of its problems. `curves` are the units' whole costs."""
    own = network.fleet
    high_mw = own.pmax_mw if available_mw is None else checked_vectors("available_mw", available_mw, network.n_units)
    price = own.linear_price if offer is None else checked_vectors("offer", offer, network.n_units)
    sizes = {len(given) for given in (loads_mw, high_mw, price) if given.ndim == 2}
    if len(sizes) > 1:
        raise InputError(f"load_mw, available_mw and offer are batches of different sizes: {sorted(sizes)}")
    if (high_mw < np.minimum(own.pmin_mw, 0)).any():
        raise InputError("available_mw cannot be negative")
    count = max(sizes, default=1)
    check_memory(32 * count * (network.n_buses + network.n_lines + 2 * own.segment_mw.size), f"{count:,} problems")
    loads_mw, high_mw, price = (np.broadcast_to(each, (count, each.shape[-1])) for each in (loads_mw, high_mw, price))
    is_off = (high_mw < own.pmin_mw) | ~own.present

    widest = own.with_limits(own.pmin_mw.clip(max=0), high_mw.max(axis=0).clip(min=0) * own.present)
    reach = _within_reach(replace(network, fleet=widest), loads_mw)
    low_mw = np.maximum(own.pmin_mw, reach.pmin_mw) + 0 * high_mw
    high_mw = np.minimum(high_mw, reach.pmax_mw).clip(min=low_mw)
    fleet = curves[None][np.zeros(count, dtype=np.int64)].with_linear_price(price).with_limits(low_mw, high_mw)
    return bool(sizes), np.ascontiguousarray(loads_mw), fleet.without(is_off)


@lru_cache(maxsize=8)  # which keeps its factorisation
def _in_period(network: Network, period: int) -> Network:
    return network.at(period)


@lru_cache(maxsize=8)  # making it anew is a tenth of a small solve
def _as_batch(fleet: Fleet) -> Fleet:
    return fleet[None]
