"""Baselines by name. Those with a few numbers to choose, such as `constant`, are tuned on training episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Floats
from gridzoo.core.errors import unknown_name
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import play, results_of
from gridzoo.tasks.policy import Memoryless

Baseline = Callable[[Any], np.ndarray]
Objective = Callable[[np.ndarray], Floats]  # the mean merit of each row of candidates

_STEPS_PER_CANDIDATE = 512
_MOST_CANDIDATES = 48
_MOST_ROUNDS = 40
_ELITE_SHARE = 0.2
_SMOOTHING = 0.6  # how far each round moves the search towards its best candidates
_RETURN_WEIGHT = 0.01  # leads the search out of where every score is the same

_tuned_by_options: dict[tuple[Any, ...], np.ndarray] = {}


@dataclass(frozen=True)
class Tuned:
    """A rule of a state and of (batch, n) numbers, each between its `low` and its `high`. Call it for its defaults."""

    act: Callable[[Any, Floats], np.ndarray]
    default: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __call__(self, state: Any) -> np.ndarray:
        return _with_numbers(self.act, np.array(self.default), state)


def baseline(task: Task[Any], name: str) -> Baseline:
    """A tuned one depends on the task's options alone, but not on `split` or `penalty`."""
    if name == "constant" and name not in task.baselines and not task.agent_axis:
        shape = task.action_space.shape or ()
        return partial(_with_numbers, partial(_as_action, shape), _tuned(task, name, _best_constant))
    if name not in task.baselines:
        raise unknown_name("baseline", name, task.baselines if task.agent_axis else ["constant", *task.baselines])
    rule = task.baselines[name]
    if isinstance(rule, Tuned):
        return partial(_with_numbers, rule.act, _tuned(task, name, partial(_best_numbers, rule)))
    return rule


def _with_numbers(act: Callable[[Any, Floats], np.ndarray], numbers: np.ndarray, state: Any) -> np.ndarray:
    return act(state, np.tile(numbers, (len(state), 1)))


def _as_action(shape: tuple[int, ...], state: Any, numbers: np.ndarray) -> np.ndarray:
    return numbers.reshape(len(numbers), *shape)


def _tuned(task: Task[Any], name: str, search: Callable[[Task[Any]], np.ndarray]) -> np.ndarray:
    """Kept with the task, and for its like too unless an option may change, as a file or an object can."""
    given = task.options.model_fields_set & ({"difficulty"} if task.in_every_split else set(vars(task.options)))
    options = task.options.with_score(
        {key: getattr(task.options, key) for key in sorted(given - {"split", "penalty"})}, False
    )
    is_plain = all(isinstance(value, str | float | int | None) for value in options.values())
    if is_plain and not task.options.paths_in(options):
        kept, key = _tuned_by_options, (type(task), name, *options.items())
    else:
        kept, key = vars(task).setdefault("_tuned", {}), (name,)
    if key not in kept:
        kept[key] = search(type(task)(**options, split="train"))
    return kept[key]


def _best_numbers(rule: Tuned, task: Task[Any]) -> np.ndarray:
    objective = _objective(task, rule.act, _training_episodes(task))
    return search_box(objective, np.array(rule.default), np.array(rule.low), np.array(rule.high))


def _best_constant(task: Task[Any]) -> np.ndarray:
    start = _training_episodes(task)
    space = task.action_space
    objective = _objective(task, partial(_as_action, space.shape or ()), start)
    if not isinstance(space, spaces.Box):
        return _search_choices(objective, task.choice_counts)
    is_quick = "reference" in task.baselines and not task.options.has_slow_score(vars(task.options))
    guess = task.baselines["reference"](start).mean(axis=0) if is_quick else np.zeros(space.shape)
    return search_box(objective, guess.ravel(), space.low.ravel(), space.high.ravel())


def _training_episodes(task: Task[Any]) -> Any:
    """Fewer where they are long, or large."""
    draws = task.episode_draws([0])
    n_steps = len(list(play(task, Memoryless(partial(task.random_actions, draws=draws)), task.draw(draws))))
    count = min(max(_STEPS_PER_CANDIDATE // n_steps, 32), max(task.block_size // 8, 4), task.most_episodes)
    return task.draw(task.episode_draws(range(count)))


def _objective(task: Task[Any], act: Callable[[Any, Floats], np.ndarray], start: Any) -> Objective:
    """Every candidate plays every episode, in one batch. Where a score takes a search, the return stands in."""
    copies: dict[int, Any] = {}

    def merits(candidates: np.ndarray) -> Floats:
        if len(candidates) not in copies:
            copies[len(candidates)] = start[np.tile(np.arange(len(start)), len(candidates))]
        numbers = candidates.repeat(len(start), axis=0)
        results = results_of(task, Memoryless(lambda state: act(state, numbers)), copies[len(candidates)])
        merit = results["score"] + _RETURN_WEIGHT * results["return"] if "score" in results else results["return"]
        return merit.reshape(len(candidates), -1).mean(axis=1)

    return merits


def _elites(objective: Objective, candidates: np.ndarray) -> np.ndarray:
    """Best first. Among equals the earlier leads, so the best so far, which is listed first, stays."""
    return candidates[(-objective(candidates)).argsort(kind="stable")[: round(_ELITE_SHARE * len(candidates))]]


def search_box(objective: Objective, guess: Floats, low: Floats, high: Floats) -> Floats:
    """The cross-entropy method. The spread is taken about the last mean, so that it stays wide while that moves."""
    rng = np.random.default_rng(0)
    best = mean = guess
    spread = (high - low) / 4
    for _ in range(min(6 + 2 * len(guess), _MOST_ROUNDS)):
        tries = rng.normal(mean, spread, (min(10 + 4 * len(guess), _MOST_CANDIDATES) - 2, len(guess)))
        elites = _elites(objective, np.vstack([best, mean, tries.clip(low, high)]))
        best = elites[0]
        spread = spread + _SMOOTHING * (np.sqrt(((elites - mean) ** 2).mean(axis=0)) - spread)
        mean = elites.mean(axis=0)
    return best


def _search_choices(objective: Objective, counts: np.ndarray) -> np.ndarray:
    """Each entry in turn takes its best choice with the others held, from the best of all alike, until none moves."""
    best = _best_of(objective, np.minimum(np.arange(counts.max())[:, None], counts - 1))
    for _ in range(3 if len(counts) > 1 else 0):
        before = best
        for entry, count in enumerate(counts):
            best = _best_of(objective, np.where(np.arange(len(counts)) == entry, np.arange(count)[:, None], best))
        if (best == before).all():
            break
    return best


def _best_of(objective: Objective, candidates: np.ndarray) -> np.ndarray:
    return candidates[objective(candidates).argmax()]
