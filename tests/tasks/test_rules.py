"""The eight rules that every environment keeps, over the whole registry."""

import copy
import json
import os
import pickle
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import gridzoo
from gridzoo.registry import task_class
from gridzoo.solvers import lp
from gridzoo.solvers.engine import quadratic
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.nodal_pricing import task as nodal_pricing
from tests.helpers import assert_close, fixed_rows, refused
from tests.rollouts import (
    ANSWERABLE,
    BIDDING,
    COMMITMENT,
    EMERGENCY,
    WITH_BOXES,
    WITH_CHOICES,
    assert_same_episode,
    assert_same_infos,
    episode,
    is_searched,
    only,
    scored_env,
    scripted,
    variants,
)

PINNED_FILE = Path(__file__).with_name("pinned_rollouts.json")
RANDOM_SCORE_LIMIT = {"gridzoo/EconomicDispatch-v0": 0.96}


@pytest.fixture(params=list(variants()))
def variant(request):
    return request.param


@pytest.fixture
def env(variant):
    return gymnasium.make(variant[0], **variant[1]).unwrapped


def test_the_libraries_checkers_pass_without_warnings(env):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
        check_sb3_env(env)


def test_1_the_score_is_the_weighted_rubric_and_comes_at_the_end(variant):
    env = scored_env(variant)
    weights = list(env.task.rubric.values())
    assert variant[0] == COMMITMENT or sum(weights) == pytest.approx(1)
    for seed in range(2 if is_searched(variant[0]) else 20):
        _, _, infos = episode(env, scripted(env), seed=seed)
        assert all(info["cost"] >= 0 for info in infos)
        assert not any("score" in info for info in infos[:-1])
        parts = np.array([infos[-1][name] for name in env.task.rubric])
        assert ((parts >= 0) & (parts <= 1)).all()
        assert infos[-1]["score"] == pytest.approx(parts.prod() if variant[0] == COMMITMENT else parts @ weights)


def test_2_the_reference_scores_1_and_no_infeasible_play_earns_more(variant):
    env_id, options = variant
    reference = gridzoo.evaluate(env_id, "reference", episodes=3 if is_searched(env_id) else 500, **options)
    assert_close(reference.scores, 1)
    if is_searched(env_id):
        return  # every bid is feasible, and a search is only a lower bound on the best
    task = task_class(env_id)
    for name in set(task.baseline_names()) - set(task.reply_baselines):
        results = gridzoo.evaluate(env_id, name, episodes=500, **options).results
        assert (results["return"] <= reference.results["return"] + 1e-6)[
            ~results.get("feasible", results["score"] == 1)
        ].all()


@only(WITH_BOXES)
def test_2_nor_does_play_that_strays_a_little_from_the_reference(variant):
    env, rng = scored_env(variant), np.random.default_rng(0)
    for seed in range(1 if is_searched(variant[0]) else 30):
        _, best, infos = episode(env, lambda _: env.baseline_action("reference"), seed=seed)
        assert infos[-1]["score"] == pytest.approx(1, abs=1e-5)
        noise = rng.normal(0, 0.05, env.action_space.shape)
        _, rewards, infos = episode(env, lambda _: env.baseline_action("reference") + noise, seed=seed)  # noqa: B023
        assert is_searched(variant[0]) or not any(info["cost"] for info in infos) or rewards.sum() < best.sum()


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
@pytest.mark.parametrize("env_id", ANSWERABLE)
def test_3_random_play_scores_poorly(env_id, difficulty):
    assert gridzoo.evaluate(env_id, "random", difficulty=difficulty).mean_score < RANDOM_SCORE_LIMIT.get(env_id, 0.75)


