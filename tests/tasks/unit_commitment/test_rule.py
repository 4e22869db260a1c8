"""UnitCommitment's `rule`, and how a play is set beside a reference that is no optimum."""

from dataclasses import replace

import numpy as np
import pytest

import gridzoo
from gridzoo.experiments.evaluation.evaluate import report_on
from gridzoo.registry import make_task
from gridzoo.tasks.episode import play
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.unit_commitment.baselines import priority_list
from gridzoo.tasks.unit_commitment.day import HOURS, NEVER
from gridzoo.tasks.unit_commitment.rubric import grade_day
from tests.helpers import assert_close
from tests.small_days import ENV_ID, SMALL, playing


def moves_of_the_rule(count):
    task = make_task(ENV_ID, split="val")
    return task, list(play(task, Memoryless(priority_list), task.draw(task.episode_draws(range(count)))))


@pytest.mark.parametrize(("difficulty", "most_cost"), [("easy", 1.39e6), ("medium", 2.75e6), ("hard", 4.2e6)])
def test_the_rule_costs_little_on_val(difficulty, most_cost):
    """By cost, since a score on these days would take a minute each."""
    task = make_task(ENV_ID, split="val", difficulty=difficulty)
    rule, nothing = (report_on(task, name, name, 300).measures for name in ("rule", "nothing"))
    assert rule.keys() == {"total_cost", "shed_mwh"}
    assert rule["total_cost"] < min(most_cost, nothing["total_cost"] / 2)


def test_the_rule_sees_no_coming_weather_or_trip():
    for before, action, _ in moves_of_the_rule(50)[1]:
        day, now = before.day, before.operation.hour[0]
        other = replace(
            day,
            actual_mw=np.where(np.arange(HOURS) < now, day.actual_mw, 2 * day.actual_mw),
            trip_hour=np.where(day.trip_hour < now, day.trip_hour, np.where(day.trip_hour == NEVER, now, NEVER)),
        )
        assert (priority_list(replace(before, day=other)) == action).all()


def test_the_masks_allow_all_that_the_rule_chooses():
    task, moves = moves_of_the_rule(200)
    first_columns = task.choice_counts.cumsum() - task.choice_counts
    for before, action, _ in moves:
        assert np.take_along_axis(task.action_masks(before), first_columns + action, axis=1).all()


def test_the_rule_starts_a_slow_plant_in_time_in_a_small_fleet():
    env = playing(SMALL)
    infos = [env.step(env.baseline_action("rule"))[4] for _ in range(6)]
    assert infos[-1]["shed_mwh"] == 0


def test_the_unclipped_score_by_hand():
    # The reference runs for 1,000,000 $ and sheds 100 MWh, which is 0.5% of the demand.
    running_cost = np.array([1e6, 0.9e6, 1e6, 0.9e6, 1.1e6])
    shed_mwh = np.array([100, 100, 0, 200, 0])
    grades = grade_day(running_cost + 5000 * shed_mwh, shed_mwh, 1.5e6, 100, 20_000)
    assert_close(grades["unclipped_score"], [1, 1.8, 2, 1 / np.e, 0.2 + 0.8 / np.e])
    assert_close(grades["unclipped_score"].clip(0, 1), grades["score"], 0)
    assert grades["beats_reference"].tolist() == [False, True, True, False, False]


def test_a_report_says_how_often_the_reference_is_beaten():
    reference, hindsight = (gridzoo.evaluate(ENV_ID, name, 3) for name in ("reference", "hindsight"))
    assert (reference.measures["unclipped_score"], reference.measures["beats_reference"]) == (1, 0)
    assert hindsight.results["beats_reference"].tolist() == [True, False, True]
    assert (hindsight.results["unclipped_score"] > 1).tolist() == [True, False, True]
