"""What an agent sees of a day: its ramp window, and how the coming loads compare with what it can reach."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.tasks.observation import OBSERVATION_LIMIT

_UNIT_FEATURES = 6
_UNIT_LOOKAHEADS = (1, 2, 3, 5)  # periods ahead at which each unit is compared with merit order
_MARGIN_LOOKAHEAD = 6


def observation_size(n_units: int, n_periods: int) -> int:
    return 2 + n_units * (_UNIT_FEATURES + len(_UNIT_LOOKAHEADS)) + 2 * _MARGIN_LOOKAHEAD + n_periods - 1


@compiled
def observe_day(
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
    size: int,
) -> Floats:
    """`low_mw` and `high_mw` are the window now, and `myopic_mw` is merit order inside it.

    `seen_load_mw` is (batch, 1 or periods, periods): the load as it is known in each period.
    """
    count, n_units = order.shape
    observation, features = np.empty((count, size), dtype=np.float32), np.empty(size)
    for row in range(count):
        last = periods[row] - 1
        now, load_mw = min(period[row], last), seen_load_mw[row, min(period[row], last, seen_load_mw.shape[1] - 1)]
        capacity_mw, least_mw, low, high, top_price = 1e-9, 0.0, 0.0, 0.0, 1.0
        for unit in range(n_units):
            capacity_mw, least_mw = capacity_mw + pmax_mw[row, unit], least_mw + pmin_mw[row, unit]
            low, high = low + low_mw[row, unit], high + high_mw[row, unit]
            top_price = max(top_price, price[row, unit])
        features[0] = (periods[row] - period[row]) / len(load_mw)
        features[1] = 2 * (load_mw[now] - low) / (high - low + 1e-9) - 1
        at, scale, cheaper_mw = 2, 10 / capacity_mw, least_mw
        for unit in order[row]:
            output_mw, range_mw = myopic_mw[row, unit], pmax_mw[row, unit] - pmin_mw[row, unit]
            window_mw = high_mw[row, unit] - low_mw[row, unit]
            features[at] = 2 * price[row, unit] / top_price
            features[at + 1] = ramp_mw[row, unit] * scale
            features[at + 2] = window_mw * scale / 2
            features[at + 3] = (2 * (output_mw - low_mw[row, unit]) - window_mw) / (window_mw + 1e-9)
            features[at + 4] = (pmax_mw[row, unit] - output_mw) * scale
            features[at + 5] = (output_mw - pmin_mw[row, unit]) * scale
            at += _UNIT_FEATURES
            for ahead in _UNIT_LOOKAHEADS:  # how many ramps away its merit-order output then is
                merit_mw = pmin_mw[row, unit] + min(max(load_mw[min(now + ahead, last)] - cheaper_mw, 0.0), range_mw)
                ramps = (merit_mw - output_mw) / (ahead * ramp_mw[row, unit] + 1e-9)
                features[at] = min(max(ramps, -3.0), 3.0) if now + ahead <= last else 0.0
                at += 1
            cheaper_mw += range_mw
        for ahead in range(1, _MARGIN_LOOKAHEAD + 1):  # the room left at full ramp from the myopic output
            up_mw, down_mw = -load_mw[min(now + ahead, last)], load_mw[min(now + ahead, last)]
            for unit in range(n_units):
                up_mw += min(myopic_mw[row, unit] + ahead * ramp_mw[row, unit], pmax_mw[row, unit])
                down_mw -= max(myopic_mw[row, unit] - ahead * ramp_mw[row, unit], pmin_mw[row, unit])
            is_real = now + ahead <= last
            features[at] = min(2 * up_mw * scale, 2.0) if is_real else 2.0
            features[at + 1] = min(2 * down_mw * scale, 2.0) if is_real else 2.0
            at += 2
        for ahead in range(1, size - at + 1):
            features[at + ahead - 1] = (load_mw[min(now + ahead, last)] - load_mw[now]) * scale / 2
        for index in range(size):
            observation[row, index] = min(max(features[index], -OBSERVATION_LIMIT), OBSERVATION_LIMIT)
    return observation
