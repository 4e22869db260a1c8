import numpy as np
import pandas as pd
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.profiles.loading import load_profile
from gridzoo.tasks.network_days import NetworkDays, with_default_ramps


def with_series(n_periods, step="h", start="2021-03-01"):
    """The load of period k is 100 + k."""
    time = pd.date_range(start, periods=n_periods, freq=step) if step else None
    return gridzoo.Network.from_tables(
        buses=[{"name": "a"}],
        units=[{"name": name, "bus": "a", "pmax_mw": 500, "price": price} for name, price in [("w", 0), ("g", 30)]],
        series={
            "load_mw": pd.DataFrame({"a": 100.0 + np.arange(n_periods)}, time),
            "pmax_mw": pd.DataFrame({"w": np.full(n_periods, 40.0)}, time),
        },
    )


@pytest.mark.parametrize(
    ("n_periods", "step", "start", "first_loads_mw"),
    [
        (24, "h", "2021-03-01", [100, 101, 102, 103]),
        (48, "30min", "2021-03-01", [100.5, 102.5, 104.5, 106.5]),
        (8, "3h", "2021-03-01", [100, 100, 100, 101]),
        (30, "h", "2021-03-01 22:00", [102, 103, 104, 105]),
        (24, "h", "2021-03-01 22:00", [100, 101, 102, 103]),
        (30, None, None, [100, 101, 102, 103]),
    ],
)
def test_a_day_is_24_hours_whatever_the_periods(n_periods, step, start, first_loads_mw):
    days = NetworkDays(with_series(n_periods, step, start), "train")
    assert days.load_mw(days.days).shape == (1, 24, 1)
    assert days.load_mw(0)[:4, 0].tolist() == first_loads_mw
    assert days.available_mw(0, 5).tolist() == [40, 500]
    assert days.horizon(0).weight.tolist() == [1] * 24


def test_a_week_is_split_and_one_day_is_shared_with_a_warning():
    week = NetworkDays(with_series(7 * 24), "val")
    assert [week.in_split(split).tolist() for split in ("train", "val", "test")] == [[0, 1, 2, 3, 4], [5], [6]]
    with pytest.warns(DataWarning, match="its test days are its train days too"):
        assert NetworkDays(with_series(24), "test").days.tolist() == [0]


@pytest.mark.parametrize(
    ("network", "profile", "message"),
    [
        (with_series(23), None, "has 23 hours of series"),
        (with_series(48, "45min"), None, "whole hours, or equal parts"),
        (with_series(24), "gb", "takes no profile"),
    ],
)
def test_what_gives_no_day_is_refused(network, profile, message):
    with pytest.raises(InputError, match=message):
        NetworkDays(network, "train", profile)


@pytest.mark.parametrize("name", ["gb", "rts_gmlc"])
def test_a_profile_scales_the_case_and_keeps_its_own_splits(name):
    case = gridzoo.load_case("case5_pjm")
    profile = load_profile(name)
    days = NetworkDays(case, "test", name, peak=0.9)
    demand = profile.demand[profile.in_split("test")].reshape(len(days.days), 24, -1).mean(axis=2)
    np.testing.assert_allclose(days.load_mw(days.days), 0.9 * demand[..., None] * case.load_mw)
    error = days.load_mw(days.days, forecast=True).sum(axis=2) / days.load_mw(days.days).sum(axis=2) - 1
    assert days.has_forecast == error.any() == (name == "rts_gmlc")
    assert abs(error).mean() < 0.05


def test_a_profiles_forecast_is_used_and_its_wind_is_named_as_left_out():
    time = pd.date_range("2021-03-01", periods=72, freq="h")
    demand = 900 + 100 * np.sin(np.arange(72) / 4)
    frame = pd.DataFrame({"time": time, "demand_mw": demand, "demand_forecast_mw": 1.1 * demand, "wind_mw": demand / 9})
    with pytest.warns(DataWarning, match="left out the profile's wind"):
        days = NetworkDays(gridzoo.load_case("case5_pjm"), "train", frame)
    np.testing.assert_allclose(days.load_mw(0, forecast=True), 1.1 * days.load_mw(0))


def test_default_ramps_make_cheap_units_slow_and_leave_a_cases_own():
    case = gridzoo.load_case("case5_pjm")
    ramped = with_default_ramps(case)
    share = (ramped.ramps.up_mw / case.fleet.pmax_mw)[case.fleet.linear_price.argsort()]
    assert share[0] == pytest.approx(0.05 + 0.25 * 300 / 1530)  # the cheapest has 600 of the 1,530 MW
    assert (np.diff(share) > 0).all()
    assert with_default_ramps(ramped) is ramped
    assert with_default_ramps(with_series(24)).ramps.up_mw.tolist() == pytest.approx([np.inf, 100])
