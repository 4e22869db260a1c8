"""Exported data sets, read back with NumPy and Minari alone."""

import json

import minari
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo.experiments.evaluation import export
from gridzoo.registry import GAMES, TASKS, make_task
from tests.helpers import assert_close, refused
from tests.rollouts import ANSWERABLE


@pytest.mark.parametrize("options", [{}, {"case": "case30_ieee"}], ids=str)
def test_a_dcopf_row_holds_all_that_its_optimum_follows_from(tmp_path, options):
    export.export_arrays("gridzoo/DCOPF-v0", tmp_path / "a.npz", 5000, 3, options)
    data = dict(np.load(tmp_path / "a.npz"))
    assert json.loads(data.pop("about").item())["seed"] == 3
    for row in (0, 4095, 4999):
        one = {name: values[row] if len(values) == 5000 else values for name, values in data.items()}
        n_buses, n_units = len(one["load_mw"]), len(one["unit_bus"])
        incidence = np.eye(n_buses)[one["line_from_bus"]] - np.eye(n_buses)[one["line_to_bus"]]
        flows = np.hstack([np.zeros((len(incidence), n_units)), incidence / one["line_reactance_pu"][:, None]])
        balance = np.hstack([np.eye(n_buses)[one["unit_bus"]].T, np.zeros((n_buses, n_buses))]) - incidence.T @ flows
        bounds = [*zip(one["unit_pmin_mw"], one["unit_pmax_mw"], strict=True), *[(None, None)] * n_buses]
        limits_mw = np.append(one["line_flow_max_mw"], -one["line_flow_min_mw"]).clip(max=1e9)
        prices = np.append(one["unit_segment_price"], np.zeros(n_buses))
        best = linprog(prices, np.vstack([flows, -flows]), limits_mw, balance, one["load_mw"], bounds)
        assert_close([best.fun, *best.x[:n_units]], [one["cost"], *one["dispatch_mw"]], 1e-4)
        problem = gridzoo.make_problem("DCOPF", seed=3 + row, **options)
        assert problem.instance["loads_mw"] == one["load_mw"][: problem.instance["n_buses"]].tolist()


@pytest.mark.parametrize("env_id", ANSWERABLE)
def test_every_answerable_task_exports_arrays_whose_actions_score_1(tmp_path, env_id):
    export.export_arrays(env_id, tmp_path / "a.npz", 40, 0, {"split": "test"})
    data = np.load(tmp_path / "a.npz")
    assert {len(data[name]) for name in data.files if data[name].ndim} == {40}
    if "action" in data:
        assert_close(gridzoo.evaluate(env_id, lambda _: data["action"], 40).scores, 1, 1e-4)
    else:
        is_real = np.arange(8) < data["periods"][:, None]
        assert_close(data["dispatch_mw"].sum(axis=2)[is_real], data["load_mw"][is_real])


@pytest.mark.parametrize("env_id", TASKS)
def test_minari_episodes_replay_in_the_recovered_environment(tmp_path, monkeypatch, env_id):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    export.export_minari(env_id, "random", tmp_path / "mine-v0", 4, 5, {"difficulty": "easy"})
    dataset = minari.load_dataset("mine-v0")
    env = dataset.recover_environment()
    assert dataset.total_episodes == 4
    for number, episode in enumerate(dataset):
        assert_close(env.reset(seed=5 + number)[0], episode.observations[0])
        steps = [env.step(action) for action in episode.actions]
        assert_close([step[0] for step in steps], episode.observations[1:], 1e-4)
        np.testing.assert_allclose([step[1] for step in steps], episode.rewards, rtol=1e-4, atol=1e-3)
        assert [step[2] for step in steps] == episode.terminations.tolist()
        assert steps[-1][4].keys() == episode.infos.keys() and len(episode.infos["cost"]) == len(episode.observations)


def test_a_game_gives_an_episode_for_each_agent(tmp_path):
    export.export_minari(*GAMES, "max-markup", tmp_path / "market", 2, 0, {})
    episodes, game = list(minari.MinariDataset(tmp_path / "market" / "data")), make_task(*GAMES)
    first = game.step(game.reset([0, 1]), np.ones((2, 5, 3)))
    assert_close([each.rewards[0] for each in episodes], first.reward.ravel())
    assert_close([each.infos["price"][1] for each in episodes], first.info["price"].ravel())


def test_an_export_that_fails_leaves_nothing(tmp_path, monkeypatch):
    with refused("no one optimal answer"):
        export.export_arrays("gridzoo/UnitCommitment-v0", tmp_path / "a.npz", 5, 0, {})
    monkeypatch.setattr(export, "_episodes", None)
    with pytest.raises(TypeError):
        export.export_minari("gridzoo/DCOPF-v0", None, tmp_path / "b", 5, 0, {})
    assert not list(tmp_path.iterdir())


def test_the_command_picks_the_format_by_the_name_and_replaces_nothing(run, tmp_path):
    for name in ("a.npz", "b.jsonl", "c-v0"):
        assert run("export", "DCOPF", "--out", name, "--episodes", 3)[0] == 0
        assert "exists" in run("export", "DCOPF", "--out", name)[2]
    assert len(np.load("a.npz")["cost"]) == len((tmp_path / "b.jsonl").read_text().splitlines()) == 3
    assert minari.MinariDataset(tmp_path / "c-v0" / "data").total_episodes == 3
    assert "must end in" in run("export", "DCOPF", "--out", "d.csv")[2]
