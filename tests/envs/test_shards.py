"""A batch in shards, each on a thread, against the same batch whole."""

import copy
import multiprocessing
import threading

import gymnasium
import numba
import numpy as np
import pytest

import gridzoo
from gridzoo.core.threads import limited_threads, on_threads, shares_of
from gridzoo.envs.shards import Shards
from gridzoo.registry import GAMES, TASKS
from tests.helpers import assert_close, refused


@pytest.fixture(autouse=True)
def three_threads_for_any_batch(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr("gridzoo.envs.stream._LEAST_BYTES_PER_THREAD", 1)
    monkeypatch.setattr("gridzoo.envs.stream._LEAST_EPISODES_PER_THREAD", 2)


def sharded_and_whole(make):
    with limited_threads(1):
        whole = make()
    sharded = make()
    assert isinstance(sharded._slots._shards, Shards) and not isinstance(whole._slots._shards, Shards)
    return sharded, whole


def assert_alike(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = ([each[key] for key in theirs] for each in (ours, theirs))
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
@pytest.mark.parametrize("env_id", TASKS)
def test_threads_change_no_episode(env_id, mode):
    pair = sharded_and_whole(lambda: gymnasium.make_vec(env_id, 8, autoreset_mode=mode))
    assert_alike(*(envs.reset(seed=0) for envs in pair))
    pair[0].action_space.seed(0)
    for step in range(50):
        actions = pair[0].action_space.sample()
        assert_alike(*(envs.step(actions) for envs in pair))
        if step == 2:
            mask = np.arange(8) % 5 == 1
            assert_alike(*(envs.reset(seed=7, options={"reset_mask": mask}) for envs in pair))
            assert_alike(*(envs.visible for envs in pair))
            assert_alike(*(envs.baseline_action("rule") for envs in pair))
            pair = copy.deepcopy(pair)


def test_a_given_instance_and_masks_reach_every_shard():
    pair = sharded_and_whole(lambda: gymnasium.make_vec("gridzoo/EmergencyOps-v0", 8))
    assert_alike(*(envs.reset(seed=0, options={"task_id": "task_easy"}) for envs in pair))
    assert_alike(*(envs.step(np.arange(8)) for envs in pair))
    assert_alike(*(envs.action_masks() for envs in pair))


@pytest.mark.parametrize("env_id", ["DCOPF", "UnitCommitment", *GAMES])
def test_what_is_saved_on_three_threads_goes_on_on_one(env_id):
    sharded, whole = sharded_and_whole(lambda: gridzoo.make_sb3_vec(env_id, 7, seed=0))
    actions = np.array([sharded.action_space.sample() for _ in range(sharded.num_envs)])
    whole.seed(1), whole.reset(), sharded.reset(), sharded.step(actions)
    assert sharded.layout() == whole.layout()
    for source, target in ((sharded, whole), (whole, sharded)):
        source.step(actions)
        target.restore(source.saved())
        for _ in range(7):
            assert_alike(sharded.step(actions), whole.step(actions))


def test_a_rival_that_is_the_users_own_stays_on_one_thread():
    seen = set()

    def rival(observations):
        seen.add(threading.get_ident())
        return np.zeros((len(observations), 3))

    envs = gymnasium.make_vec("gridzoo/GenCoBidding-v0", 8, rivals=rival)
    envs.reset(seed=0), envs.step(envs.action_space.sample())
    assert seen == {threading.get_ident()}


def test_threads_start_no_more_and_stay_for_the_next_call():
    meeting = threading.Barrier(3)

    def work(_):
        meeting.wait(30)
        return shares_of(100, 1), threading.current_thread()

    shares, threads = zip(*on_threads(work, range(3)), strict=True)
    assert shares == ([slice(0, 100)],) * 3 and len(shares_of(100, 1)) == 3
    assert len(set(threads)) == 3 and all(thread.is_alive() for thread in threads)


def test_an_error_on_any_thread_reaches_the_caller():
    with refused("invalid literal"):
        on_threads(int, ["1", "2", "three"])


def rewards(seed):
    envs = gymnasium.make_vec("gridzoo/EmergencyOps-v0", 8)
    envs.reset(seed=seed)
    return envs.step(np.arange(8))[1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent_has():
    expected = rewards(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_close(pool.apply_async(rewards, [0]).get(120), expected)
