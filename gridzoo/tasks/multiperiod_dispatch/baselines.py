"""Merit order, with and without regard for ramps, a rule that looks ahead, and the optimal schedule."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import pick, place
from gridzoo.tasks.multiperiod_dispatch.dynamics import RampingDay, RampingState
from gridzoo.tasks.multiperiod_dispatch.observation import ROOM_GAIN, SWING_GAIN, day_features, observe
from gridzoo.tasks.set_points import fill_in_order, set_points
from gridzoo.tasks.tuning import Tuned

_LOOKAHEAD = 5  # periods
_SLICES = 8  # of a unit's window, each with a price of its own
_LEAST_FORECAST_MARGIN = 0.03  # of capacity. The few days that tune the margin seldom hold the worst errors


def myopic(state: RampingState) -> Floats:
    return state.action_for(state.myopic_mw())


def look_ahead(state: RampingState, margin: Floats) -> Floats:
    """Merit order at prices that count the coming periods, in a window that keeps their loads within reach.

    It reads only the observation. Power is in shares of the fleet's capacity, counted from the myopic output, and
    the (batch, 1) `margin` is how far a coming load may differ from its forecast.
    """
    _, n_periods, n_units = state.schedule_mw.shape
    if state.day.seen_load_mw.shape[1] > 1:
        margin = np.maximum(margin, _LEAST_FORECAST_MARGIN)
    seen = observe(state).view(day_features(n_periods, n_units).dtype)[:, 0]
    units = {name: seen["units"][name].astype(float) for name in seen["units"].dtype.names or ()}
    price = units["price"]
    most = units["room_up"] / ROOM_GAIN
    least = -units["room_down"] / ROOM_GAIN
    window = units["window"] / SWING_GAIN
    window_low = -window * (units["myopic_set_point"] + 1) / 2
    edges = window_low[..., None] + window[..., None] * np.linspace(0, 1, _SLICES + 1)
    level = (edges[..., 1:] + edges[..., :-1]) / 2
    by_price = np.tile(np.arange(n_units), (len(seen), 1))
    now = np.zeros((len(seen), 1))

    low, high = window_low, window_low + window
    slice_price = price[..., None]
    for ahead in range(_LOOKAHEAD, 0, -1):
        is_today = (ahead < (seen["day_left"] * n_periods).round())[:, None]
        load = seen["load_changes"][:, ahead - 1, None].astype(float) / SWING_GAIN
        reach = ahead * units["ramp"] / ROOM_GAIN
        # More output now earns that period's price too, if the ramp would keep the unit from where it then wants to be.
        _, marginal = _filled(by_price, np.maximum(least, -reach), np.minimum(most, reach), load)
        profit = ((pick(price, marginal[:, None]) - price) * is_today)[..., None]
        is_held = np.where(profit > 0, level < (most - reach)[..., None], level > (least + reach)[..., None])
        slice_price = slice_price - profit * is_held
        # Raise the cheapest floors until that load can be reached from below, and lower the dearest ceilings likewise.
        short = load + margin * is_today - _sum(np.minimum(low + reach, most))
        low, _ = _filled(by_price, low, np.minimum(high, most - reach), np.minimum(_sum(low) + short, now))
        over = _sum(np.maximum(high - reach, least)) - load + margin * is_today
        lowered, _ = _filled(
            n_units - 1 - by_price, -high, -np.maximum(low, least + reach), np.minimum(over - _sum(high), now)
        )
        high = -lowered

    order = slice_price.reshape(len(seen), -1).argsort(axis=1, kind="stable")
    widths = np.diff(edges.clip(low[..., None], high[..., None]))
    output, _ = fill_in_order(order, low, widths, np.zeros_like(by_price), now)
    return pick(place(set_points(output, by_price, window_low, window_low + window), state.day.order), state.order)


def _filled(order: Ints, low: Floats, high: Floats, load: Floats) -> tuple[Floats, Ints]:
    """Units raised in `order` from `low` to at most `high` to meet a (batch, 1) `load`, and the last of them."""
    return fill_in_order(order, low, (high - low)[..., None], np.zeros_like(order), load)


def _sum(by_unit: Floats) -> Floats:
    return by_unit.sum(axis=1, keepdims=True)


RULE = Tuned(look_ahead, default=(0.0,), low=(0.0,), high=(0.2,))


def reference(state: RampingState) -> Floats:
    return state.action_for(state.day.optimal_mw[state.now()])


def merit_schedule(day: RampingDay, keep_ramps: bool) -> Floats:
    """Merit order, period by period: inside the ramp window, or with no regard for it."""
    window = day.fleet.pmin_mw, day.fleet.pmax_mw
    schedule = []
    for load_mw in np.ascontiguousarray(day.load_mw.T):
        schedule.append(day.merit_order(*window, load_mw))
        window = day.window(schedule[-1]) if keep_ramps else window
    return np.stack(schedule, axis=1)
