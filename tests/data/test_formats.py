"""Grid files that are not MATPOWER's."""

import json

import numpy as np
import pandas as pd
import powerio
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from tests.helpers import CHECKS, assert_close, pglib_file, refused

PLAIN = CHECKS / "cases" / "plain.m"
JSON_FORMATS = ["powermodels-json", "pandapower-json", "egret-json", "surge-json"]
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


def pandapower_net(folder, **edits):
    """The plain case, whose line 1-3 carries at most 80 MW, with a function applied to each named table."""
    path = saved_as(PLAIN, "pandapower-json", folder)
    net = json.loads(path.read_text())
    for name, edit in edits.items():
        frame = net["_object"].setdefault(name, net["_object"]["bus"] | {"_object": "{}", "dtype": {}})
        frame["_object"] = edit(pd.DataFrame(**json.loads(frame["_object"]))).to_json(orient="split")
    path.write_text(json.dumps(net))
    return path


def rows(*records):
    return lambda table: pd.concat([table, pd.DataFrame(records)], ignore_index=True)


# Line 1-3 carries 2/3 of unit 1's output and 1/3 of unit 2's. They cost 10 and 30 $/MWh, and the load is 150 MW.
@pytest.mark.parametrize(
    ("edits", "cost"),
    [
        ({"load": rows({"bus": 2, "p_mw": 99, "q_mvar": 0, "scaling": 1, "in_service": False})}, 2700),
        ({"load": lambda table: table.assign(scaling=0.8)}, 1200),
        ({"line": lambda table: table.assign(max_loading_percent=75)}, 300 + 3600),
        ({"line": lambda table: table.assign(df=0.75)}, 300 + 3600),
        ({"gen": lambda table: table.assign(controllable=[True, False], p_mw=100.0)}, 500 + 3000),
        ({"sgen": rows({"bus": 2, "p_mw": 30, "q_mvar": 0, "scaling": 1, "in_service": True})}, 1200),
        ({"switch": rows({"bus": 0, "element": 1, "et": "l", "closed": False})}, 1500),
        ({"switch": rows({"bus": 0, "element": 1, "et": "l", "closed": True})}, 2700),
    ],
)
def test_a_pandapower_net_means_what_it_means_to_pandapower(tmp_path, edits, cost):
    assert gridzoo.solve_dcopf(pandapower_net(tmp_path, **edits)).cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"load": lambda table: table.assign(controllable=True)}, "controllable loads"),
        ({"switch": rows({"bus": 0, "element": 1, "et": "b", "closed": True})}, "bus-to-bus"),
        ({"storage": rows({"bus": 2, "p_mw": 9, "max_e_mwh": 9, "in_service": True})}, "storage"),
        ({"ward": rows({"bus": 2, "ps_mw": 9})}, "ward"),
        ({"poly_cost": lambda table: table[:0]}, "no generator costs"),
    ],
)
def test_what_is_not_modelled_is_refused(tmp_path, edits, cause):
    with refused(cause):
        gridzoo.load_case(pandapower_net(tmp_path, **edits))


def test_a_powermodels_load_that_is_off_is_no_load(tmp_path):
    path = saved_as(PLAIN, "powermodels-json", tmp_path)
    case = json.loads(path.read_text())
    case["load"]["2"] = case["load"]["1"] | {"index": 2, "status": 0}
    path.write_text("\ufeff" + json.dumps(case))
    assert gridzoo.solve_dcopf(path).cost == pytest.approx(2700)


def test_a_pypsa_folder_is_read_unless_it_holds_more_than_one_hour_of_a_grid(tmp_path):
    folder = saved_as(pglib_file("case5_pjm"), "pypsa-csv", tmp_path, "net")
    assert_close(gridzoo.solve_dcopf(folder).lmp, gridzoo.solve_dcopf("case5_pjm").lmp)
    (folder / "loads-p_set.csv").write_text(",load_1\n0,5\n")
    with refused("loads-p_set.csv is not modelled"):
        gridzoo.load_case(folder)
    pd.read_csv(folder / "lines.csv").assign(s_max_pu=0.7).to_csv(folder / "lines.csv", index=False)
    with refused("s_max_pu"):
        gridzoo.load_case(folder)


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
