"""Fictitious play, and the random policies that it leaves."""

import copy

import gymnasium
import numpy as np
import pytest

import gridzoo
from gridzoo.experiments.algorithms.fictitious import FictitiousPlay
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from tests.helpers import assert_close, refused
from tests.tasks.test_market_theory import DUOPOLY

pytestmark = pytest.mark.usefixtures("few_turns")

SMALL = {"algo": "fictitious", "steps": 64, "n_envs": 4, "val_episodes": 1, "test_episodes": 1, "periods": 4}


def test_it_finds_the_known_mixed_equilibrium():
    config = resolve_config("GenCoMarket", {"algo": "fictitious", "steps": 20_000, "n_envs": 32, "n_bins": 2})
    learner = FictitiousPlay(config.with_options(DUOPOLY))
    learner.learn(lambda: None)
    report = gridzoo.evaluate("GenCoMarket", learner.policy, 8, **DUOPOLY)
    margin = report.to_frames()["units"].offer_1 - 20
    assert report.exploitability_share < 0.02
    assert_close(np.quantile(margin, [0.25, 0.5, 0.75]), 40 / (2 - np.array([0.25, 0.5, 0.75])), 2)


def test_a_paused_run_ends_the_same_and_its_firms_are_repeatable_rivals(tmp_path):
    options = {"owners": {"north": [0, 4], "south": [2]}}
    config = resolve_config("GenCoMarket", SMALL | options)
    whole = train(config, tmp_path / "whole", progress=False)[-1]
    with pytest.raises(Paused):
        train(config, tmp_path / "parts", progress=False, seconds=0)
    assert train(config, tmp_path / "parts", progress=False)[-1].metrics == whole.metrics

    one = gymnasium.make("gridzoo/GenCoBidding-v0", rivals=tmp_path / "whole", firm=1, periods=4, **options)
    many = gymnasium.make_vec("gridzoo/GenCoBidding-v0", 3, rivals=tmp_path / "whole", firm=1, periods=4, **options)
    one.reset(seed=2), many.reset(seed=0)
    twin = copy.deepcopy(one)
    for _ in range(4):
        assert_close([one.step(np.zeros(6))[1], twin.step(np.zeros(6))[1]], many.step(np.zeros((3, 6)))[1][2], 1e-3)


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("DCOPF", {}, "is for a game"),
        ("GenCoMarket", {"observation": "graph"}, "flat observation"),
        ("GenCoMarket", {"storage": [{"bus": 3, "power_mw": 1, "energy_mwh": 4}]}, "genco_5 owns a store"),
    ],
)
def test_what_it_cannot_learn_is_refused(tmp_path, env, settings, cause):
    with refused(cause):
        train(resolve_config(env, {"algo": "fictitious"} | settings), tmp_path / "run", progress=False)
