"""Unit commitment as a MILP, solved by SciPy's HiGHS. Arrays are (units, hours) unless they say otherwise."""

from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import SolverError
from gridzoo.grid.plants import Battery, Plants

SHED_PRICE, DUMP_PRICE = 5000.0, 1000.0  # $/MWh
_RESERVE_PRICE = 500.0  # of a shortfall; it steers the plan and is never billed
_SPINNING_SHARE = 0.03
_LARGEST_UNITS = 6
# A limit on nodes gives the same plan on any machine, as one on seconds would not.
_NODE_LIMITS = 100, 10_000  # the second is for a search that has found no plan by the first
_RELATIVE_GAP = 1e-3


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


class _Model:
    """Variables are arrays of column numbers, and a constraint is an array of rows of the same shape."""

    def __init__(self) -> None:
        self._columns: list[Floats] = []  # lower, upper, cost and integrality of each block
        self._entries: list[tuple[np.ndarray, ...]] = []  # rows, columns and coefficients
        self._limits: list[Floats] = []
        self._n_columns = self._n_rows = 0

    def variables(
        self, shape: tuple[int, ...], high: ArrayLike, cost: ArrayLike = 0, low: ArrayLike = 0, whole: bool = False
    ) -> Ints:
        self._columns.append(np.array([np.broadcast_to(each, shape).ravel() for each in (low, high, cost, whole)]))
        self._n_columns += prod(shape)
        return np.arange(self._n_columns - prod(shape), self._n_columns).reshape(shape)

    def require(
        self, *terms: tuple[ArrayLike, Ints], low: ArrayLike = -np.inf, high: ArrayLike = 0, where: ArrayLike = True
    ) -> None:
        """low <= the sum of coefficient x variable <= high."""
        shape = np.broadcast_shapes(*(variable.shape for _, variable in terms))
        kept = np.broadcast_to(where, shape).astype(bool)
        rows = self._n_rows + np.arange(np.count_nonzero(kept))
        for coefficient, variable in terms:
            self._entries.append((rows, *(np.broadcast_to(each, shape)[kept] for each in (variable, coefficient))))
        self._limits.append(np.array([np.broadcast_to(limit, shape)[kept] for limit in (low, high)]))
        self._n_rows += len(rows)

    def solve(self) -> tuple[Floats, float]:
        low, high, cost, whole = np.hstack(self._columns)
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = sparse.csr_array((values.astype(float), (rows, columns)), shape=(self._n_rows, self._n_columns))
        matrix.eliminate_zeros()
        limits = LinearConstraint(matrix, *np.hstack(self._limits))
        for node_limit in _NODE_LIMITS:
            search = {"mip_rel_gap": _RELATIVE_GAP, "node_limit": node_limit}
            result = milp(cost, integrality=whole, bounds=Bounds(low, high), constraints=limits, options=search)
            if result.x is not None:
                return result.x, result.mip_dual_bound
        raise SolverError(f"HiGHS found no commitment plan: {result.message}")


class _Units(NamedTuple):
    on: Ints
    start: Ints
    stop: Ints
    above: Ints  # MW above the minimum


def plan_commitment(problem: CommitmentProblem) -> Commitment:
    """The cheapest plan that the search finds. One always exists, since load can be shed and surplus dumped."""
    model = _Model()
    units = _add_units(model, problem)
    _add_timing(model, problem, units)
    _add_ramps(model, problem, units)
    charge, discharge = _add_battery(model, problem)
    hours, pmin_mw = problem.demand_mw.shape, problem.plants.fleet.pmin_mw
    model.require(
        *zip(pmin_mw, units.on, strict=True),
        *((1, above) for above in units.above),
        (1, model.variables(hours, problem.renewable_mw)),
        (1, discharge),
        (-1, charge),
        (1, model.variables(hours, np.inf, SHED_PRICE)),
        (-1, model.variables(hours, np.inf, DUMP_PRICE)),
        low=problem.demand_mw,
        high=problem.demand_mw,
    )
    if problem.reserve_level:
        _add_reserve(model, problem, units)
    x, bound = model.solve()
    return Commitment(x[units.on] > 0.5, x[discharge] - x[charge], bound)


def _shifted(coefficient: ArrayLike, variable: Ints, hours: int) -> tuple[Floats, Ints]:
    """The term for `hours` earlier, or later if negative. It is 0 outside the horizon."""
    source = np.arange(variable.shape[-1]) - hours
    is_inside = (source >= 0) & (source < variable.shape[-1])
    return np.multiply(coefficient, is_inside), np.roll(variable, hours, axis=-1)


def _in_first_hour(values: ArrayLike, problem: CommitmentProblem) -> Floats:
    return np.multiply.outer(values, np.arange(len(problem.demand_mw)) == 0).astype(float)


