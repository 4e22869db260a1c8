"""An environment that takes a case names each part of it that it does not use."""

import warnings

import pytest

from gridzoo.core.errors import DataWarning
from gridzoo.registry import GAMES, TASKS, make_task, task_class

TAKE_A_CASE = [env_id for env_id in TASKS | GAMES if "case" in task_class(env_id).options_schema.model_fields]


@pytest.mark.parametrize("env_id", TAKE_A_CASE)
def test_links_storage_and_series_are_named(env_id):
    with pytest.warns(DataWarning, match=r"rts_gmlc: DC links \(DC1\); storage \(313_STORAGE_1\); series"):
        make_task(env_id, case="rts_gmlc", difficulty="easy")


@pytest.mark.parametrize("env_id", TAKE_A_CASE)
def test_a_plain_case_has_nothing_left_out(env_id):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*leaves out")
        make_task(env_id, case="case5_pjm", difficulty="easy")