@only(ANSWERABLE)
def test_3_and_4_a_different_optimum_changes_nothing_that_the_agent_sees(env, monkeypatch):
    def seen(instance):
        observations, _, infos = episode(env, scripted(env), seed=0, options={"instance": instance})
        return observations.tolist(), [info["cost"] for info in infos], env.instance, env.task.statement(env.instance)

    def reference(instance):
        env.reset(options={"instance": instance})
        return env.baseline_action("reference").tolist()

    instances = [env.reset(seed=seed) and env.instance for seed in range(8)]
    honest, honest_references = list(map(seen, instances)), list(map(reference, instances))
    solve = lp.solve
    monkeypatch.setattr(lp, "solve", lambda program, *rest: solve(program._replace(cost=-program.cost), *rest))
    monkeypatch.setattr(quadratic, "solve", lambda program, *_: lp.solve(program))
    monkeypatch.setattr(nodal_pricing, "one_right_answer", lambda *_: {})  # a false optimum would fail its filters
    assert list(map(reference, instances)) != honest_references
    assert list(map(seen, instances)) == honest


@only([COMMITMENT])
def test_3_and_4_neither_a_stored_reference_nor_the_future_changes_what_the_agent_sees(env):
    row = env.task.instance_named(next(iter(fixed_rows())))
    world, played = row["world"], episode(env, scripted(env), options={"instance": row})
    unscored = episode(env, scripted(env), options={"instance": world})
    assert "score" in played[2][-1] and "score" not in unscored[2][-1]
    assert_close(unscored[0], played[0], 0)
    other = episode(env, scripted(env), options={"instance": world | {"demand": world["demand"][:12] * 2}})
    assert_close(other[0][:4], played[0][:4], 0)
    assert other[2][:3] == played[2][:3] and other[2][3:] != played[2][3:]


@only([EMERGENCY])
def test_3_and_4_neither_the_search_nor_faults_to_come_change_what_the_agent_sees(variant, env):
    played = episode(env, scripted(env), seed=0)
    assert "score" not in played[2][-1]
    assert_close(episode(scored_env(variant), scripted(env), seed=0)[0], played[0], 0)
    units = [{"fails_at": 6} | unit for unit in env.instance["generators"]]
    other = episode(env, scripted(env), options={"instance": env.instance | {"generators": units}})
    assert_close(other[0][:6], played[0][:6])
    assert other[2][:5] == [pytest.approx(info) for info in played[2][:5]] and other[2][5:] != played[2][5:]


@only([BIDDING])
def test_3_and_4_neither_the_search_nor_the_future_changes_what_the_agent_sees(variant, env):
    played = episode(env, scripted(env), seed=0)
    assert "score" not in played[2][-1]
    assert_close(episode(scored_env(variant), scripted(env), seed=0)[0], played[0], 0)
    instance = env.instance
    other = episode(env, scripted(env), options={"instance": instance | {"load_mw": instance["load_mw"][:24] * 2}})
    assert_close(other[0][:24], played[0][:24])
    assert other[2][:24] == [pytest.approx(info) for info in played[2][:24]] and other[2][24:] != played[2][24:]


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_5_a_slot_equals_a_single_env_in_every_autoreset_mode(variant, env, mode):
    count, act = 5, scripted(env)
    envs = gymnasium.make_vec(variant[0], count, autoreset_mode=mode, **variant[1])
    singles = gymnasium.make_vec(variant[0], count, "sync", vector_kwargs={"autoreset_mode": mode}, **variant[1])
    assert_close(envs.reset(seed=11)[0], singles.reset(seed=11)[0])
    for step in range(60):
        actions = np.array([act(step + slot) for slot in range(count)])
        ours, theirs = envs.step(actions), singles.step(actions)
        for mine, expected in zip(ours[:4], theirs[:4], strict=True):
            assert_close(mine * 1.0, expected * 1.0)
        assert_same_infos(ours[4], theirs[4])
        if mode == AutoresetMode.DISABLED and ours[2].any():
            for mask in (ours[2] & (np.arange(count) < 2), ours[2] & (np.arange(count) >= 2)):
                if mask.any():
                    assert_close(*(each.reset(options={"reset_mask": mask})[0] for each in (envs, singles)))


