"""A run keeps its inputs and its revision, and no command loses a run or a user's file."""

import json
import os
import resource
import shutil
import subprocess
import sys
import warnings

import minari
import psutil
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.core.paths import locked, replacing
from gridzoo.experiments.evaluation import export
from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.folder import RunFolder, numbered_folder
from gridzoo.experiments.sweeps.config import read_sweep
from gridzoo.experiments.sweeps.jobs import do_job
from gridzoo.experiments.sweeps.run import status_of
from gridzoo.experiments.training.train import train
from gridzoo.experiments.training.validation import Paused
from gridzoo.registry import make_task, task_class
from tests.experiments.test_sweeps import SHORT, wait_for, written
from tests.experiments.test_training import TINY, tiny_run
from tests.helpers import assert_close, edited_case, fixed_rows, refused
from tests.made_up_runs import made_up_run

TINY_FLAGS = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
LIGHTER = ("150", "100")


def total_cost(policy, **options):
    return gridzoo.evaluate("DCOPF", policy, 50, **options).results["total_cost"]


def test_a_run_plays_its_own_copy_of_a_case_that_has_changed_or_gone(run, tmp_path):
    case = edited_case(tmp_path)
    trained = tiny_run(tmp_path / "run", case=str(case)).results["total_cost"]
    edited_case(tmp_path, LIGHTER)
    with pytest.warns(DataWarning, match="edited.m has changed since"):
        assert_close(total_cost(tmp_path / "run"), trained, 0)
    assert total_cost(tmp_path / "run", case=case).mean() < 0.8 * trained.mean()
    case.unlink()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    with warnings.catch_warnings(action="error", category=DataWarning):
        assert_close(total_cost(moved), trained, 0)
    for where in (["--out", "again"], ["--out", moved, "--overwrite"]):
        assert run("train", moved / "config.yaml", *where)[0] == 0
        assert_close(total_cost(where[1]), trained, 0)


def test_a_stopped_run_goes_on_from_its_own_copy(run, tmp_path):
    config = resolve_config("DCOPF", TINY | {"case": str(edited_case(tmp_path))})
    with pytest.raises(Paused):
        train(config, "run", progress=False, seconds=0)
    edited_case(tmp_path, LIGHTER)
    with refused("its input files have changed"):
        train(config, "run")
    (tmp_path / "edited.m").unlink()
    code, _, errors = run("train", "run/config.yaml", "--out", "run")
    assert code == 0 and "resuming at 128" in errors


def test_a_file_needs_no_suffix_to_be_kept_and_a_bundled_name_is_no_file(run, tmp_path):
    edited_case(tmp_path).rename("mine")
    (tmp_path / "gb").write_text("not a profile")
    tiny_run("run", case="mine", profile="gb")
    assert RunFolder("run").copies().keys() == {"case"}


def test_a_run_with_no_copy_refuses_a_changed_case(tmp_path):
    trained = tiny_run(tmp_path / "run", case=str(edited_case(tmp_path))).results["total_cost"]
    shutil.rmtree(tmp_path / "run" / "inputs")
    assert_close(total_cost(tmp_path / "run"), trained, 0)
    edited_case(tmp_path, LIGHTER)
    with refused("edited.m has changed since .* set case"):
        total_cost(tmp_path / "run")


def test_runs_are_compared_by_what_their_files_held(tmp_path):
    case = edited_case(tmp_path)
    tiny_run(tmp_path / "first", case=str(case))
    tiny_run(tmp_path / "same", case=shutil.copy(case, str(tmp_path / "copy.m")))
    assert len(compare("DCOPF", [tmp_path / "first", tmp_path / "same"], 5, 0, {})) == 2
    tiny_run(tmp_path / "other", case=str(edited_case(tmp_path, LIGHTER)))
    with refused("different values of case"):
        compare("DCOPF", [tmp_path / "first", tmp_path / "other"], 5, 0, {})


