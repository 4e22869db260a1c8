"""Bridges, LODFs, the screen and the secure optimum, against solving again without each line."""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo.data.profiles.loading import load_profile
from gridzoo.grid.limits import OutageLimits
from gridzoo.grid.outages import find_bridges
from gridzoo.registry import make_task
from gridzoo.solvers.problems.security import security_report
from tests.helpers import CHECKS, assert_close, instances, pglib_file, refused
from tests.referees import instance_flows, instance_matrices, instance_opf

ENV = "gridzoo/N1Security-v0"
# Two equal lines of 50 MW. Alone, either may carry 60, so the cheap unit sends 60 MW and not 100.
TWIN_LINES = {
    "n_buses": 2,
    "lines": [{"from_bus": 0, "to_bus": 1, "reactance": 0.1, "limit_mw": 50}] * 2,
    "generators": [
        {"bus": 0, "cost_per_mwh": 10, "p_min_mw": 0, "p_max_mw": 200},
        {"bus": 1, "cost_per_mwh": 30, "p_min_mw": 0, "p_max_mw": 200},
    ],
    "loads_mw": [0, 120],
}


@pytest.fixture(scope="module")
def medium():
    return instances(ENV, 2000)


def limits_mw(instance):
    return np.array([line["limit_mw"] for line in instance["lines"]])


def flows_after_each_outage(instance, dispatch_mw):
    return np.array([instance_flows(instance, dispatch_mw, lost) for lost in range(len(instance["lines"]))])


def secure_cost(instance):
    """One LP with its own bus angles for the intact grid and for each outage."""
    units, n = instance["generators"], instance["n_buses"]
    states = [None, *(set(range(len(instance["lines"]))) - set(instance.get("excluded_outages", ())))]
    balances, flows, limits = [], [], []
    for index, lost in enumerate(states):
        flow, laplacian, placement = instance_matrices(instance, lost)
        own_angles = np.eye(len(states))[[index]]
        balances.append(np.hstack([placement, np.kron(own_angles, -laplacian)]))
        flows.append(np.hstack([np.zeros((len(flow), len(units))), np.kron(own_angles, flow)]))
        limits += list(limits_mw(instance) * (1 if lost is None else instance["emergency_factor"]))
    return linprog(
        [unit["cost_per_mwh"] for unit in units] + [0] * n * len(states),
        A_ub=np.vstack([*flows, -np.vstack(flows)]),
        b_ub=limits * 2,
        A_eq=np.vstack(balances),
        b_eq=instance["loads_mw"] * len(states),
        bounds=[(unit["p_min_mw"], unit["p_max_mw"]) for unit in units]
        + ([(0, 0)] + [(None, None)] * (n - 1)) * len(states),
    ).fun


def without(network, line):
    is_lost = np.arange(network.n_lines) == line
    return replace(
        network, reactance_pu=np.where(is_lost, np.inf, network.reactance_pu), shift_mw=network.shift_mw * ~is_lost
    )


def test_bridges_are_the_lines_whose_loss_adds_an_island():
    rng = np.random.default_rng(0)
    ends, closed = rng.integers(7, size=(2, 300, 9)), rng.random((300, 9)) < 0.85  # with loops and parallel lines
    for start, stop, is_closed, found in zip(*ends, closed, find_bridges(7, *ends, closed), strict=True):
        incidence = (np.eye(7)[start] - np.eye(7)[stop]) * is_closed[:, None]
        rank = np.linalg.matrix_rank(incidence)
        assert found.tolist() == [np.linalg.matrix_rank(np.delete(incidence, line, 0)) < rank for line in range(9)]


