"""What the agent sees: the grid as a whole, and each choice of the menu. Factors bring each feature near unit size."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import in_place, inlined
from gridzoo.tasks.emergency_ops.actions import N_CHOICES
from gridzoo.tasks.emergency_ops.dynamics import covered_share, free_crews, has_crew, loading_of
from gridzoo.tasks.emergency_ops.system import CRITICAL, NOTICE, REPAIR_STEPS, PowerSystem, Records, Tables, row_of
from gridzoo.tasks.observation import Features

FEATURES = Features(
    time_left=(),
    unserved=(),  # these four are shares of demand
    weighted_unserved=(),
    shed=(),
    critical_unserved=(),  # in the critical zone that fares worst
    danger=(),  # of the highest loading
    coming_danger=(),  # of the highest stress next hour, if nothing is done
    heat=(),  # summed over the lines
    broken_lines=(),
    repair_progress=(),  # of the crew that will be done first
    free_crews=(),
    next_demand=(),  # these six are over this hour's demand
    peak_demand=(),
    surplus=(),
    surplus_at_peak=(),
    room=(),  # to raise units
    wind_at_risk=(),
    budget_left=(),
    unacknowledged=(),
    notice_issued=(),
    choices=Features(is_allowed=(), gain=(), added_danger=(), price=()).times(N_CHOICES),
)
_CALM_LOADING = 0.6
_UNAFFORDABLE = 3  # a price above the money left. Any other is a share of it


def observation_of(system: PowerSystem, menu: Records) -> Floats:
    features = FEATURES.blank(len(menu))
    _observe(system.tables, menu, features)
    return FEATURES.flat(features)


@inlined
def _danger(stress: float) -> float:
    """Rises from 0 at a calm loading up to a cap, with a step at the limit. A stress has another where a line trips."""
    return min(max(stress - _CALM_LOADING, 0.0), 2.5) + (stress > 1)


@in_place
def _observe(batch: Tables, menus: Records, features: Records) -> None:
    for row, seen in enumerate(features):
        system = row_of(batch, row)
        status = system.status
        now = system.hours[status.step]
        steps_left = len(system.hours) - 1 - status.step
        seen.time_left = steps_left / 6 - 1
        seen.unserved = 3 * (1 - now.served_mw / now.demand_mw)
        seen.weighted_unserved = 3 * (1 - now.weighted_mw / now.weighted_demand_mw)
        seen.shed = 3 * (1 - now.wanted_mw / now.demand_mw)
        for zone in system.zones:
            if zone.weight == CRITICAL:
                seen.critical_unserved = max(
                    seen.critical_unserved, 3 * (1 - covered_share(zone.served_mw, zone.demand_mw))
                )

        highest = 0.0
        for line in system.lines:
            highest = max(highest, loading_of(line))
            seen.heat += line.heat
            seen.broken_lines += line.is_broken / 2
            if has_crew(line, status.step):
                seen.repair_progress = max(
                    seen.repair_progress, (status.step + 1 + REPAIR_STEPS - line.repaired_at) / 2
                )
        seen.danger = _danger(highest)
        seen.coming_danger = coming_danger = _danger(menus[row, 0].stress)  # choice 0 is no_op
        seen.free_crews = free_crews(status, system.lines)

        peak_factor = supply_mw = room_mw = wind_mw = 0.0
        for hour in system.hours[status.step :]:
            peak_factor = max(peak_factor, hour.demand_factor)
        for unit in system.units[:-1]:
            supply_mw += unit.available_mw
            wind_mw += unit.is_wind * unit.available_mw
            room_mw += 0.0 if unit.has_tripped else unit.max_mw - unit.target_mw
        seen.next_demand = 10 * (system.hours[status.step + min(steps_left, 1)].demand_factor / now.demand_factor - 1)
        seen.peak_demand = 2 * (peak_factor / now.demand_factor - 1)
        seen.surplus = 2 * (supply_mw / now.demand_mw - 1)
        seen.surplus_at_peak = 3 * (supply_mw / now.demand_mw * now.demand_factor / peak_factor - 1)
        seen.room = 2 * room_mw / now.demand_mw
        seen.wind_at_risk = 4 * wind_mw / now.demand_mw * status.is_storm

        left = status.budget - status.spent
        seen.budget_left = np.arcsinh(left / 1000)
        seen.unacknowledged = 1 - status.acknowledged_share
        seen.notice_issued = status.used_types >> NOTICE & 1
        for choice, order in zip(seen.choices, menus[row]):  # noqa: B905
            if order.is_allowed:
                choice.is_allowed = 1
                choice.gain = np.arcsinh(20 * order.gain_mw / now.weighted_demand_mw)
                choice.added_danger = _danger(order.stress) - coming_danger
                if order.price != 0:
                    choice.price = order.price / left if order.price <= left else _UNAFFORDABLE
