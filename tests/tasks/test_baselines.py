"""`constant` and `rule` on the five dispatch tasks: how well they score, and what they may know."""

from dataclasses import replace

import numpy as np
import pytest

import gridzoo
from gridzoo.core.rows import pick
from gridzoo.registry import make_task
from gridzoo.tasks import tuning
from gridzoo.tasks.nodal_pricing.observation import PricingView
from gridzoo.tasks.single_period.observation import TightestLinesView
from gridzoo.tasks.tuning import baseline
from gridzoo.tasks.unit_commitment.rows import FIXED_DAYS_FILE
from tests.helpers import CHECKS, assert_close

ED, OPF, N1, PRICING, RAMPING = "EconomicDispatch", "DCOPF", "N1Security", "NodalPricing", "MultiperiodDispatch"
TASKS = [ED, OPF, N1, PRICING, RAMPING]


def score(env_id, policy, episodes=500, **options):
    return gridzoo.evaluate(env_id, policy, episodes, split="val", **options).mean_score


def start(task, count=40):
    return task.draw(task.episode_draws(range(count)))


@pytest.mark.parametrize(
    ("env_id", "difficulty", "least"),
    [
        *[(ED, difficulty, 0.9999) for difficulty in ("easy", "medium", "hard")],
        *[(OPF, "easy", 0.98), (OPF, "medium", 0.98), (OPF, "hard", 0.91)],
        *[(N1, "easy", 0.98), (N1, "medium", 0.89), (N1, "hard", 0.89)],
        *[(PRICING, "easy", 0.99), (PRICING, "medium", 0.95), (PRICING, "hard", 0.82)],
        *[(RAMPING, "easy", 0.995), (RAMPING, "medium", 0.995), (RAMPING, "hard", 0.99)],
    ],
)
def test_the_rule_keeps_its_score_and_leads_the_baselines_that_do_not_peek(env_id, difficulty, least):
    task = make_task(env_id)
    others = set(task.baseline_names()) - {"rule", *task.peeking_baselines}
    rivals = [score(env_id, name, difficulty=difficulty) for name in others]
    assert score(env_id, "rule", difficulty=difficulty) >= max(least, *rivals)


@pytest.mark.parametrize(("noise", "least"), [(0.02, 0.97), (0.05, 0.9)])
def test_the_rule_keeps_a_margin_for_forecasts(noise, least):
    assert score(RAMPING, "rule", difficulty="hard", forecast_noise=noise) >= least


@pytest.mark.parametrize(("env_id", "least"), [(ED, 0.9999), (OPF, 0.99), (N1, 0.98), (PRICING, 0.9)])
def test_the_rule_on_a_real_grid(env_id, least):
    assert score(env_id, "rule", 50, case="case118_ieee") >= least


def two_islands(second_offer):
    """In each, a cheap unit can send only part of the load over the one line, and a dear one stands at the load."""
    unit = {"p_min_mw": 0.0, "p_max_mw": 100.0}
    return {
        "n_buses": 4,
        "loads_mw": [0.0, 80.0, 90.0, 0.0],
        "lines": [
            {"from_bus": 0, "to_bus": 1, "reactance": 0.1, "limit_mw": 50.0},
            {"from_bus": 2, "to_bus": 3, "reactance": 0.1, "limit_mw": 99.0, "reverse_limit_mw": 30.0},
        ],
        "generators": [
            unit | {"bus": 0, "cost_per_mwh": 10.0},
            unit | {"bus": 1, "cost_per_mwh": 90.0} | second_offer,
            unit | {"bus": 2, "cost_per_mwh": 30.0},
            unit | {"bus": 3, "cost_per_mwh": 20.0},
        ],
    }


@pytest.mark.parametrize(
    "second_offer",
    [{}, {"quadratic_cost": 0.2}, {"segments": [{"up_to_mw": 10.0, "cost": 90.0}, {"up_to_mw": 100.0, "cost": 95.0}]}],
)
def test_swaps_stay_within_an_island_whatever_the_offers(second_offer):
    task = make_task(OPF)
    state = task.load(two_islands(second_offer), task.episode_draws([0]))
    assert_close(task.answer_for(state, baseline(task, "rule")(state)), [[50, 30, 60, 30]], 0.06)


@pytest.mark.parametrize("name", ["islands", "piecewise", "quadratic", "phase_shift", "unrated"])
@pytest.mark.filterwarnings("ignore:.*no line limits")
def test_the_rule_plays_unusual_cases(name):
    assert score(OPF, "rule", 30, case=CHECKS / "cases" / f"{name}.m") >= 0.99


@pytest.mark.parametrize("options", [{"difficulty": "hard"}, {"case": "case118_ieee"}])
@pytest.mark.parametrize("env_id", [ED, OPF, N1, PRICING])
def test_the_rule_needs_neither_the_optimum_nor_the_rest_of_its_batch(env_id, options):
    task = make_task(env_id, **options)
    rule = baseline(task, "rule")
    state = start(task)
    if env_id == PRICING:
        others = state.priced[np.roll(np.arange(len(state)), 1)]
        blind = replace(state, priced=replace(others, snapshot=state.priced.snapshot))
    else:
        blind = replace(state, optimal_mw=state.optimal_mw * np.nan, optimal_cost=state.optimal_cost * np.nan)
    assert np.array_equal(rule(blind), rule(state))
    alone = np.vstack([rule(each) for each in state.split()])
    assert_close(task.step(state, alone).result["score"], task.step(state, rule(state)).result["score"], 1e-3)


