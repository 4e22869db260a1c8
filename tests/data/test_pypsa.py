"""PyPSA's networks, as objects and as files, against `optimize`."""

import logging
import socket
import sys

import numpy as np
import pandas as pd
import pypsa
import pytest

import gridzoo
from gridzoo.core.errors import MissingExtraError
from gridzoo.data.cases import limits
from gridzoo.data.cases.tools import tool_reading
from tests.helpers import assert_close, refused
from tests.random_networks import in_pypsa

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def grid():
    """The direct line, of 80 MW, carries 2/3 of coal's output and 1/3 of gas's, so 150 MW cost 2,700 $/h."""
    with tool_reading("network"):
        grid = pypsa.Network()
        grid.add("Bus", ["north", "east", "south"], v_nom=230)
        ends = {"bus0": ["north", "east", "north"], "bus1": ["east", "south", "south"]}
        grid.add("Line", ["a", "b", "direct"], **ends, x=50, r=[1, 1, 2], s_nom=[900, 900, 80])
        grid.add("Generator", ["coal", "gas"], bus=["north", "east"], p_nom=250, marginal_cost=[10, 30])
        grid.add("Load", "town", bus="south", p_set=150)
    return grid


def test_random_networks_give_pypsas_optimum_or_are_refused_by_name(tmp_path):
    verdicts = [in_pypsa.verdict(seed, tmp_path) for seed in (0, 7, 9)]
    assert [each.outcome for each in verdicts] == ["matched"] * 3


def test_a_solved_network_keeps_its_names_as_an_object_and_as_files(grid, tmp_path):
    lines = grid.lines.copy()
    gridzoo.load_case(grid)
    pd.testing.assert_frame_equal(grid.lines, lines)
    grid.buses["country"] = "DE"
    grid.optimize(log_to_console=False)
    grid.export_to_netcdf(tmp_path / "grid.nc")
    grid.export_to_csv_folder(tmp_path / "grid")
    for case in (grid, tmp_path / "grid.nc", tmp_path / "grid"):
        network = gridzoo.load_case(case)
        names = [network.ids(table).tolist() for table in ("buses", "lines", "units")]
        assert names == [["north", "east", "south"], ["a", "b", "direct"], ["coal", "gas"]]
        assert_close(gridzoo.solve_dcopf(network).lmp, grid.buses_t.marginal_price.iloc[0])


@pytest.mark.parametrize(
    ("table", "column", "values", "cost"),
    [
        ("buses", "carrier", "DC", 1500),  # by resistance, the direct line takes only half
        ("generators", "p_set", [np.nan, 100], 500 + 3000),
        ("lines", "s_nom", [0, 900, 80], 750 + 2250),
        ("lines", "s_max_pu", 0.75, 300 + 3600),
        ("lines", "v_ang_max", 0.01, 2700),
    ],
)
def test_a_network_means_what_it_means_to_pypsa(grid, table, column, values, cost):
    getattr(grid, table)[column] = values
    assert gridzoo.solve_dcopf(grid).cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("attributes", "load_mw", "coal_mw"),
    [
        ({"ramp_limit_up": 0.3}, [80, 0], [80, 0]),
        ({"ramp_limit_up": 0.3}, [60, 0], [0, 0]),  # it could not stop from under 70 MW
        ({"ramp_limit_up": 0.3, "p_init": 60}, [0, 0], [np.nan, np.nan]),
        ({"ramp_limit_down": 0.3, "up_time_before": 0}, [60, 80], [0, 80]),  # nor start under that
    ],
)
def test_a_ramp_limit_with_the_default_one_on_switching_sets_pypsas_floor(grid, attributes, load_mw, coal_mw):
    grid.set_snapshots(range(2))
    grid.loads_t.p_set["town"] = load_mw
    unit = {"bus": "north", "p_nom": 100, "p_min_pu": 0.2, "marginal_cost": 10, "committable": True}
    grid.add("Generator", "coal", **unit, **attributes, overwrite=True)
    dispatch_mw = gridzoo.solve_schedule(grid, commit=True).to_frames()["dispatch_mw"]
    assert dispatch_mw["coal"].tolist() == pytest.approx(coal_mw, nan_ok=True)


def test_what_is_not_modelled_is_refused_by_name_unless_it_is_inactive(grid):
    grid.set_snapshots(range(2))
    ends = {"bus0": "north", "bus1": "south"}
    for kind, attributes, cause in [
        ("Generator", {"bus": "east", "p_nom_extendable": True}, "p_nom_extendable"),
        ("Generator", {"bus": "east", "e_sum_max": 5}, "e_sum_max"),
        ("Generator", {"bus": "east", "p_nom": 9, "committable": True, "ramp_limit_up": [0.1, 0.2]}, "ramp_limit_up"),
        ("Line", ends | {"x": 1, "s_nom": 9, "s_max_pu": [1, 0.5]}, "s_max_pu that varies"),
        ("Link", ends | {"bus2": "east"}, "bus2"),
        ("StorageUnit", {"bus": "east", "sign": -1}, "sign"),
        ("Process", ends, "not modelled"),
    ]:
        grid.add(kind, cause, **attributes)
        with refused(f"{kind} '{cause}' .*{cause}"):
            gridzoo.load_case(grid)
        grid.components[kind].static.loc[cause, "active"] = False
        if kind == "Line":
            grid.remove(kind, cause)
    assert gridzoo.solve_schedule(grid).cost == pytest.approx(2 * 2700)
    grid.lines.loc["direct", "active"] = False
    with refused("Line 'direct' is not active"):
        gridzoo.load_case(grid)
    grid.add("GlobalConstraint", "co2", constant=1)
    with refused("GlobalConstraint 'co2'"):
        gridzoo.load_case(grid)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("loads-p_set.csv", ";town\n0;5\n", "commas"),
        ("loads-p_set.csv", ",Town\n0,5\n", "'Town', which is no Load"),
        ("loads-p_set.csv", ",town\n0,5\n,\n", "loads-p_set.csv has 2 rows"),
        ("loads.csv", "name,bus,P_set\ntown,south,5\n", "'P_set'"),
        ("loads.csv", "name,bus,p_set\ntown,west,5\n", "Load 'town' is at a bus"),
    ],
)
def test_a_table_that_pypsa_would_read_as_defaults_is_refused(grid, tmp_path, file, text, cause):
    grid.export_to_csv_folder(tmp_path)
    (tmp_path / file).write_text(text)
    with refused(cause):
        gridzoo.load_case(tmp_path)


def test_a_file_reaches_no_network_sets_up_no_logging_and_has_limits(grid, tmp_path, monkeypatch):
    path = tmp_path / "grid.nc"
    grid.export_to_netcdf(path)
    looked_up = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: looked_up.append(address) or [])
    monkeypatch.setattr(logging.root, "handlers", [])
    pypsa.common._check_for_update.cache_clear()
    gridzoo.load_case(path)
    assert looked_up == logging.root.handlers == []
    monkeypatch.setattr(limits, "MAX_UNPACKED_MB", 1e-4)
    with refused("unpacked"):
        gridzoo.load_case(path)
    monkeypatch.setitem(sys.modules, "pypsa", None)
    with pytest.raises(MissingExtraError, match=r"pip install 'gridzoo\[pypsa\]'"):
        gridzoo.load_case(path)