@pytest.mark.parametrize("name", ["case24_ieee_rts", "case300_ieee"])
def test_the_screen_equals_a_power_flow_without_each_line(name):
    network = gridzoo.load_case(name)
    dispatch_mw = gridzoo.solve_dcopf(network).dispatch_mw
    screen = gridzoo.screen_n1(network, dispatch_mw)
    injection_mw = np.bincount(network.fleet.bus, dispatch_mw, network.n_buses) - network.load_mw
    for lost, flow_mw in zip(screen.outages, screen.post_outage_flow_mw, strict=True):
        assert_close(flow_mw, without(network, lost).flow_mw(injection_mw))
    assert all(without(network, line).island.max() == 1 for line in screen.bridges)
    assert len(screen.outages) + len(screen.bridges) == network.n_lines
    batch = gridzoo.screen_n1(network, [dispatch_mw, dispatch_mw / 2], [network.load_mw, network.load_mw / 2])
    assert_close(batch.post_outage_flow_mw[0], screen.post_outage_flow_mw)


@pytest.mark.parametrize("name", ["case24_ieee_rts", "case118_ieee", "case300_ieee"])
@pytest.mark.parametrize(("factor", "with_intact"), [(1.0, True), (1.3, True), (1.3, False)])
def test_the_search_that_stops_early_finds_each_lines_worst_outage_of_the_full_screen(name, factor, with_intact):
    network, rng = gridzoo.load_case(name), np.random.default_rng(0)
    network = replace(network, flow_min_mw=network.flow_min_mw * rng.uniform(0.3, 1, network.n_lines))
    outputs_mw = rng.uniform(0, 1, (20, network.n_units)) ** 4 * network.fleet.pmax_mw
    loads_mw = np.outer(outputs_mw.sum(axis=1), network.load_mw / network.load_mw.sum())
    screen = gridzoo.screen_n1(network, outputs_mw, loads_mw)
    middle_mw = (network.flow_min_mw + network.flow_max_mw) / 2
    distance_mw = np.abs(screen.post_outage_flow_mw / factor - middle_mw)
    distance_mw[:, np.arange(len(screen.outages)), screen.outages] = 0
    farthest_mw = np.maximum(distance_mw.max(axis=1), with_intact * np.abs(screen.flow_mw - middle_mw))
    limits = OutageLimits(network, factor)
    values_mw, rows = limits.tightest(screen.flow_mw, with_intact)
    np.testing.assert_allclose(np.abs(values_mw - middle_mw), farthest_mw, rtol=0, atol=1e-6)
    assert_close(limits.values(rows, screen.flow_mw), values_mw)

    ample_mw = rng.uniform(0, 0.5, network.n_lines) * network.flow_max_mw
    is_short = farthest_mw > network.flow_max_mw - middle_mw - ample_mw
    quick_mw, quick_rows = limits.tightest(screen.flow_mw, with_intact, ample_mw=ample_mw)
    assert 0 < is_short.mean() < 1
    np.testing.assert_array_equal(quick_rows[is_short], rows[is_short])
    assert (np.abs(quick_mw - middle_mw) <= farthest_mw + 1e-6).all()


def test_the_worst_outage_of_a_case_is_found_whether_or_not_it_overloads_a_line():
    network, rng = gridzoo.load_case("case118_ieee"), np.random.default_rng(0)
    outputs_mw = rng.uniform(0, 1, (40, network.n_units)) * network.fleet.pmax_mw * np.linspace(0.1, 1, 40)[:, None]
    loads_mw = np.outer(outputs_mw.sum(axis=1), network.load_mw / network.load_mw.sum())
    screen = gridzoo.screen_n1(network, outputs_mw, loads_mw)
    shares = np.abs(screen.post_outage_flow_mw) / (1.2 * network.flow_max_mw)
    highest = shares.max(axis=(1, 2))
    assert highest.min() < 0.5 < 1 < highest.max()
    values_mw, outage, line = OutageLimits(network, 1.2).after_outages(screen.flow_mw)
    assert_close(shares[np.arange(40), screen.outages.searchsorted(outage), line], highest)
    assert_close((np.abs(values_mw) / network.flow_max_mw).clip(1), shares.max(axis=1).clip(1))


