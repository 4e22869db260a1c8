"""Commitment on a network, through unit commitment's tools. An order is for the next hour, and stands until changed."""

from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field

from gridzoo.core.batch import Ints
from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.network_commitment import planners, text
from gridzoo.tasks.network_commitment.dynamics import IDLE, as_allowed, store_levels
from gridzoo.tasks.network_commitment.instances import thermal_names
from gridzoo.tasks.network_days import HOURS

_NAMES = {"type": "array", "items": {"type": "string"}}


class _Orders(Schema):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a case may number its units

    start: list[str] = Field(default=[])
    stop: list[str] = Field(default=[])
    storage_mw: dict[str, float] = Field(default={})


class NetworkCommitmentSession(Session):
    tools: ClassVar = (
        Tool("get_system", "The thermal units and the stores."),
        Tool("get_status", "The hour, the cost so far, what runs, and the last hour's prices and full lines."),
        Tool("get_forecast", "Load, renewables and net load by hour."),
        Tool(
            "advance_clock",
            "Start and stop these units, and run the next hour. The others stay as they are.",
            {
                "start": _NAMES,
                "stop": _NAMES,
                "storage_mw": {"type": "object", "description": "MW by store; positive discharges. By default 0."},
            },
        ),
    )
    max_turns = 4 * HOURS

    @property
    def may_end_next_turn(self) -> bool:
        return self._state.hour[0] + 1 >= HOURS or self.turns + 1 >= self.max_turns

    @property
    def has_slow_grade(self) -> bool:
        return not planners.have_bounds(self._state)

    def prepare_grade(self) -> None:
        planners.bounds(self._state)

    def _opening(self) -> str:
        return (
            f"{text.statement(self._state)}\n\n{text.status_text(self._state)}\n\n"
            f"You have {self.max_turns} calls of these tools, and the day ends with the {HOURS}th advance_clock:\n"
            f"{self._tools_in_words()}\nAn order that breaks a minimum time is ignored. Call a tool, or end your reply "
            'with one JSON object such as {"action_type": "advance_clock", "start": [...], "stop": [...]}.'
        )

    def _act(self, action: Action) -> Turn:
        tool = self._tool_of(action)
        if tool == "advance_clock":
            given = {key: action[key] for key in _Orders.model_fields if action.get(key) is not None}
            return self._advance(validated(_Orders, given, ""))
        if tool == "get_system":
            return self._said(text.system_text(self._state.system))
        return self._said((text.forecast_text if tool == "get_forecast" else text.status_text)(self._state))

    def _advance(self, orders: _Orders) -> Turn:
        state = self._state
        names = thermal_names(state.system)
        starts = _listed(orders.start, names, "thermal unit")
        stops = _listed(orders.stop, names, "thermal unit")
        if (starts & stops).any():
            raise InputError(f"{names[(starts & stops).argmax()]} is both started and stopped")
        wanted = (state.is_on | starts) & ~stops
        action = as_allowed(state, wanted)
        action[0, len(names) :] = self._levels(orders.storage_mw)
        ignored = np.array(names)[action[0, : len(names)] != wanted[0]]
        _, info = self._follow(self._task.step(state, action))
        said = f"Ignored, as they are held or have tripped: {', '.join(ignored)}.\n" * bool(len(ignored))
        said += text.status_text(self._state) + "\nThe day is over." * self.done
        cost = float(self._state.total_cost[0] - state.total_cost[0])
        return Turn(said, Verdict(-1e-6 * cost, {}, "Minus the hour's cost, in millions of dollars."), self.done, info)

    def _levels(self, storage_mw: dict[str, float]) -> Ints:
        stores = self._state.system.network.storage
        names = stores.ids.astype(str).tolist()
        _listed(list(storage_mw), names, "store")
        return store_levels(stores, np.array([storage_mw.get(name, 0.0) for name in names])).round().astype(int)

    def _idle(self) -> None:
        self._advance(_Orders())

    def _reason(self) -> str:
        return f"The day cost {self._state.total_cost[0]:,.0f} $, with {self._state.shed_mwh[0]:.1f} MWh shed."

    def reference_action(self) -> Action:
        state = self._state
        stores = state.system.network.storage
        names = np.array(thermal_names(state.system))
        runs, levels = np.split(planners.reference(state)[0], [len(names)])
        share = levels / IDLE - 1
        flow_mw = share * np.where(share > 0, stores.discharge_mw, stores.charge_mw)
        return {
            "action_type": "advance_clock",
            "start": names[runs > state.is_on[0]].tolist(),
            "stop": names[runs < state.is_on[0]].tolist(),
            "storage_mw": dict(zip(stores.ids.astype(str).tolist(), flow_mw.round(6).tolist(), strict=True)),
        }


def _listed(given: list[str], names: list[str], kind: str) -> Any:
    for name in given:
        if name not in names:
            raise unknown_name(kind, name[:60], names)
    return np.isin(names, given)
