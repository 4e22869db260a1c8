"""Every variant of every registered environment, and episodes played on them."""

import copy

import gymnasium
import numpy as np
import pytest

from gridzoo.registry import TASKS, make_task, short_name, task_class
from gridzoo.tasks.answerable import AnswerableTask
from tests.helpers import assert_close, flat
from tests.tasks.probes import probe

ANSWERABLE = [env_id for env_id in TASKS if issubclass(task_class(env_id), AnswerableTask)]
BIDDING, COMMITMENT = "gridzoo/GenCoBidding-v0", "gridzoo/UnitCommitment-v0"
EMERGENCY = "gridzoo/EmergencyOps-v0"
WITH_BOXES = [env_id for env_id in TASKS if isinstance(make_task(env_id).action_space, gymnasium.spaces.Box)]
WITH_CHOICES = [env_id for env_id in TASKS if env_id not in WITH_BOXES]
OTHER_OPTIONS = {
    "gridzoo/MultiperiodDispatch-v0": [{"forecast_noise": 0.1}, {"observation": "graph", "case": "case30_ieee"}]
}


def is_searched(env_id, options=None):
    """Whether the reference is a search or a long solve, so that a score comes only with `score=True`."""
    return task_class(env_id).options_schema.has_slow_score(options or {})


def scored_env(variant):
    env_id, options = variant
    scored = probe(env_id).scored_options or task_class(env_id).options_schema.with_score(options)
    return gymnasium.make(env_id, **options | scored).unwrapped


def kinds_of(env_id):
    return ["features", "raw", *["graph"] * task_class(env_id).visible.has_network]


def variants():
    for env_id in TASKS:
        settings = [{"difficulty": difficulty} for difficulty in ("easy", "medium", "hard")]
        if "case" in task_class(env_id).options_schema.model_fields:
            settings += [{"case": "case118_ieee"}, {"case": "case24_ieee_rts", "difficulty": "hard"}]
        settings += [{"observation": "raw"}]
        if "graph" in kinds_of(env_id):
            settings += [{"observation": "graph", "case": "case30_ieee"}]
        for options in probe(env_id).variants or settings + OTHER_OPTIONS.get(env_id, []):
            yield pytest.param((env_id, options), id="-".join([short_name(env_id), *map(str, options.values())]))


def only(env_ids):
    return _only_if(lambda env_id, options: env_id in env_ids)


def only_answerable(is_wanted):
    """On a case, `MultiperiodDispatch` hides the future, and so is not."""
    return _only_if(lambda env_id, options: (env_id in ANSWERABLE and not is_searched(env_id, options)) == is_wanted)


def _only_if(holds):
    return pytest.mark.parametrize("variant", [each for each in variants() if holds(*each.values[0])], indirect=True)


def scripted(env):
    """A policy that looks random but depends on the step alone, so that any copy or slot repeats it."""
    space = copy.deepcopy(getattr(env, "single_action_space", env.action_space))
    space.seed(0)
    actions = [space.sample() for _ in range(7)]
    return lambda step: actions[step % 7]


def episode(env, act, **reset):
    """Every observation, every reward, and every step's info."""
    observations, rewards, infos, done = [env.reset(**reset)[0]], [], [], False
    while not done:
        observation, reward, done, truncated, info = env.step(act(len(rewards)))
        assert not truncated
        observations.append(observation), rewards.append(reward), infos.append(info)
    return np.array(list(map(flat, observations))), np.array(rewards), infos


def assert_same_episode(first, second):
    assert_close(first[0], second[0])
    assert_close(first[1], second[1])
    assert_same_infos(first[2][-1], second[2][-1])


def stacked(values):
    """Gymnasium gathers the lists in single environments' infos as objects, with None where there is none."""
    if getattr(values, "dtype", None) != np.dtype(object):
        return values
    blank = np.zeros_like(next(each for each in values if each is not None))
    return [blank if each is None else each for each in values]


def assert_same_infos(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        if key == "final_obs":
            assert_close(flat(ours[key], 1)[ours["_final_obs"]], list(map(flat, expected[theirs["_final_obs"]])))
        elif isinstance(expected, dict):
            assert_same_infos(ours[key], expected)
        else:
            assert_close(np.array(ours[key], float), np.array(stacked(expected), float))
