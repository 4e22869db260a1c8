"""Scoring any policy on a fixed set of episodes."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.envs.slots import Slots
from gridzoo.experiments.players import Predictor, as_players, not_a_policy
from gridzoo.experiments.preflight import check_episodes
from gridzoo.experiments.report import AnyReport, GameReport, Report
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.registry import full_id, make_task, task_class
from gridzoo.tasks.base import Info, Task
from gridzoo.tasks.game import Game

# A baseline's name, a run folder, an SB3 model, or a function from a batch of observations to one of actions.
Policy = Any
Actor = Callable[[Slots], np.ndarray]
_MAX_BATCH = 2048


def evaluate(env_id: str, policy: Policy, episodes: int | None = None, seed: int = 0, **options: Any) -> Any:
    """Play `policy` on the test split, unless `split` says otherwise. Returns a `Report`, or a game's `GameReport`.

    Episode i is the one that follows `reset(seed=seed + i)`, whatever the policy.
    A run folder brings the options that it was trained with, and `options` overrides them.
    """
    return compare(env_id, [policy], episodes, seed, options)[0]


def compare(
    env_id: str, policies: Sequence[Policy], episodes: int | None, seed: int, options: dict[str, Any]
) -> list[AnyReport]:
    """`evaluate` for several policies, all on the same episodes."""
    task, reports = graded_task(env_id, shared_options(env_id, policies, options)), []
    for policy in policies:
        name = str(policy) if isinstance(policy, str | os.PathLike) else getattr(policy, "__name__", "model")
        count = task.test_episodes if episodes is None else episodes
        reports.append(play(task, loaded(env_id, task, policy), name, count, seed))
    return reports


def loaded(env_id: str, task: Task[Any], policy: Policy) -> Policy:
    """A run folder's model, or its list of models in a game. Any other policy passes through."""
    run = _run_folder(env_id, policy)
    if run is None:
        return policy
    from gridzoo.experiments.models import load_models  # imports torch

    models = load_models(run, task)
    return models if isinstance(task, Game) else models[0]


def graded_task(env_id: str, options: dict[str, Any]) -> Task[Any]:
    """On the test split unless told otherwise, and with a score even where that takes a search."""
    scored = {"score": True} if "score" in task_class(env_id).options_schema.model_fields else {}
    return make_task(env_id, **{"split": "test"} | options | scored)


def shared_options(env_id: str, policies: Sequence[Policy], given: dict[str, Any]) -> dict[str, Any]:
    """`given`, over the options that the run folders among `policies` were trained with, and their inputs then."""
    fields = task_class(env_id).options_schema.model_fields
    runs = [run for policy in policies if (run := _run_folder(env_id, policy))]
    trained = [run.config().options | run.digests() for run in runs]
    options = {}
    for key in sorted({key for each in trained for key in each} & fields.keys() - given.keys()):
        first, *others = (each.get(key, fields[key].default) for each in trained)
        if any(other != first for other in others):
            raise InputError(f"the runs were trained with different values of {key}: choose one with --set")
        options[key] = runs[0].trained_input(key) if key in runs[0].digests() else first
    return options | given


def _run_folder(env_id: str, policy: Policy) -> RunFolder | None:
    names = task_class(env_id).baseline_names()
    if not isinstance(policy, str | os.PathLike) or policy in names:
        return None
    run = RunFolder.find(policy, names)
    if run.config().env != full_id(env_id):
        raise InputError(f"{policy} was trained on {run.config().env}, not {full_id(env_id)}")
    return run


def play(task: Task[Any], policy: Policy, name: str, episodes: int, seed: int = 0) -> AnyReport:
    """The report of a baseline's name, a model or a function."""
    for meaning, value, least in (("episodes", episodes, 1), ("seed", seed, 0)):
        if not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{meaning} must be a whole number from {least} up, not {value!r}")
    check_episodes(task, episodes)
    episodes = min(episodes, task.most_episodes)
    if isinstance(task, Game):
        state = task.draw(task.episode_draws(range(seed, seed + episodes)))
        return GameReport(name, episodes, task.assess(as_players(task, policy), state), task.objective, task.notes())
    as_reply = isinstance(policy, str) and policy in task.reply_baselines
    batch_size, batches = min(task.block_size, _MAX_BATCH), []
    for first in range(seed, seed + episodes, batch_size):
        seeds = range(first, min(first + batch_size, seed + episodes))
        slots = Slots(task, len(seeds))
        slots.reset(slots.every, first, None)
        if as_reply:
            batches.append(task.reply_baselines[policy](task, slots.state))
        else:
            batches.append(_play_out(slots, actor_for(task, policy, task.episode_draws(seeds))))
    results = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return Report(name, results, tuple(task.rubric), task.classes(results), task.notes(), as_reply, task.measures)


def _play_out(slots: Slots, act: Actor) -> Info:
    """Each slot's result when its episode first ends."""
    running = np.ones(len(slots.every), dtype=bool)
    results: Info = {"return": np.zeros(len(running))}
    while running.any():
        _, reward, done, _, result = slots.step(act(slots))
        results["return"] += reward * running
        for key, values in result.items():
            results.setdefault(key, np.zeros_like(values))[running & done] = values[running & done]
        running &= ~done
    return results


def actor_for(task: Task[Any], policy: Policy, draws: Draws) -> Actor:
    """For one batch of episodes, whose streams are `draws`."""
    if isinstance(task, Game):
        players, memories = as_players(task, policy), list[np.ndarray]()

        def act(slots: Slots) -> np.ndarray:
            seen = slots.observation()
            actions, memory = players.act(seen, memories.pop() if memories else players.first_memory(seen))
            memories.append(memory)
            return actions

        return act
    if isinstance(policy, str):
        if policy != "random":
            return lambda slots: task.baselines[policy](slots.state)
        own_draws = draws.branch(2**63)  # an attempt number that no instance reaches
        return lambda slots: task.random_actions(slots.state, own_draws)
    if hasattr(policy, "predict"):
        predictor = Predictor(policy, task)
        memory = None  # of a recurrent policy; None starts its episodes
        is_first = True

        def predict(slots: Slots) -> np.ndarray:
            nonlocal memory, is_first
            masks = task.action_masks(slots.state) if predictor.takes_masks else None
            actions, memory = predictor(slots.observation(), memory, is_first, masks)
            is_first = False
            return actions

        return predict
    if callable(policy):
        return lambda slots: policy(slots.observation())
    raise not_a_policy(policy)
