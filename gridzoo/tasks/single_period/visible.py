"""What an agent may know of one period on a grid: its data, and the flows of two dispatches that need no optimiser."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import total
from gridzoo.grid.interface import loading
from gridzoo.tasks.single_period.snapshot import Snapshot
from gridzoo.tasks.visible import Quantity, line_quantities, unit_quantities


class Seen:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.merit_order_mw = snapshot.merit_order_mw()
        self.merit_flow_mw = snapshot.flow_mw(self.merit_order_mw)

    def proportional_flow_mw(self) -> Floats:
        return self.snapshot.flow_mw(self.snapshot.proportional_mw())

    def bus_present(self) -> np.ndarray:
        return np.arange(self.snapshot.load_mw.shape[1]) < np.reshape(self.snapshot.grid.n_buses, (-1, 1))

    def merit_order_share(self) -> Floats:
        fleet = self.snapshot.fleet
        return (self.merit_order_mw - fleet.pmin_mw) / np.maximum(fleet.range_mw, 1e-9)

    def loading(self, flow_mw: Floats) -> Floats:
        return loading(self.snapshot.grid, flow_mw)


ONE_PERIOD = (
    Quantity("grid_load_mw", "MW", "The whole load", lambda seen: total(seen.snapshot.demand_mw)),
    Quantity("bus_present", "flag", "False for padding", Seen.bus_present),
    Quantity("bus_load_mw", "MW", "Load", lambda seen: seen.snapshot.load_mw),
    *line_quantities(lambda seen: seen.snapshot.grid),
    Quantity("line_merit_flow_mw", "MW", "Flow if the cheapest units ran first", lambda seen: seen.merit_flow_mw),
    Quantity(
        "line_merit_loading", "share", "That over its limit, signed", lambda seen: seen.loading(seen.merit_flow_mw)
    ),
    Quantity(
        "line_proportional_loading",
        "share",
        "The same with all units at one share of their ranges",
        lambda seen: seen.loading(seen.proportional_flow_mw()),
    ),
    *unit_quantities(lambda seen: seen.snapshot.fleet),
    Quantity("unit_bus", "bus", "Where it stands", lambda seen: seen.snapshot.fleet.bus),
    Quantity("unit_merit_share", "share", "Of its range, if the cheapest units ran first", Seen.merit_order_share),
)
