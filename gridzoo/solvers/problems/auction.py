"""Market clearing on a fixed network, where shedding and spilling keep it feasible.

The model is assembled once. Each auction only fills in its costs, bounds and offsets, in one compiled pass.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total_by_group
from gridzoo.grid.limits import LineLimits
from gridzoo.grid.network import Network
from gridzoo.solvers import lp
from gridzoo.solvers.constraints.injections import dc_links, shedding, spilling, supply
from gridzoo.solvers.constraints.network import balance, line_limits
from gridzoo.solvers.engine.program import LinearProgram
from gridzoo.solvers.model import Model, read

MAX_ENTRIES = 100_000_000  # variables x rows of the dense LP
SPREAD = -1  # the bus of a unit that stands at every bus, in proportion to its load
_CRUMB_MW = 1e-9  # less shedding or spilling than this is rounding


class Supply(NamedTuple):
    """Each unit gives `pmin_mw`, which is negative for one that can buy, and above that the segments that it offers."""

    bus: Ints
    pmin_mw: Floats
    segment_mw: Floats  # (units, segments)


class Demand(NamedTuple):
    """The load is (batch, curves) levels, none negative, times `shapes_mw`. Each bus bids for shares of its own."""

    shapes_mw: Floats  # (curves, buses)
    bid_share: Floats  # (bids,). The rest is wanted at any price
    bid_price: Floats

    def up_to(self, price: float) -> "Demand":
        is_kept = self.bid_price < price
        return Demand(self.shapes_mw, self.bid_share[is_kept], self.bid_price[is_kept])


@dataclass(frozen=True, eq=False)
class Cleared(Batch):
    dispatch_mw: Floats  # (batch, units)
    unit_price: Floats  # (batch, units), $/MWh where each stands
    lmp: Floats  # (batch, buses), $/MWh
    shed_mw: Floats  # (batch, buses)
    spill_mw: Floats
    flexible_mw: Floats  # (batch, demand bids and links): `Auction.forgone_mw` and `Auction.link_mw` read it
    row_price: Floats  # (batch, rows): `Auction.mu` reads it


class Auction:
    """The variables are the segments, shedding, spilling, the demand bids that lose, and the links' flows."""

    def __init__(self, network: Network, units: Supply, demand: Demand, price_cap: float, price_floor: float) -> None:
        self.network = network
        self.units = units
        self.demand = demand
        self.spread_share = network.load_mw.clip(min=0) / network.load_mw.clip(min=0).sum()
        self._limited = np.flatnonzero(np.isfinite(network.flow_min_mw) | np.isfinite(network.flow_max_mw))
        load_bus = np.flatnonzero((demand.shapes_mw > 0).any(axis=0))
        shed_bus = np.union1d(load_bus, units.bus[units.pmin_mw < 0])
        spill_bus = np.union1d(np.flatnonzero((demand.shapes_mw < 0).any(axis=0)), units.bus[units.bus != SPREAD])
        self._bid_bus = load_bus.repeat(len(demand.bid_share))
        relief_bus = np.concatenate([shed_bus, spill_bus])
        self.n_variables = units.segment_mw.size + len(relief_bus) + len(self._bid_bus) + len(network.links)
        if max(self.n_variables, network.n_buses) * len(self._limited) > MAX_ENTRIES:
            raise InputError(f"{network.name} is too large for a market: its LP passes {MAX_ENTRIES:,} entries")

        model = Model(np.zeros((1, 1, network.n_buses)), network)
        segments = supply(model, units.bus.repeat(units.segment_mw.shape[1]), units.segment_mw.ravel())
        shed = shedding(model, shed_bus, price_cap)
        spilling(model, spill_bus, -price_floor, most_mw=0)
        supply(model, self._bid_bus, 0, np.tile(demand.bid_price, len(load_bus)))
        dc_links(model, network.links)
        balance(model)
        self._line_rows = line_limits(model, LineLimits(network), self._limited)
        self.is_shedding = np.isin(np.arange(self.n_variables), shed)

        self._program = program = model.program()
        self._price_factors = model.price_factors()
        at_bus = self._price_factors.T
        program.columns[0, segments.reshape(units.segment_mw.shape)[units.bus == SPREAD]] = self.spread_share @ at_bus
        offsets = np.vstack([units.pmin_mw @ at_bus[units.bus] + program.offset[0], -demand.shapes_mw @ at_bus])
        # Plain tuples of writable copies, which enter compiled code fastest and in one type.
        listed = np.vstack([program.cost, program.lower, program.upper])
        self._data = np.array(demand.shapes_mw), listed, offsets, self._bid_bus, np.array(demand.bid_share)
        self._layout = np.array(units.bus), relief_bus, len(shed_bus), np.array(units.pmin_mw)

    def program(self, level: Floats, low_mw: Floats, high_mw: Floats, offers: Floats) -> LinearProgram:
        """Each unit stays between `low_mw` and `high_mw`, which cut its segments without moving them.

        `offers` is (batch, units, segments) in $/MWh.
        """
        cost, lower, upper, offset = _variables(level, low_mw, high_mw, offers, *self._data, *self._layout)
        fixed = self._program
        return LinearProgram(cost, lower, upper, fixed.columns, offset, fixed.row_lower, fixed.row_upper)

    def clear(
        self, level: Floats, low_mw: Floats, high_mw: Floats, offers: Floats, solver: lp.Solver, noise: Floats | None
    ) -> Cleared:
        """Solves the `program`. `noise`, (batch, n_variables), picks among equal offers: the lowest is taken first."""
        solution = lp.solve(self.program(level, low_mw, high_mw, offers), solver, noise)
        if np.count_nonzero(solution.feasible) < len(level):
            raise InputError(f"the phase shifters or links of {self.network.name} break a limit whatever is shed")
        return self.outcome(solution.x, solution.dual)

    def outcome(self, x: Floats, dual: Floats) -> Cleared:
        """Of a solved `program`."""
        n_segments = self.units.segment_mw.shape[1]
        return Cleared(*_outcome(x, dual, self._price_factors, self.spread_share, n_segments, *self._layout), dual)

    def forgone_mw(self, cleared: Cleared) -> Floats:
        """(batch, buses): the load that bid less than the price."""
        bids_mw = np.ascontiguousarray(cleared.flexible_mw[:, : len(self._bid_bus)])
        return total_by_group(bids_mw, self._bid_bus[None], self.network.n_buses)

    def link_mw(self, cleared: Cleared) -> Floats:
        return cleared.flexible_mw[:, len(self._bid_bus) :]

    def flexible_cost(self, cleared: Cleared) -> Floats:
        """(batch,) in $/h: what the forgone load was worth, and what the links cost."""
        return cleared.flexible_mw @ self._program.cost[0, self.n_variables - cleared.flexible_mw.shape[1] :]

    def served_mw(self, cleared: Cleared, level: Floats) -> Floats:
        """(batch, buses): what consumers take, with any surplus that is spilled on them."""
        return level @ self.demand.shapes_mw - self.forgone_mw(cleared) - cleared.shed_mw + cleared.spill_mw

    def mu(self, cleared: Cleared) -> Floats:
        """(batch, lines) shadow prices, positive where a limit binds from -> to."""
        mu = np.zeros((len(cleared), self.network.n_lines))
        mu[:, self._limited] -= read(cleared.row_price, self._line_rows)[:, 0]
        return mu

    def flow_mw(self, cleared: Cleared, level: Floats) -> Floats:
        """(batch, lines) flows, by a power flow of what was cleared."""
        network = self.network
        is_spread = self.units.bus == SPREAD
        given_mw = total_by_group(cleared.dispatch_mw * ~is_spread, self.units.bus.clip(min=0)[None], network.n_buses)
        given_mw += np.outer(cleared.dispatch_mw @ is_spread, self.spread_share)
        given_mw += network.links.injection_mw(self.link_mw(cleared), network.n_buses)
        return network.flow_mw(given_mw - self.served_mw(cleared, level))


