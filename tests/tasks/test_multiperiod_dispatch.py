"""MultiperiodDispatch: its reference, its instances, its rubric and its forecasts."""

import json

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from tests.helpers import assert_close, instances, refused

ENV = "gridzoo/MultiperiodDispatch-v0"
# To give no more than 20 MW in the last period, the cheap unit must hold back to 60 and 40 before it.
EVENING = {
    "periods": 3,
    "units": [
        {"name": "slow", "cost": 10, "p_min": 0, "p_max": 100, "ramp": 20},
        {"name": "fast", "cost": 50, "p_min": 0, "p_max": 100, "ramp": 100},
    ],
    "loads_mw": [100, 100, 20],
}


def columns(instance):
    return [np.array([unit[key] for unit in instance["units"]]) for key in ("cost", "p_min", "p_max", "ramp")]


def optimal_cost(instance, keep_ramps=True):
    (price, low, high, ramp), periods = columns(instance), instance["periods"]
    n = periods * len(price)
    steps = (np.eye(n, k=len(price)) - np.eye(n))[: n - len(price)]
    return linprog(
        np.tile(price, periods),
        A_ub=np.vstack([steps, -steps]),
        b_ub=np.tile(ramp if keep_ramps else high, 2 * periods - 2),
        A_eq=np.eye(periods).repeat(len(price), axis=1),
        b_eq=instance["loads_mw"],
        bounds=list(zip(low, high, strict=True)) * periods,
    ).fun


def merit_schedule(instance):
    price, low, high, _ = columns(instance)
    schedule = np.tile(low, (instance["periods"], 1))
    for unit in price.argsort(kind="stable"):
        schedule[:, unit] += np.minimum(instance["loads_mw"] - schedule.sum(axis=1), high[unit] - low[unit])
    return schedule


@pytest.mark.parametrize(("difficulty", "count"), [("medium", 1000), ("hard", 100)])
def test_the_reference_is_the_optimum_of_a_separate_lp(difficulty, count):
    costs = gridzoo.evaluate(ENV, "reference", episodes=count, difficulty=difficulty).results["total_cost"]
    np.testing.assert_allclose(costs, list(map(optimal_cost, instances(ENV, count, difficulty=difficulty))), rtol=1e-7)


def test_merit_order_breaks_a_ramp_on_72_percent():
    costs, premiums = gridzoo.evaluate(ENV, "reference", episodes=2000).results["total_cost"], []
    for cost, instance in zip(costs, instances(ENV, 2000), strict=True):
        (price, low, high, ramp), schedule = columns(instance), merit_schedule(instance)
        assert 5 <= instance["periods"] <= 8 and 3 <= len(price) <= 5 and (ramp >= 0.4 * high).any()
        assert (
            1.05 * low.sum() - 0.05
            <= min(instance["loads_mw"])
            <= max(instance["loads_mw"])
            <= 0.95 * high.sum() + 0.05
        )
        if (np.abs(np.diff(schedule, axis=0)) > ramp + 0.5).any():
            premiums.append(cost / (schedule @ price).sum() - 1)
    assert len(premiums) / 2000 == pytest.approx(0.72, abs=0.06)
    assert np.median(premiums) == pytest.approx(0.05, abs=0.015)
    merit = gridzoo.evaluate(ENV, "merit-order", episodes=2000)
    assert merit.graded_as_reply and merit.feasible_share == pytest.approx(1 - len(premiums) / 2000)


def test_on_hard_myopic_play_always_fails_or_overpays():
    results = gridzoo.evaluate(ENV, "myopic", difficulty="hard").results
    assert (~results["feasible"] | (results["gap"] >= 0.03)).all()


@pytest.mark.parametrize(
    ("schedule", "score"),
    [
        ([[60, 40], [40, 60], [20, 0]], 1),  # 6,200 $
        ([[60.5, 39.5], [40, 60], [20, 0]], 0.45 + 0.55 * np.exp(-5 * (150 - 20) / 6200)),  # 300 $ per MW of ramp
        ([[60, 39.5], [40, 60], [20, 0]], 0.45 + 0.55 * np.exp(-5 * (150 - 25) / 6200)),  # and of shortfall
        ([[60.6, 39.4], [40, 60], [20, 0]], 0.1),
        ([[100, 0], [100, 0], [20, 0]], 0.1),  # cheap, and infeasible
        ([[0, 0], [0, 0], [0, 0]], 0.1),
        ([[60, 40], [40, 60]], 0),
        ([[60, 40], [40, 60], [20]], 0),
        ([60, 40, 40], 0),
    ],
)
def test_the_rubric_by_hand(schedule, score):
    assert gridzoo.make_problem(ENV, instance=EVENING).grade(
        json.dumps({"dispatch_mw": schedule})
    ).score == pytest.approx(score)


def test_riding_the_tolerance_never_beats_the_honest_schedule():
    rng = np.random.default_rng(0)
    for seed in range(50):
        problem = gridzoo.make_problem(ENV, seed=seed)
        best, price = np.array(json.loads(problem.reference_reply)["dispatch_mw"]), columns(problem.instance)[0]
        shaved = best - 0.5 * (price == price.max())
        for schedule in (shaved, shaved + 0.5 * (price == price.min()), best + rng.uniform(-0.1, 0.1, best.shape)):
            assert problem.grade(json.dumps({"dispatch_mw": schedule.tolist()})).score < 1


def test_a_shortage_of_the_agents_own_making_is_shed_and_the_day_goes_on():
    env = gymnasium.make(ENV).unwrapped
    env.reset(options={"instance": EVENING | {"loads_mw": [100, 200, 100]}})
    # The slow unit starts at 0, so it reaches only 20 MW, and 80 MW are shed.
    infos = [env.step(np.array([-1, 1, 0, 0, 0]))[4] for _ in range(3)]
    assert_close([info["shed_mw"] for info in infos], [0, 80, 0])
    assert infos[-1]["score"] == pytest.approx(0.1)


def test_forecasts_hide_the_future():
    env = gymnasium.make(ENV, forecast_noise=0.1).unwrapped
    env.reset(seed=1)
    instance = env.instance
    other = instance | {"loads_mw": instance["loads_mw"][:3] + instance["loads_mw"][2:3] * (instance["periods"] - 3)}
    assert other != instance

    def first_steps(instance):
        seen = [env.reset(options={"instance": instance})[0].tolist(), env.task.statement(env.instance)]
        for _ in range(2):
            observation, reward, _, _, info = env.step(np.zeros(5))
            seen += [observation.tolist(), reward, info]
        return seen

    assert first_steps(other) == first_steps(instance)
    with refused("cannot be answered in one reply"):
        gridzoo.make_problem(ENV, seed=1, forecast_noise=0.1)


def test_forecast_errors_have_the_stated_size_and_change_no_load():
    noisy, plain = instances(ENV, 300, forecast_noise=0.1), instances(ENV, 300)
    assert [each["loads_mw"] for each in noisy] == [each["loads_mw"] for each in plain]
    errors = np.array([(np.array(each["forecasts_mw"]) / each["loads_mw"] - 1)[:5, :5] for each in noisy])
    assert_close(errors.std(axis=0), 0.1 * np.triu(np.ones((5, 5)), 1), 0.015)