def test_a_run_keeps_the_rivals_that_it_was_trained_against(tmp_path, monkeypatch):
    monkeypatch.setattr("gridzoo.tasks.market.equilibrium._ROUNDS", 2)  # the anchors play no part here
    small = TINY | {"n_envs": 4, "steps": 32, "validations": 1, "val_episodes": 1, "test_episodes": 1}
    train(resolve_config("GenCoMarket", small), tmp_path / "rivals", progress=False)
    trained = tiny_run(tmp_path / "run", "GenCoBidding", **small, rivals=str(tmp_path / "rivals"))
    train(resolve_config("GenCoMarket", small | {"seed": 1}), tmp_path / "rivals", overwrite=True, progress=False)
    with pytest.warns(DataWarning, match="rivals has changed since"):
        assert gridzoo.evaluate("GenCoBidding", tmp_path / "run", 1).results["profit"] == trained.results["profit"]
    assert "left out" not in write_report(tmp_path)[0].read_text()  # its copy of the rivals is no run of its own
    backup = shutil.copy(tmp_path / "rivals" / "model_1.zip", tmp_path / "rivals" / "model_2027.zip")
    train(resolve_config("GenCoMarket", small), tmp_path / "rivals", overwrite=True, progress=False)
    assert backup.exists()


def test_a_case_edited_during_a_sweep_changes_none_of_its_runs(tmp_path):
    content = SHORT | {"env": "DCOPF", "options": {"case": str(edited_case(tmp_path))}}
    (job,) = read_sweep(written(tmp_path, content))
    do_job(job, tmp_path / "calm")
    do_job(job, tmp_path / "runs" / job.name, seconds=0)
    edited_case(tmp_path, LIGHTER)
    do_job(job, tmp_path / "runs" / job.name)
    calm, disturbed = RunFolder(tmp_path / "calm"), RunFolder(tmp_path / "runs" / job.name)
    assert disturbed.scores()["test"] == calm.scores()["test"] and disturbed.trials() == calm.trials() != {}

    # A run that is filed under one grid and was trained on another is done again.
    train(job.config, disturbed.path, overwrite=True, progress=False)
    assert status_of(job, tmp_path) == "started"
    do_job(job, disturbed.path)
    assert disturbed.scores()["test"] == calm.scores()["test"]


def test_nothing_is_pooled_resumed_or_reused_across_revisions(tmp_path, monkeypatch):
    path = written(tmp_path, SHORT | {"env": "MultiperiodDispatch", "hyperparameters": {"n_steps": 8}})
    (before,) = read_sweep(path)
    tiny_run(tmp_path / "runs" / "old", "MultiperiodDispatch")
    with pytest.raises(Paused):
        train(before.config, tmp_path / "unfinished", progress=False, seconds=0)
    task = task_class("MultiperiodDispatch")
    old = task.revision
    monkeypatch.setattr(task, "revision", old + 1)
    tiny_run(tmp_path / "runs" / "new", "MultiperiodDispatch", seed=1)
    assert read_sweep(path)[0].name != before.name
    titles_and_seeds = [(row[0], row[2]) for row in write_report(tmp_path / "runs")[1].rows]
    assert titles_and_seeds == [("MultiperiodDispatch", "1"), (f"MultiperiodDispatch, revision={old}", "1")]
    with pytest.warns(DataWarning, match=f"trained on revision {old} .* plays revision {old + 1}"):
        gridzoo.evaluate("MultiperiodDispatch", tmp_path / "runs" / "old", 5)
    with refused(f"cannot go on: it began on revision {old}"):
        train(before.config, tmp_path / "unfinished", progress=False)
    export.export_prompts("gridzoo/MultiperiodDispatch-v0", tmp_path / "a.jsonl", 1, 0, {})
    export.export_minari("gridzoo/MultiperiodDispatch-v0", None, tmp_path / "a-v0", 1, 0, {})
    assert json.loads((tmp_path / "a.jsonl").read_text())["revision"] == old + 1
    assert minari.MinariDataset(tmp_path / "a-v0" / "data").storage.metadata["gridzoo_revision"] == old + 1


