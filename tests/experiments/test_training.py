"""Configs, evaluation, training and run folders."""

import csv
import json
import pickle
import runpy
import sys
import threading

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO

import gridzoo
from gridzoo import gencos_v0
from gridzoo.experiments.algorithms.ppo import Ppo
from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.experiments.evaluation.policies import as_policy
from gridzoo.experiments.runs.config import TUNED_FOLDER, resolve_config
from gridzoo.experiments.training.train import train
from gridzoo.registry import TASKS, short_name
from tests.helpers import ROOT, assert_close, edited_case, refused

TINY = {"steps": 512, "n_envs": 16, "n_steps": 8, "validations": 2, "val_episodes": 50, "test_episodes": 50}
TINY |= {"imitation_steps": 0}


def tiny_run(folder, env="DCOPF", **settings):
    return train(resolve_config(env, TINY | settings), folder, progress=False)[-1]


def test_evaluate_plays_the_test_episodes_of_a_single_env():
    def policy(observations):
        return np.tanh(observations[:, 4:8])

    report = gridzoo.evaluate("DCOPF", policy, episodes=30, seed=5, difficulty="hard")
    env = gymnasium.make("gridzoo/DCOPF-v0", split="test", difficulty="hard")
    infos = [env.step(policy(env.reset(seed=5 + i)[0][None])[0])[4] for i in range(30)]
    gaps = [info["gap"] for info in infos if info["feasible"]]
    assert_close(report.scores, [info["score"] for info in infos])
    assert_close([report.feasible_share, report.mean_gap, report.worst_gap], [len(gaps) / 30, np.mean(gaps), max(gaps)])
    assert report.parts["congestion"] == pytest.approx(np.mean([info["congestion"] for info in infos]))
    assert report.interval[0] < report.mean_score < report.interval[1]


def test_more_episodes_extend_the_same_series():
    few, many = (gridzoo.evaluate("DCOPF", "random", episodes=count).scores for count in (10, 2500))
    assert_close(few, many[:10])
    assert_close(gridzoo.evaluate("DCOPF", "random", episodes=10, seed=2490).scores, many[-10:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"policy": "merit_order"}, "did you mean 'merit-order'"),
        ({"policy": "runs/none"}, "no such run folder"),
        ({"policy": 3}, "a policy is"),
        ({"policy": lambda observations: observations}, "shape"),
        ({"policy": "random", "episodes": 0}, "episodes"),
        ({"policy": "random", "seed": None}, "seed"),
        ({"policy": "random", "profile": "rts_gmlc"}, "profile needs a case"),
        ({"policy": "random", "dificulty": "hard"}, "did you mean 'difficulty'"),
        ({"policy": "random", "difficulty": "extreme"}, "'easy', 'medium' or 'hard', not 'extreme'"),
    ],
)
def test_bad_evaluations(arguments, cause):
    with refused(cause):
        gridzoo.evaluate("DCOPF", **arguments)


