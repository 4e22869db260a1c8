"""The rules that every environment keeps, over the whole registry."""

import copy
import json
import os
import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import gridzoo
from gridzoo.core.batch import Batch, map_arrays
from gridzoo.registry import GAMES, TASKS, make_task
from gridzoo.solvers import lp
from gridzoo.solvers.engine import quadratic
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.episode import play, results_of
from gridzoo.tasks.nodal_pricing import task as nodal_pricing
from gridzoo.tasks.policy import Memoryless
from tests.helpers import assert_close, flat, refused
from tests.rollouts import (
    ANSWERABLE,
    COMMITMENT,
    WITH_BOXES,
    WITH_CHOICES,
    assert_same_episode,
    assert_same_infos,
    episode,
    is_searched,
    only,
    only_answerable,
    scored_env,
    scripted,
    variants,
)
from tests.tasks.probes import probe, with_loads_scaled

PINNED_FILE = Path(__file__).with_name("pinned_rollouts.json")


@pytest.fixture(params=list(variants()))
def variant(request):
    return request.param


@pytest.fixture
def env(variant):
    return gymnasium.make(variant[0], **variant[1]).unwrapped


def test_the_libraries_checkers_pass_without_warnings(env):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Your observation .* has an unconventional shape")  # SB3, of a graph's tables
        check_env(env)
        check_sb3_env(env)


def test_1_the_score_is_the_weighted_rubric_and_comes_at_the_end(variant):
    env = scored_env(variant)
    weights = list(env.task.rubric.values())
    assert variant[0] == COMMITMENT or sum(weights) == pytest.approx(1)
    for seed in range(2 if is_searched(*variant) else 20):
        _, _, infos = episode(env, scripted(env), seed=seed)
        assert all(info["cost"] >= 0 for info in infos)
        assert not any("score" in info for info in infos[:-1])
        parts = np.array([infos[-1][name] for name in env.task.rubric])
        assert ((parts >= 0) & (parts <= 1)).all()
        assert infos[-1]["score"] == pytest.approx(parts.prod() if variant[0] == COMMITMENT else parts @ weights)


def test_2_the_reference_scores_1_or_comes_near_a_bound(variant):
    env_id, options = variant
    scores = gridzoo.evaluate(env_id, "reference", 3 if is_searched(*variant) else 500, **options).scores
    if probe(env_id).is_scored_by_a_bound:
        assert scores.mean() >= 0.98 and scores.max() <= 1 + 1e-9
    else:
        assert_close(scores, 1)


def straying(task, draws, chance):
    """The reference, with each entry of its action left to luck by this chance."""

    def act(state):
        best = task.baselines["reference"](state)
        return np.where(draws.uniform(0, 1, *best.shape[1:]) < chance, task.random_actions(state, draws), best)

    return Memoryless(act)


def test_2_play_that_strays_from_the_reference_loses_both_score_and_return(variant):
    task = scored_env(variant).task
    draws = task.episode_draws(range(4 if is_searched(*variant) else 300))
    start = task.draw(draws)
    best, *others = (results_of(task, straying(task, draws.branch(1), chance), start) for chance in (0, 0.15, 0.9))
    assert others[-1]["score"].mean() < best["score"].mean() and others[-1]["return"].mean() < best["return"].mean()
    if not is_searched(*variant):  # a search is only a lower bound on the best
        assert_close(best["score"], 1)
        for results in others:
            assert (results["return"] < best["return"])[results["score"] < 1 - 1e-6].all()


@pytest.mark.parametrize("env_id", TASKS)
def test_2_no_infeasible_play_earns_as_much_as_the_reference(env_id):
    task = scored_env((env_id, {})).task
    draws = task.episode_draws(range(4 if is_searched(env_id) else 300))
    start = task.draw(draws)

    def return_and_violation(chance):
        moves = list(play(task, straying(task, draws.branch(1), chance), start))
        is_running = np.cumsum([0 * moves[0].step.done, *(move.step.done for move in moves[:-1])], axis=0) == 0
        return (is_running * [[move.step.reward for move in moves], [move.step.info["cost"] for move in moves]]).sum(1)

    (best, unavoidable), (earned, violation) = return_and_violation(0), return_and_violation(1)
    is_infeasible = violation > unavoidable + 1e-6
    assert is_infeasible.any() == probe(env_id).has_infeasible_actions
    assert (earned < best)[is_infeasible].all()