def test_training_on_a_file_of_days_holds_some_out(run, tmp_path):
    rows = list(fixed_rows().values())
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    code, table, _ = run("train", "UnitCommitment", "--set", "tasks=rows.jsonl", *TINY_FLAGS, "--out", "run")
    options = RunFolder("run").config().options
    tasks = [make_task("UnitCommitment", **options, split=split) for split in ("train", "val", "test")]
    dates = [{task.instance_named(name)["world"]["date"] for name in task.instance_names()} for task in tasks]
    assert sum(len(task.instance_names()) for task in tasks) == len(rows)
    assert all(dates) and sum(map(len, dates)) == len(set.union(*dates))
    held_out = len(tasks[2].instance_names())
    assert code == 0 and "split=test" in table and f" {held_out} episodes" in table
    assert len(gridzoo.evaluate("UnitCommitment", "run").scores) == held_out
    table = run("eval", "UnitCommitment", "--policy", "run", "--set", "tasks=rows.jsonl")[1]
    assert "split=none (every row)" in table and f" {len(rows)} episodes" in table


def test_one_scenario_is_not_called_a_test_split(run):
    assert "split=none" in run("eval", "EmergencyOps", "--policy", "nothing", "--set", "scenario=task_easy")[1]


def test_two_trainings_never_share_a_folder(tmp_path):
    with numbered_folder(tmp_path, "run") as first, numbered_folder(tmp_path, "run") as second:
        assert (first.name, second.name) == ("run-1", "run-2")
    assert not list(tmp_path.iterdir())
    with locked(tmp_path / "taken", "training"), refused("another training is running"):
        tiny_run(tmp_path / "taken")
    command = [sys.executable, "-m", "gridzoo", "train", "EconomicDispatch", *TINY_FLAGS, "--seed"]
    both = [subprocess.Popen([*command, seed], cwd=tmp_path, stdout=subprocess.DEVNULL) for seed in "12"]
    assert [each.wait() for each in both] == [0, 0]
    assert sorted(RunFolder(folder).config().seed for folder in (tmp_path / "runs").iterdir()) == [1, 2]


def test_overwrite_removes_only_what_the_run_wrote(tmp_path):
    run = tmp_path / "run"
    tiny_run(run, case=str(edited_case(tmp_path)))
    mine = ["model_1_backup.zip", "model_1.zip", "tensorboard/events.out.tfevents.1.mine", "inputs/case/notes.txt"]
    for name in mine:
        (run / name).write_text("mine")
    train(resolve_config("DCOPF", TINY), run, overwrite=True, progress=False)
    assert [(run / name).read_text() for name in mine] == ["mine"] * 4 and not (run / "inputs/case/edited.m").exists()
    with refused("model_1.zip is not the earlier run's"):
        train(resolve_config("GenCoMarket", TINY | {"policies": "separate"}), run, overwrite=True)
    assert RunFolder(run).scores()


def test_a_report_replaces_only_a_report(tmp_path):
    made_up_run(tmp_path / "runs" / "one", 0.5)
    notes = tmp_path / "paper" / "report.md"
    notes.parent.mkdir()
    notes.write_text("mine")
    with refused("report.md is not as a report left it"):
        write_report(tmp_path / "runs", notes.parent)
    assert list(notes.parent.iterdir()) == [notes] and notes.read_text() == "mine"
    notes.unlink()
    write_report(tmp_path / "runs", notes.parent)
    (figure := notes.parent / "figures" / "07-my-curves.png").write_text("mine")
    made_up_run(tmp_path / "runs" / "two", 0.7, seed=1)
    write_report(tmp_path / "runs", notes.parent)
    assert "0.600" in notes.read_text() and figure.exists()
    notes.write_text("edited")
    with refused("report.md is not as a report left it"):
        write_report(tmp_path / "runs", notes.parent)


@pytest.mark.parametrize("text", ["", "steps,val_score\n", "steps,val_score\nabc,1\n", "other\n1\n"])
def test_a_damaged_curve_leaves_out_its_run_and_no_other(tmp_path, text):
    made_up_run(tmp_path / "whole", 0.5)
    made_up_run(tmp_path / "cut", 0.9, seed=1).curve_file.write_text(text)
    page, overview = write_report(tmp_path)
    assert overview.rows[0][2:4] == ["1", "0.500"] and "cut: its curve.csv is missing, empty" in page.read_text()


