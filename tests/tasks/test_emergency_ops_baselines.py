"""EmergencyOps's rule and reference, and how its default reward ranks plays."""

import json
import shutil
from functools import cache, partial

import minari
import numpy as np
import pytest
import yaml

import gridzoo
from gridzoo.experiments.evaluation.export import export_minari
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.registry import make_task
from gridzoo.tasks.emergency_ops import EmergencyOps
from gridzoo.tasks.emergency_ops.search import Beam, best_choices
from gridzoo.tasks.episode import results_of
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import baseline
from tests.helpers import ROOT, assert_close
from tests.tasks.test_emergency_ops_dynamics import ENV_ID

EPISODES = 40


@cache
def scored(difficulty):
    task = make_task(ENV_ID, difficulty=difficulty, split="val", score=True)
    return task, task.draw(task.episode_draws(range(EPISODES)))


def results(difficulty, act):
    task, start = scored(difficulty)
    return results_of(task, Memoryless(baseline(task, act) if isinstance(act, str) else act), start)


@pytest.mark.parametrize(("difficulty", "least"), [("medium", 0.7), ("hard", 0.7)])
def test_the_rule_scores_well_and_far_above_any_constant(difficulty, least):
    rule, constant = (results(difficulty, name)["score"].mean() for name in ("rule", "constant"))
    assert rule > least and 0 < constant < rule - 0.3


def test_the_reference_is_seldom_beaten_by_the_rule_and_often_beats_a_shallow_search():
    assert results("medium", "rule")["beats_reference"].mean() <= 0.05
    shallow = results("medium", lambda state: best_choices(state.system, Beam(width=5, depth=2)))
    assert (shallow["unclipped_score"] < 0.99).mean() > 0.3 and shallow["unclipped_score"].mean() < 0.98


def test_the_unclipped_score_passes_both_ends_and_says_who_beat_the_reference():
    worse = results("medium", "shed-everything")
    near = results("hard", lambda state: best_choices(state.system, Beam(width=8, depth=4)))
    for each in (worse, near):
        assert_close(each["unclipped_score"].clip(0, 1), each["score"])
        assert (each["beats_reference"] == (each["unclipped_score"] > 1)).all()
    assert worse["unclipped_score"].min() < 0 and near["beats_reference"].any()
    measures = gridzoo.evaluate(ENV_ID, "reference", 2).measures
    assert (measures["unclipped_score"], measures["beats_reference"]) == (1, 0)
    assert "unclipped_score" not in gridzoo.evaluate(ENV_ID, "nothing", 1, scenario="task_easy").measures


@pytest.mark.parametrize("difficulty", ["medium", "hard"])
def test_the_default_return_ranks_the_plays_of_an_episode_as_the_score_does(difficulty):
    task, _ = scored(difficulty)
    draws = task.episode_draws(range(EPISODES)).branch(1)
    rule = baseline(task, "rule")

    def straying(chance, state):
        return np.where(draws.uniform(0, 1) < chance, task.random_actions(state, draws), rule(state))

    def stopping(step, state):
        return np.where(state.system.status["step"] < step, rule(state), 0)

    policies = [partial(straying, chance) for chance in (0, 0.1, 0.3, 1)] + [partial(stopping, n) for n in (0, 1, 3)]
    played = [results(difficulty, policy) for policy in policies]
    scores, returns = (np.array([each[key] for each in played]) for key in ("score", "return"))
    is_better = scores[:, None] > scores + 0.05
    assert is_better.sum() > 400 and (returns[:, None] > returns)[is_better].mean() > 0.99


def test_a_run_of_revision_1_that_names_no_reward_keeps_operator(tmp_path):
    run = RunFolder(shutil.copytree(ROOT / "tests/released/runs_format_1/emergency", tmp_path / "run"))
    assert run.config().options == {"reward": "energy"}
    run.config_file.write_text(yaml.safe_dump(yaml.safe_load(run.config_file.read_text()) | {"options": {}}))
    assert run.config().options == {"reward": "operator"}
    with pytest.warns(match="revision 1"):
        assert (gridzoo.evaluate(ENV_ID, run.path, 1).results["return"] > 0).all()
    run.versions_file.write_text(json.dumps({"format": 1, "revision": EmergencyOps.revision}))
    waiting = RunFolder(tmp_path)  # as a sweep leaves a run that has not started
    waiting.describe(run.config())
    assert run.config().options == waiting.config().options == {}


def test_a_new_data_set_names_its_reward(tmp_path):
    export_minari(ENV_ID, "rule", tmp_path / "storms-v0", 1, 0, {})
    assert minari.MinariDataset(tmp_path / "storms-v0" / "data").env_spec.kwargs["reward"] == "energy"


@pytest.mark.parametrize(("scenario", "most"), [("task_easy", 0.75), ("task_medium", 0.55), ("task_hard", 0.84)])
def test_what_one_repeated_choice_can_score_on_a_named_scenario(scenario, most):
    report = gridzoo.evaluate(ENV_ID, lambda observations: np.arange(32), 32, scenario=scenario)
    assert report.scores.max() == pytest.approx(most, abs=0.005)
