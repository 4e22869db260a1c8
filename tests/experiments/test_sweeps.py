"""Sweeps: their files, resuming, workers that die, and Dask."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count

import psutil
import pytest
import yaml

from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import TUNED_FOLDER, resolve_config
from gridzoo.experiments.sweeps import workers
from gridzoo.experiments.sweeps.config import read_sweep
from gridzoo.experiments.sweeps.run import run_sweep, status_of
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from tests.experiments.test_training import TINY
from tests.helpers import edited_case, refused

SHORT = {"steps": 512, "n_envs": 16, "validations": 2, "val_episodes": 20, "test_episodes": 20}


def written(folder, content, name="sweep.yaml"):
    (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
    return folder / name


def results(out):
    """Everything but times."""
    found = {}
    for run in (out / "runs").iterdir():
        if (run / "scores.json").exists():
            scores = json.loads((run / "scores.json").read_text())
            trials = json.loads((run / "trials.json").read_text()) if (run / "trials.json").exists() else None
            found[run.name] = scores["test"], scores["baselines"], scores["best_step"], trials
    return found


def stamps(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("runs/*/scores.json")}


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """A sweep's file, and its results with one job."""
    folder = tmp_path_factory.mktemp("twelve")
    groups = [{"env": "DCOPF", "options": {"case": str(edited_case(folder))}}, {"env": "MultiperiodDispatch"}]
    path = written(folder, SHORT | {"grid": {"seed": [0, 1, 2], "learning_rate": [1e-3, 3e-3]}, "groups": groups})
    assert run_sweep(read_sweep(path), folder / "one", 1) == {}
    assert (
        len(results(folder / "one")) == 12 and len({json.dumps(each) for each in results(folder / "one").values()}) > 6
    )
    return path, results(folder / "one")


def started(path, out):
    command = [sys.executable, "-m", "gridzoo", "sweep", str(path), "--out", str(out), "--jobs", "2"]
    return psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def workers_of(sweep):
    return [child for child in sweep.children() if "popen_loky" in " ".join(child.cmdline())]


def test_two_jobs_give_the_same_through_the_death_of_a_worker_and_of_the_sweep(twelve, tmp_path):
    (path, expected), out = twelve, tmp_path / "out"
    sweep = started(path, out)
    wait_for(lambda: len(stamps(out)) >= 2)
    workers_of(sweep)[0].kill()
    wait_for(lambda: len(stamps(out)) >= 5 and list(out.glob("runs/*/error.txt")))
    orphans = workers_of(sweep)
    sweep.kill()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in orphans))
    finished = stamps(out)
    assert len(finished) < 12 and "was killed" in next(out.glob("runs/*/error.txt")).read_text()
    again = started(path, out)
    table, _ = again.communicate()
    assert again.returncode == 0 and results(out) == expected
    assert finished.items() <= stamps(out).items() and not list(out.glob("runs/*/error.txt"))
    assert "learning_rate=0.003" in table and (out / "report" / "report.html").exists()


def test_dask_gives_the_same_with_no_shared_disk(twelve, tmp_path, monkeypatch):
    from distributed import LocalCluster

    path, expected = twelve
    jobs, case = read_sweep(path), path.with_name("edited.m")
    monkeypatch.setattr(workers, "CLUSTER_SLICE_SECONDS", 0)  # every update goes home and comes back
    case.rename(hidden := tmp_path / "hidden")
    try:
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            assert run_sweep(jobs, tmp_path / "out", cluster=cluster.scheduler_address) == {}
    finally:
        hidden.rename(case)
    assert results(tmp_path / "out") == expected
    assert all(status_of(job, tmp_path / "out") == "finished" for job in jobs)
    assert str(case) in (tmp_path / "out" / "runs" / jobs[0].name / "config.yaml").read_text()


def test_ctrl_c_keeps_a_checkpoint_and_a_second_sweep_in_the_folder_is_refused(tmp_path):
    path, out = written(tmp_path, SHORT | {"env": "EconomicDispatch", "steps": 10**8}), tmp_path / "out"
    sweep = started(path, out)
    wait_for(lambda: list(out.glob("runs/*/checkpoint.pt")))
    with refused("another sweep is running"):
        run_sweep(read_sweep(path), out)
    os.killpg(sweep.pid, signal.SIGINT)
    _, errors = sweep.communicate(timeout=60)
    assert sweep.returncode == 130 and "Traceback" not in errors and "again" in errors
    (job,) = read_sweep(path)
    run = out / "runs" / job.name
    before = saved_steps(run)
    with pytest.raises(Paused):
        train(job.config, run, progress=False, seconds=0)
    assert saved_steps(run) == before + 16 * 16 > 16 * 16


