"""An emergency through its typed orders."""

from typing import Any, ClassVar

from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.emergency_ops.baselines import reference_choices
from gridzoo.tasks.emergency_ops.orders import FIELDS, Order
from gridzoo.tasks.emergency_ops.reward import WEIGHTS

_DESCRIPTIONS = {
    "no_op": "Let the hour pass.",
    "dispatch_generator": "Set a generator's target, which also starts it.",
    "shed_load": "Set how many MW of a zone are shed. 0 restores it.",
    "reroute_line": "Close an open tie.",
    "request_emergency_reserve": "Buy more supply, to the end.",
    "send_field_crew": "Have a line that is out repaired.",
    "acknowledge_alert": "Acknowledge an open alert.",
    "issue_public_notice": "Tell the public.",
    "open_line": "Switch a line off, which does it no harm.",
    "close_line": "Switch an open line on again.",
}


def _tool(name: str) -> Tool:
    fields = (*FIELDS[name], "target_zone_id") if name == "reroute_line" else FIELDS[name]
    types = {field: {"type": "number" if field.endswith("_mw") else "string"} for field in fields}
    return Tool(name, f"{_DESCRIPTIONS[name]} It takes an hour.", types, FIELDS[name])


class EmergencySession(Session):
    tools: ClassVar = tuple(map(_tool, FIELDS))

    def _opening(self) -> str:
        self.max_turns = 3 * self._state.system.n_steps
        return (
            f"{self._task.statement(self._task.describe(self._state))}\n\nGive one order each turn. Call its tool, or "
            'end your reply with one JSON object such as {"action_type": "shed_load", "zone_id": "...", "shed_mw": 50}.'
        )

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"grid_state": self._task.grid_state(self._state)}

    def _act(self, action: Action) -> Turn:
        self._tool_of(action)
        step, refusal = self._task.act(self._state, {key: action[key] for key in action.keys() & Order.model_fields})
        reward, info = self._follow(step)
        outcome = f"Refused: {refusal:.500}." if refusal else "Carried out."
        parts = {name: info[name] for name in WEIGHTS._fields}
        ending = "\nThe emergency is over." if self.done else ""
        said = f"{outcome}\n{self._task.situation(self._state)}{ending}"
        return Turn(said, Verdict(reward, parts, outcome), self.done, info | {"refusal": refusal})

    def _idle(self) -> None:
        self._act({"action_type": "no_op"})

    def _part_names(self) -> list[str]:
        rubric = self._state.scenario and self._state.scenario.rubric
        return [*rubric, "restraint"] if rubric else ["energy_saved"]

    def _reason(self) -> str:
        return " ".join(self._task.reasons(self._state))

    def reference_action(self) -> Action:
        state = self._state
        script = state.scenario and state.scenario.reference
        if script is None:
            return self._task.order_of(state, reference_choices(state)[0]).model_dump(exclude_none=True)
        step = state.system.status["step"][0]
        return script[step].model_dump(exclude_none=True) if step < len(script) else {"action_type": "no_op"}
