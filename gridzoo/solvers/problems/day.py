"""The least-cost plan for a `Horizon`: lines, ramps, links, storage and, if asked, commitment."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.limits import LineLimits, OutageLimits
from gridzoo.solvers.constraints.commitment import headroom
from gridzoo.solvers.constraints.injections import dc_links, shedding, spilling
from gridzoo.solvers.constraints.network import balance
from gridzoo.solvers.constraints.storage import refill, storage
from gridzoo.solvers.model import Model
from gridzoo.solvers.over_time import Optimum, solve_over_time
from gridzoo.solvers.problems.day_units import DayUnits
from gridzoo.solvers.problems.results import ScheduleResult

DEFAULT_GAP = 1e-4


@dataclass(frozen=True)
class Rules:
    """What a day may do, beyond its network. Prices are in $/MWh, and None forbids the thing."""

    commitment: Literal["all on", "whole", "relaxed"] = "all on"  # "relaxed" is the MILP's linear relaxation
    gap: float = DEFAULT_GAP  # the share by which a whole commitment may be dearer than the best
    shed_price: float | None = None
    spill_price: float | None = None
    reserve_mw: ArrayLike | None = None  # of headroom on committed units. A shortfall's price is part of the cost
    refill_price: float | None = None  # for what a store lacks at the end. With None that is free
    refill_mwh: ArrayLike | None = None  # what it should hold then: by default, what it began with
    trip_period: ArrayLike = np.inf  # from which each committed unit is out, whatever its minimum time
    emergency_factor: float | None = None  # to survive the loss of any line


def optimal_day(horizon: Horizon, rules: Rules) -> ScheduleResult:
    """Prices are those of the linear program that is left when the commitment is fixed."""
    network = horizon.network
    buses = np.arange(network.n_buses)
    model = Model(horizon.load_mw[None], network, hours=horizon.hours, weight=horizon.weight)
    units = DayUnits(model, horizon, rules.commitment != "all on", rules.trip_period)
    sent = dc_links(model, horizon.links)
    stores = storage(model, horizon.storage)
    shed = None if rules.shed_price is None else shedding(model, buses, rules.shed_price)
    spilled = None if rules.spill_price is None else spilling(model, buses, rules.spill_price, np.inf)
    if rules.reserve_mw is not None and units.committed is not None:
        headroom(model, units.committed, horizon.pmax_mw[:, units.switched], rules.reserve_mw)
    if rules.refill_price is not None:
        target_mwh = horizon.storage.initial_mwh if rules.refill_mwh is None else rules.refill_mwh
        refill(model, stores, target_mwh, rules.refill_price)
    islands = balance(model)
    limits = LineLimits(network) if rules.emergency_factor is None else OutageLimits(network, rules.emergency_factor)

    is_search = rules.commitment == "whole" and units.committed is not None
    plans = None if units.committed is None else units.committed.on
    best = solve_over_time(model, limits, units.constant_cost, rules.gap if is_search else None, plans)
    is_feasible = best is not None
    best = best or _no_optimum(model, network.n_lines)
    x = best.x + 0.0  # no negative zeros
    missing = np.zeros(horizon.load_mw.shape) if is_feasible else np.full(horizon.load_mw.shape, np.nan)

    def by_bus(variables: Ints | None) -> Floats:
        return missing if variables is None else x[variables]

    mu = best.mu / model.weight
    lmp = (best.dual[islands] / model.weight)[:, network.island] + network.congestion_price(np.nan_to_num(mu))
    on = units.on(x)
    return ScheduleResult(
        horizon=horizon,
        feasible=is_feasible,
        cost=best.cost,
        cost_bound=best.cost_bound,
        on=on if rules.commitment == "relaxed" else (on > 0.5) & is_feasible,
        dispatch_mw=units.output_mw(x) + missing[:, :1],
        unit_cost=units.cost(x) + missing[0, 0],
        storage_mw=x[stores.discharge] - x[stores.charge],
        stored_mwh=x[stores.stored],
        link_mw=x[sent],
        shed_mw=by_bus(shed),
        spilled_mw=by_bus(spilled),
        flow_mw=best.flow_mw,
        lmp=lmp,
        mu=mu,
    )


def _no_optimum(model: Model, n_lines: int) -> Optimum:
    n_rows, n_variables = model.shape
    by_line = np.full((model.n_periods, n_lines), np.nan)
    return Optimum(np.full(n_variables, np.nan), np.full(n_rows, np.nan), by_line, by_line, np.nan, np.nan)
