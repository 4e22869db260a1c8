"""Stated limits, and threads."""

import multiprocessing
import threading

import gymnasium
import numba
import numpy as np
import pytest

import gridzoo
from gridzoo.core.compiled import limited_threads, run_threaded
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.preflight import check_run
from gridzoo.registry import TASKS
from tests.helpers import CHECKS, assert_close, refused


@pytest.mark.parametrize(
    "too_much",
    [
        lambda: gymnasium.make_vec("gridzoo/DCOPF-v0", 10**12),
        lambda: gridzoo.make_sb3_vec("EmergencyOps", 10**6, case="case300_ieee"),
        lambda: gridzoo.solve_dcopf("case118_ieee", np.broadcast_to(1.0, (10**8, 118))),
        lambda: gridzoo.evaluate("GenCoMarket", "truthful", 10**7),
        lambda: gridzoo.evaluate("DCOPF", "random", 10**9),
        lambda: check_run(resolve_config("DCOPF", {"n_steps": 10**7})),
    ],
)
def test_too_large_a_batch_is_refused_before_it_is_made(too_much):
    with refused("past the limit"):
        too_much()


def test_too_many_buses_are_refused(monkeypatch):
    monkeypatch.setattr("gridzoo.data.cases.matpower.MAX_BUSES", 2)
    with refused("3 buses, past the limit of 2"):
        gridzoo.load_case(CHECKS / "cases" / "plain.m")


def rollout(env_id):
    envs = gymnasium.make_vec(env_id, 2048, autoreset_mode="SameStep")
    envs.action_space.seed(0)
    return [envs.reset(seed=0)[0], *(envs.step(envs.action_space.sample())[0] for _ in range(2))]


@pytest.mark.parametrize("env_id", TASKS)
def test_threads_change_no_episode(env_id, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    shared = rollout(env_id)
    with limited_threads(1):
        assert_close(shared, rollout(env_id))


def test_threads_start_no_more_threads_and_none_outlives_its_call(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    shares, before = [], threading.active_count()
    run_threaded(lambda *_: run_threaded(lambda *share: shares.append(share), 10, 10**9), 10, 10**9)
    assert shares == [(0, 10)] * 2 and threading.active_count() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent_has():
    expected = rollout("gridzoo/EmergencyOps-v0")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_close(pool.apply_async(rollout, ["gridzoo/EmergencyOps-v0"]).get(120), expected)
