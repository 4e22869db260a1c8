"""Reading MATPOWER files: the right grid, or a refusal that names its cause."""

import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from gridzoo import load_case, solve_dcopf
from gridzoo.core.errors import DataWarning
from gridzoo.data.cases import limits
from gridzoo.data.cases import loading as cases
from tests.helpers import CHECKS, assert_close, edited_case, pglib_file, refused

EXPECTED = json.loads((CHECKS / "cases" / "expected.json").read_text())
CHEAP_COST = "2\t0\t0\t3\t0\t10\t0;"
LOAD_ROW = "3\t1\t150\t"


def dcline(pmin, pmax, loss0=0, loss1=0, ends="1 3"):
    return f"{ends} 1 0 0 0 0 1 1 {pmin} {pmax} 0 0 0 0 {loss0} {loss1}"


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "unknown_bus"])
@pytest.mark.filterwarnings("ignore:.*no line limits")
def test_three_bus_variants(name, solver):
    expected = EXPECTED[name]
    summary = solve_dcopf(load_case(CHECKS / "cases" / f"{name}.m"), solver=solver).summary()
    assert summary["status"] == expected["status"]
    for key in expected.keys() - {"status", "or_refused"}:
        assert_close(summary[key], expected[key], 1e-4)


def test_a_branch_to_an_unknown_bus_is_refused():
    with refused("unknown bus 9"):
        load_case(CHECKS / "cases" / "unknown_bus.m")


