"""A `Network` from tables, its series, and the bundled RTS-GMLC."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gridzoo import Network, load_case, solve_dcopf, solve_schedule
from gridzoo.core.batch import arrays_in
from gridzoo.grid.from_tables import COLUMNS
from gridzoo.grid.series import QUANTITIES
from tests.helpers import assert_close, refused

TABLES = {
    "buses": [{"name": "north"}, {"name": "south", "load_mw": 90}],
    "lines": [{"name": 7, "from_bus": "north", "to_bus": "south", "reactance_pu": 0.1, "rating_mw": 60}],
    "units": [
        {"name": "coal", "bus": "north", "pmax_mw": 100, "cost_curve": [(0, 0), (50, 500), (100, 1500)]},
        {"name": "gas", "bus": "south", "pmax_mw": 100, "price": 50},
    ],
}
HALF_HOURS = pd.date_range("2024-01-01", periods=3, freq="30min", tz="Europe/Paris")


def test_lists_and_frames_give_the_optimum_worked_by_hand():
    for tables in (TABLES, {title: pd.DataFrame(rows).set_index("name") for title, rows in TABLES.items()}):
        result = solve_dcopf(Network.from_tables(**tables))
        assert result.cost == pytest.approx(500 + 10 * 20 + 30 * 50)
        assert result.to_frames()["lmp"].loc[0].to_dict() == pytest.approx({"north": 20, "south": 50})
        assert result.to_frames()["flow_mw"].loc[0, 7] == pytest.approx(60)


def test_series_override_the_tables_and_survive_a_pickle():
    series = {"load_mw": pd.DataFrame({"south": [10, 70, 40]}, HALF_HOURS)}
    forecasts = {"pmax_mw": pd.DataFrame({"gas": [1, 2, 3]}, HALF_HOURS)}
    network = pickle.loads(pickle.dumps(Network.from_tables(**TABLES, series=series, forecasts=forecasts)))
    assert network.series.time[0] == np.datetime64("2023-12-31T23:00")
    assert_close(network.series.hours, [0.5] * 3)
    assert_close(network.load_mw, [0, 70])
    assert_close(network.over("pmax_mw", [0, 2]), [[100, 100]] * 2)
    assert_close(network.over("pmax_mw", [0, 2], forecast=True), [[100, 1], [100, 3]])
    assert solve_dcopf(network, period=2).cost == pytest.approx(400)


@pytest.mark.parametrize(
    "times",
    [HALF_HOURS.astype(str), HALF_HOURS.astype(object), HALF_HOURS.tz_convert(None).to_period("min")],
    ids=["text", "objects", "periods"],
)
def test_times_give_the_periods_their_length_however_they_are_held(times):
    load_mw = pd.DataFrame({"south": [10, 10, 10]})
    for given in (
        {"series": {"load_mw": load_mw.set_axis(times)}},
        {"series": {"load_mw": load_mw}, "periods": {"time": times}},
        {"series": {"load_mw": load_mw}, "periods": pd.DataFrame(index=times)},
    ):
        result = solve_schedule(Network.from_tables(**TABLES, **given))
        assert (result.times[0], result.cost) == ("2023-12-31T23:00", pytest.approx(1.5 * 10 * 10))


def test_storage_begins_at_its_minimum():
    store = {"bus": "south", "discharge_mw": 10, "energy_mwh": 100, "min_energy_mwh": 20}
    assert_close(solve_schedule(Network.from_tables(**TABLES, storage=[store])).stored_mwh, [[20]])


def test_a_pickle_with_only_the_first_thirteen_fields_opens():
    build, fields = load_case("case5_pjm").__reduce__()
    assert solve_dcopf(build(*fields[:13])).cost == solve_dcopf("case5_pjm").cost


def test_the_docstring_lists_every_column():
    names = [*QUANTITIES, *(column for columns in COLUMNS.values() for column in columns)]
    assert [name for name in names if f"`{name}" not in Network.from_tables.__doc__] == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"buses": [{"name": "north"}, {"name": "north"}]}, "'north' is named twice"),
        ({"buses": [{"name": "north"}]}, "to_bus of lines names 'south', which is not in buses"),
        ({"units": [{"bus": "north", "pmax": 1}]}, "did you mean 'pmax_mw'"),
        ({"units": [{"name": "a", "bus": "north"}]}, "'a' has no pmax_mw"),
        ({"units": [{"bus": "north", "pmax_mw": "big"}]}, "not a number"),
        ({"units": [{"name": "a", "bus": "north", "pmax_mw": 1, "pmin_mw": 2}]}, "unit 'a' has a minimum output above"),
        ({"units": [{"bus": "north", "pmax_mw": 1, "cost_curve": [1, 2]}]}, "no list of"),
        ({"units": [{"bus": "north", "pmax_mw": 1, "in_service": "no"}]}, "True or False"),
        ({"storage": [{"bus": "north", "discharge_mw": 1, "energy_mwh": 1, "standing_loss": 5}]}, "standing loss"),
        ({"links": [{"from_bus": "north", "to_bus": "south", "max_mw": 1, "min_mw": 2}]}, "minimum flow above"),
        ({"series": {"load": {"south": [1]}}}, "did you mean 'load_mw'"),
        ({"series": {"load_mw": {"south": [1, None]}}}, "no number for south at 1"),
        ({"series": {"load_mw": {"south": [1, 2]}, "price": {"gas": [1]}}}, "the same periods"),
        ({"series": {"load_mw": pd.DataFrame({"south": 1}, HALF_HOURS[[0, 2, 1]])}}, "equal steps"),
        ({"series": {"load_mw": pd.DataFrame({"south": 1}, ["1/2/24 0:00", "1/2/24 0:15"])}}, "write 2024-01-31"),
        (
            {"series": {"load_mw": pd.DataFrame({"south": 1}, HALF_HOURS)}, "periods": {"time": HALF_HOURS[::-1]}},
            "the same times",
        ),
        ({"series": pd.DataFrame({"south": [1]})}, "must be a dict"),
        ({"storage": [{"bus": "north", "discharge_mw": 1, "energy_mwh": 1, "charge_efficiency": 90}]}, "above 1"),
        ({"units": [{"bus": "north", "pmax_mw": 1, "stop_floor_mw": np.inf}]}, "floor"),
    ],
)
def test_bad_tables_are_refused_by_name(change, message):
    with refused(message):
        Network.from_tables(**TABLES | change)


def test_rts_gmlc_is_whole_and_its_year_is_small():
    network = load_case("rts_gmlc")
    assert (network.n_buses, network.n_lines, network.n_periods) == (73, 120, 366 * 24)
    assert (network.commitment.is_committable.sum(), len(network.links), len(network.storage)) == (73, 1, 1)
    assert sum(array.nbytes for array in arrays_in(network.series)) < 4e6
    year = np.arange(network.n_periods)
    assert (network.over("pmax_mw", year) <= network.fleet.pmax_mw + 0.1).all()
    assert (network.over("pmax_mw", year, forecast=True) != network.over("pmax_mw", year)).any()
    assert replace(network, name="variant").series.actual["load_mw"].curves is network.series.actual["load_mw"].curves
