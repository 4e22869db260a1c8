"""A day's score: reliability times economy, each against the reference's day."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.solvers.problems.commitment import SHED_PRICE
from gridzoo.tasks.base import Info

SHED_SCALE = 0.005  # shedding this share of the day's demand more than the reference divides reliability by e
_OVERSPEND_SCALE = 0.1  # spending this share more does the same to the economy above its floor
_ECONOMY_FLOOR = 0.2


def grade_day(
    cost: Floats, shed_mwh: Floats, reference_cost: Floats, reference_shed_mwh: Floats, demand_mwh: Floats
) -> Info:
    """A day that matches the reference's as a row stores it, to the cent and the kWh, gets exactly 1."""
    is_same = (np.abs(cost - reference_cost) <= 0.0051) & (np.abs(shed_mwh - reference_shed_mwh) <= 0.00051)
    running_cost = cost - SHED_PRICE * shed_mwh
    reference_running_cost = reference_cost - SHED_PRICE * reference_shed_mwh
    overspend = np.maximum(running_cost - reference_running_cost, 0) / np.maximum(reference_running_cost, 1.0)
    economy = np.where(is_same, 1.0, _ECONOMY_FLOOR + (1 - _ECONOMY_FLOOR) * np.exp(-overspend / _OVERSPEND_SCALE))
    extra_shed = np.maximum(shed_mwh - reference_shed_mwh, 0) / np.maximum(SHED_SCALE * demand_mwh, 1e-9)
    reliability = np.where(is_same, 1.0, np.exp(-extra_shed))
    return {"score": reliability * economy, "reliability": reliability, "economy": economy}
