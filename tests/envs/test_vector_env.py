"""The native vector environment against Gymnasium's own, of single environments under `TimeLimit`."""

import gymnasium
import numpy as np
import pytest

from gridzoo.registry import TASKS
from tests.helpers import assert_close, refused


def twins(env_id, mode="NextStep", **options):
    native = gymnasium.make_vec(env_id, 4, autoreset_mode=mode, **options)
    sync = gymnasium.make_vec(env_id, 4, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert_close(native.reset(seed=3)[0], sync.reset(seed=3)[0])
    return native, sync


def assert_same_infos(native, sync):
    assert native.keys() == sync.keys()
    for key in [key for key in sync if not key.startswith("_")]:
        holds = sync[f"_{key}"]
        assert (native[f"_{key}"] == holds).all()
        if key == "final_info":
            assert_same_infos(native[key], sync[key])
        else:
            assert_close(native[key][holds], np.stack(sync[key][holds]), 1e-4)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(("name", "limit"), [("DCOPF", 1), ("UnitCommitment", 4), ("EmergencyOps", 5), ("DCOPF", -1)])
def test_a_limit_on_steps_truncates_as_time_limit_does(name, limit, mode):
    native, sync = twins(f"gridzoo/{name}-v0", mode, max_episode_steps=limit)
    native.action_space.seed(0)
    truncations = 0
    for step in range(25):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), sync.step(actions)
        for mine, expected in zip(ours[:4], theirs[:4], strict=True):
            assert_close(mine, expected, 1e-5)
        if mode == "SameStep":  # Gymnasium's own has the cost of an ended slot only in `final_info`
            costs = [each.get("cost", 0) for each in (theirs[4], theirs[4].get("final_info", {}))]
            theirs[4].update(cost=sum(costs), _cost=np.ones(4, dtype=bool))
        assert_same_infos(ours[4], theirs[4])
        truncations += ours[3].sum()
        mask = (ours[2] | ours[3]) & (mode == "Disabled")
        mask[1] |= step == 1  # so that the slots fall out of step
        if mask.any():
            assert_close(*(envs.reset(options={"reset_mask": mask})[0] for envs in (native, sync)))
    assert (truncations > 0) == (limit > 0)


@pytest.mark.parametrize("limit", [0, -2, 2.5, "3"])
def test_a_limit_that_is_no_count_is_refused(limit):
    with refused("max_episode_steps must be"):
        gymnasium.make_vec("gridzoo/DCOPF-v0", 2, max_episode_steps=limit)


@pytest.mark.parametrize("env_id", TASKS)
def test_attributes_are_those_of_single_environments(env_id):
    native, sync = twins(env_id, max_episode_steps=3)
    for name in ("instance", "observation_space", "action_space", "render_mode", "_max_episode_steps"):
        assert native.get_attr(name) == sync.get_attr(name)
    assert [(spec.id, spec.max_episode_steps) for spec in native.get_attr("spec")] == [(env_id, 3)] * 4


def test_methods_answer_for_each_slot():
    native, sync = twins("gridzoo/EmergencyOps-v0", render_mode="ansi")
    for call in (["action_masks"], ["baseline_action", "reference"], ["render"]):
        assert isinstance(native.call(*call), tuple)
        np.testing.assert_equal(native.call(*call), sync.call(*call))


def test_set_attr_keeps_a_value_for_each_slot():
    native, sync = twins("gridzoo/DCOPF-v0")
    for envs in (native, sync):
        envs.set_attr("label", list("abcd"))
        envs.set_attr("doubled", lambda x: 2 * x)
        assert (envs.get_attr("label"), envs.call("doubled", 4)) == (tuple("abcd"), (8,) * 4)
        with pytest.raises(ValueError, match=r"3.? values for 4"):
            envs.set_attr("label", [1, 2, 3])
        with pytest.raises(AttributeError, match="missing"):
            envs.get_attr("missing")
    with pytest.raises(AttributeError, match="give options to make_vec"):
        native.set_attr("render_mode", "ansi")
