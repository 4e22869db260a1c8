"""EconomicDispatch and DCOPF: their rubrics, their instances and their references."""

import json

import gymnasium
import numpy as np
import pytest

import gridzoo
from gridzoo.data.cases.loading import BUNDLED_CASES
from gridzoo.registry import TASKS
from gridzoo.solvers import lp
from tests.helpers import CHECKS, assert_close, edited_case, instances, refused
from tests.referees import instance_flows, instance_opf

ED, OPF = "gridzoo/EconomicDispatch-v0", "gridzoo/DCOPF-v0"
GRADED = [row for row in map(json.loads, (CHECKS / "graded_answers.jsonl").open()) if row["env"] in TASKS]
TRIANGLE = {
    "n_buses": 3,
    "lines": [
        {"from_bus": 0, "to_bus": 1, "reactance": 0.1, "limit_mw": None},
        {"from_bus": 0, "to_bus": 2, "reactance": 0.1, "limit_mw": 80},
        {"from_bus": 1, "to_bus": 2, "reactance": 0.1, "limit_mw": None},
    ],
    "generators": [
        {"bus": 0, "cost_per_mwh": 10, "p_min_mw": 0, "p_max_mw": 200},
        {"bus": 1, "cost_per_mwh": 30, "p_min_mw": 0, "p_max_mw": 200},
    ],
    "loads_mw": [0, 0, 150],
}


@pytest.mark.parametrize("row", GRADED, ids=lambda row: row["env"])
def test_scores_match_the_published_rubrics(row):
    problem = gridzoo.make_problem(row["env"], instance=row["instance"])
    assert problem.instance == row["instance"]
    for answer in row["answers"]:
        assert problem.grade(answer["reply"]).score == pytest.approx(answer["score"], abs=1e-5)


@pytest.mark.parametrize(
    ("dispatch_mw", "score", "reason"),
    [
        ([90, 60], 1, "Feasible, and 0.00%"),
        ([91.5, 58.5], 0.5 + 0.5 * np.exp(-5 * 30 / 2700), "1.11%"),  # 80.5 MW: the tolerance is inclusive, and no gain
        ([91.6, 58.4], 0.1, "overloaded by 0.53 MW"),
        ([89.5, 60], 0.5 + 0.5 * np.exp(-5 * 25 / 2700), "0.93%"),  # the shortfall costs 2 x 30 $/MWh
        ([60, 90], 0.4 + 0.5 * np.exp(-5 * 600 / 2700), "22.22%"),  # 70 MW is under 90% of the limit
        ([0, 0], 0.1, "misses the load by 150.00 MW"),
    ],
)
def test_the_dcopf_rubric_by_hand(dispatch_mw, score, reason):
    verdict = gridzoo.make_problem(OPF, instance=TRIANGLE).grade(json.dumps({"dispatch_mw": dispatch_mw}))
    assert verdict.score == pytest.approx(score)
    assert reason in verdict.reason


def test_segments_and_fixed_costs_by_hand():
    steps = [{"up_to_mw": 50, "cost": 10}, {"up_to_mw": 100, "cost": 40}]
    units = [
        {"name": "coal", "cost": 10, "p_min": 10, "p_max": 100, "segments": steps},
        {"name": "gas", "cost": 20, "p_min": 0, "p_max": 60, "fixed_cost": 100},
    ]
    problem = gridzoo.make_problem(ED, instance={"units": units, "load_mw": 120})
    assert json.loads(problem.reference_reply) == {"coal": 60, "gas": 60}
    assert problem.grade('{"coal": 100, "gas": 20}').parts["optimality"] == pytest.approx(2200 / 3000)
    assert "up_to_mw" in problem.prompt


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
def test_the_dcopf_reference_is_the_optimum_of_a_separate_lp(difficulty):
    costs = gridzoo.evaluate(OPF, "reference", episodes=150, difficulty=difficulty).results["total_cost"]
    expected = [instance_opf(instance).fun for instance in instances(OPF, 150, difficulty=difficulty)]
    np.testing.assert_allclose(costs, expected, rtol=1e-8)


@pytest.mark.parametrize("difficulty", ["medium", "hard"])
def test_the_economic_dispatch_reference_is_the_merit_order(difficulty):
    costs = gridzoo.evaluate(ED, "reference", episodes=100, difficulty=difficulty).results["total_cost"]
    for cost, instance in zip(costs, instances(ED, 100, difficulty=difficulty), strict=True):
        missing_mw, expected, blocks = instance["load_mw"], 0, []
        for unit in instance["units"]:
            missing_mw, expected, start_mw = (
                missing_mw - unit["p_min"],
                expected + unit["cost"] * unit["p_min"],
                unit["p_min"],
            )
            for segment in unit.get("segments", [{"up_to_mw": unit["p_max"], "cost": unit["cost"]}]):
                blocks.append((segment["cost"], segment["up_to_mw"] - start_mw))
                start_mw = segment["up_to_mw"]
        for price, width_mw in sorted(blocks):
            expected, missing_mw = expected + price * min(width_mw, missing_mw), max(missing_mw - width_mw, 0)
        assert cost == pytest.approx(expected)


