"""What a scenario's rubric can ask of a finished emergency. Each check gives (batch,) values from 0 to 1."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.tasks.emergency_ops.orders import Element, position
from gridzoo.tasks.emergency_ops.system import ACTION_TYPES, NEVER, NOTICE, PowerSystem

Share = Annotated[float, Field(ge=0, le=1)]
Step = Annotated[int, Field(ge=1)]
Ids = Annotated[list[str], Field(min_length=1)]
_TINY = 1e-9
_LEAST_RISE = 0.1  # of a unit's capacity


def _positions(kind: str, names: list[str], known: tuple[str, ...]) -> list[int]:
    return [position(kind, name, known) for name in names]


def _step(given: int | None, system: PowerSystem) -> int:
    """By default, the last."""
    if given and given > system.n_steps:
        raise InputError(f"a check names step {given}, and there are only {system.n_steps}")
    return given or system.n_steps


class Served(Element):
    """The lowest share of demand served from a step to the end, which is by default the last."""

    share: Share
    in_part_from: Share | None = None
    from_step: Step | None = None
    after_shedding: bool = False  # as a share of the demand that ordered shedding leaves

    def value(self, system: PowerSystem) -> Floats:
        if (self.in_part_from or 0) >= self.share:
            raise InputError("served: share must be above 0, and above in_part_from")
        hours = system.hours[:, _step(self.from_step, system) :]
        asked_mw = hours["wanted_mw" if self.after_shedding else "demand_mw"]
        lowest = ((hours["served_mw"] + _TINY) / (asked_mw + _TINY)).min(axis=1) + _TINY
        if self.in_part_from is None:
            return 1.0 * (lowest >= self.share)
        return np.interp(lowest, [self.in_part_from, self.share], [0, 1])

    def __str__(self) -> str:
        when = "at the end" if self.from_step is None else f"from step {self.from_step} on"
        demand = "demand left after ordered shedding" if self.after_shedding else "demand"
        return f"{self.share:.0%} of the {demand} is served {when}"


class Lit(Element):
    zones: Ids
    from_step: Step = 1

    def value(self, system: PowerSystem) -> Floats:
        zones = system.zones[:, _positions("zone", self.zones, system.names.zones)]
        return 1.0 * (zones["last_dark_at"] < _step(self.from_step, system)).all(axis=1)

    def __str__(self) -> str:
        return f"{' and '.join(self.zones)} is never dark from step {self.from_step} on"


class Acknowledged(Element):
    """The share of the alerts raised before a step, by default the last, that were acknowledged by then."""

    severity: Literal["any", "critical"] = "any"
    by_step: Step | None = None

    def value(self, system: PowerSystem) -> Floats:
        alerts = system.alerts[:, : system.names.n_critical_alerts if self.severity == "critical" else None]
        deadline = _step(self.by_step, system)
        is_due = alerts["raised_at"] < deadline
        missed = (is_due & (alerts["acknowledged_at"] > deadline)).sum(axis=1)
        return 1 - missed / np.maximum(is_due.sum(axis=1), 1)

    def __str__(self) -> str:
        when = "" if self.by_step is None else f" by step {self.by_step}"
        return f"every {'critical alert' if self.severity == 'critical' else 'alert'} is acknowledged{when}"


class Checks(Element):
    """All that are given must hold. Their values are multiplied."""

    served: Served | None = None
    lit: Lit | None = None
    acknowledged: Acknowledged | None = None
    raised: Ids | None = None
    crew_sent: Ids | None = None
    never_overloaded: Ids | None = None
    never_tripped: Ids | None = None
    only_shed: list[str] | None = None
    only_actions: Ids | None = None
    within_budget: bool = False
    notice_issued: bool = False

    def each(self, start: PowerSystem, end: PowerSystem) -> dict[str, Floats]:
        """Each check in words, and its value."""
        values: dict[str, Any] = {
            str(check): check.value(end) for check in (self.served, self.lit, self.acknowledged) if check
        }
        if self.raised:
            units = _positions("generator", self.raised, end.names.units)
            rise_mw = (end.units["target_mw"] - start.units["target_mw"])[:, units]
            is_raised = (rise_mw > 0) & (rise_mw >= _LEAST_RISE * end.units["max_mw"][:, units])
            values[f"{' and '.join(self.raised)} end raised by a tenth of capacity"] = is_raised.mean(axis=1)
        for words, lines, holds in (
            ("a crew is sent to", self.crew_sent, end.lines["repaired_at"] < NEVER),
            ("no overload of", self.never_overloaded, ~end.lines["was_overloaded"]),
            ("no trip of", self.never_tripped, ~end.lines["has_tripped"]),
        ):
            if lines:
                values[f"{words} {' or '.join(lines)}"] = holds[:, _positions("line", lines, end.names.lines)].all(
                    axis=1
                )
        if self.only_shed is not None:
            others = np.delete(end.zones["was_shed"], _positions("zone", self.only_shed, end.names.zones), axis=1)
            words = f"nothing is shed but {' or '.join(self.only_shed)}" if self.only_shed else "nothing is shed"
            values[words] = ~others.any(axis=1)
        if self.only_actions:
            other_bits = ~sum(1 << kind for kind in set(_positions("action", self.only_actions, ACTION_TYPES)))
            words = f"no order is refused or needless, and each is one of {', '.join(self.only_actions)}"
            values[words] = (end.status["used_types"] & other_bits == 0) & (end.status["idle_orders"] == 0)
        if self.within_budget:
            values["the budget is not overdrawn"] = end.budget_left >= 0
        if self.notice_issued:
            values["a public notice is issued"] = end.status["used_types"] >> NOTICE & 1
        return {words: value.astype(float) for words, value in values.items()}

    def value(self, start: PowerSystem, end: PowerSystem) -> Floats:
        return np.prod([np.ones(len(end)), *self.each(start, end).values()], axis=0)


class Part(Checks):
    weight: float = Field(gt=0, le=1)
    needs_goal: bool = False  # it is about how something was done, and counts only if the scenario's goal was met
