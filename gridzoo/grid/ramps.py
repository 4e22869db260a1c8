"""How fast a network's units may change their output."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats
from gridzoo.grid.checks import refuse_any


@dataclass(frozen=True, eq=False)
class Ramps(Batch):
    """Arrays are (units,), and infinite where there is no limit."""

    up_mw: Floats  # per hour
    down_mw: Floats
    start_mw: Floats  # the most in the first period of a run
    stop_mw: Floats  # the most in its last
    initial_mw: Floats  # before the first period. NaN if unknown, and the unit then begins where it likes
    start_floor_mw: Floats | float = -np.inf  # the least in the first period of a run
    stop_floor_mw: Floats | float = -np.inf  # the least in its last

    @classmethod
    def unlimited(cls, n_units: int) -> "Ramps":
        return cls(*np.full((4, n_units), np.inf), np.full(n_units, np.nan))  # type: ignore[call-arg]

    def check(self, ids: np.ndarray | None) -> None:
        limits_mw = np.stack([self.up_mw, self.down_mw, self.start_mw, self.stop_mw])
        is_usable = np.min(limits_mw, axis=0) >= 0
        refuse_any(~is_usable, "unit", "has a ramp limit that is not a number from 0 up", ids)
        refuse_any(np.isinf(self.initial_mw), "unit", "has an infinite initial output", ids)
        floor_mw = np.maximum(self.start_floor_mw, self.stop_floor_mw)
        refuse_any(~(floor_mw < np.inf), "unit", "has a floor on switching that is not a finite number", ids)