@pytest.mark.parametrize("env_id", ANSWERABLE)
def test_2_nor_does_an_infeasible_answer_that_no_action_could_give(env_id, monkeypatch):
    task = make_task(env_id)
    state = task.draw(task.episode_draws(range(300)))
    action = task.baselines["reference"](state)
    best = task.step(state, action)
    for share in (0.5, 0.98, 1.02):
        answer = map_arrays(lambda array: (array * share).astype(array.dtype), task.reference_answer(state))  # noqa: B023
        answer = replace(answer, lmp=answer.lmp + answer.congestion) if isinstance(answer, Batch) else answer
        grade = task.grade(state, answer)
        is_infeasible = grade.violation > 0
        assert is_infeasible.any() and (grade.result["score"] < 1)[is_infeasible].all()
        if best.done.all():
            monkeypatch.setattr(task, "answer_for", lambda *_: answer)  # noqa: B023
            assert (task.step(state, action).reward < best.reward)[is_infeasible].all()


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
@pytest.mark.parametrize("env_id", TASKS)
def test_3_random_play_scores_poorly(env_id, difficulty):
    report = gridzoo.evaluate(env_id, "random", 8 if is_searched(env_id) else 1000, difficulty=difficulty)
    assert report.mean_score < probe(env_id).most_random_score


@only_answerable(True)
def test_3_and_4_a_different_optimum_changes_nothing_that_the_agent_sees(env, monkeypatch):
    def seen(instance):
        observations, _, infos = episode(env, scripted(env), seed=0, options={"instance": instance})
        costs = [info["cost"] for info in infos]
        return observations.tolist(), flat(env.visible).tolist(), costs, env.instance, env.task.statement(env.instance)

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


@only_answerable(False)
def test_3_and_4_neither_the_score_nor_the_future_changes_what_the_agent_sees(variant, env):
    scored = episode(twin := scored_env(variant), scripted(env), seed=0)
    instance = twin.instance
    played = episode(env, scripted(env), seed=0, options={"instance": instance})
    assert "score" in scored[2][-1] and ("score" not in played[2][-1] or not is_searched(*variant))
    assert_close(scored[0], played[0])
    other_instance, steps = probe(variant[0]).other_future(instance)
    other = episode(env, scripted(env), seed=0, options={"instance": other_instance})
    assert_close(other[0][: steps + 1], played[0][: steps + 1], 0)
    assert other[2][:steps] == played[2][:steps] and other[2][steps:] != played[2][steps:]

    def visible_after_steps(given):
        env.reset(seed=0, options={"instance": given})
        for step in range(steps):
            env.step(scripted(env)(step))
        return env.visible

    assert_close(visible_after_steps(other_instance), visible_after_steps(instance), 0)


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
            assert_close(flat(mine) * 1.0, flat(expected) * 1.0)
        if "final_info" in theirs[4]:  # Gymnasium's own gives an ended episode's cost only there
            cost = theirs[4].get("cost", 0) + theirs[4]["final_info"]["cost"]
            theirs[4].update(cost=cost, _cost=np.ones(count, dtype=bool))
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
            np.testing.assert_allclose(
                flat(mine) * 1.0, flat(expected) * 1.0, rtol=1e-6, atol=1e-6
            )  # SB3's rewards are float32
        for info, expected in zip(ours[3], theirs[3], strict=True):
            expected.get("episode", {}).pop("t", None)
            assert info.keys() == expected.keys()
            assert_close(*(flat(each.pop("terminal_observation", 0)) for each in (info, expected)))
            assert all(info[key] == pytest.approx(expected[key], abs=1e-5) for key in info)


def test_5_the_engine_changes_no_episode(variant, env):
    on_highs = gymnasium.make(variant[0], solver="highs", **variant[1]).unwrapped
    if probe(variant[0]).scored_options:
        env, on_highs = scored_env(variant), scored_env((variant[0], variant[1] | {"solver": "highs"}))
    for seed in range(1 if is_searched(*variant) else 6):
        played = [
            episode(each, lambda _, e=each: e.baseline_action("reference"), seed=seed) for each in (env, on_highs)
        ]
        assert_same_episode(*played)
        assert_same_episode(episode(env, scripted(env), seed=seed), episode(on_highs, scripted(env), seed=seed))


