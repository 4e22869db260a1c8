"""UnitCommitment's orders: the timing rules, and refusals."""

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import refused
from tests.small_days import dollars, finish, playing, reason, unit, world


def test_a_start_already_scheduled_needs_no_new_notice():
    env = playing(world([unit("A", lead=6, startup_cost=700, ramp_su=60)], 100))
    assert "6 h of notice, so not before hour 6" in reason(env, {"start": "A", "hour": 5})
    assert reason(env, {"start": "A", "hour": 6}) == ""
    env.advance_clock()
    assert "not before hour 10" in reason(env, {"unit": "A", "on": [[7, 24]]})
    assert reason(env, {"unit": "A", "on": [[6, 12]]}) == ""
    # Two hours unserved; the start, at its cap of 60 MW; then all 100 MW.
    assert dollars(env) == pytest.approx(2 * 100 * 5000 + (700 + 1100 + 40 * 5000) + 1500)


def test_minimum_times_hold_across_a_step():
    env = playing(world([unit("A", min_up=5, min_down=6), unit("B", min_down=7)], 100, {"B": 50}))
    env.act([{"start": "A", "hour": 2}, {"stop": "B"}])
    env.advance_clock()
    assert "cannot stop at hour 6: it is on from hour 2, and must stay so 5 h" in reason(env, {"stop": "A", "hour": 6})
    assert "cannot start at hour 6" in reason(env, {"start": "B", "hour": 6})  # though it was stopped at hour 0
    assert reason(env, {"stop": "A", "hour": 7}) == reason(env, {"start": "B", "hour": 7}) == ""
    env.advance_clock()
    assert "it is off from hour 7, and must stay so 6 h" in reason(env, {"start": "A", "hour": 12})
    assert reason(env, {"start": "A", "hour": 13}) == ""
    assert reason(env, {"unit": "A", "on": [[22, 30]]}) == ""  # the day's end may cut a run short


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"start": "a"}, "did you mean 'A'"),
        ({"start": "A", "hours": 3}, "did you mean 'hour'"),
        ({"start": "A", "hour": 2.5}, "whole number"),
        ({"stop": "A", "hour": 9, "until": 9}, "hour < until"),
        ({"unit": "A", "from": 4, "schedule": [1] * 20}, "present hour, 0"),
        ({"unit": "A", "schedule": [1] * 20}, "24 values"),
        ({"unit": "A", "schedule": [2] * 24}, "only 0 and 1"),
        ({"unit": "A", "on": [3, 9]}, "list of 2"),
        ({"battery": {"3": 5, "4": float("nan")}}, "number of MW"),
        ("start A", "one of the keys"),
    ],
)
def test_a_refused_order_says_why_and_changes_nothing(order, cause):
    env = playing(world([unit("A")], 100, battery={"power": 40, "energy": 50, "eff": 1, "soc0": 1}))
    before = env.simulate()
    assert cause in reason(env, order)
    assert env.simulate() == before


KEYS = st.sampled_from(["start", "stop", "hour", "until", "unit", "on", "from", "schedule", "battery", "3"])
VALUES = st.recursive(
    st.sampled_from(["A", "", None, True, 10**400]) | st.integers(-5, 30) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=3) | VALUES, max_size=4))
def test_no_order_raises(orders):
    env = playing(world([unit("A")], 100), split="test")
    assert len(env.act(orders)) == len(orders)
    assert np.isfinite(dollars(env))


def test_orders_end_with_the_day():
    env = playing(world([unit("A")], 100))
    with refused("a list of at most"):
        env.act("start A")
    finish(env)
    for call in (env.advance_clock, env.simulate, lambda: env.act([])):
        with pytest.raises(ResetNeeded):
            call()
