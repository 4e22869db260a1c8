"""The part of the observation that describes the grid as a whole."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import in_place, inlined
from gridzoo.tasks.emergency_ops.dynamics import covered_share, free_crews, has_crew
from gridzoo.tasks.emergency_ops.outlook import Outlook, coming_loading
from gridzoo.tasks.emergency_ops.world import CRITICAL, NOTICE, Records

N_GRID_FEATURES = 20


@inlined
def danger(loading: float) -> float:
    """Rises from 0 at a loading of 0.6, with a step at the limit."""
    return min(max(loading - 0.6, 0.0), 1.5) + (loading > 1)


@in_place
def describe_grid(
    features: Floats, status: Records, lines: Records, units: Records, zones: Records, hours: Records, outlook: Outlook
) -> None:
    step, last, now = status.step, len(hours) - 1, hours[status.step]
    supply_mw = room_mw = wind_mw = highest = peak_factor = 0.0
    overloads = broken = soonest = 0
    for unit in units[:-1]:
        supply_mw, wind_mw = supply_mw + unit.available_mw, wind_mw + unit.is_wind * unit.available_mw
        room_mw += (not unit.has_tripped) * (unit.max_mw - unit.target_mw)
    for line in lines:
        highest, overloads = max(highest, abs(line.flow_mw) / line.limit_mw), overloads + line.is_overloaded
        broken, soonest = broken + line.is_broken, max(soonest, has_crew(line, step) * (4 + step - line.repaired_at))
    critical_share = 1.0
    for zone in zones:
        if zone.weight == CRITICAL:
            critical_share = min(critical_share, covered_share(zone.served_mw, zone.demand_mw))
    for hour in hours[step:]:
        peak_factor = max(peak_factor, hour.demand_factor)
    per_mw, left = 1 / now.demand_mw, status.budget - status.spent
    values = (
        (last - step) / 6 - 1,
        3 * (1 - now.served_mw * per_mw),
        3 * (1 - now.weighted_mw / now.weighted_demand_mw),
        3 * (1 - now.wanted_mw * per_mw),
        3 * (1 - critical_share),
        danger(highest),
        danger(coming_loading(outlook)),
        overloads / 2,
        broken / 2,
        soonest / 2,
        1.0 * free_crews(status, lines),
        10 * (hours[min(step + 1, last)].demand_factor / now.demand_factor - 1),
        2 * (peak_factor / now.demand_factor - 1),
        2 * (supply_mw * per_mw - 1),
        3 * (supply_mw * per_mw * now.demand_factor / peak_factor - 1),
        2 * room_mw * per_mw,
        4 * wind_mw * per_mw * status.is_storm,
        np.arcsinh(left / 1000),
        1 - status.acknowledged_share,
        1.0 * (status.used_types >> NOTICE & 1),
    )
    for index, value in enumerate(values):
        features[index] = value
