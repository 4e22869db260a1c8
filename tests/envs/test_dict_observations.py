"""A task whose observation is a dict of arrays works through every interface."""

from dataclasses import dataclass, replace
from typing import ClassVar

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import gridzoo
from gridzoo import registry
from gridzoo.core.batch import Batch, concatenate
from gridzoo.experiments.evaluation.export import export_minari
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from gridzoo.tasks.base import Task, Transition
from tests.helpers import assert_close

ENV_ID = "test/Guess-v0"


@dataclass(frozen=True, eq=False)
class Guesses(Batch):
    truth: dict  # "side" is seen, and "secret" is not
    steps_left: np.ndarray
    hits: np.ndarray


class Guess(Task[Guesses]):
    rubric: ClassVar = {"hit": 1.0}
    baselines: ClassVar = {"reference": lambda state: state.truth["side"]}
    observation_space = spaces.Dict({"side": spaces.Box(0, 1, (2,)), "steps_left": spaces.Box(0, 3, (1,))})
    action_space = spaces.Discrete(2)

    def draw(self, draws):
        truth = {"side": draws.integers(0, 1), "secret": draws.uniform(0, 1)}
        return Guesses(truth, draws.integers(1, 3), np.zeros(len(draws)))

    def observe(self, state):
        steps_left = state.steps_left[:, None].clip(0).astype(np.float32)
        return {"side": np.eye(2, dtype=np.float32)[state.truth["side"]], "steps_left": steps_left}

    def step(self, state, action):
        after = replace(state, steps_left=state.steps_left - 1, hits=1.0 * (action == state.truth["side"]))
        result = {"score": after.hits, "hit": after.hits.copy()}
        return Transition(after, after.hits.copy(), after.steps_left == 0, {"cost": np.zeros(len(state))}, result)

    def load(self, instance, draws):
        return replace(self.draw(draws), steps_left=np.array([instance["steps"]]))

    def describe(self, state):
        return {"steps": int(state.steps_left[0])}

    def statement(self, instance):
        return "Name the side."


@pytest.fixture(autouse=True)
def registered():
    gridzoo.register(ENV_ID, Guess)
    yield
    del registry.TASKS[ENV_ID], gymnasium.registry[ENV_ID]


def test_a_dict_in_a_state_is_sliced_with_it():
    task = Guess()
    state = task.draw(task.episode_draws(range(5)))
    secrets = state.truth["secret"]
    assert_close(state[1:3].truth["secret"], secrets[1:3], 0)
    assert_close(concatenate(state.split()[::-1]).truth["secret"], secrets[::-1], 0)
    assert_close(state.with_rows(np.array([0]), state[4:]).truth["secret"], secrets[[4, 1, 2, 3, 4]], 0)


def test_each_slot_sees_what_a_single_env_sees():
    check_env(gymnasium.make(ENV_ID).unwrapped)
    first_seed = gridzoo.hash_to_seed(0)
    envs, sb3 = gymnasium.make_vec(ENV_ID, 4, autoreset_mode="SameStep"), gridzoo.make_sb3_vec(ENV_ID, 4, seed=0)
    singles = [gymnasium.make(ENV_ID) for _ in range(4)]
    envs.reset(seed=first_seed), sb3.reset()
    for slot, env in enumerate(singles):
        env.reset(seed=first_seed + slot)
    for _ in range(12):
        seen, *_, info = envs.step(np.ones(4))
        sb3_seen, *_, sb3_infos = sb3.step(np.ones(4))
        for slot, env in enumerate(singles):
            expected, _, done, *_ = env.step(1)
            if done:
                np.testing.assert_equal({key: each[slot] for key, each in info["final_obs"].items()}, expected)
                np.testing.assert_equal(sb3_infos[slot]["terminal_observation"], expected)
                expected, _ = env.reset()
            for batch in (seen, sb3_seen):
                np.testing.assert_equal({key: each[slot] for key, each in batch.items()}, expected)
    assert singles[0].reset(options={"instance": {"steps": 3}})[0]["steps_left"] == 3


def test_it_is_evaluated_trained_resumed_and_exported(tmp_path):
    assert gridzoo.evaluate(ENV_ID, lambda seen: seen["side"].argmax(axis=1), 50).mean_score == 1
    config = resolve_config(ENV_ID, {"steps": 4096, "n_envs": 32, "validations": 2, "learning_rate": 0.01})
    with pytest.raises(Paused):
        train(config, tmp_path / "run", progress=False, seconds=0)
    assert train(config, tmp_path / "run", progress=False)[-1].mean_score == 1
    export_minari(ENV_ID, None, tmp_path / "guess-v0", 3, 0, {})
    for episode in minari.MinariDataset(tmp_path / "guess-v0" / "data"):
        assert_close(episode.observations["side"][:-1].argmax(axis=1), episode.actions)
