"""A day's score: reliability times economy, each against the reference's day."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.solvers.problems.commitment import SHED_PRICE
from gridzoo.tasks.base import Info

SHED_SCALE = 0.005  # shedding this share of the day's demand more than the reference divides reliability by e
_OVERSPEND_SCALE = 0.1  # spending this share more does the same to the economy above its floor
_ECONOMY_FLOOR = 0.2
_CENT = 0.0051  # $: a row's rounding, and a little more
_KWH = 0.00051  # MWh, likewise


def grade_day(
    cost: Floats, shed_mwh: Floats, reference_cost: Floats, reference_shed_mwh: Floats, demand_mwh: Floats
) -> Info:
    """A day that matches the reference's as a row stores it, to the cent and the kWh, gets exactly 1.

    The unclipped score also counts what a day saves, if it is worse in neither part. So it clips to the score.
    """
    is_same = (np.abs(cost - reference_cost) <= _CENT) & (np.abs(shed_mwh - reference_shed_mwh) <= _KWH)
    running_cost = cost - SHED_PRICE * shed_mwh
    reference_running_cost = reference_cost - SHED_PRICE * reference_shed_mwh
    overspend = (running_cost - reference_running_cost) / np.maximum(reference_running_cost, 1.0)
    extra_shed = (shed_mwh - reference_shed_mwh) / np.maximum(SHED_SCALE * demand_mwh, 1e-9)
    economy = np.where(is_same, 1.0, _economy(np.maximum(overspend, 0)))
    reliability = np.where(is_same, 1.0, np.exp(-np.maximum(extra_shed, 0)))
    score = reliability * economy
    beats = ~is_same & (overspend <= 0) & (shed_mwh <= reference_shed_mwh + _KWH)
    # Past 1 the score goes on along its tangent: the exponentials would let one day outweigh all others.
    gain = -np.minimum(extra_shed, 0) - (1 - _ECONOMY_FLOOR) * overspend / _OVERSPEND_SCALE
    unclipped = np.where(beats, 1 + gain, score)
    parts = {"reliability": reliability, "economy": economy}
    return {"score": score, **parts, "unclipped_score": unclipped, "beats_reference": beats}


def _economy(overspend: Floats) -> Floats:
    return _ECONOMY_FLOOR + (1 - _ECONOMY_FLOOR) * np.exp(-overspend / _OVERSPEND_SCALE)