@pytest.mark.parametrize(
    ("env_id", "view"), [(OPF, TightestLinesView), (N1, TightestLinesView), (PRICING, PricingView)]
)
def test_on_generated_grids_the_rule_follows_the_observation_alone(env_id, view, monkeypatch):
    task = make_task(env_id, difficulty="hard")
    rule = baseline(task, "rule")
    state = start(task)
    action, seen = rule(state), task.observe(state)
    monkeypatch.setattr(view, "observe", lambda *_: seen)
    assert np.array_equal(rule(state[::-1]), action)


def test_the_observation_of_economic_dispatch_is_enough_for_its_rule():
    task = make_task(ED, difficulty="hard")
    state = start(task)
    load, width, price = np.split(task.observe(state).astype(float), [1, 61], axis=1)
    width += 1
    is_cheaper = price[:, None, :] < price[:, :, None]
    wanted = (load / 4 + 0.5) * width.sum(axis=1, keepdims=True)
    filled = (wanted - (is_cheaper * width[:, None]).sum(axis=2)).clip(0, width)
    fleet = state.snapshot.fleet
    added_mw = filled.reshape(-1, 20, 3).sum(axis=2) * fleet.range_mw.sum(axis=1, keepdims=True) / 60
    output_mw = task.answer_for(state, baseline(task, "rule")(state))
    assert_close(pick(output_mw - fleet.pmin_mw, state.order), added_mw, 0.01)


def test_the_rule_sees_the_forecast_and_not_the_coming_loads():
    task = make_task(RAMPING, difficulty="hard", forecast_noise=0.05)
    rule = baseline(task, "rule")
    state = start(task)
    day = state.day
    later = np.where(np.arange(24) > 0, 1.3, 1.0)
    forecasts_mw = day.seen_load_mw * later[:, None]  # those that later periods will bring
    hidden = replace(day, load_mw=day.load_mw * later, seen_load_mw=forecasts_mw, optimal_mw=day.optimal_mw * np.nan)
    assert np.array_equal(rule(replace(state, day=hidden)), rule(state))
    assert not np.allclose(rule(replace(state, day=replace(day, seen_load_mw=day.seen_load_mw * later))), rule(state))


@pytest.mark.parametrize("env_id", TASKS)
def test_constant_is_one_action_for_every_split_and_beats_random(env_id, monkeypatch):
    actions = []
    for split in ("train", "val", "test"):
        monkeypatch.setattr(tuning, "_tuned_by_options", {})  # so that each split tunes its own
        task = make_task(env_id, split=split)
        actions += list(baseline(task, "constant")(start(task, 3)))
    assert (np.array(actions) == actions[0]).all()
    assert score(env_id, "constant") > score(env_id, "random")


@pytest.mark.parametrize(
    ("env_id", "options", "figure"), [(ED, {}, 0.989), (OPF, {"case": "case118_ieee"}, 0.858), (RAMPING, {}, 0.906)]
)
def test_constant_keeps_its_score(env_id, options, figure):
    assert score(env_id, "constant", 1000, **options) >= figure - 0.02


class Tuning(Exception):
    """Carries the episodes that a search was about to play."""


def tuning_episodes(monkeypatch, task, name="constant"):
    def stop(task, act, episodes):
        raise Tuning(task, episodes)

    monkeypatch.setattr(tuning, "_tuned_by_options", {})
    monkeypatch.setattr(tuning, "_objective", stop)
    with pytest.raises(Tuning) as stopped:
        baseline(task, name)
    return described(*stopped.value.args)


def described(task, episodes):
    return {repr(task.describe(each)) for each in episodes.split()}


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize(
    ("env_id", "name", "options"),
    [*[(env_id, "constant", {}) for env_id in TASKS], (OPF, "constant", {"case": "case5_pjm"}), (RAMPING, "rule", {})],
)
def test_tuning_plays_only_training_episodes(env_id, name, options, split, monkeypatch):
    task = make_task(env_id, split=split, **options)
    played = tuning_episodes(monkeypatch, task, name)
    training = make_task(env_id, split="train", **options)
    assert played == described(training, start(training, len(played)))
    assert not played & described(task, start(task, len(played)))


@pytest.mark.parametrize(
    ("env_id", "options"), [("EmergencyOps", {"scenario": "task_easy"}), ("UnitCommitment", {"tasks": FIXED_DAYS_FILE})]
)
def test_tuning_never_plays_a_fixed_set_that_every_split_shares(env_id, options, monkeypatch):
    task = make_task(env_id, split="test", **options)
    assert not tuning_episodes(monkeypatch, task) & described(task, start(task, min(task.most_episodes, 50)))
