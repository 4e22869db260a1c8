"""What an agent may know of a day of ramping."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingState
from gridzoo.tasks.visible import Quantity, Visible, unit_quantities


def _load_ahead_mw(state: RampingState) -> Floats:
    rows, now = state.now()
    seen_mw = state.day.seen_load_mw
    periods = now[:, None] + np.arange(seen_mw.shape[2])
    last = state.day.periods[:, None] - 1
    return pick(seen_mw[rows, np.minimum(now, seen_mw.shape[1] - 1)], np.minimum(periods, last)) * (periods <= last)


VISIBLE = Visible(
    (
        Quantity("grid_hours_left", "h", "With this one", lambda state: state.day.periods - state.period),
        Quantity("grid_load_ahead_mw", "MW", "This hour's, then as forecast; 0 past the end", _load_ahead_mw),
        Quantity("grid_has_failed", "flag", "Whether an hour was out of balance", lambda state: state.has_failed),
        *unit_quantities(lambda state: state.day.fleet),
        Quantity("unit_ramp_mw", "MW", "In an hour, up or down", lambda state: state.day.ramp_mw),
        Quantity("unit_low_mw", "MW", "The least that it can give now", lambda state: state.low_mw),
        Quantity("unit_high_mw", "MW", "The most", lambda state: state.high_mw),
    ),
    acts_on=("unit",),
)
