"""A day's score: reliability times economy, each against the reference's day."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.solvers.problems.commitment import SHED_PRICE
from gridzoo.tasks.base import Info

_STORED_COST, _STORED_SHED_MWH = 0.0051, 0.00051  # how far a reference's were moved by rounding


def grade_day(
    cost: Floats, shed_mwh: Floats, reference_cost: Floats, reference_shed_mwh: Floats, demand_mwh: Floats
) -> Info:
    """A cost that matches the reference's to the cent, and its shed as stored, gets exactly 1."""
    is_same = (np.abs(cost - reference_cost) <= _STORED_COST) & (
        np.abs(shed_mwh - reference_shed_mwh) <= _STORED_SHED_MWH
    )
    running_cost, reference_running_cost = (
        cost - SHED_PRICE * shed_mwh,
        reference_cost - SHED_PRICE * reference_shed_mwh,
    )
    overspend = np.maximum(running_cost - reference_running_cost, 0) / np.maximum(reference_running_cost, 1.0)
    economy = np.where(is_same, 1.0, 0.2 + 0.8 * np.exp(-overspend / 0.1))
    extra_shed = np.maximum(shed_mwh - reference_shed_mwh, 0) / np.maximum(0.005 * demand_mwh, 1e-9)
    reliability = np.where(is_same, 1.0, np.exp(-extra_shed))
    return {"score": reliability * economy, "reliability": reliability, "economy": economy}
