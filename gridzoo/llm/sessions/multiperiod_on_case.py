"""A day of ramping on a case, an hour a turn."""

from typing import ClassVar

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.unit_format import read_numbers

_POWER = {"type": "array", "items": {"type": "number"}, "description": "MW of each control, in order."}


class RampingSession(Session):
    tools: ClassVar = (Tool("dispatch", "Set this hour's power, and move on.", {"power_mw": _POWER}, ("power_mw",)),)
    reply_keys: ClassVar = ("power_mw",)
    max_turns = 2 * HOURS

    def _opening(self) -> str:
        return (
            f"{self._task.statement(self._task.describe(self._state))}\n\n{self._task.situation(self._state)}\n\n"
            "Each turn, call the dispatch tool, or end your reply with one JSON object of the form "
            f'{{"power_mw": [<MW of each of the {self._n_controls} controls, in order>]}}. '
            "A power outside its window acts as the nearest end of it."
        )

    @property
    def _n_controls(self) -> int:
        return len(self._state.system.bus)

    def _act(self, action: Action) -> Turn:
        self._tool_of(action)
        power_mw = read_numbers(action.get("power_mw"), self._n_controls, "power_mw", self._n_controls)
        return self._play(self._state.action_for(power_mw))

    def _play(self, action: Floats) -> Turn:
        played = self._task.action_in_words(self._state, action)
        reward, info = self._follow(self._task.step(self._state, action))
        outcome = f"Limits were broken by {info['cost']:.1f} MW in all." if info["cost"] else "Every limit held."
        said = f"Played: {played}. {outcome}\n{self._reason() if self.done else self._task.situation(self._state)}"
        return Turn(said, Verdict(reward, {}, "This hour's cost above merit order's, and its faults."), self.done, info)

    def _idle(self) -> None:
        self._play(np.zeros((1, self._n_controls)))

    def _reason(self) -> str:
        assert self.result is not None
        if not self.result["feasible"]:
            return "The day broke a limit."
        gap = f", which is {self.result['gap']:.2%} from the optimum" if "gap" in self.result else ""
        return f"The day kept every limit, and cost {self.result['total_cost']:,.0f} ${gap}."

    def reference_action(self) -> Action:
        return {"power_mw": self._state.power_for(self._task.baselines["reference"](self._state))[0].tolist()}
