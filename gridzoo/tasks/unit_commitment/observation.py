"""What the agent sees: the forecast and the past alone. Power is in quarters of the fleet's capacity."""

from collections import namedtuple
from operator import itemgetter

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import compiled, inlined
from gridzoo.tasks.observation import Features
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, N_UNITS, RENEWABLES, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import Operation, arrays_by_name, forecast_mw

_AHEAD_HOURS = 12
_LATER_HOURS = 6
_CAPACITY = 4  # the whole fleet's, in quarters
_TYPICAL_PRICE = 40  # $/MWh
_LONGEST_HOLD_STEPS = 2
_LEAST_SHORTFALL = -2.5  # which is also that of hours past the end of the day

_PLANT = Features(  # all 0 once it has tripped
    is_on=(),  # 1 or -1
    will_start=(),
    size=(),  # twice the root of its capacity, which keeps the small peakers apart
    price=(),  # at full load, above the typical one
    held_steps=(),  # what is left of its minimum time up or down
    shortfall_soon=(),  # of all cheaper plants, in its open hours
    shortfall_later=(),  # in the `_LATER_HOURS` after those
)
FEATURES = Features(
    step=HOURS // STEP_HOURS,  # one-hot
    charge=(),  # from -1, empty, to 1
    trips=(),
    time_to_peak=(),  # of the day-ahead net load, in `_AHEAD_HOURS`
    shortfall=(),  # of all plants that have not tripped, in the rest of the day
    forecast_errors=2,  # of the day-ahead net load, latest first
    net_load=_AHEAD_HOURS,  # above half of the capacity
    renewables=_AHEAD_HOURS,
    scheduled_margin=_AHEAD_HOURS,  # the capacity that is scheduled, less the net load
    ramping_margin=STEP_HOURS,  # the same for what it can ramp to
    plants=_PLANT.times(N_UNITS),
)
_Known = namedtuple(
    "_Known",
    "day_ahead_mw full_load_price price_order pmax_mw ramp_mw start_cap_mw lead_hours energy_mwh "
    "hour schedule is_on output_mw free_hour has_tripped stored_mwh",
)
_pick_known = itemgetter(*_Known._fields)


def observe(day: CommitmentDay, operation: Operation) -> Floats:
    """All 0 once the day is over."""
    records = FEATURES.blank(len(operation.hour))
    _observe(records, _pick_known(arrays_by_name(day, operation)), forecast_mw(day, operation.hour))
    return FEATURES.flat(records)


@compiled
def _observe(records: np.ndarray, arrays: tuple[np.ndarray, ...], expected_mw: Floats) -> None:
    known = _Known(*arrays)
    net, day_ahead_net_mw, scheduled, reachable = np.empty((4, HOURS))
    for row, now in enumerate(known.hour):
        if now == HOURS:
            continue
        seen = records[row]
        per_mw = _CAPACITY / known.pmax_mw[row].sum()
        peak_hour = 0
        for hour in range(HOURS):
            net[hour] = (expected_mw[row, DEMAND, hour] - expected_mw[row, RENEWABLES, hour]) * per_mw
            day_ahead_net_mw[hour] = known.day_ahead_mw[row, DEMAND, hour] - known.day_ahead_mw[row, RENEWABLES, hour]
            peak_hour = hour if day_ahead_net_mw[hour] > day_ahead_net_mw[peak_hour] else peak_hour
            scheduled[hour] = reachable[hour] = 0
        cheaper = 0.0  # the capacity of the plants so far
        for unit in known.price_order[row]:
            size = known.pmax_mw[row, unit] * per_mw
            if known.has_tripped[row, unit]:
                seen.trips += size > 0  # padding has no size
                continue
            plant = seen.plants[unit]
            plant.is_on = 1 if known.is_on[row, unit] else -1
            plant.will_start = _add_schedule(known, row, unit, per_mw, scheduled, reachable)
            plant.size = 2 * np.sqrt(size)
            plant.price = known.full_load_price[row, unit] / _TYPICAL_PRICE - 1
            plant.held_steps = min(max(known.free_hour[row, unit] - now, 0) / STEP_HOURS, _LONGEST_HOLD_STEPS)
            opens = now if known.is_on[row, unit] else now + known.lead_hours[row, unit]
            plant.shortfall_soon = _shortfall(net, opens, STEP_HOURS, cheaper)
            plant.shortfall_later = _shortfall(net, opens + STEP_HOURS, _LATER_HOURS, cheaper)
            cheaper += size
        seen.step[now // STEP_HOURS] = 1
        seen.charge = 2 * known.stored_mwh[row] / max(known.energy_mwh[row], 1e-9) - 1
        seen.time_to_peak = (peak_hour - now) / _AHEAD_HOURS
        seen.shortfall = _shortfall(net, now, HOURS, cheaper)
        for back in range(min(now, len(seen.forecast_errors))):
            seen.forecast_errors[back] = net[now - 1 - back] - day_ahead_net_mw[now - 1 - back] * per_mw
        for ahead in range(min(_AHEAD_HOURS, HOURS - now)):
            seen.net_load[ahead] = net[now + ahead] - _CAPACITY / 2
            seen.renewables[ahead] = expected_mw[row, RENEWABLES, now + ahead] * per_mw
            seen.scheduled_margin[ahead] = scheduled[now + ahead] - net[now + ahead]
        for ahead in range(STEP_HOURS):
            seen.ramping_margin[ahead] = reachable[now + ahead] - net[now + ahead]


@inlined
def _add_schedule(known: _Known, row: int, unit: int, per_mw: float, scheduled: Floats, reachable: Floats) -> bool:
    """Adds a unit's capacity, and what it can ramp to, to each hour ahead that it runs. Returns whether it starts."""
    was_on = known.is_on[row, unit]
    most_mw = known.output_mw[row, unit]
    starts = False
    for hour in range(known.hour[row], min(known.hour[row] + _AHEAD_HOURS, HOURS)):
        runs = known.schedule[row, unit, hour]
        most_mw = most_mw + known.ramp_mw[row, unit] if was_on else known.start_cap_mw[row, unit]
        scheduled[hour] += runs * known.pmax_mw[row, unit] * per_mw
        if hour < known.hour[row] + STEP_HOURS:
            reachable[hour] += runs * min(most_mw, known.pmax_mw[row, unit]) * per_mw
        starts |= runs and not was_on
        was_on = runs
    return starts


@inlined
def _shortfall(net: Floats, first_hour: int, n_hours: int, capacity: float) -> float:
    """How far the highest net load of some hours is above `capacity`."""
    most = _LEAST_SHORTFALL
    for hour in range(first_hour, min(first_hour + n_hours, HOURS)):
        most = max(most, net[hour] - capacity)
    return most
