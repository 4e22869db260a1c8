"""Which of a network's units may be switched off, and at what cost."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats
from gridzoo.grid.checks import refuse_any


@dataclass(frozen=True, eq=False)
class Commitment(Batch):
    """Arrays are (units,). A unit that is not committable is always on, and the rest has no bearing on it."""

    is_committable: Bools
    startup_cost: Floats  # $
    shutdown_cost: Floats
    min_up_hours: Floats
    min_down_hours: Floats
    initial_hours: Floats  # how long it has been on before the first period or, if negative, off

    @classmethod
    def always_on(cls, n_units: int) -> "Commitment":
        return cls(np.zeros(n_units, dtype=bool), *np.zeros((4, n_units)), np.full(n_units, np.inf))  # type: ignore[call-arg]

    def check(self, ids: np.ndarray | None) -> None:
        numbers = np.stack([self.startup_cost, self.shutdown_cost, self.min_up_hours, self.min_down_hours])
        is_usable = (np.isfinite(numbers) & (numbers >= 0)).all(axis=0)
        refuse_any(~is_usable, "unit", "has a cost of switching or a minimum time that is not a number from 0 up", ids)
        refuse_any(~(abs(self.initial_hours) > 0), "unit", "needs initial hours above 0 if on, or below if off", ids)
