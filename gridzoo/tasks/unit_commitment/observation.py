"""The observation. It is built from the forecast and the past alone. Power is in quarters of the fleet's capacity."""

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.tasks.observation import OBSERVATION_LIMIT
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, N_UNITS, RENEWABLES, STEP_HOURS, Day
from gridzoo.tasks.unit_commitment.dynamics import Operation, forecast_mw

_AHEAD_HOURS, _LATER_HOURS, _PER_UNIT = 12, 6, 7
_STEPS = HOURS // STEP_HOURS
_FIRST_HOURLY = _STEPS + 6
_FIRST_UNIT = _FIRST_HOURLY + 3 * _AHEAD_HOURS + STEP_HOURS
N_FEATURES = _FIRST_UNIT + _PER_UNIT * N_UNITS


def observe(day: Day, operation: Operation) -> Floats:
    plants, now = day.plants, operation
    charge = now.stored_mwh / np.maximum(day.battery.energy_mwh, 1e-9)
    sizes = plants.fleet.pmax_mw, plants.ramp_mw, plants.start_cap_mw, day.full_load_price
    timing = plants.lead_hours, now.free_hour(day), day.price_order
    known = now.hour, now.schedule, now.is_on, now.has_tripped, now.output_mw, charge
    return _observe(forecast_mw(day, now.hour), day.day_ahead_mw, known, sizes, timing)


@compiled
def _observe(
    known_mw: Floats,
    day_ahead_mw: Floats,
    known: tuple[Ints, Bools, Bools, Bools, Floats, Floats],
    sizes: tuple[Floats, Floats, Floats, Floats],
    timing: tuple[Ints, Ints, Ints],
) -> Floats:
    hour, schedule, is_on, has_tripped, output_mw, charge = known
    (pmax_mw, ramp_mw, start_cap_mw, price), (lead_hours, free_hour, price_order) = sizes, timing
    observation = np.zeros((len(hour), N_FEATURES), dtype=np.float32)
    net, features = np.empty(HOURS), np.empty(N_FEATURES)
    for row in range(len(hour)):
        now, per_mw, peak_hour, peak_mw = hour[row], 4 / pmax_mw[row].sum(), 0, -np.inf
        if now == HOURS:
            continue
        features[:] = 0
        for each in range(HOURS):
            net[each] = (known_mw[row, DEMAND, each] - known_mw[row, RENEWABLES, each]) * per_mw
            expected_mw = day_ahead_mw[row, DEMAND, each] - day_ahead_mw[row, RENEWABLES, each]
            peak_hour, peak_mw = (each, expected_mw) if expected_mw > peak_mw else (peak_hour, peak_mw)
        shown, cheaper, trips = min(_AHEAD_HOURS, HOURS - now), 0.0, 0
        for ahead in range(shown):
            features[_FIRST_HOURLY + ahead] = net[now + ahead] - 2
            features[_FIRST_HOURLY + _AHEAD_HOURS + ahead] = known_mw[row, RENEWABLES, now + ahead] * per_mw
            features[_FIRST_HOURLY + 2 * _AHEAD_HOURS + ahead] = -net[now + ahead]
        reach = features[_FIRST_UNIT - STEP_HOURS : _FIRST_UNIT]
        for ahead in range(STEP_HOURS):
            reach[ahead] = -net[now + ahead]
        for unit in price_order[row]:
            if has_tripped[row, unit]:
                trips += pmax_mw[row, unit] > 0
                continue
            size, most_mw, was_on, starts = pmax_mw[row, unit] * per_mw, output_mw[row, unit], is_on[row, unit], False
            for ahead in range(shown):
                runs = schedule[row, unit, now + ahead]
                features[_FIRST_HOURLY + 2 * _AHEAD_HOURS + ahead] += runs * size
                most_mw = min(most_mw + ramp_mw[row, unit] if was_on else start_cap_mw[row, unit], pmax_mw[row, unit])
                if ahead < STEP_HOURS:
                    reach[ahead] += runs * most_mw * per_mw
                starts, was_on = starts or (runs and not was_on), runs
            opens, own = now if is_on[row, unit] else now + lead_hours[row, unit], _FIRST_UNIT + _PER_UNIT * unit
            features[own], features[own + 1] = 1.0 if is_on[row, unit] else -1.0, starts
            features[own + 2], features[own + 3] = np.sqrt(size) * 2, price[row, unit] / 40 - 1
            features[own + 4] = min(max(free_hour[row, unit] - now, 0) / STEP_HOURS, 2)
            features[own + 5] = _need(net, opens, opens + STEP_HOURS, cheaper)
            features[own + 6] = _need(net, opens + STEP_HOURS, opens + STEP_HOURS + _LATER_HOURS, cheaper)
            cheaper += size
        features[now // STEP_HOURS], features[_STEPS], features[_STEPS + 1] = 1, 2 * charge[row] - 1, trips
        features[_STEPS + 2], features[_STEPS + 3] = (peak_hour - now) / 12, _need(net, now, HOURS, cheaper)
        for back in range(1, 3 if now else 1):  # the last two errors of the day-ahead net load
            expected_mw = day_ahead_mw[row, DEMAND, now - back] - day_ahead_mw[row, RENEWABLES, now - back]
            features[_STEPS + 3 + back] = net[now - back] - expected_mw * per_mw
        for index in range(N_FEATURES):
            observation[row, index] = min(max(features[index], -OBSERVATION_LIMIT), OBSERVATION_LIMIT)
    return observation


@inlined
def _need(net: Floats, first_hour: int, end_hour: int, capacity: float) -> float:
    """How far the highest net load of some hours is above `capacity`. It is at least -2.5, as after the day."""
    need = -2.5
    for hour in range(first_hour, min(end_hour, HOURS)):
        need = max(need, net[hour] - capacity)
    return need
