"""Playing episodes to their end, and one episode so far as pictures and text show it."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from gridzoo.core.batch import map_arrays
from gridzoo.tasks.base import Info, Task, Transition
from gridzoo.tasks.policy import Policy


class Move(NamedTuple):
    before: Any
    action: np.ndarray | None  # None where the step followed orders
    step: Transition[Any]

    def of_slot(self, slot: int) -> "Move":
        rows = slice(slot, slot + 1)
        state, reward, done, info, result = (map_arrays(itemgetter(rows), each) for each in self.step)
        action = None if self.action is None else self.action[rows]
        return Move(self.before[rows], action, Transition(state, reward, done, info, result))


def play(task: Task[Any], policy: Policy, state: Any) -> Iterator[Move]:
    """Each step from `state` on, until every episode of the batch has ended once."""
    has_ended = np.zeros(len(state), dtype=bool)
    memory = None
    while not has_ended.all():
        actions, memory = policy(state, memory)
        actions = task.checked(actions, len(has_ended))
        step = task.step(state, actions)
        yield Move(state, actions, step)
        has_ended |= step.done
        state = step.state


def results_of(task: Task[Any], policy: Policy, state: Any) -> Info:
    """Each episode's "return" and "constraint_cost", which are sums over its steps, and its result when it ends."""
    is_running = np.ones(len(state), dtype=bool)
    results: Info = {"return": np.zeros(len(state))}
    for _, _, step in play(task, policy, state):
        results["return"] += step.reward * is_running
        if "cost" in step.info:
            results["constraint_cost"] = results.get("constraint_cost", 0.0) + step.info["cost"] * is_running
        ends = is_running & step.done
        for key, values in step.result.items():
            results.setdefault(key, np.zeros_like(values))[ends] = values[ends]
        is_running &= ~step.done
    return results


class Episode(NamedTuple):
    """Everything in it is a batch of one."""

    task: Task[Any]
    moves: list[Move]
    now: Any

    @property
    def result(self) -> dict[str, Any] | None:
        """What `info` adds at the end, once it has come."""
        is_over = self.moves and self.moves[-1].step.done[0]
        return {key: values.tolist()[0] for key, values in self.moves[-1].step.result.items()} if is_over else None

    def headline(self) -> str:
        result = self.result or {}
        parts = [f"after step {len(self.moves)}" if self.moves else "at the start"]
        parts += [f"score {result['score']:.3f}"] if "score" in result else []
        if not result.get("feasible", True):
            parts += ["infeasible"]
        elif "feasible" in result:
            parts += [f"{result['gap']:.2%} from the optimal cost" if "gap" in result else "feasible"]
        return f"{type(self.task).__name__}: {', '.join(parts)}"

    def in_words(self) -> str:
        texts = [self.task.statement(self.task.describe(self.now))]
        if self.moves:
            before, action, step = self.moves[-1]
            played = "" if action is None else f"Played: {self.task.action_in_words(before, action)}\n"
            texts += [f"{self.headline()}\n{played}Reward: {step.reward[0].round(4)}", self.task.situation(self.now)]
        return "\n\n".join(filter(None, texts))
