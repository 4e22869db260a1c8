"""The GenCo market: its clearing, its days and its interfaces."""

import copy
import pickle
import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test, state_test
from scipy import sparse
from scipy.optimize import linprog

import gridzoo
from gridzoo import gencos_v0
from gridzoo.data.profiles.loading import load_profile
from gridzoo.experiments.evaluation.rollouts import moves_of
from gridzoo.grid.fleet import Fleet
from tests.helpers import CHECKS, assert_close, refused

FLAT_DAYS = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=72, freq="h"), "demand_mw": 1.0})


def one_bus_market(costs, capacities_mw, load_mw, **options):
    """Options for firms on a grid with no limits, under a load that never changes."""
    count, network = len(costs), gridzoo.load_case(CHECKS / "cases" / "unrated.m")
    prices, pmax_mw = np.array(costs, dtype=float), np.array(capacities_mw, dtype=float)
    fleet = Fleet.at_flat_prices(np.zeros(count, dtype=int), np.ones(count, dtype=bool), 0 * pmax_mw, pmax_mw, prices)
    network = replace(network, fleet=fleet, quadratic_cost=np.zeros(count), load_mw=np.array([0.0, 0.0, load_mw]))
    return {"case": network, "profile": FLAT_DAYS, "ramp_rate_fraction": 1} | options


