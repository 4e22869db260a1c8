"""The graph policy: its physics, its symmetries, and runs that move between grids."""

import shutil

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import gridzoo
from gridzoo.experiments.graph_physics import TrialDispatch, shift_factors
from gridzoo.experiments.graph_policy import GraphPolicy, graph_settings
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.training.train import train
from tests.helpers import ROOT, assert_close, refused

TINY = {"observation": "graph", "steps": 64, "n_envs": 8, "n_steps": 4, "validations": 1, "val_episodes": 8}
TINY |= {"test_episodes": 8, "imitation_steps": 0, "graph_rounds": 1, "graph_width": 8}


def graph_of(case, count=4):
    envs = gymnasium.make_vec("gridzoo/DCOPF-v0", count, observation="graph", case=case)
    return envs, envs.reset(seed=0)[0]


def model_on(case):
    venv = gridzoo.make_sb3_vec("DCOPF", 2, observation="graph", case=case)
    model = PPO(GraphPolicy, venv, policy_kwargs=graph_settings(venv.task), n_steps=32, seed=0, device="cpu")
    for trial in model.policy.mlp_extractor.network.trials:  # new ones play merit order
        torch.nn.init.normal_(trial.move.weight, std=0.02)
    return model


@pytest.mark.parametrize("case", ["case118_ieee", "case300_ieee"])
def test_its_shift_factors_and_trial_flows_are_the_networks(case):
    envs, graph = graph_of(case)
    graph = {key: torch.tensor(values).float() for key, values in graph.items()}
    columns = graph_settings(envs.task)["columns"]
    expected = gridzoo.load_case(case).ptdf.T[envs.visible["unit_bus"][0]]
    factors = shift_factors(graph, columns)
    assert_close(factors[0], expected - gridzoo.load_case(case).ptdf.mean(axis=1), 2e-3)

    state = envs.task.draw(envs.task.episode_draws(range(4)))
    action = np.random.default_rng(0).uniform(-1, 1, envs.action_space.shape)
    flow_mw = state.snapshot.flow_mw(envs.task.answer_for(state, action))
    trial = TrialDispatch(graph, columns, factors)
    loading, _ = trial.loading_and_overload(trial.shares(torch.tensor(action).float()))
    assert_close(loading, flow_mw / state.snapshot.grid.flow_max_mw, 1e-2)


def test_a_line_that_is_open_has_no_shift_factor():
    envs = gymnasium.make_vec("gridzoo/EmergencyOps-v0", 4, observation="graph")
    graph = {key: torch.tensor(values).float() for key, values in envs.reset(seed=0)[0].items()}
    carries = shift_factors(graph, graph_settings(envs.task)["columns"]).abs().amax(dim=1) > 0
    is_open = ~envs.visible["line_is_closed"]
    assert is_open.any() and not carries[is_open].any()
    assert carries[envs.visible["line_flow_mw"] != 0].all()


def test_neither_padding_nor_the_order_of_the_units_changes_a_set_point():
    cases = ["case5_pjm", "case30_ieee"]
    envs, padded = graph_of(cases, 8)
    _, own = graph_of(cases[0], 8)
    rows = [instance["case"] == cases[0] for instance in envs.instance]
    small = model_on(cases[0])
    expected = small.predict(own, deterministic=True)[0]
    assert np.ptp(expected) > 1e-3
    assert_close(model_on(cases).predict(padded, deterministic=True)[0][rows], expected[rows], 1e-5)
    turned = own | {key: own[key][:, ::-1].copy() for key in ("unit", "unit_bus", "unit_mask")}
    assert_close(small.predict(turned, deterministic=True)[0][:, ::-1], expected, 1e-5)


def test_stock_sb3_trains_on_a_graph():
    venv = gridzoo.make_sb3_vec("DCOPF", 4, observation="graph", case=["case5_pjm", "case14_ieee"])
    model = PPO("MultiInputPolicy", venv, n_steps=16, device="cpu").learn(64)
    assert gridzoo.evaluate("DCOPF", model, 8, observation="graph", case=["case5_pjm", "case14_ieee"]).mean_score > 0


def test_a_run_on_files_keeps_them_and_plays_another_grid(tmp_path):
    own_file = shutil.copy(ROOT / "tests" / "checks" / "cases" / "plain.m", tmp_path)
    settings = TINY | {"case": ["case5_pjm", own_file], "imitation_steps": 200, "imitation_batch_size": 16}
    *_, trained = train(resolve_config("DCOPF", settings), tmp_path / "run", progress=False)
    (tmp_path / "plain.m").unlink()
    assert_close(gridzoo.evaluate("DCOPF", tmp_path / "run", 8).scores, trained.scores)
    assert gridzoo.evaluate("DCOPF", tmp_path / "run", 8, case="case30_ieee").mean_score > 0
    with refused("not trained on observation=raw"):
        gridzoo.evaluate("DCOPF", tmp_path / "run", 8, case="case30_ieee", observation="raw")


@pytest.mark.parametrize(
    ("env", "algo"), [("NodalPricing", "ppo"), ("EmergencyOps", "maskable"), ("GenCoBidding", "ppo"), ("DCOPF", "lstm")]
)
def test_it_trains_whatever_the_action(env, algo, tmp_path):
    settings = TINY | {"algo": algo, "test_episodes": 2, "val_episodes": 2}
    *_, trained = train(resolve_config(env, settings), tmp_path, progress=False)
    assert np.isfinite(trained.scores).all()
