"""Environments on a case: `hard` is congested, and a day keeps its shape."""

from dataclasses import replace

import numpy as np
import pytest

import gridzoo
from gridzoo import gencos_v0
from gridzoo.data.profiles.loading import load_profile
from gridzoo.registry import make_task
from tests.helpers import assert_close, instances, pglib_file, refused
from tests.referees import instance_flows, instance_opf

LOOSE = ["case14_ieee", "case24_ieee_rts", "case57_ieee", "case73_ieee_rts", "case200_activ"]
GRID_TASKS = ["DCOPF", "N1Security", "NodalPricing"]
PEAKS = {"easy": 0.85, "medium": 1.0, "hard": 1.1}


def case_named(name):
    return gridzoo.load_case(pglib_file(name) if name == "case200_activ" else name)


def congested_share(env_id, case):
    options = {"case": case, "difficulty": "hard", "episodes": 200}
    if env_id == "NodalPricing":
        return (gridzoo.evaluate(env_id, "reference", **options).results["binding_count"] > 0).mean()
    return 1 - gridzoo.evaluate(env_id, "merit-order", **options).feasible_share


@pytest.mark.parametrize("env_id", GRID_TASKS)
@pytest.mark.parametrize("name", LOOSE)
def test_hard_is_congested_in_most_hours(env_id, name):
    assert congested_share(env_id, case_named(name)) > 0.55


@pytest.mark.parametrize("env_id", GRID_TASKS)
def test_a_case_with_no_limits_gets_some_on_hard(env_id):
    assert congested_share(env_id, gridzoo.load_case("case57_ieee").with_limits_scaled(np.inf)) > 0.55


def test_a_referee_finds_merit_order_overloaded_and_another_dispatch_feasible():
    overloaded = []
    for instance in instances("gridzoo/DCOPF-v0", 20, case="case57_ieee", difficulty="hard"):
        assert instance_opf(instance).success
        unlimited = instance | {"lines": [line | {"limit_mw": None} for line in instance["lines"]]}
        flow_mw = instance_flows(instance, instance_opf(unlimited).x[: len(instance["generators"])])
        overloaded.append((np.abs(flow_mw) > [line["limit_mw"] + 0.5 for line in instance["lines"]]).any())
    assert np.mean(overloaded) > 0.55


@pytest.mark.parametrize("env_id", GRID_TASKS)
def test_hard_refuses_a_case_with_one_unit(env_id):
    case = gridzoo.load_case("case14_ieee").with_unit_limits(pmax_mw=[400, 0, 0, 0, 0])
    make_task(env_id, case=case)
    with refused("cannot be played on hard"):
        make_task(env_id, case=case, difficulty="hard")


@pytest.mark.parametrize("env_id", GRID_TASKS)
def test_only_train_days_choose_the_changes(env_id):
    profile = load_profile("gb")
    other = replace(profile, demand=np.where(profile.in_split("train"), profile.demand, 0.2))
    case = case_named("case200_activ")
    first, second = (
        make_task(env_id, case=case, difficulty="hard", **options)
        for options in ({}, {"profile": other, "split": "test"})
    )
    assert first.notes() == second.notes()
    assert first.notes()["tightened_lines"] and first.notes()["minimum_scale"] == 0.5
    assert_close(first.snapshots.network.flow_max_mw, second.snapshots.network.flow_max_mw)


@pytest.mark.parametrize("name", ["case5_pjm", "case30_ieee", "case39_epri", "case118_ieee", "case300_ieee"])
def test_a_congested_case_is_left_alone(name):
    task, case = make_task("DCOPF", case=name, difficulty="hard"), gridzoo.load_case(name)
    assert task.notes() == {}
    assert_close(task.snapshots.network.flow_max_mw, 0.85 * case.flow_max_mw)


def test_tightened_lines_are_shown_in_place_of_others():
    case = gridzoo.load_case("case14_ieee")
    is_busy = np.arange(case.n_lines) == 16  # the only line that is shown, and one that no dispatch relieves
    case = replace(
        case, flow_min_mw=np.where(is_busy, -14, case.flow_min_mw), flow_max_mw=np.where(is_busy, 14, case.flow_max_mw)
    )
    for network in (case, "case24_ieee_rts", "case73_ieee_rts"):
        task = make_task("DCOPF", case=network, difficulty="hard")
        shown, tightened = set(task.feature_view._lines), set(task.notes()["tightened_lines"])
        assert len(shown & tightened) == min(len(shown), len(tightened)) > 0
        assert task.observation_space == make_task("DCOPF", case=network).observation_space


@pytest.mark.parametrize("difficulty", PEAKS)
@pytest.mark.parametrize(
    ("env_id", "size"), [("EconomicDispatch", 229), ("DCOPF", 81), ("NodalPricing", 2815), ("N1Security", 81)]
)
def test_high_minimums_change_neither_the_range_of_load_nor_the_spaces(env_id, size, difficulty):
    case, profile = case_named("case200_activ"), load_profile("gb")
    task = make_task(env_id, case=case, difficulty=difficulty)
    assert task.observation_space.shape == (size,)
    load_mw = task.examples(task.draw(task.episode_draws(range(400))))["load_mw"].reshape(400, -1).sum(axis=1)
    wanted = PEAKS[difficulty] * profile.demand[profile.in_split("train")]
    assert_close(
        np.quantile(load_mw / case.load_mw.sum(), [0.05, 0.5, 0.95]), np.quantile(wanted, [0.05, 0.5, 0.95]), 0.04
    )


@pytest.mark.parametrize("difficulty", PEAKS)
def test_a_market_with_high_minimums_plays_the_profiles_own_days(difficulty):
    market = gencos_v0.market(case=case_named("case200_activ"), difficulty=difficulty)
    level = market.reset(range(200)).day.level
    assert_close(level, gencos_v0.market().reset(range(200)).day.level)
    assert market.units.pmin_mw.sum() == 0  # as no unit of a case has to run
