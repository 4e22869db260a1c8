"""PPO with a cost budget, and constraint costs in reports."""

import csv
import json

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.core.progress import progress_bar
from gridzoo.experiments.algorithms.lagrangian import Lagrangian
from gridzoo.experiments.evaluation.report import Report
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.sweeps.config import read_sweep
from gridzoo.experiments.sweeps.jobs import do_job
from gridzoo.experiments.training import validation
from gridzoo.experiments.training.train import train
from tests.experiments.test_training import TINY, tiny_run
from tests.helpers import refused
from tests.made_up_runs import made_up_run

SAFE = TINY | {"algo": "lagrangian", "penalty": False}


def curve_of(folder):
    return list(csv.DictReader((folder / "curve.csv").read_text().splitlines()))


def test_it_keeps_a_budget_that_ppo_breaks(tmp_path):
    short = {"penalty": False, "steps": 50_000, "n_envs": 256, "batch_size": 512, "net_arch": [32, 32]}
    short |= {"val_episodes": 500, "test_episodes": 500}
    ppo = tiny_run(tmp_path / "ppo", "N1Security", **short)
    safe = tiny_run(tmp_path / "safe", "N1Security", **short, algo="lagrangian", cost_budget=10)
    assert safe.mean_constraint_cost < 10 < ppo.mean_constraint_cost
    assert safe.mean_return < ppo.mean_return


@pytest.mark.parametrize(("budget", "sign"), [(0, 1), (1e6, -1)])
def test_the_multiplier_rises_over_the_budget_and_falls_under_it(budget, sign):
    learner = Lagrangian(resolve_config("N1Security", SAFE | {"cost_budget": budget}))
    multipliers = []
    learner.learn(lambda: multipliers.append(learner.curve_point()["multiplier"]))
    assert np.diff(np.log(multipliers[1:])).tolist() == pytest.approx([0.1 * sign] * 2, rel=1e-3)


def test_it_resumes_exactly_in_the_middle_of_episodes(tmp_path):
    settings = {"difficulty": "hard", "cost_budget": 1e4, "n_steps": 5, "steps": 480, "validations": 6}
    config = resolve_config("MultiperiodDispatch", SAFE | settings)
    whole = train(config, tmp_path / "whole", progress=False)[-1]
    for _ in range(4):
        with pytest.raises(validation.Paused):
            train(config, tmp_path / "parts", progress=False, seconds=0)
    parts = train(config, tmp_path / "parts", progress=False)[-1]
    assert parts.results["return"].tolist() == whole.results["return"].tolist()
    curves = [[point | {"seconds": 0} for point in curve_of(tmp_path / name)] for name in ("whole", "parts")]
    assert curves[0] == curves[1] and float(curves[0][-1]["multiplier"]) > 0


@pytest.mark.parametrize(
    ("plays", "best"),
    [
        ([(9, [5, 5]), (1, [1, 1]), (2, [2, 2]), (8, [3, 3]), (1.5, [0, 0])], 3),  # the most return within the budget
        ([(9, [5, 5]), (1, [3, 3]), (5, [4, 4])], 2),  # or else the least cost
        ([(1, [1, 1]), (9, [0, 3])], 1),  # a mean that is within it only by luck does not count
    ],
)
def test_selection_respects_the_budget(tmp_path, monkeypatch, plays, best):
    config = resolve_config("N1Security", SAFE | {"cost_budget": 2})
    learner = Lagrangian(config)
    monkeypatch.setattr(learner, "recent_returns", list)
    history = validation.History()
    validator = validation.Validator(config, learner, RunFolder(tmp_path), history, progress_bar(False))
    for earned, costs in plays:
        results = {"return": np.full(50, earned), "score": np.full(50, 1 / earned)}
        report = Report("val", results | {"constraint_cost": np.array(costs)}, (), {}, {})
        monkeypatch.setattr(validation, "report_on", lambda *_, report=report: report)
        learner.steps += 1
        validator.validate()
    assert history.best_step == best


def test_it_masks_discrete_choices_and_says_when_it_misses_its_budget(tmp_path):
    with pytest.warns(DataWarning, match="no model .* kept the cost budget"):
        tiny_run(tmp_path, "EmergencyOps", algo="lagrangian", val_episodes=4, test_episodes=2, steps=256)
    assert hasattr(MaskablePPO.load(tmp_path / "model.zip").policy.action_dist, "apply_masking")


@pytest.mark.parametrize(("env", "budget", "cause"), [("GenCoMarket", 1, "one agent"), ("DCOPF", -1, "cost_budget")])
def test_what_it_cannot_do_is_refused(tmp_path, env, budget, cause):
    with refused(cause):
        tiny_run(tmp_path, env, algo="lagrangian", cost_budget=budget)


def test_a_sweeps_report_and_eval_give_the_return_and_the_cost(run, tmp_path):
    grid = {key: [value] for key, value in (SAFE | {"cost_budget": 500}).items()}
    (tmp_path / "safe.yaml").write_text(json.dumps({"env": "DCOPF", "grid": grid, "other_difficulties": False}))
    (job,) = read_sweep(tmp_path / "safe.yaml")
    do_job(job, tmp_path / "runs" / "safe")
    report = gridzoo.evaluate("DCOPF", tmp_path / "runs" / "safe", 50)
    page = write_report(tmp_path / "runs")[0].read_text()
    printed = run("eval", "DCOPF", "--policy", "runs/safe", "--episodes", 50)[1]
    assert "lagrangian (budget 500)" in page
    for words in ("constraint cost", f"{report.mean_constraint_cost:.2f}", f"{report.mean_return:.4f}"):
        assert words in page and words in printed


def test_a_cost_that_some_seeds_lack_is_not_shown_as_their_mean(tmp_path):
    made_up_run(tmp_path / "old", 0.5)
    new = made_up_run(tmp_path / "new", 0.5, seed=1)
    new.finish(new.scores() | {"test": new.scores()["test"] | {"mean_constraint_cost": 7.0}})
    assert "7.00" not in write_report(tmp_path)[1].rows[0]
    assert "7.00" in write_report(new.path)[1].rows[0]