@pytest.mark.parametrize("name", cases.PGLIB_CASES)
def test_bundled_cases_equal_their_source_files(name):
    bundled, source = load_case(name), load_case(pglib_file(name))
    for field in ("bus_ids", "load_mw", "from_bus", "to_bus", "reactance_pu", "flow_max_mw", "quadratic_cost"):
        np.testing.assert_array_equal(getattr(bundled, field), getattr(source, field))
    np.testing.assert_array_equal(bundled.fleet.segment_price, source.fleet.segment_price)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("mpc.bus(3, 3) = 10;", "not read in full"),
        ("mpc.baseMVA = 50;", "mpc.baseMVA is assigned twice"),
        ("mpc.gen = [1 0 0 0 0 1 100 1 500 0];", "mpc.gen is assigned twice"),
        ("mpc = scale_load(2, mpc);", "line 23: 'mpc = scale_load"),
        ("return;\nmpc.bus(:, 3) = mpc.bus(:, 3) / 2;", "'return'"),
        ("if 0\nmpc.bus(:, 3) = mpc.bus(:, 3) / 2;\nend", "'if 0'"),
        ("mpc.('bus')(3, 3) = 1;", "code is not run"),
        ("mpc.A = [0 0 0 1 1];", "extra constraints"),
        (f"mpc.dcline = [{dcline(0, 50)}];\nmpc.dclinecost = [2 0 0 3 1 1 0];", "DC line 1 of 1 has a cost"),
    ],
)
def test_statements_that_would_be_lost_are_refused(tmp_path, code, cause):
    with refused(cause):
        load_case(edited_case(tmp_path, append=code))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("];\nmpc.gen =", "] * 2;\nmpc.gen =", "arithmetic is not evaluated"),
        ("];\nmpc.gen =", "]';\nmpc.gen =", "arithmetic is not evaluated"),
        (LOAD_ROW, "3\t1\t200 -50\t", "row 3 of mpc.bus has 14 values"),
        (LOAD_ROW, "3\t1\tNaN\t", "bus 3 of 3 has a load"),
        ("1\t2\t0\t0.1", "1\t2\t0\t0", "branch 1 of 3 has zero reactance"),
        ("\t80\t", "\t-80\t", "branch 2 has a negative rating"),
        ("0\t1\t-360", "0\t2\t-360", "2 as its status"),
        ("200\t0;\n\t2", "200\t250;\n\t2", "unit 1 of 2 has a minimum output above"),
        (CHEAP_COST, "2 0 0 3 -0.01 10 0;", "unit 1 of 2 has a concave cost"),
        (CHEAP_COST, "2 0 0 4 0.001 0 10 0;", "degree 3"),
        (CHEAP_COST, "1 0 0 3 0 0 100 2000 200 3000;", "concave piecewise"),
        (CHEAP_COST, "1 0 0 2 0 0 0 2000;", "rising output"),
        (CHEAP_COST, "3 0 0 3 0 10 0;", "3 as its cost model"),
        (CHEAP_COST, "2 0 0 3 0 0 10 0;", "not what it counts"),
        (CHEAP_COST, "2 0 0 2.5 0 10 0;", "2.5 as its count"),
        ("2\t0\t0\t0\t0\t1\t100\t1", "2.7 0 0 0 0 1 100 1", "2.7 as its bus"),
        ("100\t1\t200", "100 NaN 200", "NaN as its status"),
        ("mpc.gencost", "mpc.other", "no generator costs"),
        ("= 100;", "= 0;", "(?i)base ?_?mva"),
    ],
)
def test_unsupported_data_is_refused_by_name(tmp_path, old, new, cause):
    with refused(cause):
        load_case(edited_case(tmp_path, (old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\t0\t", ", 0, "),
        (";\n\t", "\n\t"),
        (LOAD_ROW, "3\t1\t... the load; in MW\n150\t"),
        ("mpc.baseMVA", "% mpc.baseMVA = 5;\nmpc.baseMVA"),
        ("mpc.gen =", "%{\n%{\n%}\nmpc.bus = [];\n%}\nmpc.gen ="),
        ("mpc.gen =", "mpc.bus_name = {'50% [a'; 'it''s'; '};'};\nmpc.gen ="),
        ("mpc.gen =", "mpc.dcline = [1 3 0 10 10 0 0 1 1 0 50 0 0 0 0 0 0];\nmpc.gen ="),
        (CHEAP_COST, "2 0 0 5 0 0 0 10 0;"),
        (CHEAP_COST, "1 0 0 2 20 200 50 500;"),
        ("1\t200\t0;", "1\tInf\t0;"),
        ("-360\t360", "0\t0"),
        ("\t-360\t360", ""),
        ("';\nmpc.baseMVA", "'; mpc.baseMVA"),
        (CHEAP_COST, "1 0 0 3 0 0 33.33 333.33 200 2000;"),
    ],
)
def test_other_spellings_give_the_plain_answer(tmp_path, old, new):
    assert solve_dcopf(edited_case(tmp_path, (old, new), append="\nend\n")).cost == pytest.approx(2700)


def test_a_last_return_is_harmless_and_format_1_is_named(tmp_path):
    assert solve_dcopf(edited_case(tmp_path, append="return;\n")).cost == pytest.approx(2700)
    with refused("format 1"):
        load_case(edited_case(tmp_path, ("mpc.version = '2';", ""), ("mpc.", "")))


def test_units_keep_their_names(tmp_path):
    path = edited_case(tmp_path, append="mpc.gen_name = {\n'A}1' 'CT'; % 'old'\n'B 2' 'ST';\n};")
    assert load_case(path).ids("units").tolist() == ["A}1", "B 2"]


# Prices are 10 $/MWh at bus 1 and 50 at bus 3, so a DC line between them is full.
@pytest.mark.parametrize(
    ("code", "cost"),
    [
        (f"mpc.dcline = [{dcline(0, 10)}];", 2700 + 10 * 10 - 10 * 50),
        (f"mpc.dcline = [{dcline(0, 10, 1, 0.1)}];", 2700 + 10 * 10 - 8 * 50),
        (f"mpc.dcline = [{dcline(5, 10, ends='3 1')}];", 2700 + 5 * 50 - 5 * 10),
        (f"mpc.dcline = [{dcline(-10, 10, 1, 0.1, '3 1')}];", 2700 + 10 * 10 - 10 * 50),  # 10 MW at the far end
        (f"mpc.dcline = [{dcline(-10, 10, 2, 0, '3 1')}];", 2700 + 10 * 10 - 8 * 50),
        (f"mpc.dcline = [{dcline(0, 10)}];\nmpc.dclinecost = [2 0 0 2 3 0];", 2300 + 30),
    ],
)
def test_dc_lines_are_as_under_toggle_dcline(tmp_path, code, cost):
    assert solve_dcopf(edited_case(tmp_path, append=code)).cost == pytest.approx(cost)


def plain_tables():
    return cases.read_tables(CHECKS / "cases" / "plain.m")


@pytest.mark.parametrize("wrap", [lambda case: {"mpc": case}, lambda case: {"mine": case, "x": 1}, dict])
def test_a_mat_file_is_read_as_its_m_file(tmp_path, wrap):
    case = plain_tables() | {"dcline": np.array(dcline(0, 10).split(), float), "A": np.zeros((0, 0))}
    savemat(tmp_path / "case.mat", wrap(case), do_compression=True)
    assert solve_dcopf(tmp_path / "case.mat").cost == pytest.approx(2300)


def test_mat_files_that_cannot_be_read_say_why(tmp_path, monkeypatch):
    path = tmp_path / "case.mat"
    for content, cause in [({"x": 1}, "0 MATPOWER cases"), ({"mpc": plain_tables() | {"A": np.eye(2)}}, "mpc.A adds")]:
        savemat(path, content)
        with refused(cause):
            load_case(path)
    path.write_bytes(path.read_bytes()[:200])
    with refused("not a readable .mat file"):
        load_case(path)
    savemat(path, {"zeros": np.zeros(10**5)}, do_compression=True)
    monkeypatch.setattr("gridzoo.data.cases.mat_file.MAX_FILE_MB", 0.1)
    with refused("unpacked, the file is larger"):
        load_case(path)


def test_latin_1_comments_are_harmless(tmp_path):
    path = edited_case(tmp_path)
    path.write_bytes("% Réseau\n".encode("latin-1") + path.read_bytes())
    assert solve_dcopf(path).cost == pytest.approx(2700)


def test_an_isolated_bus_and_its_load_are_left_out_and_reported(tmp_path):
    path = edited_case(tmp_path, ("];\nmpc.gen =", "9 4 70 0 0 0 1 1 0 230 1 1.1 0.9;\n];\nmpc.gen ="))
    with pytest.warns(DataWarning, match="70 MW of load is cut off .* at bus 9"):
        network = load_case(path)
    assert_close(network.load_mw, [0, 0, 150, 0])
    assert_close(solve_dcopf(network, [0, 0, 150, 70]).lmp, [10, 30, 50, 0])


def test_missing_misspelt_and_oversized_cases(tmp_path, monkeypatch):
    with refused("absent.m: No such file"):
        load_case(tmp_path / "absent.m")
    with refused("did you mean 'case118_ieee'"):
        load_case("case118")
    monkeypatch.setattr(limits, "MAX_FILE_MB", 1e-4)
    with refused("larger than the limit"):
        load_case(edited_case(tmp_path))


def test_a_network_cannot_change_under_its_factorisation():
    network = load_case("case14_ieee")
    cost = solve_dcopf(network).cost
    with pytest.raises(ValueError, match="read-only"):
        network.reactance_pu[0] = 1
    assert solve_dcopf(pickle.loads(pickle.dumps(network))).cost == solve_dcopf(copy.deepcopy(network)).cost == cost


def test_a_variant_whose_fields_disagree_is_refused():
    network = load_case("case5_pjm")
    for change, cause in [
        ({"fleet": replace(network.fleet, pmax_mw=network.fleet.pmax_mw / 2)}, "do not span"),
        ({"fleet": replace(network.fleet, present=np.arange(5) > 0)}, "not present"),
        ({"quadratic_cost": -np.ones(5)}, "concave"),
        ({"load_mw": np.ones(4)}, r"load_mw must be a NumPy array of shape \(5,\)"),
    ]:
        with refused(cause):
            replace(network, **change)


@pytest.mark.parametrize("name", ["quadratic", "piecewise"])
@pytest.mark.parametrize("limits", [[(20, 70), (60, 300)], [(0, 40), (110, 200)]])
def test_new_unit_limits_equal_an_edited_file(tmp_path, name, limits):
    source, edited = CHECKS / "cases" / f"{name}.m", tmp_path / "edited.m"
    edited.write_text(source.read_text().replace("200\t0;", "{} {};").format(*np.ravel(np.flip(limits, 1))))
    result = solve_dcopf(load_case(source).with_unit_limits(*np.transpose(limits)))
    assert_close([result.cost, *result.lmp], [solve_dcopf(edited).cost, *solve_dcopf(edited).lmp])


def test_an_opened_phase_shifter_carries_nothing():
    network = load_case(CHECKS / "cases" / "phase_shift.m")
    assert_close(solve_dcopf(replace(network, reactance_pu=np.array([0.1, np.inf, 0.1]))).flow_mw, [150, 0, 150])
