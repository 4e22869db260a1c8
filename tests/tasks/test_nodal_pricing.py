"""NodalPricing: the truth three ways, the filters, the shares and the rubric's check values."""

import json
from dataclasses import replace
from itertools import combinations

import gymnasium
import numpy as np
import pytest
from scipy.linalg import lu
from scipy.optimize import linprog

import gridzoo
from gridzoo.grid.fleet import Fleet
from gridzoo.registry import make_task
from gridzoo.tasks.nodal_pricing.dynamics import prices_from_choice
from gridzoo.tasks.nodal_pricing.text import BINDING, CONGESTION, LMP, MU
from gridzoo.tasks.single_period.snapshot import Snapshot
from tests.helpers import CHECKS, assert_close, instances, pglib_file, refused
from tests.referees import instance_costs, instance_matrices, instance_opf

ENV = "gridzoo/NodalPricing-v0"
TRIANGLE = {
    "n_buses": 3,
    "lines": [
        {"from_bus": 0, "to_bus": 1, "reactance": 0.1, "limit_mw": None},
        {"from_bus": 1, "to_bus": 2, "reactance": 0.1, "limit_mw": None},
        {"from_bus": 0, "to_bus": 2, "reactance": 0.1, "limit_mw": 50},
    ],
    "generators": [
        {"bus": 0, "cost_per_mwh": 20, "p_min_mw": 0, "p_max_mw": 200},
        {"bus": 2, "cost_per_mwh": 50, "p_min_mw": 0, "p_max_mw": 200},
    ],
    "loads_mw": [0, 30, 90],
}


def reply(lmp, mu, binding=None, congestion=None):
    lmp, mu = np.array(lmp, dtype=float), np.array(mu, dtype=float)
    binding = np.flatnonzero(mu).tolist() if binding is None else binding
    congestion = lmp - lmp[0] if congestion is None else np.array(congestion)
    return json.dumps({LMP: lmp.tolist(), CONGESTION: congestion.tolist(), BINDING: binding, MU: mu.tolist()})


def ptdf_of(instance):
    flow, laplacian, _ = instance_matrices(instance)
    return np.pad(flow[:, 1:] @ np.linalg.inv(laplacian[1:, 1:]), [(0, 0), (1, 0)])


@pytest.fixture(scope="module")
def solved():
    """2,000 instances, each with gridzoo's prices and shadow prices before any rounding."""
    envs = gymnasium.make_vec(ENV, 2000, split="test")
    envs.reset(seed=0)
    truth = envs._slots.state.priced.truth
    return [
        (each, truth.lmp[row, : each["n_buses"]], truth.mu[row, : len(each["lines"])])
        for row, each in enumerate(envs.instance)
    ]


