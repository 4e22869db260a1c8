"""An environment that takes a case names each part of it that it does not use."""

import warnings

import numpy as np
import pandas as pd
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.registry import GAMES, TASKS, make_task, task_class

TAKE_A_CASE = [env_id for env_id in TASKS | GAMES if "case" in task_class(env_id).options_schema.model_fields]
COMMITMENT = "gridzoo/NetworkCommitment-v0"
RAMPING = "gridzoo/MultiperiodDispatch-v0"
# These play a whole day, with its links, storage and series.
OF_RTS_GMLC = {
    COMMITMENT: "",
    RAMPING: "commitment data (every unit is on)",
    "gridzoo/GenCoBidding-v0": "start-up costs and minimum times",
    "gridzoo/GenCoMarket-v0": "start-up costs and minimum times",
}
TIME = pd.date_range("2021-03-01", periods=72, freq="h")
LOAD_MW = pd.DataFrame({1: 80 + 20 * np.sin(np.arange(72) / 4)}, TIME)


def left_out(env_id, case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        make_task(env_id, case=case, difficulty="easy")
    return "; ".join(str(each.message).partition(": ")[2] for each in caught if "leaves out" in str(each.message))


def one_unit(unit, **tables):
    units = [{"name": "coal", "bus": 1, "pmin_mw": 20, "pmax_mw": 150, "price": 10} | unit]
    units.append({"name": "gas", "bus": 1, "pmax_mw": 100, "price": 40, "committable": unit.get("committable")})
    return gridzoo.Network.from_tables(buses=[{"name": 1}], units=units, series={"load_mw": LOAD_MW}, **tables)


@pytest.mark.parametrize("env_id", [env_id for env_id in TAKE_A_CASE if env_id not in OF_RTS_GMLC])
def test_links_storage_and_series_are_named(env_id):
    with pytest.warns(DataWarning, match=r"rts_gmlc: DC links \(DC1\); storage \(313_STORAGE_1\); series"):
        make_task(env_id, case="rts_gmlc", difficulty="easy")


@pytest.mark.parametrize(("env_id", "parts"), OF_RTS_GMLC.items())
def test_a_task_of_a_whole_day_names_only_what_it_does_not_use(env_id, parts):
    assert left_out(env_id, "rts_gmlc") == parts


@pytest.mark.parametrize(
    ("env_id", "unit", "part"),
    [
        (COMMITMENT, {"start_floor_mw": 50}, "the floors on output after a start"),
        (COMMITMENT, {"stop_floor_mw": 50, "committable": True}, "the floors on output before a stop"),
        (COMMITMENT, {"stop_ramp_mw": 50}, "the limits on output before a stop"),
        (COMMITMENT, {"start_ramp_mw": 5}, "the limits on output after a start that are under the minimum"),
        (COMMITMENT, {"pmin_mw": -20, "committable": True}, "the commitment of units that can take power"),
        (COMMITMENT, {"start_floor_mw": 20, "start_ramp_mw": 20, "stop_ramp_mw": 150}, ""),
        (RAMPING, {"initial_mw": 50, "ramp_up_mw": 30}, "initial outputs (the first hour has no ramp limit)"),
    ],
)
def test_what_a_day_drops_of_a_unit_is_named(env_id, unit, part):
    assert left_out(env_id, one_unit(unit)) == part


@pytest.mark.parametrize("env_id", [COMMITMENT, RAMPING])
def test_weights_are_named(env_id):
    case = one_unit({}, periods=pd.DataFrame({"time": TIME, "weight": 30}))
    assert left_out(env_id, case) == "the weights of periods (each hour counts once)"


@pytest.mark.parametrize("env_id", TAKE_A_CASE)
def test_a_plain_case_has_nothing_left_out(env_id):
    assert left_out(env_id, "case5_pjm") == ""
