"""A solved schedule, and any result as data frames under the network's own names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.network import Network

if TYPE_CHECKING:
    import pandas as pd

# The fields of a schedule that have a row for each period, and the table that gives their columns.
_BY_PERIOD = {
    "on": "units",
    "dispatch_mw": "units",
    "storage_mw": "storage",
    "stored_mwh": "storage",
    "link_mw": "links",
    "flow_mw": "lines",
    "mu": "lines",
    "lmp": "buses",
}


@dataclass(frozen=True, eq=False, repr=False)
class ScheduleResult:
    """Periods come first, and elements in the file's order. Numbers are NaN where it is infeasible."""

    horizon: Horizon  # what was solved
    feasible: bool
    cost: float  # $ over all periods
    cost_bound: float  # proved: no schedule costs less
    on: np.ndarray  # (periods, units). A relaxation has fractions
    dispatch_mw: Floats
    unit_cost: Floats  # (units,): $ over all periods, starts and stops included
    storage_mw: Floats  # (periods, stores), positive when it discharges
    stored_mwh: Floats  # at each period's end
    link_mw: Floats  # (periods, links), at the sending end
    shed_mw: Floats  # (periods, buses)
    spilled_mw: Floats
    flow_mw: Floats  # (periods, lines), positive from -> to
    lmp: Floats  # (periods, buses), $/MWh
    mu: Floats  # (periods, lines), $/MWh: positive when the limit binds from -> to

    def __repr__(self) -> str:
        outcome = f"{self.cost:,.2f} $" if self.feasible else "infeasible"
        return f"ScheduleResult({self.horizon.network.name!r}, {len(self.on)} periods: {outcome})"

    @property
    def times(self) -> list[str]:
        return self.horizon.times

    @property
    def revenue(self) -> Floats:
        """(units,): $ that each earns at its bus's prices."""
        return self.horizon.weight @ (self.dispatch_mw * self.lmp[:, self.horizon.network.fleet.bus])

    @property
    def uplift(self) -> Floats:
        """(units,): $ by which each one's cost passes its revenue, if it does."""
        return (self.unit_cost - self.revenue).clip(min=0)

    def to_frames(self) -> dict[str, "pd.DataFrame"]:
        """A frame for each field, with a row for each period. That of `uplift` has a row for each unit."""
        import pandas as pd

        network = self.horizon.network
        totals = {"cost": self.unit_cost, "revenue": self.revenue, "uplift": self.uplift}
        frames = frames_of(self, _BY_PERIOD, network, pd.Index(self.horizon.time, name="time"))
        return frames | {"uplift": pd.DataFrame(totals, pd.Index(network.ids("units"), name="units"))}

    def summary(self) -> dict[str, Any]:
        """Ready for JSON. Where it is infeasible, its numbers are None."""
        names = ("cost", "cost_bound", *_BY_PERIOD, "uplift")
        return {
            "status": "optimal" if self.feasible else "infeasible",
            "time": self.times,
            "names": {table: self.horizon.network.ids(table).tolist() for table in _BY_PERIOD.values()},
            **{name: np.asarray(getattr(self, name)).tolist() if self.feasible else None for name in names},
        }


def frames_of(result: Any, tables: Mapping[str, str], network: Network, index: Any = None) -> dict[str, "pd.DataFrame"]:
    """`tables` says which of the network's tables names the columns of each field."""
    import pandas as pd  # slow to import

    return {
        field: pd.DataFrame(np.atleast_2d(getattr(result, field)), index, pd.Index(network.ids(table), name=table))
        for field, table in tables.items()
    }