def test_settings_beat_the_file_and_the_file_beats_the_tuned_config(tmp_path):
    path = tmp_path / "run.yaml"
    path.write_text(
        "env: DCOPF\nsteps: 1e5\nseed: 1\nn_envs: 010\noptions:\nhyperparameters: {learning_rate: 3e-4, n_epochs: 2}\n"
    )
    config, tuned = (
        resolve_config(path, {"seed": 2, "n_epochs": 7, "options.case": "case5_pjm"}),
        resolve_config("DCOPF", {"case": "case5_pjm"}),
    )
    assert (config.steps, config.seed, config.options) == (100_000, 2, {"case": "case5_pjm"})
    assert config.n_envs == 10
    assert config.hyperparameters == tuned.hyperparameters.model_copy(update={"learning_rate": 3e-4, "n_epochs": 7})
    assert tuned.hyperparameters != resolve_config("DCOPF").hyperparameters


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("env: DCOPF\nstep: 5", "did you mean 'steps'"),
        ("env: DCOPF\nhyperparameters: {learning_rat: 1}", "did you mean 'learning_rate'"),
        ("env: DCOPF\noptions: {cas: x}", "did you mean 'case'"),
        ("env: DCOPF\noptions: {split: test}", "split cannot be set"),
        ("env: DCOPF\nseed: 1\nseed: 2", "line 3: 'seed' is given twice"),
        ("env: DCOPF\nwhen: {lsmt: {seed: 1}}", "did you mean 'lstm'"),
        ("env: DCOPF\nwhen: {lstm: {stepz: 1}}", "did you mean 'steps'"),
        ("env: DCOPF\nwhen: {ppo: {options: {split: test}}}", "decides the conditions"),
        ("env: DCOPF\nsteps: -1", "steps"),
        ("env: DCOPF\nsteps: yes", "true or false"),
        ("env: DCOPF\nsteps: 1:30", "not '1:30'"),
        ("env: DCOF", "did you mean 'DCOPF'"),
        ("steps: 5", "env is missing"),
        ("- DCOPF", "must be a mapping"),
        ("env: !!python/object/apply:os.getcwd []", "python/object"),
        ("env: [", "line 1"),
    ],
)
def test_a_faulty_config_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "run.yaml").write_text(text)
    with refused(cause):
        resolve_config(tmp_path / "run.yaml")


@pytest.mark.parametrize("algo", ["ppo", "lstm"])
@pytest.mark.parametrize("env_id", TASKS)
def test_every_environment_trains_from_its_tuned_config(tmp_path, env_id, algo):
    assert (TUNED_FOLDER / f"{short_name(env_id)}.yaml").exists()
    report = tiny_run(tmp_path, env_id, algo=algo)
    assert_close(gridzoo.evaluate(env_id, tmp_path, episodes=50).scores, report.scores, 0)


@pytest.mark.parametrize("algo", ["ppo", "lstm"])
@pytest.mark.parametrize("policies", ["shared", "separate"])
def test_independent_ppo_trains_repeats_and_reloads(tmp_path, monkeypatch, policies, algo):
    monkeypatch.setattr("gridzoo.tasks.market.equilibrium._ROUNDS", 2)  # the anchors play no part here
    settings = {"algo": algo, "policies": policies, "n_envs": 4, "steps": 200, "val_episodes": 2, "test_episodes": 2}
    report, again = (tiny_run(tmp_path / name, "GenCoMarket", **settings) for name in ("run", "again"))
    assert report.metrics == again.metrics == gridzoo.evaluate("GenCoMarket", tmp_path / "run", episodes=2).metrics
    assert len(list((tmp_path / "run").glob("model*.zip"))) == (5 if policies == "separate" else 1)
    curve = list(csv.DictReader((tmp_path / "run" / "curve.csv").open()))
    assert [int(point["steps"]) for point in curve] == [128, 224]  # market steps, not agent steps
    assert all(float(point["policy_movement"]) > 0 and "val_hhi" in point for point in curve)

    # Trained rivals bid as they do in the market: a firm that copies its own policy earns its profit there.
    market = gencos_v0.market(split="test")
    players, env = (
        as_policy(market, tmp_path / "run", market.episode_draws([0])),
        gymnasium.make("gridzoo/GenCoBidding-v0", rivals=tmp_path / "run", split="test"),
    )
    env.reset(seed=0)
    state = market.reset([0])
    memory = None
    for step in range(48):
        bids, memory = players(state, memory)
        state, reward, *_ = market.step(state, bids)
        env = pickle.loads(pickle.dumps(env)) if step == 20 else env
        assert env.step(bids[0, 2])[1] == pytest.approx(reward[0, 2])


