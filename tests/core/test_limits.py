"""Stated limits."""

import gymnasium
import numpy as np
import pytest

import gridzoo
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.runs.preflight import check_run
from tests.helpers import CHECKS, refused


@pytest.mark.parametrize(
    "too_much",
    [
        lambda: gymnasium.make_vec("gridzoo/DCOPF-v0", 10**12),
        lambda: gridzoo.make_sb3_vec("EmergencyOps", 10**6, case="case300_ieee"),
        lambda: gridzoo.solve_dcopf("case118_ieee", np.broadcast_to(1.0, (10**8, 118))),
        lambda: gridzoo.evaluate("GenCoMarket", "truthful", 10**7),
        lambda: gridzoo.evaluate("DCOPF", "random", 10**9),
        lambda: check_run(resolve_config("DCOPF", {"n_steps": 10**7})),
    ],
)
def test_too_large_a_batch_is_refused_before_it_is_made(too_much):
    with refused("past the limit"):
        too_much()


def test_too_many_buses_are_refused(monkeypatch):
    monkeypatch.setattr("gridzoo.data.cases.limits.MAX_BUSES", 2)
    with refused("3 buses, past the limit of 2"):
        gridzoo.load_case(CHECKS / "cases" / "plain.m")