@compiled
def _variables(
    level: Floats,
    low_mw: Floats,
    high_mw: Floats,
    offers: Floats,
    shapes_mw: Floats,
    listed: Floats,  # each variable's cost, lower bound and upper bound, as the model has them
    offsets: Floats,  # with no load, and for a level of 1 on each curve
    bid_bus: Ints,
    bid_share: Floats,
    unit_bus: Ints,
    relief_bus: Ints,
    n_shed: int,
    pmin_mw: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """A bus may shed what it must take, and spill what it must give. Then nothing need flow at all."""
    count, n_units, n_segments = offers.shape
    first_relief = n_units * n_segments
    first_bid = first_relief + len(relief_bus)
    cost, lower, upper = np.empty((3, count, listed.shape[1]))
    offset = np.empty((count, offsets.shape[1]))
    load_mw, taken_mw, given_mw = np.empty((3, shapes_mw.shape[1]))
    firm_share = 1 - bid_share.sum()
    for row in range(count):
        for bus in range(len(load_mw)):
            mw = 0.0
            for curve in range(len(shapes_mw)):
                mw += level[row, curve] * shapes_mw[curve, bus]
            load_mw[bus] = max(mw, 0.0)
            taken_mw[bus] = firm_share * max(mw, 0.0)
            given_mw[bus] = max(-mw, 0.0)
        for unit in range(n_units):
            low, high = low_mw[row, unit], high_mw[row, unit]
            start_mw = pmin_mw[unit]
            if unit_bus[unit] != SPREAD:
                taken_mw[unit_bus[unit]] += max(-high, 0.0)
                given_mw[unit_bus[unit]] += max(low, 0.0)
            for segment in range(n_segments):
                column = unit * n_segments + segment
                width_mw = listed[2, column]
                cost[row, column] = offers[row, unit, segment]
                lower[row, column] = min(max(low - start_mw, 0.0), width_mw)
                upper[row, column] = min(max(high - start_mw, 0.0), width_mw)
                start_mw += width_mw
        for column in range(first_relief, listed.shape[1]):
            cost[row, column] = listed[0, column]
            lower[row, column] = listed[1, column]
            upper[row, column] = listed[2, column]
        for index, bus in enumerate(relief_bus):
            upper[row, first_relief + index] = taken_mw[bus] if index < n_shed else given_mw[bus]
        for index, bus in enumerate(bid_bus):
            upper[row, first_bid + index] = bid_share[index % len(bid_share)] * load_mw[bus]
        for index in range(offsets.shape[1]):
            offset[row, index] = offsets[0, index] + level[row, 0] * offsets[1, index]
        for curve in range(1, len(shapes_mw)):
            for index in range(offsets.shape[1]):
                offset[row, index] += level[row, curve] * offsets[1 + curve, index]
    return cost, lower, upper, offset


@compiled
def _outcome(
    x: Floats,
    dual: Floats,
    price_factors: Floats,
    spread_share: Floats,
    n_segments: int,
    unit_bus: Ints,
    relief_bus: Ints,
    n_shed: int,
    pmin_mw: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    n_units = len(unit_bus)
    first_relief = n_units * n_segments
    dispatch_mw, unit_price = np.zeros((2, len(x), n_units))
    lmp, shed_mw, spill_mw = np.zeros((3, len(x), price_factors.shape[1]))
    for row in range(len(x)):
        for index in range(dual.shape[1]):
            if dual[row, index] != 0:
                for bus in range(price_factors.shape[1]):
                    lmp[row, bus] += dual[row, index] * price_factors[index, bus]
        for unit in range(n_units):
            dispatch_mw[row, unit] = pmin_mw[unit]
            for segment in range(n_segments):
                dispatch_mw[row, unit] += x[row, unit * n_segments + segment]
            if unit_bus[unit] != SPREAD:
                unit_price[row, unit] = lmp[row, unit_bus[unit]]
            else:
                for bus in range(len(spread_share)):
                    unit_price[row, unit] += spread_share[bus] * lmp[row, bus]
        for index, bus in enumerate(relief_bus):
            relief_mw = x[row, first_relief + index] if x[row, first_relief + index] > _CRUMB_MW else 0.0
            if index < n_shed:
                shed_mw[row, bus] = relief_mw
            else:
                spill_mw[row, bus] = relief_mw
    return dispatch_mw, unit_price, lmp, shed_mw, spill_mw, x[:, first_relief + len(relief_bus) :].copy()
