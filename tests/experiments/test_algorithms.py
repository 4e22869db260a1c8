"""SAC, and algorithms and policies from outside the package."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecNormalize

import gridzoo
from gridzoo.experiments.algorithms.sac import Sac
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from gridzoo.registry import ALGORITHMS
from tests.helpers import ROOT, refused
from tests.test_docs import blocks

PAGE = ROOT / "docs" / "adding-an-algorithm.md"
SMALL = {"n_envs": 16, "validations": 2, "val_episodes": 50, "test_episodes": 50}
SMALL_SAC = SMALL | {"algo": "sac", "steps": 320, "learning_starts": 64, "net_arch": [32], "batch_size": 64}


def command(folder, *arguments, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-m", "gridzoo", *arguments], cwd=folder, env=os.environ | variables, **pipes
    )


def test_the_docs_algorithms_are_swept_beside_ppo_and_sac_and_survive_a_kill(tmp_path):
    (tmp_path / "mine.py").write_text(*blocks(PAGE, "python"))
    (sweep,) = blocks(PAGE, "yaml")
    sweep = sweep.replace("steps: 200_000", "steps: 256").replace(
        "[ppo, sac, a2c, evolution]", "[evolution, ppo, sac, a2c]"
    )
    settings = "".join(f"{key}: {value}\n" for key, value in SMALL.items())
    (tmp_path / "compare.yaml").write_text(f"{settings}other_difficulties: false\n{sweep}    steps: 8_000\n")
    arguments = "sweep", "compare.yaml", "--jobs", "1"

    with command(tmp_path, *arguments, GRIDZOO_TASKS="mine") as first:
        while not (checkpoints := list(tmp_path.glob("sweeps/*/runs/*evolution*/checkpoint.pt"))):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.01)
        first.kill()
    assert not (checkpoints[0].parent / "scores.json").exists()

    with command(tmp_path, *arguments, GRIDZOO_TASKS="mine") as second:
        printed, errors = second.communicate()
    assert second.returncode == 0, errors
    rows = [line.split() for line in printed.splitlines() if line.startswith("DCOPF")]
    assert {row[1]: row[2] for row in rows} == dict.fromkeys(["ppo", "sac", "a2c", "evolution"], "3")


@pytest.fixture
def evolution(tmp_path, monkeypatch):
    (tmp_path / "own_algorithms.py").write_text(*blocks(PAGE, "python"))
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("own_algorithms").Evolution
    del sys.modules["own_algorithms"], ALGORITHMS["a2c"], ALGORITHMS["evolution"]


def test_an_own_learner_that_is_paused_ends_as_if_it_had_not_been(tmp_path, evolution):
    config = resolve_config("DCOPF", SMALL | {"algo": "evolution", "steps": 160, "spread": 0.3})
    whole = train(config, tmp_path / "whole", progress=False)[-1]
    with pytest.raises(Paused):
        train(config, tmp_path / "parts", progress=False, seconds=0)
    parts = train(config, tmp_path / "parts", progress=False)[-1]
    assert parts.scores.tolist() == whole.scores.tolist() != gridzoo.evaluate("DCOPF", "random", 50).scores.tolist()
    assert json.loads((tmp_path / "parts" / "scores.json").read_text())["steps"] == 160
    with refused("does not fit"):
        gridzoo.evaluate("DCOPF", tmp_path / "whole", case="case14_ieee")


def test_a_state_that_would_not_load_is_refused_when_it_is_saved(tmp_path, evolution, monkeypatch):
    monkeypatch.setattr(evolution, "state_dict", lambda self: {"weights": self.weights})
    with refused("only tensors and plain data, not numpy"):
        train(resolve_config("DCOPF", SMALL | {"algo": "evolution", "steps": 64}), tmp_path / "run", progress=False)


@pytest.mark.parametrize("env", ["EconomicDispatch", "GenCoMarket"])
def test_sac_saves_the_model_that_it_scores(tmp_path, env):
    config = resolve_config(env, SMALL_SAC | {"val_episodes": 2, "test_episodes": 2})
    report = train(config, tmp_path, progress=False)[-1]
    assert json.loads((tmp_path / "scores.json").read_text())["steps"] == config.steps
    assert gridzoo.evaluate(env, SAC.load(tmp_path / "model.zip"), 2).merit == pytest.approx(report.merit)


def test_sac_resumes_with_its_weights_and_temperature_and_refills_its_buffer(tmp_path):
    first, second = (Sac(resolve_config("DCOPF", SMALL_SAC)) for _ in range(2))
    first.learn(lambda: None)
    first.save_checkpoint(tmp_path / "checkpoint.pt", {"best_step": 3})
    assert second.load_checkpoint(tmp_path / "checkpoint.pt") == {"best_step": 3}
    torch.testing.assert_close(second.model.policy.state_dict(), first.model.policy.state_dict())
    assert second.model.log_ent_coef.item() == first.model.log_ent_coef.item() != 0
    assert (second.steps, second.model.learning_starts) == (320, 320 + 64)


def test_loading_a_run_leaves_the_callers_random_numbers_alone(tmp_path):
    train(resolve_config("DCOPF", SMALL_SAC), tmp_path, progress=False)
    np.random.seed(5)  # noqa: NPY002
    gridzoo.evaluate("DCOPF", tmp_path, 2)
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002


def test_another_algorithm_takes_none_of_ppos_tuning():
    config = resolve_config("DCOPF", {"algo": "sac", "difficulty": "hard"})
    assert (config.steps, config.hyperparameters) == (Sac.defaults["steps"], Sac.hyperparameters_schema())


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("EmergencyOps", {}, "actions are a Discrete"),
        ("GenCoMarket", {"policies": "separate"}, "policies=shared"),
        ("DCOPF", {"n_epochs": 2}, "unknown key 'n_epochs'"),
        ("DCOPF", {"buffer_size": 10**12}, "a buffer of"),
        ("DCOPF", {"algo": "mine"}, "GRIDZOO_TASKS"),
    ],
)
def test_what_an_algorithm_cannot_do_is_refused(tmp_path, env, settings, cause):
    with refused(cause):
        train(resolve_config(env, SMALL_SAC | settings), tmp_path, progress=False)


@pytest.mark.parametrize(("name", "cause"), [("ppo", "comes with gridzoo"), ("../up", "letters, digits")])
def test_a_name_that_would_do_harm_is_refused(name, cause):
    with refused(cause):
        gridzoo.register_algorithm(name, Sac)


class OnlyPredict:
    def predict(self, observations):
        return np.tanh(observations[:, :4])


def test_an_object_with_only_predict_plays_as_its_function_does():
    plays = [gridzoo.evaluate("DCOPF", policy, 20) for policy in (OnlyPredict(), OnlyPredict().predict)]
    assert plays[0].scores.tolist() == plays[1].scores.tolist()
    with refused("is a class"):
        gridzoo.evaluate("DCOPF", OnlyPredict)


def test_a_function_is_given_the_masks_and_the_starts_that_it_names():
    starts = []

    def last_allowed(observations, action_masks, episode_start):
        starts.append(episode_start.tolist())
        return (action_masks * np.arange(action_masks.shape[1])).argmax(axis=1)

    report = gridzoo.evaluate("EmergencyOps", last_allowed, 2)
    assert starts == [[True] * 2] + [[False] * 2] * 11 and report.measures["spent"] > 0


def test_the_command_line_imports_a_policy_and_an_option_does_not(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy\nopen('ran', 'w')\nact = lambda seen: numpy.tanh(seen[:, :4])")

    def run(*arguments):
        with command(tmp_path, "eval", *arguments, "--episodes", "20", "--json") as process:
            return process.communicate()

    assert "unknown policy" in run("GenCoBidding", "--set", "rivals=mine:act")[1] and not (tmp_path / "ran").exists()
    (summary,) = json.loads(run("DCOPF", "--policy", "mine:act")[0])
    assert (summary["policy"], summary["mean_score"]) == (
        "mine:act",
        gridzoo.evaluate("DCOPF", OnlyPredict(), 20).mean_score,
    )
    assert "no attribute 'acts'" in run("DCOPF", "--policy", "mine:acts")[1]


class Clashing(gridzoo.Sb3Learner):
    class hyperparameters_schema(gridzoo.Schema):
        steps: int = 1
        penalty: float = 0.5

    def new_model(self, env):
        return SAC("MlpPolicy", VecNormalize(env), buffer_size=64, device="cpu")


def test_an_algorithms_own_names_take_over_no_other_setting(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "clashing", f"{__name__}:Clashing")
    config = resolve_config("DCOPF", {"algo": "clashing", "steps": 9, "penalty": False, "hyperparameters.steps": 3})
    assert (config.steps, config.options["penalty"], config.hyperparameters.steps) == (9, False, 3)
    assert resolve_config("DCOPF", {"steps": 9}).steps == 9
    with refused("VecNormalize's statistics"):
        Clashing(config)


def test_a_class_that_is_no_learner_is_named(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "stock", "stable_baselines3:A2C")
    with refused("stable_baselines3:A2C, which is no gridzoo.Learner"):
        resolve_config("DCOPF", {"algo": "stock"})