def test_the_triangle_by_hand():
    problem = gridzoo.make_problem(ENV, instance=TRIANGLE)
    assert json.loads(problem.reference_reply) == json.loads(reply([20, 35, 50], [0, 0, 45]))
    env = gymnasium.make(ENV).unwrapped
    env.reset(options={"instance": TRIANGLE})
    assert env.step(env.baseline_action("cheapest-relief"))[4]["score"] == 1


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        (reply([20, 35, 50], [0, 0, 45]), 1),
        (reply([25, 40, 55], [0, 0, 45]), 0.55 + 0.45 / 2),  # 5 $/MWh off halves the price part
        (reply([20, 30, 40], [0, 0, 30]), 0.4 + 0.45 / 2 + 0.15 * np.exp(-5 / 3)),
        (reply([20, 40, 30], [30, 0, 0]), 0.25),  # a consistent but wrong story
        (reply([0, 0, 0], [0, 0, 0]), 0.25),
        (reply([20, 35, 50], [45, 0, 0]), 0.2125),  # the right prices with the wrong line
        (reply([20, 35, 50], [45, 45, 0]), 0.25),  # or with the rest of its loop, which is consistent
        (reply([20, 35, 50], [0, 0, -45]), 0.2125),  # a flipped shadow price
        (reply([20, 5, -10], [0, 0, -45]), 0.4 + 0.45 * 2**-6 + 0.15 * np.exp(-10)),  # all signs flipped, consistently
        (reply([20, 35, 50], [0, 0, 45], congestion=[-30, -15, 0]), 0.175),  # another reference bus
        (reply([20, 35, 50], [0, 0, 45], binding=[0, 1, 2]), 0.2125),  # every line named
        (reply([20, 35, 50], [1e-6, 1e-6, 45], binding=[0, 1, 2]), 0.2125),
        (reply([20, 35, 50], [0.01, 0.01, 45]), 0.3),  # tiny shadow prices as a hedge
        (reply([20, 35, 50], [0.01, 0, 45], binding=[2]), 0.2125),
        (reply([20, 35, 50], [0, 0, 45], binding=[2, 2]), 0),
        (reply([20, 35, 50], [0, 0, 45], binding=[3]), 0),
        (reply([20, 35, 50], [0, 0, 45], binding=[-1]), 0),
        (reply([20, 35, 50], [0, 0, 45], binding=[10**400]), 0),
        (reply([20, 35, 50], [0, 0, 45], binding=[[2]]), 0),
        (reply([20, 35, 50], [0, 0, 45], binding=[True]), 0),
        (reply([20, 35, 50], [0, 45]), 0),
        (reply([20, 35, 50, 50], [0, 0, 45]), 0),
        (reply([20, 35, 50], [0, np.nan, 45], binding=[2]), 0),
    ],
)
def test_the_rubric_by_hand(answer, score):
    assert gridzoo.make_problem(ENV, instance=TRIANGLE).grade(answer).score == pytest.approx(score, abs=3e-4)


def test_all_zeros_score_about_055_when_nothing_binds():
    problem = gridzoo.make_problem(ENV, instance=TRIANGLE | {"loads_mw": [0, 10, 20]})
    assert problem.grade(reply([0, 0, 0], [0, 0, 0])).score == pytest.approx(0.55 + 0.45 * 2**-4, abs=1e-4)


def test_hedging_on_every_line_scores_below_the_honest_uniform_price(solved):
    scores = []
    for instance, lmp, _ in solved[:200]:
        hedge = np.full(len(instance["lines"]), 0.01)
        verdict = gridzoo.make_problem(ENV, instance=instance).grade(reply(lmp[0] - ptdf_of(instance).T @ hedge, hedge))
        assert verdict.parts["consistency"] == 1
        scores.append(verdict.score)
    assert np.mean(scores) < gridzoo.evaluate(ENV, "uniform-price", episodes=200).mean_score - 0.1


@pytest.mark.parametrize(("name", "mean"), [("uniform-price", 0.41), ("band-clipped", 0.66), ("cheapest-relief", 0.73)])
def test_the_baselines_check_values(name, mean):
    report = gridzoo.evaluate(ENV, name, episodes=2000)
    assert report.mean_score == pytest.approx(mean, abs=0.04)
    assert report.by_class["uncongested"]["mean"] == 1
    if name == "band-clipped":
        assert np.isin(report.scores, [1, 0.2125]).mean() > 0.995


def test_the_truth_in_angles_in_shift_factors_and_by_the_rent(solved):
    for instance, lmp, mu in solved[:1000]:
        in_angles, size, loads_mw = instance_opf(instance), len(mu), np.array(instance["loads_mw"])
        assert_close(in_angles.eqlin.marginals, lmp)
        assert_close(in_angles.ineqlin.marginals[size:] - in_angles.ineqlin.marginals[:size], mu)

        ptdf, units, limit_mw = (
            ptdf_of(instance),
            instance["generators"],
            np.array([each["limit_mw"] for each in instance["lines"]]),
        )
        buses = [unit["bus"] for unit in units]
        in_factors = linprog(
            [unit["cost_per_mwh"] for unit in units],
            A_ub=np.vstack([ptdf[:, buses], -ptdf[:, buses]]),
            b_ub=np.concatenate([limit_mw + ptdf @ loads_mw, limit_mw - ptdf @ loads_mw]),
            A_eq=[[1] * len(units)],
            b_eq=[loads_mw.sum()],
            bounds=[(unit["p_min_mw"], unit["p_max_mw"]) for unit in units],
        )
        shadow = in_factors.ineqlin.marginals[size:] - in_factors.ineqlin.marginals[:size]
        assert_close(in_factors.eqlin.marginals[0] - ptdf.T @ shadow, lmp)
        assert_close(lmp @ loads_mw - lmp[buses] @ in_factors.x, np.abs(mu) @ limit_mw, 1e-4)


