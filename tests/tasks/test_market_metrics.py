"""The market's metrics, its search for better bids and GenCoBidding's score, on games worked by hand."""

from dataclasses import replace

import numpy as np
import pytest

import gridzoo
from gridzoo import gencos_v0
from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.registry import make_task
from gridzoo.tasks.episode import play
from gridzoo.tasks.market.bidding import ProfitBenchmarks
from gridzoo.tasks.market.search import Outlook, best_response
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import baseline
from tests.helpers import assert_close
from tests.tasks.test_market import one_bus_market


def metrics(policy, options, episodes=20):
    return gridzoo.evaluate("GenCoMarket", policy, episodes, **options)


def test_symmetric_price_competition_by_hand():
    # Either firm can serve all 60 MW. At a common price p, they share (p - 20) x 60 x 24, and an undercut takes it all.
    options = one_bus_market([20, 20], [100, 100], 60)
    for name, joint_profit, collusion in (("truthful", 0, 0), ("mid-markup", 28_800, 0.5), ("max-markup", 57_600, 1)):
        report = metrics(name, options)
        assert_close([report.joint_profit, report.collusion_index, report.welfare_ratio], [joint_profit, collusion, 1])
        assert report.exploitability == pytest.approx(joint_profit, rel=2e-4, abs=1e-6)
        assert report.hhi == pytest.approx(5000, abs=30) and report.pure_equilibrium_share == 1


def test_one_pivotal_firm_by_hand():
    # The small firm gives 40 of the 80 MW. The large one sells the rest at any price, so its best bid is its highest.
    options = one_bus_market([20, 10], [100, 40], 80)
    truthful, highest = metrics("truthful", options), metrics("max-markup", options)
    assert truthful.profit == pytest.approx({"genco_0": 0, "genco_1": 10 * 40 * 24})
    assert truthful.deviation_gain == pytest.approx({"genco_0": 40 * 40 * 24, "genco_1": 0})
    assert (highest.exploitability, highest.collusion_index) == (0, None)  # an equilibrium, and the joint maximum too
    assert_close([highest.joint_profit, highest.equilibrium_profit, highest.maximum_profit], (40 + 50) * 40 * 24)
    assert_close([highest.mean_price, highest.price_volatility, highest.profit_spread], [60, 0, 4800])

    # If only the small firm marks up, the large one serves all at 1,600 $/h, where a planner would pay 1,200.
    report = metrics(lambda observations: np.where(observations[:, :1] < 0.6, [1, 1, 1], -1), options)
    assert_close([report.planner_cost_ratio, report.welfare_ratio, report.hhi], [0.75, 78_400 / 78_800, 10_000])

    bidding = {
        name: gridzoo.evaluate("GenCoBidding", name, 3, firm=0, rivals="truthful", **options)
        for name in ("mid-markup", "max-markup")
    }
    assert_close([each.mean_score for each in bidding.values()], [0.5, 1])
    assert gridzoo.evaluate("GenCoBidding", "truthful", 3, firm=1, rivals="truthful", **options).mean_score == 1


def test_shortages_and_ramps_are_reported(few_turns):
    report = metrics("truthful", one_bus_market([20], [100], 110))
    assert_close([report.shortage_profit, report.shed_mwh, report.overload_mw], [980 * 100 * 24, 240, 0])
    assert (
        metrics("truthful", {"ramp_rate_fraction": 0.02}, 3).ramp_bound_share
        > 0.05
        > metrics("truthful", {}, 3).ramp_bound_share
    )


def test_the_search_is_at_least_as_good_as_a_fine_random_one():
    market, rng = gencos_v0.market(), np.random.default_rng(0)
    period, bids = market.reset(range(60)).trading_period(), rng.uniform(-1, 1, (60, 5, 3))
    for firm in range(5):
        candidates, searched, sampled = rng.uniform(-1, 1, (60, 1000, 3)), bids.copy(), bids.copy()
        outlook = Outlook(period, bids, firm)
        searched[:, [firm]] = best_response(outlook)
        sampled[:, firm] = candidates[np.arange(60), outlook.best_of(candidates[:, :, None])]
        assert period.profit(searched)[:, firm].sum() >= 0.998 * period.profit(sampled)[:, firm].sum()


def test_under_tight_ramps_the_reference_still_beats_every_fixed_strategy():
    names, options = ["truthful", "mid-markup", "max-markup", "reference"], {"ramp_rate_fraction": 0.05, "firm": 4}
    *fixed, reference = compare("GenCoBidding", names, 6, 0, options)
    assert_close(reference.scores, 1)
    assert all((each.results["profit"] <= reference.results["profit"] + 1e-3).all() for each in fixed)


def test_the_unclipped_score_by_hand():
    benchmarks = ProfitBenchmarks(np.full(6, 100.0), np.array([300, 300, 300, 300, 100, 100.0]), np.full(6, np.nan))
    grades = benchmarks.grades(np.array([0, 200, 300, 350, 90, 110.0]))
    assert_close(grades["score"], [0, 0.5, 1, 1, 0, 1])
    assert_close(grades["unclipped_score"], [-0.5, 0.5, 1, 1.25, 0, 1])
    assert grades["beats_reference"].tolist() == [False, False, False, True, False, True]


@pytest.mark.parametrize(("difficulty", "least"), [("easy", 0.92), ("medium", 0.99), ("hard", 0.97)])
def test_the_bidding_rule_scores_well_on_val(difficulty, least):
    report = gridzoo.evaluate("GenCoBidding", "rule", 16, split="val", difficulty=difficulty)
    assert report.mean_score >= least
    assert report.measures["beats_reference"] == (report.results["unclipped_score"] > 1).mean()


def test_the_bidding_rule_sees_neither_the_true_load_nor_its_rivals_bids():
    task = make_task("GenCoBidding", split="val")
    rule = baseline(task, "rule")
    moves = list(play(task, Memoryless(rule), task.draw(task.episode_draws(range(8)))))
    for period, (before, action, _) in enumerate(moves):
        day = before.market.day
        day = replace(day, level=0 * day.level, forecast=0 * day.forecast)
        day = replace(day, net_forecast=day.net_forecast * (np.arange(48) == period))
        market = replace(before.market, day=day, level=0 * before.market.level)
        assert_close(rule(replace(before, market=market, actions=before.actions + 1)), action, 0)
    assert np.ptp([move.action for move in moves]) > 0.5
