"""The least-cost schedule of a true day. It is solved only when it is asked for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.grid.horizon import Horizon
from gridzoo.solvers.problems.day import Rules, optimal_day
from gridzoo.solvers.problems.results import ScheduleResult
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseDay

_MOST_KEPT = 4096  # days
_ROUNDING_MWH = 1e-6


class Optimum(NamedTuple):
    """NaN where no schedule is feasible."""

    cost: float
    power_mw: Floats  # (hours, controls)


def true_horizon(day: CaseDay) -> Horizon:
    """Of a batch of one."""
    horizon = Horizon.of(day.system.network, day.system.days.periods(day.number[0]))
    return replace(horizon, load_mw=horizon.load_mw * day.bus_scale * day.hour_scale.T)


def optima(days: CaseDay) -> list[Optimum]:
    kept = days.system.optima
    found = []
    for row, name in enumerate(np.column_stack([days.number, days.bus_scale, days.hour_scale])):
        found.append(kept.pop(name.tobytes(), None) or _solved(days[row : row + 1]))
        kept[name.tobytes()] = found[-1]
    for oldest in list(kept)[: -max(_MOST_KEPT, len(found))]:
        kept.pop(oldest, None)
    return found


def optimal_cost(days: CaseDay) -> Floats:
    return np.array([each.cost for each in optima(days)])


def _solved(day: CaseDay) -> Optimum:
    """No action makes a store charge and discharge at once. If the optimum does, its cost stands, as a bound."""
    horizon = true_horizon(day)
    best = plan = optimal_day(horizon, Rules())
    if best.feasible and _burns_energy(best):
        stores = horizon.storage
        charges = best.storage_mw < 0
        stores = replace(stores, charge_mw=stores.charge_mw * charges, discharge_mw=stores.discharge_mw * ~charges)
        one_way = optimal_day(replace(horizon, storage=stores), Rules())
        plan = one_way if one_way.feasible else best
    return Optimum(best.cost, np.hstack([plan.dispatch_mw[:, day.system.unit_rows], plan.storage_mw, plan.link_mw]))


def _burns_energy(plan: ScheduleResult) -> bool:
    stores = plan.horizon.storage
    kept_mwh = np.vstack([stores.initial_mwh, plan.stored_mwh[:-1] * (1 - stores.standing_loss)])
    per_mw = np.where(plan.storage_mw > 0, 1 / stores.discharge_efficiency, stores.charge_efficiency)
    least_mwh = kept_mwh + stores.inflow_mw.clip(max=0) - plan.storage_mw * per_mw
    return bool((plan.stored_mwh < least_mwh - _ROUNDING_MWH).any())
