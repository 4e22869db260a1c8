"""Unit commitment through six tools."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.errors import InputError
from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.unit_commitment import text
from gridzoo.tasks.unit_commitment.day import DEMAND, HOURS, STEP_HOURS
from gridzoo.tasks.unit_commitment.plays import plays_of

TRIALS_PER_STEP = 3
_ORDERS = {"type": "array", "items": {"type": "object"}, "description": "Orders, in the forms that the prompt lists."}
_HOW = """\
Orders, where T is the present hour:
- {"start": ID, "hour": a, "until": z} or {"stop": ID, ...}: on, or off, for a <= hour < z; by default from T to 24
- {"unit": ID, "on": [[a, z], ...]}: on in these ranges, and off elsewhere from T
- {"battery": {"HOUR": MW, ...}}
A start needs its notice unless it is already scheduled, and minimum times up and down hold. A refusal costs nothing."""


class CommitmentSession(Session):
    tools: ClassVar = (
        Tool("get_system", "The plants, the battery and the penalties."),
        Tool("get_status", "The hour, the cost so far, and each plant's state and schedule."),
        Tool("get_forecast", "Demand, renewables and net load by hour."),
        Tool(
            "simulate",
            f"Try orders on the forecast, up to the hour until. Nothing changes. {TRIALS_PER_STEP} times a step.",
            {"actions": _ORDERS, "until": {"type": "integer"}},
        ),
        Tool(
            "act", "Give orders, which change the standing plans. No time passes.", {"actions": _ORDERS}, ("actions",)
        ),
        Tool("advance_clock", f"Run the next {STEP_HOURS} hours on the standing plans."),
    )
    max_turns = 80
    _reference: Any  # a `StoredPlay`, or None until it is planned
    _trials = TRIALS_PER_STEP  # left in this step
    _has_acted = False
    _last_step = ""

    @property
    def may_end_next_turn(self) -> bool:
        return self._state.operation.hour[0] + STEP_HOURS >= HOURS or self.turns + 1 >= self.max_turns

    @property
    def has_slow_grade(self) -> bool:
        return self._reference is None

    def prepare_grade(self) -> None:
        (self._reference,) = plays_of(self._state.day, [self._reference], "reference")

    def _opening(self) -> str:
        self._reference = self._state.reference[0]
        tools = self._tools_in_words()
        return (
            f"{self._task.statement(self._task.describe(self._state))}\n\n{self._status()}\n\n{_HOW}\n\n"
            f"You have {self.max_turns} calls of these tools, and the day ends with the sixth advance_clock:\n{tools}\n"
            'Call a tool, or end your reply with one JSON object such as {"action_type": "act", "actions": [...]}.'
        )

    def _status(self) -> str:
        status = text.status_text(self._state.day, self._state.operation)
        return f"{status}\nTrials of simulate left in this step: {self._trials}.{self._last_step}"

    def _act(self, action: Action) -> Turn:
        tool = self._tool_of(action)
        orders = action.get("actions", action.get("orders"))
        if tool == "advance_clock":
            return self._advance()
        if tool == "simulate":
            return self._simulate(orders or [], action.get("until") or HOURS)
        if tool == "act":
            if orders is None:
                raise InputError("act needs actions, a list of orders")
            self._state, statuses = self._task.act(self._state, orders)
            self._has_acted = True
            verdicts = [status._asdict() for status in statuses]
            return self._said(_verdicts_text(verdicts) or "No orders were given.", verdicts=verdicts)
        if tool == "get_system":
            return self._said(text.system_text(self._state.day))
        if tool == "get_forecast":
            return self._said(text.forecast_text(self._state.day, self._state.operation))
        return self._said(self._status())

    def _simulate(self, orders: Any, until: Any) -> Turn:
        if not self._trials:
            return self._said("No trial is left in this step.")
        trial = self._task.simulate(self._state, orders, until)
        self._trials -= 1
        rows = zip(*(trial[key] for key in ("hours", "demand_mw", "shed_mw", "reserve_mw")), strict=True)
        table = "\n".join(", ".join(f"{value:.0f}" for value in row) for row in rows)
        outcome = f"Added cost {trial['added_cost']:,.0f} $.\nhour, demand MW, shed MW, reserve MW\n{table}"
        return self._said(f"{_verdicts_text(trial['verdicts'])}\n{outcome}".strip(), **trial)

    def _advance(self) -> Turn:
        day = self._state.day
        first = self._state.operation.hour[0]
        state = replace(self._state, reference=np.fromiter([self._reference], dtype=object))
        reward, info = self._follow(self._task.step(state, None))
        after = self._state.operation
        trip_hours = zip(day.labels[0].unit_ids, day.trip_hour[0], strict=False)
        trips = [f"{name} at hour {hour}" for name, hour in trip_hours if first <= hour < after.hour[0]]
        self._trials = TRIALS_PER_STEP
        self._has_acted = False
        demand_mw = day.actual_mw[0, DEMAND, first : after.hour[0]].round().tolist()
        self._last_step = (
            f"\nHours {first} to {after.hour[0] - 1}: demand {demand_mw} MW, "
            f"shed {[round(mw, 1) for mw in info['shed_mw']]} MW. Trips: {', '.join(trips) or 'none'}."
        )
        ending = "The day is over." if self.done else f"It is hour {after.hour[0]}."
        said = f"{self._last_step.strip()} Cost so far {after.total_cost[0]:,.0f} $. {ending}"
        return Turn(
            said, Verdict(reward, {}, "Minus the cost of these hours, in millions of dollars."), self.done, info
        )

    def _idle(self) -> None:
        self._advance()

    def _reason(self) -> str:
        operation = self._state.operation
        return f"The day cost {operation.total_cost[0]:,.0f} $, with {operation.shed_mwh[0]:.1f} MWh shed."

    def reference_action(self) -> Action:
        if self._has_acted:
            return {"action_type": "advance_clock"}
        (play,) = plays_of(self._state.day, self._state.reference, "reference", needs_orders=True)
        return {"action_type": "act", "actions": play.orders_at(self._state.operation.hour[0])}


def _verdicts_text(verdicts: list[dict[str, Any]]) -> str:
    words = ("accepted" if each["accepted"] else f"refused: {each['reason']:.300}" for each in verdicts)
    return "\n".join(f"Order {number} {each}" for number, each in enumerate(words, 1))
