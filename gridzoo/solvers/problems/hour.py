"""One hour on a network, for a batch: units within given ranges, stores as ordered, links, shedding and spilling."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total_by_group
from gridzoo.grid.limits import LineLimits
from gridzoo.grid.network import Network
from gridzoo.solvers import lp
from gridzoo.solvers.constraints.injections import dc_links, shedding, spilling, supply
from gridzoo.solvers.constraints.network import balance, line_limits
from gridzoo.solvers.lazy import solve_lazily
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.model import Model, read
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE

CHARGING_BID = 1000.0  # $/MWh. A store stops charging where power is dearer, and so well before load is shed
_FREE_TIE_WEIGHT = 1000  # so that HiGHS too can tell which of the free renewables is curtailed first
_MOST_SPILLED_MW = 1e6  # at a bus: the engine needs a finite bound


@dataclass(frozen=True, eq=False)
class Hour(Batch):
    output_mw: Floats  # (batch, units)
    storage_mw: Floats  # (batch, stores), positive when it discharges
    link_mw: Floats
    flow_mw: Floats
    shed_mw: Floats  # (batch, buses)
    spilled_mw: Floats
    lmp: Floats
    watched: tuple[int, ...] = ()  # the lines that have been overloaded without a limit, in any row of the batch

    @classmethod
    def blank(cls, network: Network, count: int) -> "Hour":
        sizes = network.n_units, len(network.storage), len(network.links), network.n_lines, *[network.n_buses] * 3
        return cls(*(np.zeros((count, size)) for size in sizes))  # type: ignore[arg-type]


class HourlyDispatch:
    """The network's costs must be piecewise linear."""

    def __init__(self, network: Network, solver: Solver) -> None:
        fleet = network.fleet
        self._network = network
        self._solver = solver
        self._limits = LineLimits(network)
        is_open = fleet.segment_mw > 0
        self._owner = np.ascontiguousarray(is_open.nonzero()[0])
        self._price = fleet.segment_price[is_open]
        self._end_mw = (fleet.pmin_mw[:, None] + fleet.segment_mw.cumsum(axis=1))[is_open]
        self._start_mw = self._end_mw - fleet.segment_mw[is_open]

    def solve(self, load_mw: Floats, low_mw: Floats, high_mw: Floats, ordered_mw: Floats, last: Hour) -> Hour:
        """Each unit gives from `low_mw` to `high_mw`, which are 0 if it is off. `ordered_mw` is the stores' flow.

        It begins with the lines that the `last` hour watched, which saves time and changes no answer.
        """
        watched: Ints = np.array(last.watched, dtype=np.int64)
        given = load_mw, low_mw, high_mw, ordered_mw
        if self._network.n_lines == 0:
            return self._solve(watched, *given)

        def under(rows: Ints, watched: Ints) -> Hour:
            return self._solve(watched, *(given if len(rows) == len(load_mw) else (each[rows] for each in given)))

        hour, watched = solve_lazily(under, self._limits, np.arange(len(load_mw)), watched)
        return replace(hour, watched=tuple(watched.tolist()))

    def _solve(self, watched: Ints, load_mw: Floats, low_mw: Floats, high_mw: Floats, ordered_mw: Floats) -> Hour:
        network = self._network
        unit_bus = network.fleet.bus
        store_bus = network.storage.bus
        buses = np.arange(network.n_buses)
        open_mw = np.minimum(high_mw.take(self._owner, axis=1), self._end_mw)
        open_mw -= np.maximum(low_mw.take(self._owner, axis=1), self._start_mw)

        model = Model(load_mw[:, None], network)
        model.inject_fixed(low_mw, unit_bus[None])
        model.inject_fixed(ordered_mw, store_bus[None])
        segments = supply(model, unit_bus[self._owner], open_mw.clip(min=0)[:, None], self._price)
        uncharged = supply(model, store_bus, -ordered_mw.clip(max=0)[:, None], CHARGING_BID)
        sent = dc_links(model, network.links)
        shed = shedding(model, buses, SHED_PRICE)
        spilled = spilling(model, buses, DUMP_PRICE, _MOST_SPILLED_MW)
        balance(model)
        line_limits(model, self._limits, watched)
        program = model.program()
        noise = Draws.named("cost ties", 1).uniform(0, 1, program.cost.shape[1])
        solution = lp.solve(program, self._solver, noise * np.where(program.cost == 0, _FREE_TIE_WEIGHT, 1))
        if not solution.feasible.all():
            raise InputError(f"{network.name} has an hour with no dispatch: its links or phase shifters force a flow")

        def values(variables: Ints) -> Floats:
            return np.ascontiguousarray(read(solution.x, variables)[:, 0])

        output_mw = low_mw + total_by_group(values(segments), self._owner[None], network.n_units)
        storage_mw = ordered_mw + values(uncharged)
        injection_mw = values(shed) - values(spilled) - load_mw
        injection_mw += total_by_group(output_mw, unit_bus[None], network.n_buses)
        injection_mw += total_by_group(storage_mw, store_bus[None], network.n_buses)
        injection_mw += network.links.injection_mw(values(sent), network.n_buses)
        return Hour(
            output_mw=output_mw,
            storage_mw=storage_mw,
            link_mw=values(sent),
            flow_mw=network.flow_mw(injection_mw),
            shed_mw=values(shed),
            spilled_mw=values(spilled),
            lmp=solution.dual @ model.price_factors(),
        )
