"""What an agent sees of a day: its ramp window, and how the coming loads compare with what it can reach."""

from functools import cache

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingState
from gridzoo.tasks.observation import Features

_UNIT_LOOKAHEADS = (1, 2, 3, 5)  # periods ahead at which each unit is compared with merit order
_MOST_RAMPS = 3.0  # of that distance
_MARGIN_LOOKAHEAD = 6
_AMPLE_MARGIN = 2.0
# Power is in shares of the fleet's capacity, times these, which bring the usual values to about 1.
ROOM_GAIN = 10
SWING_GAIN = 5
_MARGIN_GAIN = 20


@cache
def day_features(n_periods: int, n_units: int) -> Features:
    unit = Features(
        price=(),
        ramp=(),
        window=(),
        myopic_set_point=(),
        room_up=(),
        room_down=(),
        ramps_to_merit=len(_UNIT_LOOKAHEADS),
    )
    return Features(
        day_left=(),
        load_in_window=(),
        units=unit.times(n_units),  # cheapest first
        margins=Features(up=(), down=()).times(_MARGIN_LOOKAHEAD),
        load_changes=(n_periods - 1,),
    )


def observe(state: RampingState) -> Floats:
    day = state.day
    features = day_features(*state.schedule_mw.shape[1:])
    seen = features.blank(len(state.period))
    units = day.order, day.price, day.fleet.pmin_mw, day.fleet.pmax_mw, day.ramp_mw
    _fill(seen, *units, state.low_mw, state.high_mw, state.myopic_mw(), day.seen_load_mw, state.period, day.periods)
    return features.flat(seen)


@in_place
def _fill(
    seen: np.ndarray,
    order: Ints,
    price: Floats,
    pmin_mw: Floats,
    pmax_mw: Floats,
    ramp_mw: Floats,
    low_mw: Floats,
    high_mw: Floats,
    myopic_mw: Floats,
    seen_load_mw: Floats,
    period: Ints,
    periods: Ints,
) -> None:
    for row in range(len(seen)):
        last = periods[row] - 1
        now = min(period[row], last)
        load_mw = seen_load_mw[row, min(now, seen_load_mw.shape[1] - 1)]
        capacity_mw = least_mw = most_mw = 0.0
        cheaper_mw = 0.0  # what merit order takes before it raises the next unit
        top_price = 1.0
        for unit in range(order.shape[1]):
            capacity_mw += pmax_mw[row, unit]
            cheaper_mw += pmin_mw[row, unit]
            least_mw += low_mw[row, unit]
            most_mw += high_mw[row, unit]
            top_price = max(top_price, price[row, unit])
        per_mw = 1 / (capacity_mw + 1e-9)
        seen[row]["day_left"] = (periods[row] - period[row]) / len(load_mw)
        seen[row]["load_in_window"] = 2 * (load_mw[now] - least_mw) / (most_mw - least_mw + 1e-9) - 1

        for place, unit in enumerate(order[row]):
            own = seen[row]["units"][place]
            output_mw = myopic_mw[row, unit]
            range_mw = pmax_mw[row, unit] - pmin_mw[row, unit]
            window_mw = high_mw[row, unit] - low_mw[row, unit]
            own["price"] = 2 * price[row, unit] / top_price
            own["ramp"] = ramp_mw[row, unit] * per_mw * ROOM_GAIN
            own["window"] = window_mw * per_mw * SWING_GAIN
            own["myopic_set_point"] = (2 * (output_mw - low_mw[row, unit]) - window_mw) / (window_mw + 1e-9)
            own["room_up"] = (pmax_mw[row, unit] - output_mw) * per_mw * ROOM_GAIN
            own["room_down"] = (output_mw - pmin_mw[row, unit]) * per_mw * ROOM_GAIN
            for index, ahead in enumerate(_UNIT_LOOKAHEADS):
                merit_mw = pmin_mw[row, unit] + min(max(load_mw[min(now + ahead, last)] - cheaper_mw, 0.0), range_mw)
                ramps = (merit_mw - output_mw) / (ahead * ramp_mw[row, unit] + 1e-9)
                own["ramps_to_merit"][index] = (
                    min(max(ramps, -_MOST_RAMPS), _MOST_RAMPS) if now + ahead <= last else 0.0
                )
            cheaper_mw += range_mw

        for ahead in range(1, _MARGIN_LOOKAHEAD + 1):  # the room left at full ramp from the myopic output
            down_mw = load_mw[now + ahead] if now + ahead <= last else np.inf
            up_mw = -load_mw[now + ahead] if now + ahead <= last else np.inf
            for unit in range(order.shape[1]):
                up_mw += min(myopic_mw[row, unit] + ahead * ramp_mw[row, unit], pmax_mw[row, unit])
                down_mw -= max(myopic_mw[row, unit] - ahead * ramp_mw[row, unit], pmin_mw[row, unit])
            seen[row]["margins"][ahead - 1]["up"] = min(up_mw * per_mw * _MARGIN_GAIN, _AMPLE_MARGIN)
            seen[row]["margins"][ahead - 1]["down"] = min(down_mw * per_mw * _MARGIN_GAIN, _AMPLE_MARGIN)

        for ahead in range(1, len(load_mw)):
            seen[row]["load_changes"][ahead - 1] = (
                (load_mw[min(now + ahead, last)] - load_mw[now]) * per_mw * SWING_GAIN
            )
