"""Choosing a device, and moving runs between devices. Tests that need a GPU skip without one."""

import json
import os
import subprocess
import sys

import pytest
import torch

import gridzoo
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.device import LEAST_WORK_FOR_GPU, choose_device
from gridzoo.experiments.sweeps.config import read_sweep
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from gridzoo.registry import learner_class
from tests.experiments.test_algorithms import SMALL_SAC
from tests.experiments.test_training import TINY
from tests.helpers import refused
from tests.made_up_runs import made_up_run

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
FEW = TINY | {"val_episodes": 2, "test_episodes": 2}
RUNS = {
    "ppo": ("DCOPF", TINY),
    "lstm": ("MultiperiodDispatch", TINY | {"algo": "lstm"}),
    "sac": ("DCOPF", SMALL_SAC),
    "lagrangian": ("N1Security", TINY | {"algo": "lagrangian", "penalty": False}),
    "imitating": ("DCOPF", TINY | {"imitation_steps": 200, "bounded_mean": True}),
    "masked": ("EmergencyOps", FEW | {"imitation_steps": 100, "teacher": "rule"}),
    "ordered": ("UnitCommitment", FEW | {"imitation_steps": 100, "teacher": "rule", "ordered_choices": True}),
    "graph": ("DCOPF", TINY | {"observation": "graph", "case": ["case30_ieee", None], "imitation_steps": 200}),
    "separate": ("GenCoMarket", FEW | {"policies": "separate"}),
}


def config_of(name, device, **settings):
    env, own = RUNS[name]
    return resolve_config(env, own | {"device": device} | settings)


def pause(config, folder):
    with pytest.raises(Paused):
        train(config, folder, progress=False, seconds=0)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_auto_takes_a_gpu_only_for_enough_work(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [choose_device("auto", LEAST_WORK_FOR_GPU * share) for share in (0.9, 1)] == ["cpu", "cuda"]
    assert (choose_device("cuda", 0), choose_device("cpu", 1e20)) == ("cuda", "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto", 1e20) == "cpu"


def test_cuda_without_a_gpu_is_refused_before_anything_is_written(run, tmp_path, no_gpu):
    (tmp_path / "sweep.yaml").write_text("env: DCOPF\ndevice: cuda")
    for command in (["train", "DCOPF", "--set", "device=cuda"], ["sweep", "sweep.yaml"]):
        code, _, error = run(*command, "--out", "out")
        assert (code, error.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
        assert "finds no GPU" in error
    with refused("device"):
        resolve_config("DCOPF", {"device": "gpu"})


def test_the_device_names_no_run_of_a_sweep_and_no_policy_of_a_report(tmp_path):
    (tmp_path / "sweep.yaml").write_text("env: DCOPF\ngrid: {device: [auto, cpu, cuda]}")
    assert len(read_sweep(tmp_path / "sweep.yaml")) == 1
    for seed, device in enumerate(["cpu", "cuda"]):
        made_up_run(tmp_path / device, 0.5, seed=seed, device=device)
    assert [row[1:3] for row in write_report(tmp_path)[1].rows] == [["ppo", "2"]]


@pytest.mark.parametrize("name", ["lstm", "sac"])
def test_files_whose_tensors_are_marked_as_a_gpus_open_without_one(tmp_path, monkeypatch, no_gpu, name):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    pause(config_of(name, "cpu"), tmp_path)
    with pytest.raises(RuntimeError, match="CUDA"):
        torch.load(tmp_path / "checkpoint.pt")
    config_file = tmp_path / "config.yaml"
    config_file.write_text(config_file.read_text().replace("device: cpu", "device: cuda"))
    report = train(config_of(name, "auto"), tmp_path, progress=False)[-1]
    assert "device: cuda" in config_file.read_text()  # so it went on, and did not start again
    assert gridzoo.evaluate(RUNS[name][0], tmp_path, 50).mean_score == report.mean_score


@needs_gpu
@pytest.mark.parametrize("name", RUNS)
def test_every_learner_trains_on_a_gpu(name):
    config = config_of(name, "cuda")
    learner = learner_class(config.algo)(config)
    before = torch.nn.utils.parameters_to_vector(learner.models[0].policy.parameters()).clone()
    learner.learn(lambda: None)
    after = torch.nn.utils.parameters_to_vector(learner.models[0].policy.parameters())
    assert after.is_cuda and not after.equal(before)


@needs_gpu
@pytest.mark.parametrize(("width", "device"), [(16, "cpu"), (2048, "cuda")])
def test_auto_puts_a_wide_network_on_the_gpu(width, device):
    config = config_of("ppo", "auto", net_arch=[width] * 3, n_envs=512, batch_size=4096)
    assert learner_class("ppo")(config).models[0].device.type == device


@needs_gpu
def test_a_run_on_a_gpu_resumes_exactly(tmp_path):
    config = config_of("ppo", "cuda", validations=1)
    whole = train(config, tmp_path / "whole", progress=False)[-1]
    pause(config, tmp_path / "parts")
    parts = train(config, tmp_path / "parts", progress=False)[-1]
    assert parts.results["return"].tolist() == whole.results["return"].tolist()


@needs_gpu
@pytest.mark.parametrize("name", ["ppo", "lstm", "sac"])
def test_a_run_moves_from_the_cpu_to_a_gpu_and_on_to_a_machine_with_none(tmp_path, name):
    def without_gpu(*arguments):
        variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([sys.executable, *map(str, arguments)], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    for device in ("cpu", "cuda", "cuda"):
        pause(config_of(name, device, validations=100), tmp_path)
    algorithm = {"ppo": "stable_baselines3.PPO", "lstm": "sb3_contrib.RecurrentPPO", "sac": "stable_baselines3.SAC"}
    without_gpu("-c", f"import stable_baselines3, sb3_contrib; {algorithm[name]}.load({str(tmp_path / 'model.zip')!r})")
    resumed = without_gpu("-m", "gridzoo", "train", tmp_path / "config.yaml", "--out", tmp_path)
    assert "resuming at" in resumed.stderr
    stored = json.loads((tmp_path / "scores.json").read_text())["test"]["mean_score"]
    assert gridzoo.evaluate(RUNS[name][0], tmp_path, 50).mean_score == pytest.approx(stored)
