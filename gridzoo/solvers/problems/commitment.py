"""Unit commitment with a battery and no network, as a MILP. Arrays are (units, hours) unless they say otherwise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.grid.plants import Battery, Plants
from gridzoo.solvers.constraints.commitment import UnitStatus, committed_units, minimum_times, reserve
from gridzoo.solvers.constraints.injections import shedding, spilling, supply
from gridzoo.solvers.constraints.network import balance
from gridzoo.solvers.constraints.ramps import ramps
from gridzoo.solvers.constraints.storage import storage
from gridzoo.solvers.model import Model

SHED_PRICE = 5000.0  # $/MWh
DUMP_PRICE = 1000.0
_BUS = np.zeros(1, dtype=np.int64)  # the only one


@dataclass(frozen=True)
class CommitmentProblem:
    """The hours ahead of one day. `plants` and `battery` lack the batch axis."""

    plants: Plants
    battery: Battery
    demand_mw: Floats  # (hours,)
    renewable_mw: Floats
    was_on: Bools  # (units,), in the hour before the first
    last_output_mw: Floats
    stored_mwh: float
    held_hours: Ints  # (units,): how long a minimum time still holds each unit as it was
    may_start: Bools
    is_available: Bools  # False from a trip on
    reserve_level: int = 0  # 1 covers the loss of any unit, and 2 of any two of the largest
    # For a lower bound. No stop is capped, and output may fall freely before a stop and in these hours.
    free_fall: Bools | None = None


class Commitment(NamedTuple):
    is_on: Bools
    battery_mw: Floats  # (hours,), positive when it discharges
    cost_bound: float  # proved: no solution of the model costs less


def plan_commitment(problem: CommitmentProblem) -> Commitment:
    """The cheapest plan that the search finds. One always exists, since load can be shed and surplus dumped."""
    status = UnitStatus(
        problem.was_on, problem.last_output_mw, problem.held_hours, problem.may_start.T, problem.is_available.T
    )
    model = Model(problem.demand_mw[None, :, None])
    units = committed_units(model, problem.plants, status)
    minimum_times(model, units)
    ramps(model, units, problem.plants.ramp_mw, free_fall=None if problem.free_fall is None else problem.free_fall.T)
    battery = storage(model, problem.battery.at(_BUS, problem.stored_mwh))
    supply(model, _BUS, problem.renewable_mw[:, None])
    shedding(model, _BUS, SHED_PRICE, most_mw=np.inf)
    spilling(model, _BUS, DUMP_PRICE, most_mw=np.inf)
    balance(model)
    if problem.reserve_level:
        reserve(model, units, problem.reserve_level)
    x, cost_bound = model.solve_integer()
    return Commitment(x[units.on.T] > 0.5, (x[battery.discharge] - x[battery.charge])[:, 0], cost_bound)