def test_no_export_stops_minari_from_listing_the_others(tmp_path, monkeypatch):
    def exported(name):
        export.export_minari("gridzoo/DCOPF-v0", None, tmp_path / name, 1, 0, {})

    exported("good-v0")
    with refused("use a name such as plain-v0"):
        exported("plain")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    exported("team/nested-v2")
    for name in ("team/plain", "two words-v0", "v1.5/a-v0"):
        with refused("would stop Minari"):
            exported(name)
    assert set(minari.list_local_datasets()) == {"good-v0", "team/nested-v2"}


def test_an_export_does_not_replace_a_file_that_appeared_meanwhile(tmp_path):
    with refused("exists"), replacing(tmp_path / "a.npz", keeps_existing=True) as draft:
        draft.write_text("second")
        (tmp_path / "a.npz").write_text("first")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize(
    ("env", "setting", "cause"),
    [
        ("DCOPF", "test_episodes: 2e7", "test_episodes: 20,000,000 are past the limit"),
        ("DCOPF", "val_episodes: 2e7", "val_episodes: 20,000,000 are past the limit"),
        ("GenCoMarket", "test_episodes: 9e6", "past the limit of 16 GB"),
        ("DCOPF", "n_envs: 1e9", "past the limit of 16 GB"),
        ("DCOPF", "n_steps: 1e7", "a rollout of"),
        ("DCOPF", "net_arch: [1000000, 1000000]", "net_arch: a network of"),
        ("DCOPF", "value_net_arch: [5000000]", "net_arch: a batch of"),
        ("DCOPF", "threads: 1e9", "threads"),
    ],
)
def test_every_limit_is_checked_before_anything_is_trained_or_written(run, tmp_path, env, setting, cause):
    key, _, value = setting.partition(": ")
    written(tmp_path, f"env: {env}\ngrid: {{{key}: [{value}]}}")
    for command in (["train", env, "--set", f"{key}={value}"], ["sweep", "sweep.yaml", "--dry-run"]):
        code, _, errors = run(*command)
        assert code == 2 and cause in errors and errors.count("\n") == 1
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.parametrize(
    ("env", "setting"),
    [("DCOPF", "learning_rate=1e30"), ("DCOPF", "reward_scale=1e38"), ("UnitCommitment", "learning_rate=1e30")],
)
def test_training_that_diverges_says_so(run, env, setting):
    code, _, errors = run("train", env, *TINY_FLAGS, "--set", setting)
    assert code == 2 and "training diverged" in errors.splitlines()[-1]


@pytest.mark.parametrize(
    "command",
    [
        ["train", "EconomicDispatch", *TINY_FLAGS],
        ["export", "DCOPF", "--out", "a.npz"],
    ],
    ids=["train", "arrays"],
)
def test_a_full_disk_is_one_line(tmp_path, command):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    gridzoo.evaluate(command[1], "reference", 2)  # so that it has nothing to compile and cache
    done = subprocess.run(
        [sys.executable, "-m", "gridzoo", *command],
        cwd=tmp_path,
        preexec_fn=fill_the_disk,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr and "File too large" in done.stderr
    assert not list(tmp_path.rglob(".draft*"))


def test_hdf5_is_never_left_to_meet_a_full_disk(run, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    code, _, errors = run("export", "DCOPF", "--out", "a-v0", "--episodes", 20)
    assert code == 2 and "No space left" in errors and not list(tmp_path.iterdir())


def test_a_worker_ends_with_its_sweep_where_its_parent_is_still_named():
    """As on Windows, where no other process adopts an orphan."""
    sweep = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    script = (
        f"import os, time; os.getppid = lambda: {sweep.pid}; from gridzoo.experiments.sweeps.workers import _follow; "
        f"_follow({sweep.pid}); print(flush=True); time.sleep(300)"
    )
    worker = psutil.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=os.environ)
    worker.stdout.readline()
    assert worker.poll() is None
    sweep.kill()
    wait_for(lambda: worker.poll() is not None)
    sweep.wait()