def test_lodf_flows_and_the_worst_outage_equal_solving_again(medium):
    envs = gymnasium.make_vec(ENV, 1000, split="test")
    envs.reset(seed=0)
    snapshot = envs._slots.state.snapshot
    outputs_mw, lodf = snapshot.proportional_mw(), snapshot.grid.lodf
    flow_mw, info = snapshot.flow_mw(outputs_mw), envs.step(np.zeros((1000, 4)))[4]
    for row, instance in enumerate(medium[:1000]):
        size, limit_mw, dispatch_mw = (
            len(instance["lines"]),
            limits_mw(instance),
            outputs_mw[row, : len(instance["generators"])],
        )
        after_mw = flows_after_each_outage(instance, dispatch_mw)
        assert_close((flow_mw[row] + lodf[row] * flow_mw[row, :, None])[:size, :size], after_mw)
        shares = np.abs(after_mw) / limit_mw
        assert shares[info["worst_outage"][row], info["worst_line"][row]] == pytest.approx(shares.max(), abs=1e-5)
        holds_now = (np.abs(instance_flows(instance, dispatch_mw)) <= limit_mw + 0.5).all()
        assert info["feasibility"][row] == holds_now
        assert info["security"][row] == (holds_now and (np.abs(after_mw) <= 1.2 * limit_mw + 0.5).all())


def test_the_reference_is_the_optimum_of_a_separate_lp(medium):
    costs = gridzoo.evaluate(ENV, "reference", episodes=1000).results["total_cost"]
    np.testing.assert_allclose(costs, list(map(secure_cost, medium[:1000])), rtol=1e-7)


@pytest.mark.parametrize("case", ["case5_pjm", "case30_ieee"])
def test_rows_that_join_only_when_violated_give_the_same_optimum(case):
    report = gridzoo.evaluate(ENV, "reference", episodes=3, case=case, difficulty="easy")
    for cost, instance in zip(
        report.results["total_cost"], instances(ENV, 3, case=case, difficulty="easy"), strict=True
    ):
        assert instance["emergency_factor"] == report.notes["emergency_factor"]
        assert cost == pytest.approx(secure_cost(instance), rel=1e-7)


def test_the_plain_optimum_is_insecure_on_68_percent(medium):
    insecure = []
    for instance in medium:
        assert 3 <= len(instance["generators"]) <= 4
        after_mw = flows_after_each_outage(instance, instance_opf(instance).x[: len(instance["generators"])])
        insecure.append((np.abs(after_mw) > 1.2 * limits_mw(instance) + 0.5).any())
    assert np.mean(insecure) == pytest.approx(0.68, abs=0.06)
    assert (gridzoo.evaluate(ENV, "plain-opf", episodes=2000).results["feasible"] != insecure).mean() > 0.999


def test_on_hard_both_naive_baselines_always_fail():
    assert [gridzoo.evaluate(ENV, name, difficulty="hard").feasible_share for name in ("merit-order", "plain-opf")] == [
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("dispatch_mw", "score", "reason"),
    [
        ([60, 60], 1, "Feasible"),
        ([60.5, 59.5], 0.5 + 0.5 * np.exp(-5 * 10 / 2400), "0.42%"),  # riding the tolerance gains nothing
        ([60, 59.5], 0.5 + 0.5 * np.exp(-5 * 15 / 2400), "0.62%"),
        ([60.6, 59.4], 0.25, "emergency limits"),
        ([100, 20], 0.25, "outage is that of line 1, for line 0"),
        ([120, 0], 0.1, "overloaded"),
    ],
)
def test_the_rubric_by_hand(dispatch_mw, score, reason):
    verdict = gridzoo.make_problem(ENV, instance=TWIN_LINES).grade(json.dumps({"dispatch_mw": dispatch_mw}))
    assert verdict.score == pytest.approx(score)
    assert reason in verdict.reason