def test_half_a_megawatt_at_any_bus_changes_cost_by_its_price(solved):
    for instance, lmp, _ in solved[:1000]:
        nudges_mw = 0.5 * np.vstack([np.zeros(len(lmp)), np.eye(len(lmp)), -np.eye(len(lmp))])
        costs = instance_costs(instance, instance["loads_mw"] + nudges_mw)
        assert_close(costs[1:] - costs[0], (nudges_mw @ lmp)[1:], 1e-4)


def test_no_other_set_of_as_few_lines_explains_the_prices(solved):
    for instance, lmp, mu in solved[:300]:
        ptdf, binding = ptdf_of(instance), tuple(np.flatnonzero(mu))
        assert np.abs(lmp).max() <= 2000 and (np.abs(mu[list(binding)]) >= 0.5).all()
        for lines in combinations(range(len(mu)), len(binding)):
            factors = ptdf[list(lines)].T
            explains = np.abs(factors @ np.linalg.lstsq(factors, lmp[0] - lmp)[0] + lmp - lmp[0]).max() < 1e-7
            assert explains == (lines == binding)


def test_the_shares(solved):
    counts, outside = np.array([np.count_nonzero(mu) for _, _, mu in solved]), []
    for instance, lmp, _ in solved:
        offers = np.sort([unit["cost_per_mwh"] for unit in instance["generators"]])
        assert np.diff(offers).min() >= 1 - 1e-9 and 3 <= len(offers) <= 5 and 4 <= instance["n_buses"] <= 10
        assert not np.mod([*instance["loads_mw"], *(line["limit_mw"] for line in instance["lines"])], 1).any()
        outside.append(lmp.min() < offers[0] - 0.01 or lmp.max() > offers[-1] + 0.01)
    assert_close([np.mean(counts > 0), np.mean(counts > 1), np.mean(outside)], [0.76, 0.28, 0.44], 0.06)
    assert min(lmp.min() for _, lmp, _ in solved) < 0
    assert gridzoo.evaluate(ENV, "reference", episodes=2000).by_class["out of range"]["share"] == np.mean(outside)


def test_on_hard_the_naive_baselines_never_find_the_binding_lines():
    for name in ("uniform-price", "cheapest-relief"):
        assert gridzoo.evaluate(ENV, name, difficulty="hard").results["binding_set"].max() <= 0.5


def test_on_a_case_the_truth_is_the_dual_of_a_separate_lp():
    for seed, instance in enumerate(instances(ENV, 5, case="case118_ieee")):
        problem = gridzoo.make_problem(ENV, seed=seed, split="test", case="case118_ieee")
        assert_close(json.loads(problem.reference_reply)[LMP], instance_opf(instance).eqlin.marginals, 0.0051)


