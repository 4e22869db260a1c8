"""Rendering, for every environment and through every interface."""

import copy
from itertools import combinations

import gymnasium
import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

import gridzoo
from gridzoo import gencos_v0
from gridzoo.experiments.evaluation.rollouts import moves_of, render
from gridzoo.plots.frames import figure_of
from gridzoo.registry import GAMES, TASKS, make_task, task_class
from gridzoo.tasks.episode import Episode
from tests.helpers import refused

SHAPE = (720, 1280, 3)


def variants():
    for env_id in TASKS | GAMES:
        yield env_id, {}
        if "case" in task_class(env_id).options_schema.model_fields:
            yield env_id, {"case": "case118_ieee"}
    yield from [("DCOPF", {"difficulty": "hard"}), ("EmergencyOps", {"scenario": "task_hard"})]


def shown_texts(figure):
    hidden = set()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            for tick in axis.majorTicks + axis.minorTicks:
                is_drawn = axes.axison and tick in axis.get_major_ticks() and low <= tick.get_loc() <= high
                hidden |= set() if is_drawn else {tick.label1, tick.label2}
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in hidden]


@pytest.mark.parametrize(("env_id", "options"), list(variants()), ids=str)
def test_no_label_overlaps_another_or_leaves_the_frame(env_id, options):
    task = make_task(env_id, **options)
    moves = moves_of(task, "mid-markup" if env_id in GAMES else "random", [1])
    for episode in (Episode(task, [], moves[0].before), Episode(task, moves, moves[-1].step.state)):
        figure = figure_of(episode)
        boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in shown_texts(figure)]
        assert len(boxes) > 10 and any("MW" in words for words, _ in boxes)
        assert [words for words, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
        assert [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.overlaps(second)] == []


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
@pytest.mark.parametrize("env_id", TASKS)
def test_the_frame_after_the_last_step_shows_the_action_played(env_id, mode):
    env, done = gymnasium.make(env_id, render_mode=mode).unwrapped, False
    env.reset(seed=1)
    env.action_space.seed(0)
    first = env.render()
    while not done:
        before, action = copy.deepcopy(env), env.action_space.sample()
        done = env.step(action)[2]
    before.step(0 * action if np.any(action) else action + 1)
    frames = first, env.render(), before.render()
    assert all(not np.array_equal(*pair) for pair in combinations(frames, 2))
    assert mode == "ansi" or all(frame.shape == SHAPE and frame.dtype == np.uint8 for frame in frames)


def test_a_slot_that_resets_in_the_same_step_still_shows_its_last_step():
    env_id = "gridzoo/MultiperiodDispatch-v0"
    envs = gymnasium.make_vec(env_id, 3, autoreset_mode="SameStep", render_mode="ansi")
    sb3 = gridzoo.make_sb3_vec(env_id, 3, seed=0, render_mode="ansi")
    singles = [gymnasium.make(env_id, render_mode="ansi") for _ in range(3)]
    first = gridzoo.hash_to_seed(0)
    envs.reset(seed=first), sb3.reset(), [env.reset(seed=first + slot) for slot, env in enumerate(singles)]
    for actions in np.random.default_rng(0).uniform(-1, 1, (20, 3, 5)):
        envs.step(actions), sb3.step(actions)
        ended = [env.step(action)[2] for env, action in zip(singles, actions, strict=True)]
        assert list(envs.render()) == sb3.env_method("render") == [env.render() for env in singles]
        [env.reset() for env, has_ended in zip(singles, ended, strict=True) if has_ended]


def test_orders_the_market_and_sb3_draw_too():
    day, storm = (
        gymnasium.make(f"gridzoo/{name}-v0", render_mode="rgb_array").unwrapped
        for name in ("UnitCommitment", "EmergencyOps")
    )
    market, sb3 = (
        gencos_v0.parallel_env(render_mode="rgb_array"),
        gridzoo.make_sb3_vec("DCOPF", 2, render_mode="rgb_array"),
    )
    day.reset(), storm.reset(), market.reset(), sb3.reset()
    day.act([{"stop": "CC04", "hour": 2}]), day.advance_clock()
    storm.act({"action_type": "issue_public_notice", "notice_text": r"$\frac$ " * 40})
    market.step(dict.fromkeys(market.agents, np.zeros(3)))
    assert [each.render().shape for each in (day, storm, market, sb3)] == [SHAPE] * 3 + [(1440, 1280, 3)]


def test_human_mode_draws_each_step_in_a_window():
    matplotlib.use("agg")
    from matplotlib import pyplot

    env = gymnasium.make("gridzoo/DCOPF-v0", render_mode="human")
    env.reset(seed=0)
    first = pyplot.figure("gridzoo").axes[0].images[0].get_array()
    env.step(env.action_space.sample())
    assert first.shape == SHAPE and (pyplot.figure("gridzoo").axes[0].images[0].get_array() != first).any()
    assert env.render() is None


def test_record_video_and_the_render_command(tmp_path):
    env = gymnasium.wrappers.RecordVideo(
        gymnasium.make("gridzoo/DCOPF-v0", render_mode="rgb_array"), str(tmp_path / "video")
    )
    env.reset(seed=0), env.step(env.action_space.sample()), env.close()
    assert next((tmp_path / "video").glob("*.mp4")).stat().st_size > 5000
    render("gridzoo/EmergencyOps-v0", None, tmp_path / "a.gif", 0, {"scenario": "task_easy"})
    render("gridzoo/DCOPF-v0", "merit-order", tmp_path / "a.PNG", 0, {})
    assert Image.open(tmp_path / "a.gif").n_frames == 7 and Image.open(tmp_path / "a.PNG").size == (1280, 720)
    with refused(r"\.png or \.gif"):
        render("gridzoo/DCOPF-v0", None, tmp_path / "a.mp4", 0, {})
    with refused("no actions to play"):
        render("gridzoo/NodalPricing-v0", "band-clipped", tmp_path / "b.png", 0, {})