def flow_rows(instance, lost):
    """Flows per MW at each bus, and their limits: intact, or after the loss of a line."""
    flow, laplacian, _ = instance_matrices(instance, lost)
    factors = np.pad(flow[:, 1:] @ np.linalg.inv(laplacian[1:, 1:]), [(0, 0), (1, 0)])
    return factors, limits_mw(instance) * (1 if lost is None else instance["emergency_factor"])


def can_secure(units, slopes, base_mw, limit_mw, demand_mw):
    """Whether any dispatch keeps all these rows, which join the LP as they are violated."""
    watched = np.zeros(len(limit_mw), dtype=bool)
    while True:
        result = linprog(
            [unit["cost_per_mwh"] for unit in units],
            A_ub=np.vstack([slopes[watched], -slopes[watched]]),
            b_ub=np.append((limit_mw - base_mw)[watched], (limit_mw + base_mw)[watched]),
            A_eq=np.ones((1, len(units))),
            b_eq=[demand_mw],
            bounds=[(unit["p_min_mw"], unit["p_max_mw"]) for unit in units],
        )
        if not result.success:
            return False
        excess_mw = np.where(watched, 0, np.abs(slopes @ result.x + base_mw) - limit_mw)
        if excess_mw.max() < 1e-6:
            return True
        watched[np.argpartition(excess_mw, -50)[-50:]] = True


@pytest.mark.parametrize(
    ("name", "difficulty", "peak", "n_unsecured"),
    [("case39_epri", "hard", 1.1, 4), ("case118_ieee", "hard", 1.1, 5), ("case30_ieee", "medium", 1.0, 3)],
)
def test_a_case_leaves_out_just_the_outages_that_cannot_be_secured(name, difficulty, peak, n_unsecured):
    case, profile = gridzoo.load_case(name), load_profile("gb")
    task = make_task(ENV, case=name, difficulty=difficulty, split="val")
    state = task.draw(task.episode_draws(range(20)))
    instance = task.describe(state[:1])
    excluded, units = instance["excluded_outages"], instance["generators"]
    assert instance["emergency_factor"] == 1.2
    assert excluded == task.notes()["excluded_outages"] == task.shared_arrays(state)["excluded_outages"].tolist()
    assert excluded == make_task(ENV, case=name, difficulty=difficulty).notes()["excluded_outages"]
    assert f"Lines {excluded} are never lost" in task.statement(instance)
    unsecured = sorted(set(excluded) - set(case.bridges))
    assert len(unsecured) == n_unsecured == len(excluded) - len(case.bridges)

    placement = instance_matrices(instance)[2]
    levels = peak * np.quantile(profile.demand[profile.in_split("train")], [0.99, 0.01])
    design_mw = np.outer(case.load_mw, levels)
    rows = {}
    for lost in [None, *case.outages.tolist()]:
        factors, limit_mw = flow_rows(instance, lost)
        rows[lost] = factors @ placement, -factors @ design_mw, limit_mw
        flow_mw = (state.optimal_mw @ placement.T - state.snapshot.load_mw) @ factors.T
        assert lost in unsecured or (np.abs(flow_mw) <= limit_mw + 1e-4).all()

    def is_securable_with(*more):
        parts = [part for lost, part in rows.items() if lost not in unsecured or lost in more]
        slopes, base_mw, limit_mw = map(np.concatenate, zip(*parts, strict=True))
        return all(can_secure(units, slopes, base_mw[:, k], limit_mw, design_mw[:, k].sum()) for k in (0, 1))

    assert is_securable_with()
    assert not any(map(is_securable_with, unsecured))


def test_the_option_sets_the_factor_and_a_looser_one_leaves_out_only_bridges():
    notes = make_task(ENV, case="case118_ieee", emergency_factor=3).notes()
    assert notes == {"emergency_factor": 3, "excluded_outages": gridzoo.load_case("case118_ieee").bridges.tolist()}


