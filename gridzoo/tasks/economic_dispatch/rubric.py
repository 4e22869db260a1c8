"""EconomicDispatch's rubric: is the load met, are the units in range, and is the cost the least?"""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import total, total_outside
from gridzoo.tasks.answerable import TOLERANCE_MW, VIOLATION_PRICE, AnswerableTask, Grade, cost_gap
from gridzoo.tasks.economic_dispatch.instances import EconomicState

RUBRIC = {"format": 0.10, "balance": 0.30, "limits": 0.20, "optimality": 0.40}
_BALANCE_SLOPE = 10.0  # missing the load by a tenth earns nothing for balance


def grade_dispatch(task: AnswerableTask[EconomicState], state: EconomicState, answer: Floats) -> Grade:
    fleet = state.snapshot.fleet
    surplus_mw = total(answer) - state.load_mw
    imbalance_mw = np.abs(surplus_mw)
    outside_mw = total_outside(answer, fleet.pmin_mw, fleet.pmax_mw, 0.0)
    units_outside = total(np.maximum(answer - fleet.pmax_mw, fleet.pmin_mw - answer) > TOLERANCE_MW)
    faults = {
        "imbalance": imbalance_mw * (imbalance_mw > TOLERANCE_MW),
        "out_of_range": outside_mw * (units_outside > 0.0),
    }
    violation_mw = faults["imbalance"] + faults["out_of_range"]
    feasible = violation_mw == 0.0
    cost = fleet.cost(answer) + VIOLATION_PRICE * state.dearest_price * (np.maximum(-surplus_mw, 0) + outside_mw)
    gap = cost_gap(cost, state.optimal_cost)

    balance = np.maximum(1.0 - _BALANCE_SLOPE * imbalance_mw / np.maximum(np.abs(state.load_mw), 1e-9), 0.0)
    limits = 1.0 - units_outside / total(fleet.present)
    optimality = feasible * np.where(cost > state.optimal_cost, 1 / (1 + gap), np.maximum(1 - gap, 0))  # C*/C or C/C*
    result = task.scored(balance, limits, optimality, feasible=feasible, gap=gap, total_cost=cost)
    return Grade(result, faults, violation_mw)