def test_5_batch_size_changes_no_episode(variant, env):
    observations = gymnasium.make_vec(variant[0], 700, **variant[1]).reset(seed=100)[0]
    for slot in (0, 255, 256, 699):
        assert_close(flat(observations, 1)[slot], env.reset(seed=100 + slot)[0])


def test_5_splits_and_seeds_share_no_instance(variant):
    if probe(variant[0]).has_few_instances:
        dates = [make_task(variant[0], split=each, **variant[1]).instance_names() for each in ("train", "val", "test")]
        assert all(dates) and len(set().union(*dates)) == sum(map(len, dates))
        return
    instances = []
    for split in ("train", "val", "test"):
        envs = gymnasium.make_vec(variant[0], 30, split=split, **variant[1])
        for seed in (0,) if (variant[0], split) == (COMMITMENT, "test") else (0, None):  # 30 fixed days
            envs.reset(seed=seed)
            instances += map(json.dumps, envs.instance)
    assert len(set(instances)) == len(instances)


def assert_is_pinned(key, rollout):
    """If this fails, raise the task's revision, say in the changelog what moved, and: REPIN=1 pytest -k pinned."""
    pinned = json.loads(PINNED_FILE.read_text())
    if os.environ.get("REPIN"):
        pinned[key] = np.round(rollout, 6).tolist()
        PINNED_FILE.write_text("{\n" + ",\n".join(f' "{k}": {v}' for k, v in sorted(pinned.items())) + "\n}\n")
    assert_close(rollout, pinned[key], 1e-4)


def test_5_rollouts_are_pinned(variant, env, request):
    rollout = []
    for seed in (0, None, None):
        observations, rewards, infos = episode(env, scripted(env), seed=seed)
        weights = np.cos(np.arange(observations.shape[1]))
        rollout += [float((observations @ weights).mean()), float(rewards.sum()), infos[-1].get("score", 0)]
    assert_is_pinned(f"{variant[0]} {request.node.callspec.id.partition('-')[2]}", rollout)


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
@pytest.mark.parametrize("env_id", GAMES)
def test_5_a_games_rollouts_are_pinned(env_id, difficulty):
    env, rng = pettingzoo.make("parallel", env_id, difficulty=difficulty), np.random.default_rng(0)
    env.reset(seed=0)
    seen, earned = [], []
    while env.agents:
        actions = {agent: rng.uniform(-1, 1, env.action_space(agent).shape) for agent in env.agents}
        earned.append(list(env.step(actions)[1].values()))
        seen.append(env.state() @ np.cos(np.arange(env.state_space.shape[0])))
    assert_is_pinned(f"{env_id} {difficulty}", [np.mean(seen), *np.sum(earned, axis=0)])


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
        assert flat(observations).dtype == np.float32 and observations in envs.observation_space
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
        assert flat(observations).dtype == np.float32 and observations in envs.observation_space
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
    map_arrays(lambda array: array.fill(99), observation)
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
                assert_close(flat(mine) * 1.0, flat(theirs) * 1.0, 1e-9)


@only_answerable(False)
def test_8_a_shortage_is_shed(env):
    env.reset(seed=2)
    observations, rewards, infos = episode(
        env, scripted(env), options={"instance": with_loads_scaled(env.instance, 50)}
    )
    space = gymnasium.spaces.flatten_space(env.observation_space)
    assert all(observation in space for observation in observations) and np.isfinite(rewards).all()
    assert all(info["cost"] + 1e-6 >= np.sum(info["shed_mw"]) > 0 for info in infos)


@only_answerable(True)
def test_8_a_load_that_no_dispatch_can_serve_is_named_and_loses_nothing(env):
    """A task that is scored against an optimum has no score for it, so it refuses the instance."""
    env.reset(seed=2)
    twin = copy.deepcopy(env)
    with refused("no dispatch"):
        env.reset(seed=9, options={"instance": with_loads_scaled(env.instance, 50)})
    assert_close(env.step(scripted(env)(0))[1], twin.step(scripted(env)(0))[1])
    assert_close(env.reset()[0], twin.reset()[0])