def _add_units(model: _Model, problem: CommitmentProblem) -> _Units:
    fleet, available, shape = problem.plants.fleet, problem.is_available, problem.is_available.shape
    is_held, was_on = np.arange(shape[1]) < problem.held_hours[:, None], problem.was_on[:, None]
    may_run, must_run = available & (was_on | ~is_held), available & was_on & is_held
    on = model.variables(shape, may_run, fleet.cost_at_pmin[:, None], must_run, whole=True)
    start = model.variables(shape, may_run & problem.may_start, problem.plants.startup_cost[:, None], whole=True)
    above, segments = model.variables(shape, fleet.range_mw[:, None]), []
    for width_mw, price in zip(fleet.segment_mw.T[..., None], fleet.segment_price.T[..., None], strict=True):
        segments.append(model.variables(shape, width_mw, price))
        model.require((1, segments[-1]), (-width_mw, on))
    model.require((1, above), *((-1, segment) for segment in segments), low=0)
    return _Units(on, start, model.variables(shape, available, whole=True), above)


def _add_timing(model: _Model, problem: CommitmentProblem, units: _Units) -> None:
    """A trip is no stop: it ends a run whatever the minimum time."""
    plants, available, (on, start, stop, _) = problem.plants, problem.is_available, units
    before, lags = _in_first_hour(problem.was_on, problem), range(len(problem.demand_mw))
    model.require((1, on), _shifted(-1, on, 1), (-1, start), (1, stop), low=before, high=before, where=available)
    recent_starts = (_shifted(lag < np.maximum(plants.min_up_hours, 1)[:, None], start, lag) for lag in lags)
    recent_stops = (_shifted(lag < np.maximum(plants.min_down_hours, 1)[:, None], stop, lag) for lag in lags)
    model.require(*recent_starts, (-1, on), where=available)
    model.require(*recent_stops, (1, on), high=1, where=available)


def _add_ramps(model: _Model, problem: CommitmentProblem, units: _Units) -> None:
    plants, fleet, (on, start, stop, above) = problem.plants, problem.plants.fleet, units
    range_mw, ramp_mw = fleet.range_mw[:, None], np.minimum(plants.ramp_mw, fleet.range_mw)[:, None]
    start_mw, stop_mw = (
        (cap_mw - fleet.pmin_mw).clip(0, fleet.range_mw)[:, None]
        for cap_mw in (plants.start_cap_mw, plants.stop_cap_mw)
    )
    before_mw = _in_first_hour((problem.last_output_mw - fleet.pmin_mw) * problem.was_on, problem)
    model.require((1, above), _shifted(-1, above, 1), (-ramp_mw, on), (ramp_mw - start_mw, start), high=before_mw)
    fall = (-1, above), _shifted(1, above, 1), (-ramp_mw, on), (ramp_mw, start)
    if problem.free_fall is None:
        model.require(*fall, (-stop_mw, stop), high=-before_mw, where=problem.is_available)
        # Implied by the ramps, and much tighter than they are when `on` is a fraction.
        is_long = plants.min_up_hours[:, None] > 1
        capped = (range_mw - start_mw, start), _shifted((range_mw - stop_mw) * is_long, stop, -1)
        model.require((1, above), (-range_mw, on), *capped)
    else:
        excused = (-range_mw, stop), _shifted(-range_mw, stop, -1)
        model.require(*fall, *excused, high=-before_mw, where=problem.is_available & ~problem.free_fall)


def _add_battery(model: _Model, problem: CommitmentProblem) -> tuple[Ints, Ints]:
    battery, hours = problem.battery, problem.demand_mw.shape
    charge, discharge = model.variables(hours, battery.power_mw), model.variables(hours, battery.power_mw)
    stored, before_mwh = model.variables(hours, battery.energy_mwh), _in_first_hour(problem.stored_mwh, problem)
    flows = (-battery.efficiency, charge), (1 / battery.efficiency, discharge)
    model.require((1, stored), _shifted(-1, stored, 1), *flows, low=before_mwh, high=before_mwh)
    return charge, discharge


def _add_reserve(model: _Model, problem: CommitmentProblem, units: _Units) -> None:
    """The reserve of the units that are left, with a shortfall at a price, covers the output of those lost."""
    plants, fleet, hours, on = problem.plants, problem.plants.fleet, problem.demand_mw.shape, units.on
    ramp_mw = np.minimum(plants.ramp_mw, fleet.range_mw)[:, None]
    reserve = model.variables(on.shape, ramp_mw)
    model.require((1, reserve), (1, units.above), (-fleet.range_mw[:, None], on))
    model.require((1, reserve), (-ramp_mw, on))
    cover = model.variables(hours, np.inf, low=_SPINNING_SHARE * problem.demand_mw)
    shortfall = model.variables(hours, np.inf, _RESERVE_PRICE)
    model.require((1, cover), (-1, shortfall), *((-1, each) for each in reserve), low=0)
    losses: list[tuple[int, ...]] = [(unit,) for unit in range(len(on))]
    if problem.reserve_level == 2:
        losses += combinations((-fleet.pmax_mw).argsort(kind="stable")[:_LARGEST_UNITS], 2)
    for lost in losses:
        terms = [((1, reserve[unit]), (1, units.above[unit]), (fleet.pmin_mw[unit], on[unit])) for unit in lost]
        model.require((-1, cover), *(term for each in terms for term in each))
