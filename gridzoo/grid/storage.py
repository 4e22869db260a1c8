"""Batteries, pumped hydro and reservoirs at a network's buses."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.grid.checks import refuse_any


@dataclass(frozen=True, eq=False)
class Storage(Batch):
    """Arrays are (stores,). Power is measured at the bus, and over a period of h hours

    stored = before * (1 - standing_loss)^h + h * (charge * its efficiency - discharge / its efficiency + inflow)

    Inflow may be spilled. As in PyPSA, `initial_mwh` suffers no standing loss in the first period.
    """

    ids: np.ndarray  # the file's own names
    bus: Ints
    is_cyclic: Bools  # it starts with what it ends with, whatever `initial_mwh` says
    charge_mw: Floats
    discharge_mw: Floats
    energy_mwh: Floats
    min_energy_mwh: Floats
    initial_mwh: Floats
    charge_efficiency: Floats
    discharge_efficiency: Floats
    standing_loss: Floats  # the share lost each hour
    inflow_mw: Floats
    price: Floats  # $/MWh discharged
    charge_price: Floats  # $/MWh charged

    def check(self) -> None:
        numbers = np.stack([values for values in vars(self).values() if values is not self.ids])
        best_efficiency = np.maximum(self.charge_efficiency, self.discharge_efficiency)
        faults = {
            "has a value that is not a finite number": ~np.isfinite(numbers).all(axis=0),
            "has a negative power": np.minimum(self.charge_mw, self.discharge_mw) < 0,
            "has a minimum energy above its maximum": self.min_energy_mwh > self.energy_mwh,
            "has a negative charge efficiency": self.charge_efficiency < 0,
            "has a discharge efficiency that is not above 0": self.discharge_efficiency <= 0,
            "has an efficiency above 1: give a share, such as 0.9": best_efficiency > 1,
            "has a standing loss outside 0 to 1": (self.standing_loss < 0) | (self.standing_loss > 1),
        }
        for fault, is_faulty in faults.items():
            refuse_any(is_faulty, "storage unit", fault, self.ids)


_NONE = np.empty(0, dtype=np.int64)
NO_STORAGE = Storage(_NONE, _NONE, np.empty(0, dtype=bool), *np.empty((11, 0)))