@pytest.mark.parametrize("options", [{}, {"difficulty": "hard"}, {"case": "case118_ieee"}], ids=str)
def test_pettingzoos_own_tests_pass(options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(gencos_v0.parallel_env(**options), num_cycles=100)
        api_test(gencos_v0.env(**options), num_cycles=100)
        parallel_seed_test(lambda: gencos_v0.parallel_env(**options))
        seed_test(lambda: gencos_v0.env(**options))
        state_test(gencos_v0.env(**options), gencos_v0.parallel_env(**options))


def test_the_registry_and_a_firm_per_unit():
    assert pettingzoo.make("aec", "gridzoo/GenCoMarket-v0").possible_agents == [f"genco_{firm}" for firm in range(5)]
    assert len(pettingzoo.make("parallel", "gridzoo/GenCoMarket-v0", case="case118_ieee").possible_agents) == 19


def test_every_interface_plays_the_same_market():
    first = gridzoo.hash_to_seed(10)
    market, sb3 = gencos_v0.market(), gridzoo.make_sb3_vec("GenCoMarket", n_envs=3, seed=10)
    parallel, on_highs, bidding = (
        gencos_v0.parallel_env(),
        gencos_v0.parallel_env(solver="highs"),
        gymnasium.make("gridzoo/GenCoBidding-v0", firm=1),
    )
    state, rng = market.reset(range(first, first + 3)), np.random.default_rng(0)
    assert_close(sb3.reset(), state.observation.reshape(15, -1))
    assert_close(list(parallel.reset(seed=first + 2)[0].values()), state.observation[2])
    on_highs.reset(seed=first + 2), bidding.reset(seed=first)
    for period in range(48):
        bids = rng.choice([-1.0, -0.5, 0.0, 1.0], (3, 5, 3))  # coarse, so that offers tie
        bids[0, [0, 2, 3, 4]] = 0
        before = copy.deepcopy(state)
        step = market.step(state, bids)
        assert_close(market.step(before, bids).reward, market.step(state, bids).reward, 0)  # the step is pure
        state, (_, rewards, dones, infos) = step.state, sb3.step(bids.reshape(15, 3))
        np.testing.assert_allclose(rewards, step.reward.ravel(), rtol=1e-6, atol=1e-6)
        assert bidding.step(bids[0, 1])[1] == pytest.approx(step.reward[0, 1])
        parallel = pickle.loads(pickle.dumps(parallel)) if period == 20 else parallel
        for env in (parallel, on_highs):
            observations, by_agent, ended, truncated, _ = env.step(dict(zip(market.agents, bids[2], strict=True)))
            assert_close(list(by_agent.values()), step.reward[2])
            assert_close(list(observations.values()), state.observation[2])
            assert {*ended.values(), *dones, *step.done} == {period == 47} and not any(truncated.values())
    assert_close([info["terminal_observation"] for info in infos], state.observation.reshape(15, -1))
    assert parallel.agents == []
    assert_close(list(parallel.reset()[0].values()), market.reset([first + 2], episode=1).observation[0])


class SeparateLp:
    """The default market in bus angles, from its published numbers. Many auctions go side by side in one LP."""

    cost, bus = np.array([14, 15, 30, 40, 10]), np.array([0, 0, 2, 3, 4])
    pmin, pmax = np.array([5, 10, 20, 10, 20]), np.array([40, 170, 520, 200, 600])
    ends = np.eye(5)[[0, 0, 0, 1, 2, 3]] - np.eye(5)[[1, 3, 4, 2, 3, 4]]
    flow = ends / np.array([0.0281, 0.0304, 0.0064, 0.0108, 0.0297, 0.0297])[:, None]

    def __init__(self, load_mw, last_mw, bids, ramp_share):
        count, placement = len(bids), np.eye(5)[:, self.bus]
        self.load_mw = load_mw[:, None] * np.array([0, 5, 6, 4, 0]) / 15
        low, high = (np.clip(last_mw + sign * ramp_share * self.pmax, self.pmin, self.pmax) for sign in (-1, 1))
        offers = self.cost[:, None] * (1 + np.sort(bids, axis=2) + 1)
        # Variables: 15 segments, 5 outputs, 5 shed, 5 spilled, 5 angles.
        self.prices = np.hstack([offers.reshape(count, 15), np.tile(np.repeat([0, 1000, 100, 0], 5), (count, 1))])
        self.lower = np.hstack([np.zeros((count, 15)), low, np.tile([0] * 11 + [-np.inf] * 4, (count, 1))])
        widths = np.tile(np.repeat((self.pmax - self.pmin) / 3, 3), (count, 1))
        self.upper = np.hstack([widths, high, self.load_mw, low @ placement.T, np.tile([0] + [np.inf] * 4, (count, 1))])
        eye, zero, copies = np.eye(5), np.zeros((5, 5)), sparse.eye_array(count)
        equalities = np.block(
            [
                [np.zeros((5, 15)), placement, eye, -eye, -self.ends.T @ self.flow],
                [-eye.repeat(3, axis=1), eye, zero, zero, zero],
            ]
        )
        limited = np.hstack([np.zeros((2, 30)), self.flow[[0, 5]]])
        self.a_eq, self.a_ub = sparse.kron(copies, equalities), sparse.kron(copies, np.vstack([limited, -limited]))

    def solve(self, price_change=0, load_change=0):
        count = len(self.prices)
        b_eq = np.hstack([self.load_mw + load_change, np.tile(self.pmin, (count, 1))]).ravel()
        bounds = np.column_stack([self.lower.ravel(), self.upper.ravel()])
        result = linprog(
            (self.prices + price_change).ravel(), self.a_ub, [400, 240] * 2 * count, self.a_eq, b_eq, bounds
        )
        x = result.x.reshape(count, -1)
        return (self.prices * x).sum(axis=1), x[:, 15:20], result.eqlin.marginals.reshape(count, -1)[:, :5]

    def cost_of(self, dispatch_mw, shed_mw, spill_mw):
        width = (self.pmax - self.pmin) / 3
        filled = np.clip((dispatch_mw - self.pmin)[..., None] - width[:, None] * np.arange(3), 0, width[:, None])
        return (self.prices[:, :15] * filled.reshape(-1, 15)).sum(axis=1) + 1000 * shed_mw + 100 * spill_mw


@pytest.mark.parametrize(("demand_scale", "ramp_share"), [(1.4, 0.5), (1.0, 0.02)])
def test_random_play_agrees_with_a_separate_lp(demand_scale, ramp_share):
    market, rng = gencos_v0.market(demand_scale=demand_scale, ramp_rate_fraction=ramp_share), np.random.default_rng(0)
    state, seen = market.reset(range(105)), []  # 2 x 105 x 48 = 10,080 steps
    for _ in range(48):
        bids = np.where(
            rng.random((105, 1, 1)) < 0.5, rng.uniform(-1, 1, (105, 5, 3)), rng.choice([-1, -0.5, 0, 1], (105, 5, 3))
        )
        level, referee = (
            state.level,
            SeparateLp(1500 * demand_scale * state.level[:, 0], state.last.dispatch_mw, bids, ramp_share),
        )
        state, reward, _, info, _ = market.step(state, bids)
        cleared, (cost, dispatch_mw, lmp) = state.last, referee.solve()
        assert_close(referee.cost_of(cleared.dispatch_mw, info["shed_mw"], cleared.spill_mw.sum(axis=1)), cost, 1e-4)
        # An answer is unique if small changes in both directions leave it alone.
        tilt, nudge = (
            rng.uniform(-1e-3, 1e-3, (2, *referee.prices.shape)) * (np.arange(35) // 5 == 3),
            rng.uniform(1e-5, 1e-4, (105, 5)) * [0, 1, 1, 1, 0],
        )
        one_dispatch = np.ptp([referee.solve(each)[1] for each in (*tilt, *-tilt)], axis=0).max(axis=1) < 1e-6
        one_price = np.abs(referee.solve(0, nudge)[2] - referee.solve(0, -nudge)[2]).max(axis=1) < 1e-6
        assert_close(cleared.dispatch_mw[one_dispatch], dispatch_mw[one_dispatch])
        assert_close(cleared.lmp[one_price], lmp[one_price])
        assert_close(reward, 0.5 * (cleared.lmp[:, referee.bus] - referee.cost) * cleared.dispatch_mw)

        paid = (cleared.lmp * (referee.load_mw - cleared.shed_mw + cleared.spill_mw)).sum(axis=1)
        earned, mu = (info["price"] * info["dispatch_mw"]).sum(axis=1), market.auction.mu(cleared)
        assert_close(paid, earned + np.abs(mu[:, [0, 5]]) @ [400, 240], 1e-4)
        assert_close((mu * market.auction.flow_mw(cleared, level)).sum(axis=1), paid - earned, 1e-4)
        seen.append([np.mean(each) for each in (info["shed_mw"] > 0, ~one_dispatch, one_price, mu.any(axis=1))])
    assert (np.mean(seen, axis=0) > [0.02, 0.005, 0.9, 0.1]).all()  # shortages, ties, unique prices, congestion


@pytest.mark.parametrize("costs", [[20, 20, 35], [35, 20, 20], [20, 35, 20]])
def test_identical_firms_earn_the_same_in_any_order(costs):
    market = gencos_v0.market(**one_bus_market(costs, [100] * 3, 70))
    state, profit = market.reset(range(400)), 0
    for _ in range(48):
        state, reward, *_ = market.step(state, np.zeros((400, 3, 3)))
        profit += reward.mean(axis=0)
    assert_close(profit, [(cost == 20) * 20 * 35 * 24 for cost in costs], 250)  # of 16,800, with a deviation of 70


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(
    ("load_mw", "price"), [(0.1 + 0.2 + 99.7, 20), (100 + 1e-11, 20), (100.001, 90), (200, 90), (201, 1000)]
)
def test_a_rounding_crumb_never_sets_the_price(load_mw, price, solver):
    market = gencos_v0.market(**one_bus_market([20, 90], [100, 100], load_mw, solver=solver))
    assert_close(market.step(market.reset(range(8)), -np.ones((8, 2, 3))).info["price"], price)


def test_ramps_cut_segments_without_moving_them():
    # From 60 MW the cheap firm can fall only to 45. That is in its second segment, so its third offer plays no part.
    env = gencos_v0.parallel_env(**one_bus_market([20, 30], [90, 90], 60, ramp_down_mw=[15, 90]))
    env.reset(seed=0)
    _, rewards, _, _, infos = env.step({"genco_0": [1, -1, 0], "genco_1": [-1, -1, -1]})
    assert_close([(info["dispatch_mw"], info["price"]) for info in infos.values()], [(45, 30), (15, 30)])
    assert_close(list(rewards.values()), [45 * 10 / 2, 0])


def test_a_surplus_is_spilled_at_the_floor():
    env = gencos_v0.parallel_env(**one_bus_market([20], [100], 80, ramp_down_mw=10))
    env.reset(options={"instance": {"load_mw": [80] + [20] * 47}})
    info = [env.step({"genco_0": [0, 0, 0]})[4]["genco_0"] for _ in range(2)][1]
    assert info == pytest.approx({"cost": 50, "shed_mw": 0, "dispatch_mw": 70, "price": -100})


def test_true_cost_integrates_a_polynomial():
    # Marginal cost 0.003 p^2 + 10 costs 0.001 p^3 + 10 p. The third segment, from 60 to 90 MW, averages 27.1 $/MWh.
    market = gencos_v0.market(**one_bus_market([1], [90], 70, marginal_costs=[[0.003, 0, 10]]))
    assert_close(market.step(market.reset([0]), [[[-1, -1, -1]]]).reward, [[(27.1 * 70 - 1043) / 2]])
    case = gridzoo.load_case("case24_ieee_rts")
    units = gencos_v0.market(case=case).units  # at their maximums, none runs only a part of the time
    assert units.true_cost(units.pmax_mw[None].copy()).sum() == pytest.approx(case.fleet.cost(case.fleet.pmax_mw[None]))


@pytest.mark.parametrize("history", [0, 2])
def test_the_observation_by_hand(history):
    # Cleared at its cost of 20 $/MWh at the start, the firm then sells 60 MW at 40. The next auction is for 06:00.
    market = gencos_v0.market(**one_bus_market([20], [100], 60, lmp_history_len=history))
    state = market.load({"load_mw": [60] * 48, "start_minute": 330}, market.episode_draws([0]))
    state, profit, *_ = market.step(state, np.zeros((1, 1, 3)))
    profit[:] = 0  # it is the caller's own
    own = [2 * 20 / 50, 3 * 100 / 60, 0.6, 20 * 60 / (50 * 100), 0.4]
    assert_close(state.observation[0, 0], [*own, 5 * 0.35, 1, 0, *np.arcsinh([20 / 50, 40 / 50])[:history]])


def test_a_rivals_private_data_changes_no_observation():
    seen = []
    for cost, capacity_mw in ((70, 100), (95, 300)):  # never dispatched, so it moves no price
        market = gencos_v0.market(**one_bus_market([20, cost], [100, capacity_mw], 50))
        seen.append(market.step(market.reset([0]), np.zeros((1, 2, 3))).state.observation[0, 0])
    assert_close(*seen, 0)


def test_days_are_real_and_stay_inside_their_split():
    profile, used = load_profile("gb"), []
    for split in ("train", "val", "test"):
        periods = profile.run_starts(split, 48)[:, None] + np.arange(48)
        assert (np.diff(profile.minute[periods]) == 30).all()
        used.append(set(profile.date[periods].ravel()))
        env = gencos_v0.parallel_env(split=split)
        env.reset(seed=0)
        assert np.isclose(1500 * profile.demand[periods], env.instance["load_mw"]).all(axis=1).sum() == 1
    assert sum(map(len, used)) == len(set.union(*used))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ramp_up_mw": [1, 2]}, "2 values for 5 units"),
        ({"marginal_costs": [[-1, 900]] * 5}, "must not fall"),
        ({"n_segment": 2}, "did you mean 'n_segments'"),
    ],
)
def test_bad_options(options, cause):
    with refused(cause):
        gencos_v0.parallel_env(**options)


def test_a_bad_action_changes_nothing():
    env = gencos_v0.parallel_env()
    env.reset(seed=0)
    twin, good = copy.deepcopy(env), dict.fromkeys(env.agents, np.zeros(3))
    for bad, cause in [
        (good | {"genco_1": [0, np.nan, 0]}, "NaN"),
        (dict.fromkeys(env.agents, np.zeros(2)), "shape"),
        (good | {"genco_9": [0, 0, 0]}, "unknown agent"),
        ({"genco_0": [0, 0, 0]}, "no action for genco_1"),
    ]:
        with refused(cause):
            env.step(bad)
    assert env.step(good)[1] == twin.step(good)[1]


def test_the_pure_market_refuses_bad_seeds_and_a_49th_step():
    market = gencos_v0.market()
    for seeds in (5, None, [], [-1]):
        with refused("seed"):
            market.reset(seeds)
    last = moves_of(market, "truthful", [0])[-1].step
    with pytest.raises(gymnasium.error.ResetNeeded):
        market.step(last.state, np.zeros((1, 5, 3)))
