"""`case=[...]`, against the environments on each of its cases alone."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

import gridzoo
from gridzoo.registry import make_task
from tests.helpers import assert_close, refused

CASES = ["case5_pjm", "case30_ieee", None]
ON_LISTS = ["DCOPF", "N1Security", "NodalPricing", "GenCoBidding", "EmergencyOps"]


def vector(name, count=12, case=CASES, **options):
    return gymnasium.make_vec(f"gridzoo/{name}-v0", count, observation="graph", case=case, **options)


@pytest.mark.parametrize("name", ON_LISTS)
def test_a_slot_plays_what_an_environment_on_its_case_would(name):
    cases = ["case24_ieee_rts", "case30_ieee", None] if name == "EmergencyOps" else CASES
    envs = vector(name, case=cases)
    graph, _ = envs.reset(seed=0)
    grids = [envs.task.names.index(instance["case"]) for instance in envs.instance]
    assert set(grids) == {0, 1, 2} and graph in envs.observation_space
    visible = envs.visible
    _, rewards, *_ = envs.step(envs.baseline_action("reference"))
    for grid, case in enumerate(cases):
        slot = grids.index(grid)
        env = gymnasium.make(f"gridzoo/{name}-v0", observation="graph", case=case).unwrapped
        own, _ = env.reset(seed=slot)
        for ours, theirs in ((graph, own), (visible, env.visible)):
            for key, values in theirs.items():
                corner = tuple(map(slice, np.shape(values)))
                assert_close(ours[key][slot][corner] * 1.0, values * 1.0)
        assert all(graph[key][slot].sum() == own[key].sum() for key in ("bus_mask", "line_mask", "unit_mask"))
        assert_close(rewards[slot], env.step(env.baseline_action("reference"))[1])


def test_padding_in_an_action_counts_for_nothing():
    envs = vector("NodalPricing")
    graph, _ = envs.reset(seed=0)
    twin = pickle.loads(pickle.dumps(envs))
    is_real = np.hstack([graph["line_mask"], graph["unit_mask"]]) > 0
    action = envs.baseline_action("reference")
    assert_close(envs.step(np.where(is_real, action, -1))[1], 0)
    on_cases = [instance["case"] != "generated" for instance in twin.instance]
    assert_close(twin.step(np.where(is_real, action, 1))[1][on_cases], 0)


def test_a_report_gives_each_grid_and_fits_constant_to_each():
    report = gridzoo.evaluate("DCOPF", "constant", 60, observation="graph", case=CASES[:2])
    alone = gridzoo.evaluate("DCOPF", "constant", 60, observation="graph", case=CASES[1])
    rows = report.classes["case30_ieee"]
    assert 10 < rows.sum() < 50
    assert_close(report.scores[rows], alone.scores[rows])


def test_an_episode_is_shown_on_its_own_grid():
    env = gymnasium.make("gridzoo/DCOPF-v0", observation="graph", case=CASES, render_mode="ansi")
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    info = env.step(env.unwrapped.baseline_action("rule"))[4]
    assert f"DCOPF: after step 1, score {info['score']:.3f}" in env.render()
    assert twin.unwrapped.task.statement(twin.unwrapped.instance) in env.render()


def test_what_a_list_cannot_do_is_refused():
    with refused("observation=graph"):
        make_task("DCOPF", case=CASES)
    with refused("from 1 to"):
        make_task("DCOPF", case=[], observation="graph")
    with refused("one case"):
        make_task("GenCoMarket", case=CASES, observation="graph")
    with refused("one case"):
        gridzoo.make_problem("DCOPF", case=CASES, observation="graph")


def test_visible_is_as_wide_on_any_grid():
    env = gymnasium.make("gridzoo/DCOPF-v0", observation="graph", case=CASES).unwrapped
    assert {env.reset(seed=seed) and env.visible["unit_pmax_mw"].shape for seed in range(9)} == {env.action_space.shape}
