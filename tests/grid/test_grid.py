"""Power flow, on networks and on batches of random grids."""

import numpy as np
import pytest
from pypower.api import ext2int, makePTDF, ppoption, rundcpf
from scipy.sparse.csgraph import connected_components

from gridzoo import load_case
from gridzoo.core.draws import Draws
from gridzoo.grid.small_grids import random_topologies
from gridzoo.registry import make_task
from tests.helpers import CHECKS, assert_close, edited_case, pglib_file, refused
from tests.referees import read_matpower

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # PYPOWER's use of np.matrix


@pytest.mark.parametrize("name", ["case14_ieee", "case300_ieee", "case1354_pegase"])
def test_ptdf_and_flows_match_pypower(name):
    network, case = load_case(pglib_file(name)), read_matpower(pglib_file(name))
    inner = ext2int(case)
    assert_close(network.ptdf, makePTDF(inner["baseMVA"], inner["bus"], inner["branch"]), 1e-9)
    solved, _ = rundcpf(case, ppoption(VERBOSE=0, OUT_ALL=0))
    injection_mw = np.bincount(network.fleet.bus, solved["gen"][:, 1], network.n_buses) - network.load_mw
    assert_close(network.flow_mw(injection_mw), solved["branch"][:, 13])


def test_a_large_grids_batch_of_flows_matches_pypowers_ptdf():
    network, inner = load_case(pglib_file("case500_goc")), ext2int(read_matpower(pglib_file("case500_goc")))
    injections_mw = np.random.default_rng(0).normal(0, 100, (70, network.n_buses))  # two blocks and a part
    expected_mw = injections_mw @ makePTDF(inner["baseMVA"], inner["bus"], inner["branch"]).T
    assert_close(network.power_flow.flow_mw(injections_mw)[:, inner["order"]["branch"]["status"]["on"]], expected_mw)


def test_each_island_has_its_own_reference():
    network = load_case(CHECKS / "cases" / "islands.m")
    assert network.island.tolist() == [0, 1, 1]
    assert_close(network.ptdf, [[0, 0, 0], [0, 0, 0], [0, 0, -1]])


def test_reactances_that_cancel_are_refused(tmp_path):
    with refused("reactances cancel"):
        load_case(edited_case(tmp_path, ("1\t2\t0\t0.1", "1\t2\t0\t-0.2"))).flow_mw(np.zeros(3))


def test_random_grids_are_connected_and_obey_both_of_kirchhoffs_laws():
    draws = Draws.named("test", 300).branch(np.arange(300))
    n_buses, extra = draws.integers(2, 8), draws.integers(0, 6)
    grids = random_topologies(draws, n_buses, extra, 8, 14).with_lines(8, draws.uniform(0.05, 0.4, 14), np.ones(14))
    injection_mw = draws.uniform(-50, 50, 8) * (np.arange(8) < n_buses[:, None])
    flow_mw = grids.flow_mw(injection_mw)
    for row, n in enumerate(n_buses):
        real = np.isfinite(grids.reactance_pu[row])
        incidence = np.eye(n)[grids.from_bus[row, real]] - np.eye(n)[grids.to_bus[row, real]]
        assert len(np.unique(incidence, axis=0)) == real.sum() == min(n - 1 + extra[row], n * (n - 1) // 2)
        assert connected_components(incidence.T @ incidence)[0] == 1
        assert_close((incidence.T @ flow_mw[row, real])[1:], injection_mw[row, 1:n])
        drops = flow_mw[row, real] * grids.reactance_pu[row, real]
        assert_close(incidence @ np.linalg.lstsq(incidence, drops)[0], drops)
        assert not flow_mw[row, ~real].any()


def test_a_small_grid_and_the_same_network_answer_alike():
    task = make_task("DCOPF")
    bridges = 0
    for state in task.draw(task.episode_draws(range(20))).split():
        small = state.snapshot.grid
        network = task.load(task.describe(state), None).snapshot.grid
        n_buses, n_lines = small.real_size
        assert network.real_size == (n_buses, n_lines)
        assert small.bridges.tolist() == network.bridges.tolist()
        assert_close(small.bus_factors[:, :n_buses, :n_lines], network.bus_factors)
        assert_close(small.lodf[0, :n_lines, :n_lines], network.lodf)
        assert np.abs(network.bus_factors).max() <= small.factor_bound == network.factor_bound
        bridges += len(small.bridges)
    assert bridges > 0


@pytest.mark.parametrize("n_priced", [2, 50])  # fewer lines than rows of the batch, and more
def test_a_large_network_gives_the_whole_ptdfs_prices_and_factors(n_priced, monkeypatch):
    monkeypatch.setattr("gridzoo.grid.network._MAX_PTDF_ENTRIES", 1000)
    network = load_case("case300_ieee")
    mu = np.random.default_rng(0).normal(size=(3, network.n_lines)) * (np.arange(network.n_lines) < n_priced)
    assert network.is_large
    assert_close(network.congestion_price(mu), -mu @ network.ptdf)
    assert_close(network.shift_factors(slice(n_priced), np.array([[7, 3]]))[0], network.ptdf[:n_priced, [7, 3]].T)
    assert np.abs(network.ptdf).max() <= network.factor_bound