def test_a_given_instance_keeps_its_own_excluded_outages():
    env = gymnasium.make(ENV, case="case30_ieee").unwrapped
    env.reset(seed=0)
    drawn, bridges = env.instance, gridzoo.load_case("case30_ieee").bridges.tolist()
    assert set(drawn["excluded_outages"]) > set(bridges)
    for given in (drawn, drawn | {"emergency_factor": 2.0, "excluded_outages": bridges}):
        env.reset(options={"instance": given})
        assert env.instance == given
    for lines, fault in (([0], "must hold the lines whose loss splits"), ([*bridges, 41], "run from 0 to 40")):
        with refused(fault):
            env.reset(options={"instance": drawn | {"excluded_outages": lines}})


@pytest.mark.parametrize(("excluded", "cheap_mw"), [([], 60), ([0], 60), ([0, 1], 100)])
def test_an_excluded_outage_is_not_graded(excluded, cheap_mw):
    problem = gridzoo.make_problem(ENV, instance=TWIN_LINES | {"excluded_outages": excluded})
    assert problem.grade(json.dumps({"dispatch_mw": [cheap_mw, 120 - cheap_mw]})).score == pytest.approx(1)


@pytest.mark.parametrize(("name", "factor"), [("case73_ieee_rts__api", 1.5), ("case118_ieee", 1.4)])
def test_secure_prices_are_the_derivative_of_secure_cost(name, factor):
    network = gridzoo.load_case(pglib_file(name))
    result, nudge_mw = gridzoo.solve_dcopf(network, emergency_factor=factor), 1e-3 * np.eye(network.n_buses)
    assert gridzoo.screen_n1(network, result.dispatch_mw).loading.max() == pytest.approx(factor)
    more, less = (
        gridzoo.solve_dcopf(network, network.load_mw + s * nudge_mw, emergency_factor=factor).cost for s in (1, -1)
    )
    rising, falling = (more - result.cost) / 1e-3, (result.cost - less) / 1e-3
    assert ((falling - 0.01 <= result.lmp) & (result.lmp <= rising + 0.01)).all()
    assert (rising - falling < 0.01).mean() > 0.95  # cost has a kink only between two lines that bind in series


def test_outages_that_conflict_only_with_each_other_are_told_apart():
    # Each unit reaches the load over its own two 50 MW lines. Either outage alone allows 60 + 100 MW, and both 120.
    network = replace(
        gridzoo.load_case(CHECKS / "cases" / "plain.m"),
        from_bus=np.array([0, 0, 1, 1]),
        to_bus=np.full(4, 2),
        reactance_pu=np.full(4, 0.1),
        shift_mw=np.zeros(4),
        flow_min_mw=np.full(4, -50.0),
        flow_max_mw=np.full(4, 50.0),
    )
    report = security_report(network, gridzoo.solve_dcopf(network, emergency_factor=1.2), 1.2)
    assert (report["unsecurable_outages"], report["conflicting_outages"], report["smallest_factor"]) == (
        [],
        [0, 1],
        1.5,
    )


@pytest.mark.parametrize("reverse_mw", [500, np.inf])
def test_the_factor_scales_each_directions_own_limit(reverse_mw):
    # 150 MW cross two equal lines that allow 100 MW this way, so either alone needs a factor of 1.5.
    network = gridzoo.load_case(CHECKS / "cases" / "plain.m").with_unit_limits(pmax_mw=[200, 0])
    lines = {"from_bus": np.array([0, 0, 1]), "to_bus": np.full(3, 2), "flow_min_mw": np.full(3, -reverse_mw * 1.0)}
    network = replace(network, **lines, flow_max_mw=np.full(3, 100.0))
    report = security_report(network, gridzoo.solve_dcopf(network, emergency_factor=1.2), 1.2)
    assert (report["unsecurable_outages"], report["smallest_factor"]) == ([0, 1], 1.5)
    assert gridzoo.screen_n1(network, [150, 0]).loading.max() == pytest.approx(1.5)
