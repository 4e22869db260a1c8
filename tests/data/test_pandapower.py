"""pandapower's nets, as objects and as files, against `rundcopp`."""

import copy
import json
import subprocess
import sys

import gymnasium
import numpy as np
import pandapower as pp
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning, MissingExtraError
from tests.helpers import CHECKS, ROOT, assert_close, refused
from tests.random_networks import in_pandapower

pytestmark = pytest.mark.filterwarnings("ignore:::pandapower")


@pytest.fixture(scope="module")
def pristine():
    """Line 2, of 80 MW, carries 2/3 of the grid's output and 1/3 of the gen's, so 150 MW cost 2,700 $/h."""
    net = pp.create_empty_network()
    for index in (7, 2, 5):
        pp.create_bus(net, 230, index=index)
    for ends, rating_mw in (((7, 2), 900), ((2, 5), 900), ((7, 5), 80)):
        pp.create_line_from_parameters(net, *ends, 1, 0, 50, 0, rating_mw / 230 / 3**0.5, max_loading_percent=100)
    pp.create_poly_cost(net, pp.create_ext_grid(net, 7, min_p_mw=0, max_p_mw=250), "ext_grid", 10)
    pp.create_poly_cost(net, pp.create_gen(net, 2, 0, min_p_mw=0, max_p_mw=250, controllable=True), "gen", 30)
    pp.create_load(net, 5, 150)
    return net


@pytest.fixture
def net(pristine):
    return copy.deepcopy(pristine)


def saved(net, folder, **entries):
    (folder / "net.json").write_text(json.dumps(_with_entries(json.loads(pp.to_json(net)), entries)))
    return folder / "net.json"


def _with_entries(content, entries):
    content["_object"] |= entries
    return content


def test_random_nets_give_pandapowers_optimum_or_are_refused_by_name(tmp_path):
    verdicts = [in_pandapower.verdict(seed, tmp_path) for seed in range(10)]
    assert [each for each in verdicts if each.outcome == "wrong"] == []
    assert sum(each.outcome == "matched" for each in verdicts) >= 6


def test_a_net_keeps_its_labels_and_is_not_changed(net):
    pp.create_sgen(net, 5, 60, scaling=0.5)
    pp.create_dcline(net, 7, 5, 1, 0, 0, 1, 1, max_p_mw=10)
    before = pp.to_json(net)
    network = gridzoo.load_case(net)
    assert pp.to_json(net) == before
    assert network.bus_ids.tolist() == [7, 2, 5]
    assert network.ids("lines").tolist() == ["line 0", "line 1", "line 2"]
    assert network.ids("units").tolist() == ["gen 0", "ext_grid 0", "sgen 0"]
    assert network.ids("links").tolist() == ["dcline 0"]
    assert_close(gridzoo.solve_dcopf(network).dispatch_mw, [0, 120, 30])


def test_results_controllers_and_maps_do_not_refuse_a_file(net, tmp_path):
    pp.control.ConstControl(net, "load", "p_mw", 0)
    pp.rundcopp(net)
    net.bus["geo"] = "not a map"
    result = gridzoo.solve_dcopf(saved(net, tmp_path, bus_geodata={"_module": "geopandas", "_class": "GeoDataFrame"}))
    assert result.cost == pytest.approx(2700)
    assert_close(result.lmp, net.res_bus["lam_p"], 1e-4)


def test_fused_buses_share_a_price(net):
    pp.create_switch(net, 5, pp.create_bus(net, 230, index=9), "b")
    net.load["bus"] = 9
    assert_close(gridzoo.solve_dcopf(net).lmp, [10, 30, 50, 50])


@pytest.mark.parametrize("in_service", [True, False])
def test_load_that_is_cut_off_is_reported(net, in_service):
    pp.create_load(net, pp.create_bus(net, 230, index=9, in_service=in_service), 12)
    with pytest.warns(DataWarning, match="12 MW of load is cut off .* at bus 9"):
        assert gridzoo.solve_dcopf(net).cost == pytest.approx(2700)


def test_a_cost_that_pandapower_would_misplace_is_refused(net):
    pp.create_gen(net, 2, 0, min_p_mw=0, max_p_mw=9, controllable=True)
    net.gen.loc[0, "in_service"] = False
    with refused("gen 0 is not dispatched"):
        gridzoo.load_case(net)
    net.poly_cost = net.poly_cost[:0]
    with refused("no generator costs"):
        gridzoo.load_case(net)


@pytest.mark.parametrize(
    ("table", "column", "cause"),
    [
        ("load", "p_mw", "bus 5 has a load"),
        ("trafo", "shift_degree", "trafo 0 has a phase shift"),
        ("dcline", "loss_percent", "dcline 0 has a loss"),
    ],
)
def test_a_missing_number_is_not_taken_for_zero(net, table, column, cause):
    pp.create_transformer_from_parameters(net, 7, 2, 100, 230, 230, 0, 10, 0, 0)
    pp.create_dcline(net, 7, 5, 1, 0, 0, 1, 1, max_p_mw=10)
    net[table][column] = np.nan
    with refused(cause):
        gridzoo.load_case(net)


def test_trade_without_limit_is_refused(net):
    net.ext_grid["max_p_mw"] = net.gen["min_p_mw"] = np.nan
    assert gridzoo.solve_dcopf(net).cost == pytest.approx(2700)  # the lines' ratings bound it
    net.line["max_loading_percent"] = np.nan
    with refused("ext_grid 0 can sell to gen 0 without limit"):
        gridzoo.load_case(net)


def test_a_file_imports_nothing_and_opens_no_other_file(net, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    planted = {"_module": "planted", "_class": "function", "_object": "f"}
    net.bus["note"] = [planted, [planted], None]
    path = saved(net, tmp_path, extra=planted, nested={"deep": [planted]})
    assert gridzoo.solve_dcopf(path).cost == pytest.approx(2700)
    assert "planted" not in sys.modules
    elsewhere = {"_module": "pandas.core.frame", "_class": "DataFrame", "_object": str(tmp_path / "other.json")}
    with refused("table load is not written out"):
        gridzoo.load_case(saved(net, tmp_path, load=elsewhere))


def test_without_the_extra_a_file_names_it(net, tmp_path, monkeypatch):
    path = saved(net, tmp_path)
    monkeypatch.setitem(sys.modules, "pandapower", None)
    with pytest.raises(MissingExtraError, match=r"pip install 'gridzoo\[pandapower\]'"):
        gridzoo.load_case(path)


def test_an_environment_takes_a_net(net, tmp_path):
    cases = (net, saved(net, tmp_path))
    first, second = (gymnasium.make("gridzoo/DCOPF-v0", case=case).reset(seed=0)[0] for case in cases)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_other_cases_import_neither_tool():
    code = "import gridzoo, sys; gridzoo.load_case(sys.argv[1]); assert not {'pandapower', 'pypsa'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, CHECKS / "cases" / "plain.m"], check=True, cwd=ROOT)
