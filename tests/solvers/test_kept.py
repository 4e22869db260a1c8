"""Single calls of `solve_dcopf`, which keep their network's program, against batches and HiGHS, which do not."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from gridzoo import Network, load_case, solve_dcopf
from gridzoo.solvers import lp
from gridzoo.solvers.problems import kept_dispatch
from tests.helpers import assert_close, pglib_file
from tests.random_days import random_tables
from tests.solvers.test_kernel import varied_loads

ARRAYS = "dispatch_mw", "flow_mw", "lmp", "mu", "island", "island_price", "link_mw"


def as_bytes(result):
    return [np.asarray(getattr(result, name)).tobytes() for name in ("cost", *ARRAYS)]


def compare_with_a_batch(network, loads_mw, solver, names=ARRAYS):
    """Returns how many were feasible. Each of those must come from the kept program."""
    batch = solve_dcopf(network, loads_mw, solver=solver)
    for row, load_mw in enumerate(loads_mw):
        alone = solve_dcopf(network, load_mw)
        assert alone.feasible is batch.feasible[row].item()
        assert alone.feasible == (kept_dispatch.kept_optimum(network, load_mw) is not None)
        assert alone.cost == pytest.approx(batch.cost[row], rel=1e-9, nan_ok=True)
        for name in names:
            expected = batch.island if name == "island" else getattr(batch, name)[row]
            np.testing.assert_allclose(getattr(alone, name), expected, atol=1e-5, strict=True)
    return batch.feasible.sum()


@pytest.mark.parametrize("name", ["case5_pjm", "case118_ieee", "case300_ieee", "case1354_pegase"])
def test_single_calls_agree_with_a_batch(name):
    network = load_case(pglib_file(name))
    loads_mw = varied_loads(network, 12, low=0.6)
    loads_mw[3] *= 5
    assert 8 <= compare_with_a_batch(network, loads_mw, "auto", set(ARRAYS) - {"mu"}) < 12  # twin lines may share mu


@pytest.mark.parametrize("max_dense_entries", [0, 1000])
def test_links_islands_and_cost_curves_agree_with_highs(monkeypatch, max_dense_entries):
    monkeypatch.setattr(kept_dispatch, "_MAX_DENSE_ENTRIES", max_dense_entries)
    n_feasible = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        tables = random_tables(seed)
        curve = [(10, 200), (40, 500 + seed), (90, 2000)]
        units = [{"bus": "c", "pmin_mw": 10, "pmax_mw": 90, "cost_curve": curve}]
        units += [{"bus": bus, "pmax_mw": 90, "price": rng.uniform(10, 60), "no_load_cost": 7} for bus in "aade"]
        lines = [line | {"shift_mw": rng.uniform(-5, 5)} for line in tables["lines"]]
        network = Network.from_tables(buses=tables["buses"], lines=lines, links=tables["links"], units=units)
        n_feasible += compare_with_a_batch(network, rng.uniform(10, 60, (5, 5)), "highs")  # its own load is infeasible
    assert n_feasible >= 20


@pytest.mark.parametrize("units", [[{"pmax_mw": 50, "price": 3}], [{"pmin_mw": 20, "pmax_mw": 20, "price": 3}]])
def test_a_network_with_no_line_or_no_unit_that_can_move(units):
    network = Network.from_tables(buses=[{"name": 0}], units=[{"bus": 0} | unit for unit in units])
    assert solve_dcopf(network, [20]).cost == pytest.approx(60)
    assert not solve_dcopf(network, [60]).feasible


@pytest.mark.parametrize("name", ["case118_ieee", "case1354_pegase"])
def test_no_bit_depends_on_earlier_calls_threads_or_copies(name):
    network = load_case(pglib_file(name))
    loads_mw = varied_loads(network, 60)
    expected = [as_bytes(solve_dcopf(network, load_mw)) for load_mw in loads_mw]
    with ThreadPoolExecutor(4) as pool:
        for other in (network, copy.copy(network), pickle.loads(pickle.dumps(network))):
            backwards = pool.map(solve_dcopf, [other] * len(loads_mw), loads_mw[::-1])
            assert list(map(as_bytes, backwards))[::-1] == expected


def test_a_result_is_the_callers_own():
    network = load_case("case5_pjm")
    first = solve_dcopf(network, network.load_mw)
    expected = as_bytes(first)
    solve_dcopf(network, network.load_mw / 2)
    assert as_bytes(first) == expected
    for name in ARRAYS:
        getattr(first, name)[:] = 3
    assert as_bytes(solve_dcopf(network, network.load_mw)) == expected


def test_variants_are_solved_as_themselves_and_are_not_kept_alive():
    network = load_case("case5_pjm")
    for factor in np.linspace(1, 1.2, 20):
        variant = network.with_limits_scaled(factor)
        assert solve_dcopf(variant, network.load_mw).cost == pytest.approx(solve_dcopf(variant).cost)
    reference = weakref.ref(variant)
    del variant
    gc.collect()
    assert reference() is None
    assert kept_dispatch._kept.cache_info().currsize <= 16


def test_a_wrong_answer_fails_its_check_and_is_solved_again():
    network = replace(load_case("case5_pjm"))
    expected = solve_dcopf(network, network.load_mw)
    tableau = kept_dispatch._kept(weakref.ref(network))._program._start[2]
    tableau *= 1.01
    assert kept_dispatch.kept_optimum(network, network.load_mw) is None
    problems = lp.counts.problems
    assert_close(solve_dcopf(network, network.load_mw).dispatch_mw, expected.dispatch_mw)
    assert lp.counts.problems == problems + 1