def saved_steps(run):
    import torch

    return torch.load(run / "checkpoint.pt", weights_only=True)["models"][0]["steps"]


@pytest.mark.parametrize(
    ("env", "algo"),
    [("MultiperiodDispatch", "lstm"), ("UnitCommitment", "maskable"), ("EmergencyOps", "ppo"), ("GenCoBidding", "ppo")],
)
def test_a_resumed_run_is_the_run_that_was_never_stopped(tmp_path, env, algo):
    config = resolve_config(env, TINY | {"algo": algo, "val_episodes": 3, "test_episodes": 3})
    train(config, tmp_path / "whole", progress=False)
    for stops in count():
        try:
            train(config, tmp_path / "parts", progress=False, seconds=0)
            break
        except Paused:
            assert stops < 3
    whole, parts = ([row.split(",")[2:] for row in (tmp_path / run / "curve.csv").open()] for run in ("whole", "parts"))
    assert stops == 3 and whole == parts and not (tmp_path / "parts" / "checkpoint.pt").exists()


def test_tensorboard_has_the_curve_once_after_a_resume_and_a_damaged_checkpoint_is_named(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    config = resolve_config("DCOPF", TINY | {"validations": 4})
    with pytest.raises(Paused):
        train(config, tmp_path / "run", progress=False, seconds=0)
    shutil.copytree(tmp_path / "run", tmp_path / "damaged")
    train(config, tmp_path / "run", progress=False)
    events = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("val/score")] == [128, 256, 384, 512]
    (tmp_path / "damaged" / "checkpoint.pt").write_bytes(b"half")
    with refused("delete it to start again"):
        train(config, tmp_path / "damaged", progress=False)


def test_a_changed_config_or_file_gets_a_new_run_and_a_new_stress_only_a_new_trial(tmp_path):
    case, out = edited_case(tmp_path), tmp_path / "out"
    base = SHORT | {"env": "DCOPF", "options": {"case": str(case)}, "other_difficulties": False}

    def job(**changes):
        (only,) = read_sweep(written(tmp_path, base | changes))
        return only

    first, stressed = job(), job(stress={"year": {"profile": "rts_gmlc"}})
    run_sweep([first], out)
    before = stamps(out)
    assert status_of(stressed, out) == "started" and status_of(job(hyperparameters={"gamma": 0.5}), out) == "new"
    assert job(options={"case": shutil.copy(case, str(tmp_path / "moved.m"))}).name == first.name
    edited_case(tmp_path, append="% changed")
    failing = job(hyperparameters={"learning_rate": 1e30})
    assert job().name != first.name and list(run_sweep([failing, first], out, 1)) == [failing.name]
    assert status_of(failing, out) == "failed" and "diverged" in (out / "runs" / failing.name / "error.txt").read_text()
    edited_case(tmp_path)
    assert run_sweep([stressed], out) == {} and status_of(stressed, out) == "finished" and stamps(out) == before


def test_groups_lie_over_the_file_and_other_difficulties_need_the_same_spaces(tmp_path):
    text = """
        steps: 1e4
        grid: {seed: [0, 1], learning_rate: [3e-4, 1E-3], net_arch: [[8], [8, 8]]}
        groups:
          - {env: MultiperiodDispatch, hyperparameters: {net_arch: [4]}}
          - {env: UnitCommitment, seed: 7, grid: {learning_rate: [0.5], algo: [ppo, lstm]}}
    """
    jobs = read_sweep(written(tmp_path, text))
    found = [
        (job.config.seed, job.config.hyperparameters.learning_rate, job.config.hyperparameters.net_arch) for job in jobs
    ]
    assert found[:4] == [(seed, rate, [4]) for seed in (0, 1) for rate in (0.0003, 0.001)]
    assert found[4:] == [(7, 0.5, [8])] * 2 + [(7, 0.5, [8, 8])] * 2 and {job.config.steps for job in jobs} == {10_000}
    assert [[trial.label for trial in job.trials] for job in jobs] == [["difficulty=easy"]] * 4 + [[]] * 4
    assert [job.plays_baselines for job in jobs[:4]] == [True, False, False, False]


