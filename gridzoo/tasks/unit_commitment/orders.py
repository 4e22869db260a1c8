"""Orders that change one day's standing plans. Each is accepted or refused whole."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.tasks.unit_commitment.day import HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import Operation

MAX_ORDERS = 1000  # in one call
CommitmentOrder = Mapping[str, Any]
CommitmentOrders = CommitmentOrder | Sequence[CommitmentOrder]
_KEYS = {
    "start": ("start", "hour", "until"),
    "stop": ("stop", "hour", "until"),
    "on": ("unit", "on"),
    "schedule": ("unit", "from", "schedule"),
    "battery": ("battery", "from"),
}


class OrderStatus(NamedTuple):
    accepted: bool
    reason: str  # why not, or "" if it was


def apply_orders(
    day: CommitmentDay, operation: Operation, orders: CommitmentOrders
) -> tuple[Operation, list[OrderStatus]]:
    """Handle the orders in turn, for a batch of one."""
    orders = [orders] if isinstance(orders, Mapping) else orders
    if not isinstance(orders, list | tuple) or len(orders) > MAX_ORDERS:
        raise InputError(f"orders must be one object, or a list of at most {MAX_ORDERS:,} objects")
    statuses = []
    for order in orders:
        try:
            operation = _applied(day, operation, order)
            statuses.append(OrderStatus(True, ""))
        except InputError as error:
            statuses.append(OrderStatus(False, str(error)))
    return operation, statuses


def orders_for(day: CommitmentDay, operation: Operation, schedule: Bools, battery_mw: Floats) -> list[CommitmentOrder]:
    """The orders that make a (units, hours left) `schedule` and a battery plan the standing ones."""
    now = int(operation.hour[0])
    changed = np.flatnonzero((schedule != operation.schedule[0, :, now:]).any(axis=1))
    orders = [
        {"unit": day.labels[0].unit_ids[unit], "from": now, "schedule": schedule[unit].astype(int).tolist()}
        for unit in changed
    ]
    return [*orders, {"battery": (battery_mw.round(3) + 0.0).tolist()}]


def starts_of(schedule: Bools, was_on: Bools, now: int) -> Bools:
    """(..., hours left): where a schedule goes from off to on."""
    ahead = schedule[..., now:]
    return ahead & ~np.concatenate([was_on[..., None], ahead[..., :-1]], axis=-1)


def _applied(day: CommitmentDay, operation: Operation, order: Any) -> Operation:
    order = {key: value for key, value in order.items() if value is not None} if isinstance(order, Mapping) else {}
    kind = next((kind for kind in _KEYS if kind in order), None)
    if kind is None:
        raise InputError(f"an order is an object with one of the keys {', '.join(_KEYS)}")
    unknown = [key for key in order if key not in _KEYS[kind]]
    if unknown:
        raise unknown_name(f"key in a {kind} order", unknown[0], _KEYS[kind])
    now = int(operation.hour[0])
    if whole_hour(order.get("from", now)) != now:
        raise InputError(f"from must be the present hour, {now}")
    if kind == "battery":
        return replace(operation, battery_plan_mw=_battery_plan(day, operation, order["battery"])[None])
    unit_ids = day.labels[0].unit_ids
    name = order.get(kind if kind in ("start", "stop") else "unit")
    if name is None:
        raise InputError(f"an order with {kind} needs a unit")
    if name not in unit_ids:
        raise unknown_name("unit", name, unit_ids)
    unit = unit_ids.index(name)
    schedule = operation.schedule.copy()
    _rewrite(schedule[0, unit], now, kind, order)
    _check_timing(day, operation, unit, schedule[0, unit])
    return replace(operation, schedule=schedule)


def _rewrite(schedule: Bools, now: int, kind: str, order: CommitmentOrder) -> None:
    if kind == "schedule":
        states = _listed(order["schedule"], HOURS - now, "schedule")
        if not all(isinstance(state, int | float | np.number | np.bool_) and state in (0, 1) for state in states):
            raise InputError("schedule must hold only 0 and 1")
        schedule[now:] = states
    elif kind == "on":
        schedule[now:] = False
        for span in _listed(order["on"], None, "on"):
            first, end = map(whole_hour, _listed(span, 2, "a range in on"))
            if first > end:
                raise InputError(f"the range from {first} to {end} runs backwards")
            schedule[max(first, now) : max(end, now)] = True
    else:
        first, end = whole_hour(order.get("hour", now)), whole_hour(order.get("until", HOURS))
        if not now <= first < end <= HOURS:
            raise InputError(f"it must hold that {now} <= hour < until <= {HOURS}, and they are {first} and {end}")
        schedule[first:end] = kind == "start"


def _check_timing(day: CommitmentDay, operation: Operation, unit: int, schedule: Bools) -> None:
    """Refuses one unit's proposed schedule for the first rule that it breaks."""
    name = day.labels[0].unit_ids[unit]
    now = int(operation.hour[0])
    if operation.has_tripped[0, unit] and schedule[now:].any():
        raise InputError(f"{name} tripped at hour {day.trip_hour[0, unit]}, and is out for the rest of the day")
    lead = day.plants.lead_hours[0, unit]
    standing_starts = starts_of(operation.schedule[0], operation.is_on[0], now)[unit]
    changed_hour = operation.changed_hour[0, unit]
    for hour in now + np.flatnonzero(np.diff(np.append(operation.is_on[0, unit], schedule[now:]))):
        starts = schedule[hour]
        least = (day.plants.min_down_hours if starts else day.plants.min_up_hours)[0, unit]
        if hour - changed_hour < least:
            change, state = ("start", "off") if starts else ("stop", "on")
            raise InputError(
                f"{name} cannot {change} at hour {hour}: it is {state} from hour {changed_hour}, "
                f"and must stay so {least} h"
            )
        if starts and hour < now + lead and not standing_starts[hour - now]:
            raise InputError(
                f"{name} cannot start at hour {hour}: it needs {lead} h of notice, so not before hour {now + lead}"
            )
        changed_hour = hour


def _battery_plan(day: CommitmentDay, operation: Operation, given: Any) -> Floats:
    now = int(operation.hour[0])
    plan_mw = operation.battery_plan_mw[0].copy()
    power_mw = float(day.battery.power_mw[0])
    flows = given.items() if isinstance(given, Mapping) else enumerate(_listed(given, HOURS - now, "battery"), now)
    for hour, flow_mw in flows:
        if isinstance(flow_mw, bool) or not isinstance(flow_mw, int | float | np.number) or flow_mw != flow_mw:
            raise InputError(f"the battery's flow in hour {hour!s:.20} must be a number of MW")
        if now <= whole_hour(hour) < HOURS:
            plan_mw[whole_hour(hour)] = round(float(min(max(flow_mw, -power_mw), power_mw)), 3)
    return plan_mw


def whole_hour(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    raise InputError(f"an hour must be a whole number, not {value!r:.40}")


def _listed(values: Any, length: int | None, subject: str) -> Sequence[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list | tuple) or length not in (None, len(values)):
        raise InputError(f"{subject} must be a list" + ("" if length is None else f" of {length} values"))
    return values