def test_5_an_sb3_slot_equals_a_monitored_single_env(variant, env):
    from stable_baselines3.common.env_util import make_vec_env

    act, native = scripted(env), gridzoo.make_sb3_vec(variant[0], 3, seed=4, **variant[1])
    singles = make_vec_env(lambda: gymnasium.make(variant[0], **variant[1]), 3, seed=gridzoo.hash_to_seed(4))
    assert_close(native.reset(), singles.reset())
    for step in range(40):
        actions = np.array([act(step + slot) for slot in range(3)])
        ours, theirs = native.step(actions), singles.step(actions)
        for mine, expected in zip(ours[:3], theirs[:3], strict=True):
            np.testing.assert_allclose(mine * 1.0, expected * 1.0, rtol=1e-6, atol=1e-6)  # SB3's rewards are float32
        for info, expected in zip(ours[3], theirs[3], strict=True):
            expected.get("episode", {}).pop("t", None)
            assert info.keys() == expected.keys()
            assert all(info[key] == pytest.approx(expected[key], abs=1e-5) for key in info)


def test_5_the_engine_changes_no_episode(variant, env):
    on_highs = gymnasium.make(variant[0], solver="highs", **variant[1]).unwrapped
    if variant[0] == COMMITMENT:
        env, on_highs = scored_env(variant), scored_env((variant[0], variant[1] | {"solver": "highs"}))
    for seed in range(1 if is_searched(variant[0]) else 6):
        played = [
            episode(each, lambda _, e=each: e.baseline_action("reference"), seed=seed) for each in (env, on_highs)
        ]
        assert_same_episode(*played)
        assert_same_episode(episode(env, scripted(env), seed=seed), episode(on_highs, scripted(env), seed=seed))


def test_5_batch_size_changes_no_episode(variant, env):
    observations = gymnasium.make_vec(variant[0], 700, **variant[1]).reset(seed=100)[0]
    for slot in (0, 255, 256, 699):
        assert_close(observations[slot], env.reset(seed=100 + slot)[0])


def test_5_splits_and_seeds_share_no_instance(variant):
    instances = []
    for split in ("train", "val", "test"):
        envs = gymnasium.make_vec(variant[0], 30, split=split, **variant[1])
        for seed in (0,) if (variant[0], split) == (COMMITMENT, "test") else (0, None):  # 30 fixed days
            envs.reset(seed=seed)
            instances += map(json.dumps, envs.instance)
    assert len(set(instances)) == len(instances)


def test_5_rollouts_are_pinned(variant, env, request):
    """If this fails, raise the task's revision, say in the changelog what moved, and: REPIN=1 pytest -k pinned."""
    rollout = []
    for seed in (0, None, None):
        observations, rewards, infos = episode(env, scripted(env), seed=seed)
        weights = np.cos(np.arange(observations.shape[1]))
        rollout += [float((observations @ weights).mean()), float(rewards.sum()), infos[-1].get("score", 0)]
    pinned, key = json.loads(PINNED_FILE.read_text()), f"{variant[0]} {request.node.callspec.id.partition('-')[2]}"
    if os.environ.get("REPIN"):
        pinned[key] = np.round(rollout, 6).tolist()
        PINNED_FILE.write_text("{\n" + ",\n".join(f' "{k}": {v}' for k, v in sorted(pinned.items())) + "\n}\n")
    assert_close(rollout, pinned[key], 1e-4)


def test_an_instance_replays_through_json_and_as_text(variant, env):
    for seed in range(5):
        drawn = episode(env, scripted(env), seed=seed)
        instance = json.loads(json.dumps(env.instance, allow_nan=False))
        assert_same_episode(episode(env, scripted(env), seed=seed, options={"instance": instance}), drawn)
        if isinstance(env.task, AnswerableTask) and env.task.takes_one_reply:
            problem = gridzoo.make_problem(variant[0], seed=seed, **variant[1])
            assert problem.instance == instance
            assert problem.grade(problem.reference_reply).score == 1


@only(WITH_BOXES)
def test_6_extreme_play_stays_inside_the_spaces(variant):
    envs = gymnasium.make_vec(variant[0], 200, autoreset_mode=AutoresetMode.SAME_STEP, **variant[1])
    twin, rng = copy.deepcopy(envs), np.random.default_rng(0)
    assert (envs.action_space.low == -1).all() and (envs.action_space.high == 1).all()
    assert envs.reset(seed=0)[0] in envs.observation_space
    twin.reset(seed=0)
    for step in range(30):
        actions = rng.choice([[-np.inf, -1, 1, 1e30], [-1, -7], [1, 7]][step % 3], envs.action_space.shape)
        observations, rewards, _, truncated, info = envs.step(actions)
        assert observations.dtype == np.float32 and observations in envs.observation_space
        assert np.isfinite(rewards).all() and not truncated.any()
        assert all(np.isfinite(values).all() for values in info.get("final_info", {}).values())
        assert_close(rewards, twin.step(actions.clip(-1, 1))[1], 0)


