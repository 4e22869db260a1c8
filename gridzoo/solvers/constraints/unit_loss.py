"""After the loss of any one unit, the others stay in their ranges, and flows within the emergency limits."""

from functools import partial

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.grid.unit_outages import UnitOutages
from gridzoo.solvers.constraints.injections import RunningUnits
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE
from gridzoo.solvers.model import Model


class UnitLossLimits:
    """A limit is a pair: an outage, and an element, which counts the lines and then the units. Few are `watched`."""

    def __init__(self, network: Network, fleet: Fleet, emergency_factor: float) -> None:
        self.network = network
        self.outages = UnitOutages.of(network, fleet)
        self.change = np.hstack([self.outages.flow_change, self.outages.output_change])
        self.low_mw = np.append(emergency_factor * network.flow_min_mw, fleet.pmin_mw)
        self.high_mw = np.append(emergency_factor * network.flow_max_mw, fleet.pmax_mw)
        self.watched: Ints = np.empty((0, 2), dtype=np.int64)

    def watch_violations(self, flow_mw: Floats, dispatch_mw: Floats) -> bool:
        """Watch each element's worst outage over a batch, if that violates its limit. Say if any is new."""
        before_mw = np.hstack([flow_mw, dispatch_mw])
        excess_mw = np.zeros((1 + len(self.change), self.change.shape[1]))  # the last row wins where none is violated
        excess_mw[-1] = FEASIBILITY_TOLERANCE
        for outage, unit in enumerate(self.outages.lost):
            after_mw = before_mw + dispatch_mw[:, unit, None] * self.change[outage]
            excess_mw[outage] = np.maximum(after_mw - self.high_mw, self.low_mw - after_mw).max(axis=0, initial=0)
            excess_mw[outage, self.network.n_lines + unit] = 0
        excess_mw[*self.watched.T] = 0
        worst = excess_mw.argmax(axis=0)
        (elements,) = (worst < len(self.change)).nonzero()
        self.watched = np.vstack([self.watched, np.column_stack([worst[elements], elements])])
        return len(elements) > 0


def unit_loss(model: Model, units: RunningUnits, limits: UnitLossLimits) -> tuple[Ints, Ints]:
    """The watched limits. It returns the rows of those on lines, and their lines."""
    network = limits.network
    pmin_mw = units.fleet.pmin_mw[0]

    def add_output(rows: Ints, share: Floats | float, unit: Ints) -> None:
        for weight, variables in units.above_minimum():
            model.add(rows, share * np.take(weight, unit), variables[:, unit])

    def rows_after(outage: Ints, element: Ints, fixed_mw: Floats | float) -> Ints:
        lost = limits.outages.lost[outage]
        share = limits.change[outage, element]
        fixed_mw = fixed_mw + share * pmin_mw[lost]
        shape = model.n_periods, len(element)
        rows = model.rows(shape, limits.low_mw[element] - fixed_mw, limits.high_mw[element] - fixed_mw)
        add_output(rows, share, lost)
        return rows

    is_line = limits.watched[:, 1] < network.n_lines
    outage, element = limits.watched[~is_line].T
    unit = element - network.n_lines
    add_output(rows_after(outage, element, pmin_mw[unit]), 1.0, unit)
    outage, lines = limits.watched[is_line].T
    rows = rows_after(outage, lines, 0.0)
    model.add_injections(rows, partial(network.shift_factors, lines), lambda mw: network.flow_mw(mw)[:, lines])
    return rows, lines
