"""The RL action: for each unit, how many of its next four open hours it runs, and a battery level for each hour.

A running unit's open hours begin now, and an idle one's when its notice has passed. Nothing else needs deciding
before the next step.
"""

from dataclasses import replace

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.tasks.unit_commitment.day import HOURS, N_UNITS, STEP_HOURS, CommitmentDay
from gridzoo.tasks.unit_commitment.dynamics import Operation

UNIT_CHOICES = STEP_HOURS + 1
BATTERY_CHOICES = 9
CHOICES = [UNIT_CHOICES] * N_UNITS + [BATTERY_CHOICES] * STEP_HOURS
_IDLE = BATTERY_CHOICES // 2


def change_hours(day: CommitmentDay, operation: Operation) -> Ints:
    """(batch, units, choices): the legal hour at which each choice stops or starts the unit, or `HOURS` for never."""
    return _change_hours(
        operation.hour,
        operation.schedule,
        operation.is_on,
        operation.has_tripped,
        operation.free_hour,
        day.plants.lead_hours,
    )


@compiled
def _change_hours(now: Ints, schedule: Bools, is_on: Bools, has_tripped: Bools, free_hour: Ints, lead: Ints) -> Ints:
    table = np.full((len(now), N_UNITS, UNIT_CHOICES), HOURS)
    for row in range(len(now)):
        for unit in range(N_UNITS):
            if has_tripped[row, unit]:
                continue
            first = now[row] if is_on[row, unit] else now[row] + lead[row, unit]
            for choice in range(UNIT_CHOICES):
                hour = max(first + (choice if is_on[row, unit] else STEP_HOURS - choice), free_hour[row, unit])
                table[row, unit, choice] = hour if hour < min(first + STEP_HOURS, HOURS) else HOURS
            for hour in range(now[row], min(first, HOURS)):  # a start already ordered needs no more notice
                if schedule[row, unit, hour]:
                    table[row, unit, STEP_HOURS] = hour
                    break
    return table


def allowed_choices(day: CommitmentDay, operation: Operation) -> Bools:
    """(batch, sum of `CHOICES`). A choice that breaks a rule acts as its nearest legal neighbour, and is masked."""
    differs = np.diff(change_hours(day, operation), prepend=-1, append=-1) != 0  # each choice from the one before
    units = np.where(operation.is_on[..., None], differs[..., 1:], differs[..., :-1])
    return np.hstack([units.reshape(len(day), -1), np.ones((len(day), STEP_HOURS * BATTERY_CHOICES), dtype=bool)])


def with_chosen_plans(day: CommitmentDay, operation: Operation, action: Ints | None) -> Operation:
    """With the schedule and the battery plan that `action` chooses, if there is one."""
    if action is None:
        return operation
    schedule = operation.schedule.copy()
    battery_mw = operation.battery_plan_mw.copy()
    _write_plans(
        schedule,
        battery_mw,
        operation.hour,
        operation.is_on,
        change_hours(day, operation),
        day.battery.power_mw,
        action,
    )
    return replace(operation, schedule=schedule, battery_plan_mw=battery_mw)


@compiled
def _write_plans(
    schedule: Bools, battery_mw: Floats, now: Ints, is_on: Bools, change_hour: Ints, power_mw: Floats, action: Ints
) -> None:
    for row in range(len(now)):
        for unit in range(N_UNITS):
            change = change_hour[row, unit, action[row, unit]]
            was_on = is_on[row, unit]
            for hour in range(now[row], HOURS):
                schedule[row, unit, hour] = was_on != (hour >= change)
        for hour in range(now[row], min(now[row] + STEP_HOURS, HOURS)):
            battery_mw[row, hour] = power_mw[row] * (action[row, N_UNITS + hour - now[row]] / _IDLE - 1)


def nearest_action(day: CommitmentDay, operation: Operation, wanted: Operation) -> Ints:
    """The action whose units differ from the `wanted` plans in the fewest hours, and whose battery is nearest."""
    hours = np.arange(HOURS)
    now = operation.hour[:, None]
    open_until = now + STEP_HOURS + np.where(operation.is_on, 0, day.plants.lead_hours)
    is_judged = (hours >= now[..., None]) & (hours < open_until[..., None])
    planned = operation.is_on[..., None, None] ^ (hours >= change_hours(day, operation)[..., None])
    misses = ((planned != wanted.schedule[:, :, None]) & is_judged[:, :, None]).sum(axis=3)
    allowed = allowed_choices(day, operation)[:, : N_UNITS * UNIT_CHOICES].reshape(misses.shape)
    flows_mw = np.take_along_axis(wanted.battery_plan_mw, np.minimum(now + np.arange(STEP_HOURS), HOURS - 1), axis=1)
    levels = np.rint(_IDLE * (1 + flows_mw / np.maximum(day.battery.power_mw, 1e-9)[:, None])).astype(np.int64)
    return np.hstack([np.where(allowed, misses, HOURS + 1).argmin(axis=2), levels])