@only(WITH_CHOICES)
def test_6_any_choice_stays_inside_the_spaces_and_one_outside_is_refused(variant):
    envs = gymnasium.make_vec(variant[0], 200, autoreset_mode=AutoresetMode.SAME_STEP, **variant[1])
    assert envs.reset(seed=0)[0] in envs.observation_space
    envs.action_space.seed(0)
    highest = np.broadcast_to(envs.task.choice_counts - 1, envs.action_space.shape)
    for step in range(90):
        assert np.add.reduceat(envs.action_masks(), np.append(0, envs.task.choice_counts[:-1].cumsum()), axis=1).all()
        actions = [envs.action_space.sample(), 0 * highest, highest][step // 30]
        observations, rewards, _, truncated, info = envs.step(actions)
        assert observations.dtype == np.float32 and observations in envs.observation_space
        assert np.isfinite(rewards).all() and not truncated.any()
        assert all(np.isfinite(values).all() for values in info.get("final_info", {}).values())
    for bad in (highest + 1, -highest, highest - 0.5):
        with refused("whole number from 0 to"):
            envs.step(bad)


def test_6_a_bad_action_raises_and_changes_nothing(env):
    expected, good = episode(env, scripted(env), seed=3), env.action_space.sample()

    def act(step):
        for bad, cause in [
            (good * np.nan, "NaN"),
            (np.append(good, 0), "shape"),
            (good[None], "shape"),
            ("up", "numbers"),
        ]:
            with refused(cause):
                env.step(bad)
        return scripted(env)(step)

    assert_same_episode(episode(env, act, seed=3), expected)


def test_6_returned_arrays_are_the_callers_own(env):
    observation, _ = env.reset(seed=0)
    twin = copy.deepcopy(env)
    observation[:] = 99
    assert_close(env.step(scripted(env)(0))[0], twin.step(scripted(env)(0))[0], 0)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["deepcopy", "pickle"]
)
def test_7_a_copy_made_mid_episode_goes_on_identically(variant, clone):
    single = gymnasium.make(variant[0], **variant[1])
    for env in (gymnasium.wrappers.Autoreset(single), gymnasium.make_vec(variant[0], 3, **variant[1])):
        env.reset(seed=5)
        actions = [env.action_space.sample() for _ in range(40)]
        for action in actions[:10]:
            env.step(action)
        twin = clone(env)
        for action in actions[10:]:
            for mine, theirs in zip(env.step(action)[:3], twin.step(action)[:3], strict=True):
                assert_close(mine * 1.0, theirs * 1.0, 1e-9)


def with_loads_scaled(instance, factor):
    return {
        key: (np.array(value) * factor).tolist() if key.startswith(("load", "demand")) else value
        for key, value in instance.items()
    }


@only([BIDDING, *WITH_CHOICES])
def test_8_a_shortage_is_shed(env):
    env.reset(seed=2)
    observations, rewards, infos = episode(
        env, scripted(env), options={"instance": with_loads_scaled(env.instance, 50)}
    )
    assert all(observation in env.observation_space for observation in observations) and np.isfinite(rewards).all()
    assert all(info["cost"] + 1e-6 >= np.sum(info["shed_mw"]) > 0 for info in infos)


@only(ANSWERABLE)
def test_8_a_load_that_no_dispatch_can_serve_is_named_and_loses_nothing(env):
    """A task that is scored against an optimum has no score for it, so it refuses the instance."""
    env.reset(seed=2)
    twin = copy.deepcopy(env)
    with refused("no dispatch"):
        env.reset(seed=9, options={"instance": with_loads_scaled(env.instance, 50)})
    assert_close(env.step(scripted(env)(0))[1], twin.step(scripted(env)(0))[1])
    assert_close(env.reset()[0], twin.reset()[0])
