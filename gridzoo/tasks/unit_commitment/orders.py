"""Orders that change one day's standing plans. Each is accepted or refused whole."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.tasks.unit_commitment.day import HOURS, Day
from gridzoo.tasks.unit_commitment.dynamics import Operation

MAX_ORDERS = 1000  # in one call
Order = Mapping[str, Any]
_KEYS = {
    "start": ("start", "hour", "until"),
    "stop": ("stop", "hour", "until"),
    "on": ("unit", "on"),
    "schedule": ("unit", "from", "schedule"),
    "battery": ("battery", "from"),
}


class Verdict(NamedTuple):
    accepted: bool
    reason: str  # why not, or "" if it was


def apply_orders(day: Day, operation: Operation, orders: Order | Sequence[Order]) -> tuple[Operation, list[Verdict]]:
    """Handle the orders in turn, for a batch of one."""
    orders = [orders] if isinstance(orders, Mapping) else orders
    if not isinstance(orders, list | tuple) or len(orders) > MAX_ORDERS:
        raise InputError(f"orders must be one object, or a list of at most {MAX_ORDERS:,} objects")
    verdicts = []
    for order in orders:
        try:
            operation = _applied(day, operation, order)
            verdicts.append(Verdict(True, ""))
        except InputError as error:
            verdicts.append(Verdict(False, str(error)))
    return operation, verdicts


def orders_for(day: Day, operation: Operation, schedule: Bools, battery_mw: Floats) -> list[Order]:
    """The orders that make a (units, hours left) `schedule` and a battery plan the standing ones."""
    now, unit_ids = int(operation.hour[0]), day.labels[0].unit_ids
    changed = np.flatnonzero((schedule != operation.schedule[0, :, now:]).any(axis=1))
    orders = [
        {"unit": unit_ids[unit], "from": now, "schedule": schedule[unit].astype(int).tolist()} for unit in changed
    ]
    return [*orders, {"battery": (battery_mw.round(3) + 0.0).tolist()}]


def starts_of(schedule: Bools, was_on: Bools, now: int) -> Bools:
    """(..., hours left): where a schedule goes from off to on."""
    ahead = schedule[..., now:]
    return ahead & ~np.concatenate([was_on[..., None], ahead[..., :-1]], axis=-1)


def _applied(day: Day, operation: Operation, order: Any) -> Operation:
    order = {key: value for key, value in order.items() if value is not None} if isinstance(order, Mapping) else {}
    kind = next((kind for kind in _KEYS if kind in order), None)
    if kind is None:
        raise InputError(f"an order is an object with one of the keys {', '.join(_KEYS)}")
    for key in order.keys() - set(_KEYS[kind]):
        raise unknown_name(f"key in a {kind} order", key, _KEYS[kind])
    now = int(operation.hour[0])
    if whole_hour(order.get("from", now)) != now:
        raise InputError(f"from must be the present hour, {now}")
    if kind == "battery":
        return replace(operation, battery_plan_mw=_battery_plan(day, operation, order["battery"])[None])
    unit_ids, name = day.labels[0].unit_ids, order.get("unit", order.get(kind) if kind in ("start", "stop") else None)
    if name is None:
        raise InputError(f"an order with {kind} needs a unit")
    if name not in unit_ids:
        raise unknown_name("unit", name, unit_ids)
    unit, schedule = unit_ids.index(name), operation.schedule.copy()
    _rewrite(schedule[0, unit], now, kind, order)
    if reason := _broken_rule(day, operation, unit, schedule[0, unit]):
        raise InputError(f"{name} {reason}")
    return replace(operation, schedule=schedule)


def _rewrite(schedule: Bools, now: int, kind: str, order: Order) -> None:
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


def _broken_rule(day: Day, operation: Operation, unit: int, schedule: Bools) -> str:
    """The first timing rule that one unit's proposed schedule breaks, or ""."""
    plants, now = day.plants, int(operation.hour[0])
    if operation.has_tripped[0, unit] and schedule[now:].any():
        return f"tripped at hour {day.trip_hour[0, unit]}, and is out for the rest of the day"
    is_on, changed_hour, lead = operation.is_on[0, unit], operation.changed_hour[0, unit], plants.lead_hours[0, unit]
    standing_starts = starts_of(operation.schedule[0], operation.is_on[0], now)[unit]
    for hour in range(now, HOURS):
        if schedule[hour] == is_on:
            continue
        least = (plants.min_up_hours if is_on else plants.min_down_hours)[0, unit]
        if hour - changed_hour < least:
            change, state = ("stop", "on") if is_on else ("start", "off")
            return f"cannot {change} at hour {hour}: it is {state} from hour {changed_hour}, and must stay so {least} h"
        if not is_on and hour < now + lead and not standing_starts[hour - now]:
            return f"cannot start at hour {hour}: it needs {lead} h of notice, so not before hour {now + lead}"
        is_on, changed_hour = schedule[hour], hour
    return ""


def _battery_plan(day: Day, operation: Operation, given: Any) -> Floats:
    now, plan_mw, power_mw = int(operation.hour[0]), operation.battery_plan_mw[0].copy(), float(day.battery.power_mw[0])
    flows = given.items() if isinstance(given, Mapping) else enumerate(_listed(given, HOURS - now, "battery"), now)
    for hour, flow_mw in flows:
        if isinstance(flow_mw, bool) or not isinstance(flow_mw, int | float | np.number) or flow_mw != flow_mw:
            raise InputError(f"the battery's flow in hour {hour!s:.20} must be a number of MW")
        if now <= whole_hour(hour) < HOURS:
            plan_mw[whole_hour(hour)] = round(float(min(max(flow_mw, -power_mw), power_mw)), 3)
    return plan_mw


def whole_hour(value: Any) -> int:
    try:
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"an hour must be a whole number, not {value!r:.40}")


def _listed(values: Any, length: int | None, subject: str) -> Sequence[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list | tuple) or length not in (None, len(values)):
        raise InputError(f"{subject} must be a list" + f" of {length} values" * (length is not None))
    return values
