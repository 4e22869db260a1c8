"""Power flow by elimination, against the kernel's."""

from itertools import combinations

import numpy as np
import pytest

from gridzoo.grid.power_flow import PowerFlow
from gridzoo.grid.switching import Elimination, Factors, eliminate, solve_angles
from tests.helpers import assert_close


@pytest.mark.parametrize("seed", range(20))
def test_elimination_matches_the_kernel_whatever_is_open(seed):
    rng = np.random.default_rng(seed)
    n_buses = int(rng.integers(2, 30))
    from_bus, to_bus = rng.permuted(rng.choice(list(combinations(range(n_buses), 2)), 2 * n_buses), axis=1).T
    susceptance = rng.uniform(1, 20, len(from_bus)) * (rng.random(len(from_bus)) < seed / 19)
    elimination = Elimination(n_buses, zip(from_bus, to_bus, strict=True))
    kernel = PowerFlow(n_buses, from_bus, to_bus, susceptance, 0)
    weight = np.bincount(elimination.edges(from_bus, to_bus), susceptance, len(elimination.sparsity.far_bus))
    island = np.empty(n_buses, dtype=np.uint32)
    factors = Factors(elimination.sparsity, weight, np.empty(n_buses), island)
    eliminate(factors)
    injection_mw = rng.normal(0, 99, n_buses)
    assert ((island == island[:, None]) == (kernel.island == kernel.island[:, None])).all()
    injection_mw -= (np.bincount(kernel.island, injection_mw) / np.bincount(kernel.island))[kernel.island]
    angle = injection_mw.copy()
    solve_angles(factors, angle)
    assert_close(susceptance * (angle[from_bus] - angle[to_bus]), kernel.flow_mw(injection_mw), 1e-8)
