"""PowerModels', Egret's and Surge's files."""

import json
import pickle

import numpy as np
import powerio
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from tests.helpers import CHECKS, assert_close, pglib_file, refused

PLAIN = CHECKS / "cases" / "plain.m"
JSON_FORMATS = ["powermodels-json", "egret-json", "surge-json"]
pytestmark = pytest.mark.filterwarnings("ignore::gridzoo.core.errors.DataWarning")


def saved_as(case, form, folder, name="grid.json"):
    powerio.emit(powerio.parse(case), form, folder / name)
    return folder / name


@pytest.mark.parametrize("form", JSON_FORMATS)
@pytest.mark.parametrize(
    "name",
    ["case24_ieee_rts", "case118_ieee", "case300_ieee", "piecewise", "shunt", "phase_shift", "unit_off", "islands"],
)
def test_another_format_gives_the_matpower_files_answer(tmp_path, name, form):
    case = pglib_file(name) if name.startswith("case") else CHECKS / "cases" / f"{name}.m"
    ours, expected = gridzoo.solve_dcopf(saved_as(case, form, tmp_path)), gridzoo.solve_dcopf(case)
    assert ours.cost == pytest.approx(expected.cost, rel=1e-9)
    assert_close(ours.lmp, expected.lmp, 1e-5)


def test_a_powermodels_load_that_is_off_is_no_load(tmp_path):
    path = saved_as(PLAIN, "powermodels-json", tmp_path)
    case = json.loads(path.read_text())
    case["load"]["2"] = case["load"]["1"] | {"index": 2, "status": 0}
    path.write_text("\ufeff" + json.dumps(case))
    assert gridzoo.solve_dcopf(path).cost == pytest.approx(2700)


def egret_file(folder, **additions):
    """Three named buses, with each kind's additions merged into the elements of those names."""
    case = json.loads((CHECKS / "files" / "egret_named.json").read_text())
    for kind, named in additions.items():
        for name, attributes in named.items():
            case["elements"].setdefault(kind, {}).setdefault(name, {}).update(attributes)
    (folder / "egret.json").write_text(json.dumps(case))
    return folder / "egret.json"


def test_egrets_names_are_kept(tmp_path):
    network = gridzoo.load_case(egret_file(tmp_path))
    assert network.bus_ids.tolist() == ["North", "East", "South"]
    assert_close(gridzoo.solve_dcopf(network).lmp, [10, 30, 50])


# Line 3, of 80 MW, carries 2/3 of unit 1's output and 1/3 of unit 2's. They cost 10 and 30 $/MWh, for 150 MW of load.
@pytest.mark.parametrize(
    ("additions", "cost"),
    [
        ({"dc_branch": {"dc": {"from_bus": "South", "to_bus": "North", "rating_long_term": 15}}}, 1200 + 900),
        ({"branch": {"3": {"rating_long_term": None}}}, 1500),
        ({"branch": {"1": {"rating_long_term": 0}}}, 750 + 2250),
        ({"branch": {"3": {"in_service": False, "planned_outage": True}}}, 1500),
        ({"branch": {"3": {"angle_diff_max": 1, "planned_outage": False}}}, 2700),
        ({"shunt": {"s": {"bus": "South", "shunt_type": "fixed", "gs": 3}}}, 2700 + 150),
        ({"storage": {"off": {"bus": "South", "in_service": False}}, "area": {"1": {}}}, 2700),
    ],
)
def test_an_egret_file_means_what_it_means_to_egret(tmp_path, additions, cost):
    assert gridzoo.solve_dcopf(egret_file(tmp_path, **additions)).cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("additions", "cause"),
    [
        ({"storage": {"battery": {"bus": "South"}}}, "storage 'battery' is not modelled"),
        ({"interface": {"cut": {"lines": ["1"]}}}, "interface 'cut' is not modelled"),
        ({"branch": {"3": {"planned_outage": True}}}, "branch '3' has a planned_outage"),
        ({"load": {"load_3": {"p_load": {"data_type": "time_series", "values": [1]}}}}, "time series of p_load"),
        ({"load": {"load_3": {"bus": "West"}}}, "unknown bus 'West'"),
        ({"generator": {"3": {"bus": "East", "p_min": 0, "p_max": 9}}}, "generator '3' has no p_cost"),
    ],
)
def test_what_egret_holds_beyond_that_is_refused_by_name(tmp_path, additions, cause):
    with refused(cause):
        gridzoo.load_case(egret_file(tmp_path, **additions))


def test_a_file_that_could_run_code_is_not_opened(tmp_path):
    (tmp_path / "net.p").write_bytes(pickle.dumps({}))
    with refused("open it with the tool that wrote it"):
        gridzoo.load_case(tmp_path / "net.p")
    with refused("not a dict"):
        gridzoo.load_case({"bus": []})


def test_a_file_without_costs_or_limits_or_a_grid_says_so(tmp_path):
    with refused("no generator costs"):
        gridzoo.load_case(saved_as(PLAIN, "psse", tmp_path, "grid.raw"))
    with pytest.warns(DataWarning, match="no line limits"):
        assert np.isinf(gridzoo.load_case(CHECKS / "cases" / "unrated.m").flow_max_mw).all()
    for text in ("{}", "[1", '{"_class": "pandapowerNet"}', "[" * 100_000):
        (tmp_path / "bad.json").write_text(text)
        with refused("bad.json: not a readable"):
            gridzoo.load_case(tmp_path / "bad.json")


def test_broken_json_is_refused_with_its_line(tmp_path):
    (tmp_path / "bad.json").write_text('{"baseMVA": 100,\n}')
    with refused("not a readable JSON file: .* line 2"):
        gridzoo.load_case(tmp_path / "bad.json")
