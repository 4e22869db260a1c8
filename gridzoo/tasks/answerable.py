"""Tasks that one written answer can solve. An action and a reply meet the same `grade`."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import compiled
from gridzoo.tasks.base import AnyState, Info, Instance, Task, Transition

TOLERANCE_MW = 0.5 + 1e-9  # on every constraint, inclusive whatever the rounding
CLEAR_OVERPAYMENT = 0.03  # the gap of a naive baseline that is feasible on `hard`
VIOLATION_PRICE = 2.0  # of a MW that is missing or out of range, in units of the dearest offer
GAP_DECAY = 5.0  # optimality is exp(-GAP_DECAY * gap)


class Grade(NamedTuple):
    """A batch of well-formed answers, judged."""

    result: Info  # "score", each part of the rubric, and measures such as "feasible" and "gap"
    faults: Info  # the size of each, by its name in `fault_sentences`; 0 where it does not apply
    violation: Floats  # the faults together


class AnswerableTask(Task[AnyState]):
    """An answer is a batch, in whatever form `grade` wants."""

    takes_one_reply = True  # False where the options hide something that the answer needs
    fault_sentences: ClassVar[dict[str, str]] = {  # with {} for the fault's size
        "imbalance": "Output misses the load by {:.2f} MW.",
        "out_of_range": "Units are outside their ranges by {:.2f} MW in all.",
    }

    @abstractmethod
    def grade(self, state: AnyState, answer: Any) -> Grade: ...

    @abstractmethod
    def reference_answer(self, state: AnyState) -> Any: ...

    @abstractmethod
    def reply_format(self, instance: Instance) -> str:
        """The shape of the JSON object that answers the statement."""

    @abstractmethod
    def read_reply(self, state: AnyState, reply: dict[str, Any]) -> Any:
        """The answer for a batch of one. Raises `InputError` if the reply is malformed."""

    @abstractmethod
    def write_reply(self, state: AnyState, answer: Any) -> dict[str, Any]: ...

    def answer_for(self, state: AnyState, action: Floats) -> Any:
        """The answer that an action gives, or None where that takes several."""
        return None

    def action_in_words(self, state: AnyState, action: np.ndarray) -> str:
        answer = self.answer_for(state, action)
        return super().action_in_words(state, action) if answer is None else json.dumps(self.write_reply(state, answer))

    def examples(self, state: AnyState) -> Info:
        """For supervised learning: a row of data and of optimal answer for each instance."""
        return {
            "observation": np.asarray(self.observe(state)),
            "action": self.baselines["reference"](state).astype(np.float32),
        }

    def shared_arrays(self, state: AnyState) -> Info:
        """What `examples` leaves out because every instance has it."""
        return {}

    def scored(self, *parts: np.ndarray, **measures: np.ndarray) -> Info:
        return scored(self.rubric, *parts, **measures)

    def explain(self, grade: Grade) -> str:
        """Why the first answer of a batch scored as it did."""
        sentences = self.fault_sentences
        faults = [sentences.get(name, name).format(size[0]) for name, size in grade.faults.items() if size[0]]
        return " ".join(faults) or f"Feasible, and {grade.result['gap'][0]:.2%} from the optimal cost."

    def final_step(self, state: AnyState, reward: Floats, grade: Grade) -> Transition[AnyState]:
        """The one step of a task that ends with its first action."""
        return Transition(state, reward, np.ones(len(reward), dtype=bool), {"cost": grade.violation}, grade.result)


def scored(rubric: Mapping[str, float], /, *parts: np.ndarray, **measures: np.ndarray) -> Info:
    """A `Grade.result` from the rubric's parts in order, less "format", which a well-formed answer has."""
    table, score = _weigh(np.array(parts, dtype=np.float64), tuple(rubric.values()))
    return {"score": score, **dict(zip(rubric, table, strict=True)), **measures}


@compiled
def _weigh(parts: Floats, weights: tuple[float, ...]) -> tuple[Floats, Floats]:
    """All parts, and the score. Rounding crumbs are dropped, so that full marks are exactly 1."""
    table = np.ones((len(weights), parts.shape[1]))
    score = np.ones(parts.shape[1])
    for row in range(len(score)):
        for part in range(1, len(weights)):
            table[part, row] = parts[part - 1, row]
            score[row] -= weights[part] * (1 - table[part, row])
        score[row] = 1.0 if score[row] > 1 - 1e-8 else np.rint(score[row] * 1e12) / 1e12
    return table, score


def signed_gap(cost: Floats, optimal_cost: Floats) -> Floats:
    """(C - C*) / C*. An optimum under 1 $/h counts as 1, so that free power divides nothing by zero."""
    return (cost - optimal_cost) / np.maximum(np.abs(optimal_cost), 1.0)


def cost_gap(cost: Floats, optimal_cost: Floats) -> Floats:
    return np.abs(signed_gap(cost, optimal_cost))
