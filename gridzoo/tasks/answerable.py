"""Tasks that one written answer can solve. An action and a reply meet the same `grade`."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.base import AnyState, Info, Instance, Task, Transition

TOLERANCE_MW = 0.5 + 1e-9  # on every constraint, inclusive whatever the rounding


class Grade(NamedTuple):
    """A batch of well-formed answers, judged."""

    parts: Info  # each part of the rubric but "format"
    measures: Info  # reported beside the score, such as "feasible" and "gap"
    faults: Info  # a sentence with {} for its size, and that size; 0 where it does not apply


class AnswerableTask(Task[AnyState]):
    """An answer is an array with a leading batch axis, in whatever form `grade` wants."""

    @abstractmethod
    def grade(self, state: AnyState, answer: Floats) -> Grade: ...

    @abstractmethod
    def reference_answer(self, state: AnyState) -> Floats: ...

    @abstractmethod
    def reply_format(self, instance: Instance) -> str:
        """The shape of the JSON object that answers it."""

    @abstractmethod
    def read_reply(self, state: AnyState, reply: dict[str, Any]) -> Floats:
        """The answer for a batch of one. Raises `InputError` if the reply is malformed."""

    @abstractmethod
    def write_reply(self, state: AnyState, answer: Floats) -> dict[str, Any]: ...

    def result(self, grade: Grade) -> Info:
        """The score, its parts and the measures."""
        score = self.rubric["format"] + sum(self.rubric[name] * part for name, part in grade.parts.items())
        # Full marks add up to 1 only within rounding.
        score = np.where(score > 1 - 1e-12, 1.0, score)
        return {"score": score, "format": np.ones(len(score)), **grade.parts, **grade.measures}

    def explain(self, grade: Grade) -> str:
        """Why the first answer of a batch scored as it did."""
        faults = [sentence.format(size[0]) for sentence, size in grade.faults.items() if size[0]]
        return " ".join(faults) or f"Feasible, and {grade.measures['gap'][0]:.2%} from the optimal cost."

    def final_step(self, state: AnyState, reward: Floats, grade: Grade) -> Transition[AnyState]:
        """The one step of a task that ends with its first action."""
        info = {"cost": sum(grade.faults.values(), np.zeros(len(reward)))}
        return Transition(state, reward, np.ones(len(reward), dtype=bool), info, self.result(grade))


def past_tolerance(violation_mw: Floats) -> Floats:
    return violation_mw * (violation_mw > TOLERANCE_MW)


def cost_gap(cost: Floats, optimal_cost: Floats) -> Floats:
    """|C - C*| / C*. An optimum under 1 $/h counts as 1, so that free power divides nothing by zero."""
    return np.abs(cost - optimal_cost) / np.maximum(np.abs(optimal_cost), 1)
