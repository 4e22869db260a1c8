"""What a released version stored opens whole, and scores the same wherever its task's revision is unchanged."""

import csv
import json
import shutil
import warnings

import minari
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO

import gridzoo
from gridzoo.experiments.evaluation import export
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.sweeps.config import read_sweep
from gridzoo.experiments.sweeps.run import run_sweep, status_of
from gridzoo.experiments.training.train import train
from gridzoo.registry import task_class
from tests.helpers import ROOT, assert_close, refused

RELEASED = ROOT / "tests" / "released"
EXPORTS = RELEASED / "exports_format_1"


def is_unchanged(env_id):
    return task_class(env_id).revision == 1


@pytest.mark.parametrize("folder", sorted((RELEASED / "runs_format_1").iterdir()), ids=lambda folder: folder.name)
def test_a_run_opens_and_says_if_its_task_has_moved(folder):
    run = RunFolder(folder)
    config, stored = run.config(), run.scores()["test"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        summary = gridzoo.evaluate(config.env, folder, stored["episodes"]).summary()
    assert any("trained on revision 1" in str(each.message) for each in caught) != is_unchanged(config.env)
    # Of the generated instances, a revision has moved only the emergencies.
    if is_unchanged(config.env) or ("case" not in config.options and folder.name != "emergency"):
        key = "mean_score" if "mean_score" in stored else "exploitability"
        assert summary[key] == pytest.approx(stored[key], rel=1e-6)
    {"ppo": PPO, "lstm": RecurrentPPO, "maskable": MaskablePPO}[config.algo].load(run.saved_models(config)[0])


def test_a_report_has_every_stored_run_with_its_stored_score(tmp_path):
    runs = [RunFolder(folder) for folder in (RELEASED / "runs_format_1").iterdir()]
    means = [row[3] for row in write_report(RELEASED / "runs_format_1", tmp_path)[1].rows]
    stored = [run.scores()["test"] for run in runs]
    assert sorted(means) == sorted(f"{each.get('mean_score', each.get('exploitability_share')):.3f}" for each in stored)


def test_an_unfinished_run_goes_on_from_its_checkpoint(tmp_path):
    run = RunFolder(shutil.copytree(RELEASED / "unfinished_run_format_1", tmp_path / "run"))
    config = resolve_config(run.config_file)
    if not is_unchanged(config.env):
        with refused("already holds a run"):
            train(config, run.path, progress=False)
        return
    steps_before = []
    with pytest.MonkeyPatch.context() as patch:
        learn = RecurrentPPO.learn
        patch.setattr(
            RecurrentPPO, "learn", lambda m, *a, **k: steps_before.append(m.num_timesteps) or learn(m, *a, **k)
        )
        train(config, run.path, progress=False)
    assert steps_before == [64] and run.scores()["steps"] == 256


def test_an_unfinished_run_keeps_its_curve_though_new_points_have_more_columns(tmp_path):
    run = RunFolder(shutil.copytree(RELEASED / "unfinished_run_format_1", tmp_path / "run"))
    checkpoint = torch.load(run.checkpoint_file, weights_only=True)
    point = {"steps": 32, "seconds": 0.1, "train_return": -1.0, "val_return": -0.9, "val_score": 0.25}
    checkpoint["progress"]["curve"] = [point]
    torch.save(checkpoint, run.checkpoint_file)
    train(resolve_config(run.config_file), run.path, progress=False)
    first, *_, last = csv.DictReader(run.curve_file.read_text().splitlines())
    assert (first["val_score"], first["val_baseline"]) == ("0.25", "") and float(last["val_baseline"]) > 0.5


def test_a_sweep_is_still_finished_and_its_report_is_written_again(tmp_path):
    out = shutil.copytree(RELEASED / "sweep_format_1", tmp_path / "sweep")
    before = (out / "report" / "results.csv").read_text().splitlines()[1].split(",")[:7]
    assert write_report(out)[0].with_name("results.csv").read_text().splitlines()[1].split(",")[:7] == before
    jobs = read_sweep(RELEASED / "sweep_format_1.yaml")
    stored = {job.name for job in jobs if RunFolder(out / "runs" / job.name).scores()}
    assert len(stored) == 2 * is_unchanged(jobs[0].config.env)
    assert run_sweep([job for job in jobs if job.name in stored], out, 1) == {}
    assert all(status_of(job, out) == "finished" for job in jobs if job.name in stored)


@pytest.mark.parametrize("name", ["dcopf.npz", "ramping.npz"])
def test_arrays_are_exported_as_they_were(tmp_path, name):
    stored = dict(np.load(EXPORTS / name))
    about = json.loads(stored.pop("about").item())
    export.export_arrays(about["env"], tmp_path / name, 3, about["seed"], about["options"])
    with np.load(tmp_path / name) as again:
        assert json.loads(again["about"].item())["revision"] == task_class(about["env"]).revision
        for key, values in stored.items():
            np.testing.assert_allclose(again[key] * 1.0, values * 1.0, atol=1e-6)


@pytest.mark.parametrize("name", ["pricing.jsonl", "emergency.jsonl"])
def test_prompts_play_again(name):
    for row in map(json.loads, (EXPORTS / name).read_text().splitlines()):
        for session in (
            gridzoo.make_session(row["env"], row["seed"], **row["options"]),
            gridzoo.make_session(row["env"], instance=row["instance"], **row["options"]),
        ):
            assert session.prompt == row["prompt"] or not is_unchanged(row["env"])
            if "reference_reply" in row:
                assert session.send(row["reference_reply"]).reward.score == 1


@pytest.mark.parametrize("name", ["bidding-v0", "commitment-v0", "dcopf-v0", "unversioned"])
def test_a_minari_data_set_recovers_its_environment(name):
    dataset = minari.MinariDataset(EXPORTS / name / "data")
    env, (episode,) = dataset.recover_environment(), dataset
    assert_close(env.reset(seed=0)[0], episode.observations[0])
    rewards = [env.step(action)[1] for action in episode.actions]
    np.testing.assert_allclose(rewards, episode.rewards, rtol=1e-4, atol=1e-3)


def test_an_emergency_data_set_opens_and_fits_its_environment_whose_physics_has_moved():
    dataset = minari.MinariDataset(EXPORTS / "emergency-v0" / "data")
    env, (episode,) = dataset.recover_environment(reward="operator"), dataset
    assert (env.observation_space, env.action_space) == (dataset.observation_space, dataset.action_space)
    assert_close(env.reset(seed=0)[0][:5], episode.observations[0][:5])  # the time, and the load served
    steps = [env.step(action) for action in episode.actions]
    assert [step[2] for step in steps] == episode.terminations.tolist() and all(0 <= step[1] <= 1 for step in steps)


def test_a_scenario_and_commitment_rows_score_as_they_did():
    scenario, rows = RELEASED / "scenario_format_1.yaml", RELEASED / "rows_format_1.jsonl.gz"
    scores = [
        gridzoo.evaluate("EmergencyOps", name, 1, scenario=scenario).mean_score for name in ("nothing", "reference")
    ]
    assert_close(scores, [0, 1])
    assert_close(gridzoo.evaluate("UnitCommitment", "static", tasks=rows).scores, [0.0216233, 0.315424])
