"""One instance as a prompt, graded by the same rubric as an action."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.llm.replies import last_json_object
from gridzoo.llm.sampler import sampler_for
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Instance


@dataclass(frozen=True)
class Verdict:
    score: float  # in [0, 1]
    parts: dict[str, float]  # each in [0, 1], before its weight
    reason: str


class Problem:
    def __init__(self, task: AnswerableTask[Any], state: Any) -> None:
        self._task = task
        self._state = state

    @property
    def instance(self) -> Instance:
        return self._task.describe(self._state)

    @cached_property
    def prompt(self) -> str:
        instance = self.instance
        return (
            f"{self._task.statement(instance)}\n\n"
            f"End your reply with one JSON object of this form:\n{self._task.reply_format(instance)}"
        )

    @property
    def reference_reply(self) -> str:
        """The optimum, as bare JSON."""
        return json.dumps(self._reference)

    @cached_property
    def _reference(self) -> dict[str, Any]:
        return self._task.write_reply(self._state, self._task.reference_answer(self._state))

    def grade(self, reply: str | None) -> Verdict:
        """Judge the last valid top-level JSON object in `reply` that has one of the answer's keys."""
        return self.judge(reply)[0]

    def judge(self, reply: str | None) -> tuple[Verdict, dict[str, Any]]:
        """`grade`, and all that Gymnasium's `info` would hold."""
        found = last_json_object(reply or "", self._reference.keys())
        try:
            if found is None:
                raise InputError("the reply has no JSON object of the required form")
            return self.judge_answer(found)
        except InputError as error:
            parts = dict.fromkeys(self._task.rubric, 0.0)
            result = {"score": 0.0, **parts}
            if "feasible" in self.judge_answer(self._reference)[1]:
                result["feasible"] = False
            return Verdict(0.0, parts, f"Not graded: {error}."), result

    def judge_answer(self, answer: dict[str, Any]) -> tuple[Verdict, dict[str, Any]]:
        """Raises `InputError` if the object is malformed."""
        grade = self._task.grade(self._state, self._task.read_reply(self._state, answer))
        result = {key: values.item() for key, values in grade.result.items()}
        parts = {name: result[name] for name in self._task.rubric}
        return Verdict(result["score"], parts, self._task.explain(grade)), result


def make_problem(env_id: str, seed: int | None = None, instance: Instance | None = None, **options: Any) -> Problem:
    """The given `instance`, or the one that the environment plays after `reset(seed=seed)`."""
    sampler = sampler_for(env_id, options)
    if not (isinstance(sampler.task, AnswerableTask) and sampler.task.takes_one_reply):
        raise InputError(f"{env_id}, with these options, cannot be answered in one reply")
    return Problem(sampler.task, sampler.start(seed, instance))
