"""Every table sets a policy beside the best baseline, and says when it began by imitation."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

import gridzoo
from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.experiments.reports.pages import write_report
from gridzoo.experiments.runs.config import resolve_config
from tests.experiments.test_training import tiny_run
from tests.helpers import refused
from tests.made_up_runs import made_up_run


def test_the_difference_is_paired_and_from_the_better_of_constant_and_rule():
    (report,) = compare("DCOPF", ["merit-order"], 400, 0, {})
    best = max((gridzoo.evaluate("DCOPF", name, 400) for name in ("constant", "rule")), key=lambda each: each.merit)
    low, high = stats.ttest_rel(report.scores, best.scores).confidence_interval()
    assert report.versus == (best.policy, best.mean_score, pytest.approx((low + high) / 2), report.versus.margin)
    assert report.versus.margin == pytest.approx((high - low) / 2)


def test_a_run_is_beside_the_best_baseline_in_its_table_its_curve_and_its_report(run, tmp_path):
    versus = tiny_run(tmp_path / "run").versus
    table = run("eval", "DCOPF", "--policy", "run", "--episodes", 50)[1]
    cell = f"{versus.difference:+.3f} ± {versus.margin:.3f}"
    assert f"less rule's {versus.baseline_mean:.3f}" in table and cell in table
    assert write_report(tmp_path)[1].rows[0][4:6] == [f"rule {versus.baseline_mean:.3f}", cell]
    point = list(csv.DictReader((tmp_path / "run" / "curve.csv").open()))[-1]
    on_val = gridzoo.evaluate("DCOPF", "rule", 50, split="val").mean_score
    assert float(point["val_baseline"]) == pytest.approx(on_val)
    assert float(point["val_difference"]) == pytest.approx(float(point["val_score"]) - on_val)


def test_an_interval_over_seeds_counts_both_episodes_and_seeds(tmp_path):
    for seed, difference in enumerate([0.1, 0.2, 0.3]):
        folder = made_up_run(tmp_path / str(seed), 0.5 + difference, seed=seed)
        scores = folder.scores()
        scores["test"]["versus"] = {"baseline": "merit-order", "difference": difference, "margin": 0.04}
        folder.scores_file.write_text(json.dumps(scores))
    of_seeds = 4.303 * 0.1 / np.sqrt(3)  # Student's t, with two degrees of freedom
    assert write_report(tmp_path)[1].rows[0][5] == f"+0.200 ± {np.hypot(0.04, of_seeds):.3f}"


@pytest.mark.parametrize("env", ["MultiperiodDispatch", "EmergencyOps"])
def test_imitation_teaches_and_is_named(tmp_path, env):
    settings = {"steps": 3000, "learning_rate": 1e-6, "teacher": "rule", "test_episodes": 30}
    alone = tiny_run(tmp_path / "alone", env, **settings)
    taught = tiny_run(tmp_path / "taught", env, **settings, imitation_steps=30_000)
    assert taught.mean_score > alone.mean_score + 0.15 and taught.policy.endswith("after imitating rule")
    assert ["after imitating rule" in row[1] for row in write_report(tmp_path)[1].rows] == [False, True]


@pytest.mark.parametrize(
    ("settings", "cause"), [({"algo": "lstm"}, "no memory"), ({"teacher": "referense"}, "did you mean 'reference'")]
)
def test_imitation_that_cannot_be_done_is_refused(tmp_path, settings, cause):
    with refused(cause):
        tiny_run(tmp_path, imitation_steps=100, **settings)


@pytest.mark.parametrize("env", ["DCOPF", "N1Security", "NodalPricing", "GenCoBidding", "UnitCommitment"])
def test_without_imitation_a_run_has_the_settings_of_plain_ppo(env):
    taught = resolve_config(env, {"difficulty": "hard"})
    alone, medium = (resolve_config(env, {"difficulty": each, "imitation_steps": 0}) for each in ("hard", "medium"))
    assert taught.hyperparameters.imitation_steps > 0
    assert taught.hyperparameters.learning_rate < alone.hyperparameters.learning_rate
    assert (alone.steps, alone.hyperparameters) == (medium.steps, medium.hyperparameters)
