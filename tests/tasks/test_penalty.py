"""The rewards under `penalty=False`, and the constraint cost in every adapter."""

import gymnasium
import numpy as np
import pettingzoo
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.registry import GAMES, TASKS, make_task, short_name
from gridzoo.solvers.problems.commitment import DUMP_PRICE, SHED_PRICE
from gridzoo.tasks.episode import play
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import baseline
from tests.helpers import assert_close, refused
from tests.tasks.probes import with_loads_scaled

WITH_PENALTY = ["DCOPF", "N1Security", "MultiperiodDispatch", "UnitCommitment", "NetworkCommitment"]


def random_moves(name, count=100, **options):
    task = make_task(name, **options)
    draws = task.episode_draws(range(count))
    luck = draws.branch(1)
    return list(play(task, Memoryless(lambda state: task.random_actions(state, luck)), task.draw(draws)))


@pytest.mark.parametrize("name", [name for name in map(short_name, TASKS | GAMES) if name not in WITH_PENALTY])
def test_no_task_ignores_the_option_in_silence(name):
    with refused("cannot be taken out") if name == "EmergencyOps" else pytest.warns(DataWarning, match="no penalty"):
        make_task(name, penalty=False)


@pytest.mark.parametrize("name", WITH_PENALTY)
def test_only_the_reward_moves(name):
    plain, usual = random_moves(name, penalty=False), random_moves(name)
    for one, other in zip(plain, usual, strict=True):
        np.testing.assert_equal(one.step[2:], other.step[2:])
    assert sum(move.step.reward.sum() for move in plain) > sum(move.step.reward.sum() for move in usual)


@pytest.mark.parametrize("name", ["DCOPF", "N1Security"])
def test_a_dispatch_earns_what_it_saves_on_the_optimum_whatever_it_overloads(name):
    env = gymnasium.make(f"gridzoo/{name}-v0", penalty=False, difficulty="hard").unwrapped
    for seed in range(10):
        env.reset(seed=seed)
        units = sorted(env.instance["generators"], key=lambda unit: unit["cost_per_mwh"])
        missing_mw = sum(env.instance["loads_mw"]) - sum(unit["p_min_mw"] for unit in units)
        merit_cost = 0
        for unit in units:
            added_mw = min(missing_mw, unit["p_max_mw"] - unit["p_min_mw"])
            merit_cost += unit["cost_per_mwh"] * (unit["p_min_mw"] + added_mw)
            missing_mw -= added_mw
        _, reward, _, _, info = env.step(env.baseline_action("merit-order"))
        env.reset(seed=seed)
        optimal_cost = env.step(env.baseline_action("reference"))[4]["total_cost"]
        assert reward == pytest.approx(1 - merit_cost / optimal_cost, abs=1e-5)
        assert info["cost"] > 0


def test_a_ramping_days_return_is_its_fuel_bill_and_nothing_else():
    """Two plays of a day differ in return by their difference in fuel, feasible or not."""
    task = make_task("MultiperiodDispatch", penalty=False, difficulty="hard")
    start = task.draw(task.episode_draws(range(50)))
    totals = []
    for name in ("myopic", "reference"):
        moves = [
            (period < start.day.periods, move)
            for period, move in enumerate(play(task, Memoryless(baseline(task, name)), start))
        ]
        earned = sum(is_running * move.step.reward for is_running, move in moves)
        in_day = np.arange(start.schedule_mw.shape[1]) < start.day.periods[:, None]
        fuel = np.einsum("bp,bpu,bu->b", in_day, moves[-1][1].step.state.schedule_mw, start.day.price)
        totals.append(earned + 2.75 * fuel / start.day.usual_cost)
        assert any((is_running * move.step.info["cost"]).any() for is_running, move in moves) == (name == "myopic")
    assert_close(*totals)


@pytest.mark.parametrize(("factor", "price"), [(5, SHED_PRICE), (0.01, DUMP_PRICE)])
def test_a_commitment_is_charged_for_neither_shedding_nor_dumping(factor, price):
    rewards = []
    for penalty in (False, True):
        env = gymnasium.make("gridzoo/UnitCommitment-v0", penalty=penalty).unwrapped
        env.reset(seed=0)
        env.reset(options={"instance": with_loads_scaled(env.instance, factor)})
        _, reward, _, _, info = env.advance_clock()
        rewards.append(reward)
    assert info["cost"] > 1 and rewards[0] < 0
    assert 1e6 * (rewards[0] - rewards[1]) == pytest.approx(price * info["cost"])


def test_the_tuned_baselines_do_not_depend_on_it():
    plain, usual = (gridzoo.evaluate("DCOPF", "constant", 50, penalty=penalty) for penalty in (False, True))
    assert plain.scores.tolist() == usual.scores.tolist()


@pytest.mark.parametrize("env_id", ["gridzoo/N1Security-v0", "gridzoo/MultiperiodDispatch-v0"])
def test_every_adapter_and_the_report_give_the_same_cost(env_id):
    options = {"difficulty": "hard", "split": "test"}
    first = gridzoo.hash_to_seed(0)
    actions = np.tile([1.0, 0.5, -0.5, -1, -1, -1, -1, -1], (20, 1))[:, : make_task(env_id).action_space.shape[0]]

    def first_episodes(step):
        total, is_running = np.zeros(20), np.ones(20, dtype=bool)
        while is_running.any():
            cost, done = step()
            total += is_running * cost
            is_running &= ~done
        return total

    def gymnasiums(mode):
        envs = gymnasium.make_vec(env_id, 20, autoreset_mode=mode, **options)
        envs.reset(seed=first)
        return lambda: (lambda step: (step[4].get("cost", 0), step[2]))(envs.step(actions))

    def sb3_step():
        _, _, done, infos = venv.step(actions)
        return np.array([info["cost"] for info in infos]), done

    venv = gridzoo.make_sb3_vec(env_id, 20, seed=0, **options)
    venv.reset()
    report = gridzoo.evaluate(env_id, lambda seen: actions, 20, first, **options)
    for step in (gymnasiums("SameStep"), gymnasiums("NextStep"), sb3_step):
        costs = first_episodes(step)
        assert_close(costs, report.results["constraint_cost"])
        assert report.mean_constraint_cost == pytest.approx(costs.mean()) and costs.mean() > 1


def test_every_agent_of_a_game_is_told_the_cost_that_its_report_sums():
    options = {"demand_scale": 1.5, "split": "test"}
    env = pettingzoo.make("aec", "gridzoo/GenCoMarket-v0", **options)
    env.reset(seed=0)
    totals = dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        *_, is_over, _, info = env.last()
        totals[agent] += info.get("cost", 0)
        env.step(None if is_over else -np.ones(3, dtype=np.float32))
    expected = gridzoo.evaluate("GenCoMarket", "truthful", 1, **options).mean_constraint_cost
    assert expected > 0
    assert_close(list(totals.values()), expected)