def test_a_failing_learner_stops_the_others(monkeypatch):
    learners = Ppo(resolve_config("GenCoMarket", TINY | {"policies": "separate"}))
    threads = threading.active_count()
    monkeypatch.setattr(learners.models[1], "train", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        learners.learn(lambda: None)
    assert threading.active_count() == threads


def test_ppo_learns_and_the_folder_keeps_the_best_model(tmp_path):
    report = tiny_run(tmp_path, "EconomicDispatch", steps=60_000, n_envs=256, validations=5, val_episodes=200)
    assert report.mean_gap < gridzoo.evaluate("EconomicDispatch", "proportional", episodes=50).mean_gap / 3
    curve, scores = (
        list(csv.DictReader((tmp_path / "curve.csv").open())),
        json.loads((tmp_path / "scores.json").read_text()),
    )
    best = max(curve, key=lambda point: float(point["val_score"]))
    assert (len(curve), scores["best_step"], scores["test"]["mean_score"]) == (5, int(best["steps"]), report.mean_score)
    on_val = gridzoo.evaluate("EconomicDispatch", PPO.load(tmp_path / "model.zip"), episodes=200, split="val")
    assert on_val.mean_score == pytest.approx(float(best["val_score"]))
    assert "torch" in json.loads((tmp_path / "versions.json").read_text())


@pytest.mark.parametrize(("steps", "shares"), [(100, [1]), (128, [1]), (320, [1, 0.6, 0.2])])
def test_each_update_has_the_rate_of_its_rollouts_first_step(tmp_path, monkeypatch, steps, shares):
    rates = []
    monkeypatch.setattr(PPO, "train", lambda model: rates.append(model.lr_schedule(model._current_progress_remaining)))
    tiny_run(tmp_path, steps=steps, learning_rate=1e-3, final_learning_rate=0)
    assert rates == pytest.approx([1e-3 * share for share in shares])


def test_a_run_repeats_from_its_own_config(tmp_path):
    first = tiny_run(tmp_path / "first", seed=3)
    again = train(resolve_config(tmp_path / "first" / "config.yaml"), tmp_path / "again", progress=False)[-1]
    assert_close(again.scores, first.scores, 0)


def test_neighbouring_seeds_share_no_training_episode():
    first, second = (Ppo(resolve_config("DCOPF", TINY | {"seed": seed})).env.reset() for seed in (0, 1))
    assert len(np.unique(np.vstack([first, second]), axis=0)) == 32


def test_a_run_remembers_its_case_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = tiny_run("run", case=edited_case(tmp_path).name)
    monkeypatch.chdir(ROOT)
    run, baseline = compare("DCOPF", [tmp_path / "run", "reference"], 50, 0, {})
    assert_close(run.scores, report.scores, 0)
    assert baseline.results["total_cost"].max() < 4000  # the baseline met the same three-bus case
    with refused("does not fit"):
        gridzoo.evaluate("DCOPF", tmp_path / "run", case="case118_ieee")
    with refused("trained on gridzoo/DCOPF-v0"):
        gridzoo.evaluate("EconomicDispatch", tmp_path / "run")


def test_nothing_is_overwritten_unasked_or_by_a_run_that_cannot_start(tmp_path):
    tiny_run(tmp_path / "run")
    (tmp_path / "run" / "notes.txt").write_text("mine")

    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()}

    before = contents()
    with refused("already holds a run"):
        tiny_run(tmp_path / "run")
    with refused("No such file"):
        train(resolve_config("DCOPF", {"case": "absent.m"}), tmp_path / "run", overwrite=True)
    with refused("not a run folder"):
        train(resolve_config("DCOPF", TINY), tmp_path, overwrite=True)
    assert contents() == before
    train(resolve_config("DCOPF", TINY | {"seed": 1}), tmp_path / "run", overwrite=True, progress=False)
    assert "seed: 1" in (tmp_path / "run" / "config.yaml").read_text()
    assert (tmp_path / "run" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("ppo.py", "score 0."),
        ("ppo_lstm.py", "score 0."),
        ("ippo.py", "exploitability"),
        ("own_loop.py", "against rule"),
    ],
)
def test_the_plain_scripts_run(script, words, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, "--steps", "1"])
    runpy.run_path(str(ROOT / "train" / script), run_name="__main__")
    assert words in capsys.readouterr().out