def test_medium_dcopf_instances_are_as_described():
    overloaded = []
    for instance in instances(OPF, 2000):
        units, loads_mw = instance["generators"], np.array(instance["loads_mw"])
        assert 4 <= instance["n_buses"] <= 8 and np.count_nonzero(loads_mw) == 2 * instance["n_buses"] // 3
        assert 2 <= len({unit["bus"] for unit in units}) == len(units) <= 4
        assert 1.29 < sum(unit["p_max_mw"] for unit in units) / loads_mw.sum() < 2.01
        dispatch_mw = np.array([unit["p_min_mw"] for unit in units])
        for index in np.argsort([unit["cost_per_mwh"] for unit in units]):
            dispatch_mw[index] = min(units[index]["p_max_mw"], dispatch_mw[index] + loads_mw.sum() - dispatch_mw.sum())
        limits_mw = np.array([line["limit_mw"] for line in instance["lines"]])
        overloaded.append((np.abs(instance_flows(instance, dispatch_mw)) > limits_mw + 0.5).any())
    assert np.mean(overloaded) == pytest.approx(0.46, abs=0.06)
    assert (gridzoo.evaluate(OPF, "merit-order", episodes=2000).results["feasible"] != overloaded).all()


@pytest.mark.parametrize(("env_id", "baseline"), [(ED, "proportional"), (OPF, "proportional"), (OPF, "merit-order")])
def test_on_hard_naive_baselines_always_fail_or_overpay(env_id, baseline):
    results = gridzoo.evaluate(env_id, baseline, difficulty="hard").results
    assert (~results["feasible"] | (results["gap"] >= 0.03)).all()


def test_generated_instances_seldom_fall_back():
    before = lp.EngineCounts(**vars(lp.counts))
    for env_id in TASKS:
        gymnasium.make_vec(env_id, 4000).reset(seed=0)
    assert lp.counts.fallbacks - before.fallbacks < (lp.counts.problems - before.problems) / 1000


@pytest.mark.parametrize("env_id", [ED, OPF])
@pytest.mark.parametrize(
    "case",
    [
        *BUNDLED_CASES,
        *(
            CHECKS / "cases" / f"{name}.m"
            for name in ("islands", "phase_shift", "angle_limit", "piecewise", "unit_off")
        ),
    ],
    ids=str,
)
def test_any_case_plays_at_every_difficulty_with_one_space(env_id, case):
    spaces = []
    for difficulty in ("easy", "medium", "hard"):
        if (env_id, difficulty) == (OPF, "hard") and str(case).endswith("islands.m"):  # one unit serves all its load
            with refused("cannot be played on hard"):
                gymnasium.make(env_id, case=case, difficulty=difficulty)
            continue
        assert_close(gridzoo.evaluate(env_id, "reference", episodes=50, case=case, difficulty=difficulty).scores, 1)
        spaces.append(gymnasium.make(env_id, case=case, difficulty=difficulty).observation_space)
        problem = gridzoo.make_problem(env_id, seed=0, case=case, difficulty=difficulty)
        assert gridzoo.make_problem(env_id, instance=problem.instance).grade(problem.reference_reply).score > 1 - 1e-7
    assert all(space == spaces[0] for space in spaces)


def test_a_case_episode_costs_what_solve_dcopf_says():
    network = gridzoo.load_case("case118_ieee")
    loads_mw = [each["loads_mw"] for each in instances(OPF, 20, case=network, difficulty="easy")]
    costs = gridzoo.evaluate(OPF, "reference", episodes=20, case=network, difficulty="easy").results["total_cost"]
    np.testing.assert_allclose(costs, gridzoo.solve_dcopf(network, loads_mw).cost, rtol=1e-8)


def test_a_case_with_no_feasible_hour_names_the_filter(tmp_path):
    with refused("200 attempts .* 'a feasible dispatch exists'"):
        gymnasium.make(OPF, case=edited_case(tmp_path, ("\t150\t", "\t5000\t"))).reset()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"loads_mw": [0, 150]}, "2 values for 3 buses"),
        ({"loads_mw": [0, 0, float("nan")]}, "loads_mw.2"),
        ({"load_mw": 1}, "did you mean 'loads_mw'"),
        ({"generators": []}, "generators"),
        ({"generators": [{"bus": 3, "cost_per_mwh": 1, "p_min_mw": 0, "p_max_mw": 200}]}, "no bus 3"),
        ({"generators": [{"bus": 2, "cost_per_mwh": 1, "p_min_mw": 300, "p_max_mw": 200}]}, "minimum output above"),
        ({"lines": [{"from_bus": 0, "to_bus": 2, "reactance": 0, "limit_mw": 1}]}, "zero reactance"),
    ],
)
def test_a_faulty_instance_is_refused_by_name(change, cause):
    with refused(cause):
        gridzoo.make_problem(OPF, instance=TRIANGLE | change)


def test_an_instance_too_large_for_the_spaces_is_refused_but_works_as_text():
    instance = TRIANGLE | {"generators": TRIANGLE["generators"] * 3}
    with refused("does not fit"):
        gymnasium.make(OPF).reset(options={"instance": instance})
    assert gridzoo.make_problem(OPF, instance=instance).grade(
        '{"dispatch_mw": [30, 20, 30, 20, 30, 20]}'
    ).score == pytest.approx(1)


def test_a_small_given_instance_plays():
    env = gymnasium.make(OPF).unwrapped
    assert env.reset(options={"instance": TRIANGLE})[0] in env.observation_space
    assert env.step(env.baseline_action("reference"))[4]["total_cost"] == pytest.approx(2700)


@pytest.mark.parametrize("env_id", [OPF, "gridzoo/N1Security-v0", "gridzoo/NodalPricing-v0"])
def test_one_bus_with_no_lines_plays(env_id):
    env = gymnasium.make(env_id).unwrapped
    env.reset(
        options={"instance": {"n_buses": 1, "lines": [], "generators": TRIANGLE["generators"][:1], "loads_mw": [50]}}
    )
    assert env.step(env.baseline_action("reference"))[4]["score"] == 1


def test_an_instance_of_another_grid_is_refused_on_a_case():
    with refused("does not fit this environment's case"):
        gymnasium.make(OPF, case="case118_ieee").reset(options={"instance": TRIANGLE})