@pytest.mark.parametrize("n_lines", [3, 23, 24, 40, 400])
def test_many_votes_give_the_prices_of_the_longest_list_that_determines_them(n_lines):
    network, rng = gridzoo.load_case("case300_ieee"), np.random.default_rng(n_lines)
    bus, price = rng.permutation(300)[None, :120], rng.uniform(10, 90, (1, 120))
    bus[0, 110] = bus[0, 0]
    fleet = Fleet.at_flat_prices(bus, price > 0, 0 * price, price, price)
    factors = network.ptdf[:, bus[0]]
    lines = lu(factors[:, 1:41] - factors[:, :1], p_indices=True)[0].argsort()[:n_lines]  # the first 40 are independent

    def system(size):
        return np.column_stack([np.ones(size), -factors[lines[: size - 1], :size].T])

    size = min(n_lines + 1, 110)
    while rank := next((k for k in range(size) if np.linalg.matrix_rank(system(size)[:, : k + 1], 1e-9) <= k), 0):
        size = rank
    line_votes = np.full((1, network.n_lines), -1.0)
    line_votes[0, lines] = np.linspace(1, 0.1, n_lines)
    snapshot = Snapshot.on(network, fleet, network.load_mw[None])
    answer = prices_from_choice(snapshot, line_votes, np.linspace(1, -1, 120)[None])
    assert size > min(n_lines, 40)
    assert np.flatnonzero(answer.binding).tolist() == sorted(lines[: size - 1])
    np.testing.assert_allclose(
        answer.mu[0, lines[: size - 1]], np.linalg.solve(system(size), price[0, :size])[1:], 1e-6
    )


def test_an_instance_without_one_right_answer_is_refused():
    with refused("each price holds"):  # the line is 0.1 MW from its limit
        gridzoo.make_problem(ENV, instance=TRIANGLE | {"loads_mw": [0, 29.7, 60]})
    with refused("no other set of lines"):
        gridzoo.make_problem(
            ENV, instance=TRIANGLE | {"lines": [*TRIANGLE["lines"], TRIANGLE["lines"][2] | {"limit_mw": 30}]}
        )
    with refused("connected network"):
        gymnasium.make(ENV, case=CHECKS / "cases" / "islands.m")


@pytest.mark.parametrize("case", ["case118_ieee", "case300_ieee"])  # the second has a negative reactance
def test_a_large_networks_few_rows_of_factors_give_what_the_whole_ptdf_gives(case, monkeypatch):
    def outcomes():
        task = make_task(ENV, case=case)
        priced, filters = task._propose(task.episode_draws(range(150)))
        state = task._start(priced[np.flatnonzero(filters["a feasible dispatch exists"])])
        votes = np.random.default_rng(0).uniform(-1, 1, (len(state), *task.action_space.shape))
        actions = votes.round(1), -np.abs(votes), task.baselines["reference"](state)
        return filters, [task.answer_for(state, action) for action in actions]

    filters, answers = outcomes()
    monkeypatch.setattr("gridzoo.grid.network._MAX_PTDF_ENTRIES", 500)
    filters_by_rows, answers_by_rows = outcomes()
    np.testing.assert_equal(filters_by_rows, filters)
    assert 0 < filters["each price holds for 0.5 MW more or less load"].sum() < 150
    for by_rows, whole in zip(answers_by_rows, answers, strict=True):
        assert (by_rows.mu == whole.mu).all()
        np.testing.assert_allclose(by_rows.lmp, whole.lmp, rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("max_entries", [1, 10**6])
@pytest.mark.parametrize(("limit_mw", "passes"), [(30.1, False), (31, True)])
def test_a_line_that_half_a_mw_would_fill_is_seen_on_any_network(limit_mw, passes, max_entries, monkeypatch):
    monkeypatch.setattr("gridzoo.grid.network._MAX_PTDF_ENTRIES", max_entries)
    network = gridzoo.load_case(CHECKS / "cases" / "plain.m").with_unit_limits([0, 0], [200, 0])
    network = replace(
        network, reactance_pu=np.ones(3), flow_min_mw=np.full(3, -limit_mw), flow_max_mw=np.full(3, limit_mw)
    )
    # Two thirds of 45 MW take the direct line.
    snapshot = Snapshot.on(network, network.fleet[None], np.array([[0, 0, 45.0]]))
    filters = make_task(ENV)._solved(snapshot, "auto")[1]
    assert filters["each price holds for 0.5 MW more or less load"].tolist() == [passes]


def test_a_large_network_is_priced_without_its_whole_ptdf(monkeypatch):
    monkeypatch.delattr("gridzoo.grid.power_flow.PowerFlow.ptdf")
    env = gymnasium.make(ENV, case=pglib_file("case2000_goc"))
    env.reset(seed=0)
    assert env.step(env.unwrapped.baseline_action("reference"))[4]["score"] == 1