def test_a_group_keeps_an_axis_of_whole_sections_and_beats_the_files_conditions(tmp_path):
    text = """
        env: DCOPF
        when: {ppo: {steps: 100}}
        grid: {options: [{difficulty: easy}, {difficulty: hard}]}
        groups: [{options: {solver: highs}, steps: 7}]
    """
    found = [(job.config.options, job.config.steps) for job in read_sweep(written(tmp_path, text))]
    assert found == [({"solver": "highs", "difficulty": level}, 7) for level in ("easy", "hard")]


def test_reports_follow_what_a_file_holds_and_not_where_it_is(tmp_path):
    def sweep(case, *seeds):
        content = SHORT | {"env": "DCOPF", "options": {"case": str(case)}, "other_difficulties": False}
        for job in read_sweep(written(tmp_path, content | {"grid": {"seed": list(seeds)}})):
            train(job.config, tmp_path / "out" / "runs" / job.name, progress=False)

    sweep(edited_case(tmp_path), 0)
    sweep(edited_case(tmp_path).rename(tmp_path / "moved.m"), 1)
    sweep(edited_case(tmp_path, ("150", "140")), 0, 1, 2)
    assert sorted(row[2] for row in write_report(tmp_path / "out")[1].rows) == ["2", "3"]
    jobs = read_sweep(tmp_path / "sweep.yaml")
    (tmp_path / "out" / "runs" / jobs[0].name / "scores.json").write_text("")
    assert [status_of(job, tmp_path / "out") for job in jobs] == ["started", "finished", "finished"]
    assert run_sweep(jobs[1:], tmp_path / "out") == {}
    assert [[row[2] for row in write_report(tmp_path / each)[1].rows] for each in ("", "out", "out/runs")] == [
        ["2"]
    ] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("env: DCOPF\ngird: {seed: [0]}", "did you mean 'grid'"),
        ("env: DCOPF\ngrid: {learnig_rate: [1]}", "did you mean 'learning_rate'"),
        ("env: DCOPF\ngrid: {seed: 3}", "grid.seed: .* list"),
        ("env: DCOPF\ngrid: {seed: []}", "no values"),
        ("env: DCOPF\nseeds: [0, 1]", r"grid: \{seed: "),
        ("env: DCOPF\ndifficulty: hard", "put difficulty under options"),
        ("env: DCOPF\ngrid: {hyperparameters: {gamma: [1]}}", "directly under grid"),
        ("env: DCOPF\ngrid: {gamma: [1], hyperparameters.gamma: [0]}", "gamma is given twice"),
        ("env: [DCOPF]", "list them under grid"),
        ("grid: {env: [DCOPF, DCOFP]}", "did you mean 'DCOPF'"),
        ("env: DCOPF\ngrid: {difficulty: [easy, hrad]}", r"not 'hrad' \(for env=DCOPF, difficulty=hrad\)"),
        ("env: DCOPF\ngrid: {algo: [ppo, maskable]}", "does not suit"),
        ("env: DCOPF\ngrid: {case: [case5_pjm, absent.m]}", "No such file"),
        ("env: DCOPF\nstress: {big: {case: case118_ieee}}", "big changes the spaces"),
        ("env: DCOPF\nstress: {x: {dificulty: hard}}", "did you mean 'difficulty'"),
        ("groups: [{env: DCOPF}, {env: DCOPF, stpes: 1}]", "did you mean 'steps'"),
        (f"env: DCOPF\ngrid: {{seed: {list(range(101))}, steps: {list(range(100))}}}", "10,100 runs, past the limit"),
    ],
)
def test_a_faulty_sweep_is_refused_whole(tmp_path, text, cause):
    with refused(cause):
        read_sweep(written(tmp_path, text))


def test_a_folder_that_holds_other_things_is_left_alone(tmp_path):
    with refused("not a sweep's folder"):
        run_sweep(read_sweep(written(tmp_path, "env: DCOPF")), tmp_path)


def test_the_benchmark_has_every_environment_over_three_seeds():
    from gridzoo.registry import GAMES, TASKS

    jobs = read_sweep(TUNED_FOLDER / "benchmark.yaml")
    assert {(job.config.env, job.config.seed) for job in jobs} == {
        (env, seed) for env in TASKS | GAMES for seed in range(3)
    }
    assert len(read_sweep(TUNED_FOLDER / "example_sweep.yaml")) == 6
