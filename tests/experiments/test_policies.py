"""Models act in an evaluation as they did in training, and seeds are independent."""

import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import gridzoo
from gridzoo import gencos_v0
from gridzoo.registry import TASKS
from tests.helpers import assert_close, refused


def normalised_model(env_id):
    env = VecNormalize(gridzoo.make_sb3_vec(env_id, 8), norm_reward=False)
    return PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0).learn(64), env


@pytest.mark.parametrize(("env_id", "key"), [("DCOPF", "mean_score"), ("GenCoMarket", "joint_profit")])
def test_a_model_sees_observations_through_its_normaliser(env_id, key, monkeypatch, tmp_path):
    monkeypatch.setattr("gridzoo.tasks.market.equilibrium._ROUNDS", 2)  # the anchors play no part here
    model, env = normalised_model(env_id)
    mean, deviation = env.obs_rms.mean.copy(), np.sqrt(env.obs_rms.var + 1e-8)

    def by_hand(observations):
        return model.predict(((observations - mean) / deviation).clip(-10, 10), deterministic=True)[0]

    def result(policy):
        return getattr(gridzoo.evaluate(env_id, policy, 50 if env_id == "DCOPF" else 1), key)

    assert result(model) == pytest.approx(result(by_hand), rel=1e-6) != result(model.policy)
    assert (env.obs_rms.mean == mean).all()
    model.save(tmp_path / "model.zip")
    assert result(PPO.load(tmp_path / "model.zip", env)) == result(model)
    with refused("trained under VecNormalize, and loaded without it"):
        result(PPO.load(tmp_path / "model.zip"))


class Counter:
    """Bids higher with each step of its episode, which only its state tells it."""

    def __init__(self, layout):
        self.layout = layout

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert episode_start.all() == (state is None)
        count = np.full(len(observation), 3.0) if state is None else np.ravel(state[0] if self.layout else state)
        after = (count[None, :, None] + 1,) if self.layout else count[:, None] + 1
        return np.tile(count[:, None] / 32 - 1, 3), after


@pytest.mark.parametrize("as_sb3_lays_it_out", [True, False])
def test_a_recurrent_agent_keeps_its_state_in_a_game_and_as_a_rival(as_sb3_lays_it_out, monkeypatch):
    monkeypatch.setattr("gridzoo.tasks.market.equilibrium._ROUNDS", 2)
    market, agent = gencos_v0.market(split="test"), Counter(as_sb3_lays_it_out)
    env = gymnasium.make("gridzoo/GenCoBidding-v0", rivals=agent, split="test")
    env.reset(seed=0)
    state, profit = market.reset([0]), 0
    for step in range(48):
        bids = np.full((1, 5, 3), (step + 3) / 32 - 1)
        state, reward, *_ = market.step(state, bids)
        profit += reward.sum()
        assert env.step(bids[0, 2])[1] == pytest.approx(reward[0, 2])
    for policy in (agent, [agent] * 5):
        assert gridzoo.evaluate("GenCoMarket", policy, 1).joint_profit == pytest.approx(profit)


def test_sb3_seeds_share_no_stream_however_they_are_given():
    first_observations = [
        *(PPO("MlpPolicy", gridzoo.make_sb3_vec("DCOPF", 64), seed=seed).env.reset() for seed in (0, 1)),
        *(gridzoo.make_sb3_vec("DCOPF", 64, seed=seed).reset() for seed in (2, 3)),
    ]
    assert len(np.unique(np.vstack(first_observations), axis=0)) == 4 * 64
    assert_close(gridzoo.make_sb3_vec("DCOPF", 64, seed=1).reset(), first_observations[1], 0)


@pytest.mark.parametrize("env_id", TASKS)
def test_13_copies_that_were_never_seeded_differ_and_later_ones_do_not(env_id):
    for env in (gymnasium.make(env_id), gymnasium.make_vec(env_id, 2), gridzoo.make_sb3_vec(env_id, 2)):

        def starts(env):
            return [env.reset()[0].tolist() for _ in range(4)]

        assert starts(copy.deepcopy(env)) != starts(pickle.loads(pickle.dumps(env))) != starts(env)
        assert starts(copy.deepcopy(env)) == starts(env)


def test_13_holds_for_a_game():
    first, second = (copy.deepcopy(env) for env in [gencos_v0.parallel_env()] * 2)
    first.reset(), second.reset()
    assert first.instance != second.instance


def unseeded_prompt():
    return gridzoo.make_problem("DCOPF").prompt


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_13_holds_for_problems_in_a_forked_process():
    unseeded_prompt()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(unseeded_prompt).get(120) != unseeded_prompt()
