"""A user's profile: the same days however the file was saved, or a message that names the cause."""

import gzip
import warnings

import gymnasium
import numpy as np
import pandas as pd
import pytest

from gridzoo import gencos_v0
from gridzoo.core.errors import DataWarning
from gridzoo.data.profiles.loading import load_profile
from tests.helpers import OUTSIDE_DATA, assert_close, refused

TIMES = pd.date_range("2024-03-01", periods=20 * 24, freq="h")
DEMAND_MW = (1000 + 200 * np.sin(np.arange(len(TIMES)) * np.pi / 12) + np.arange(len(TIMES)) / 4).round(2)
FRAME = pd.DataFrame({"time": TIMES, "demand_mw": DEMAND_MW})


def csv_text(header="time,demand_mw", row="{time:%Y-%m-%d %H:%M},{mw}", number=str, demand_mw=DEMAND_MW):
    return (
        "\n".join([header, *(row.format(time=t, mw=number(mw)) for t, mw in zip(TIMES, demand_mw, strict=True))]) + "\n"
    )


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_bytes(text.encode())
        return load_profile(path, **options)

    return read


def european(mw):
    return f"{mw:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "plain": csv_text(),
    "windows": "\ufeff" + csv_text().replace("\n", "\r\n"),
    "title and empty rows": "Demand, March\n\n" + csv_text().replace("\n", "\n,\n\n", 3),
    "header as typed": csv_text(" Time ,Demand (MW),note", "{time:%Y-%m-%dT%H:%M:%SZ}, {mw} ,x"),
    "tabs": csv_text().replace(",", "\t"),
    "european": csv_text("time;demand_mw", "{time:%d.%m.%Y %H:%M};{mw}", european),
    "american": csv_text(row='{time:%m/%d/%y %I:%M %p},"{mw}"', number="{:,.2f}".format),
    "month names": csv_text(row='"{time:%b %d, %Y %H:%M}",{mw}'),
    "weekday first": csv_text(row="{time:%a %d/%m/%Y %H:%M},{mw}"),
    "time first": csv_text(row="{time:%H:%M %d/%m/%Y},{mw}"),
    "short year first": csv_text(row="{time:%y-%m-%d %H:%M},{mw}"),
    "short year, then a month's name": csv_text(row="{time:%y-%b-%d %H:%M},{mw}"),
    "a month's name, then a short year": csv_text(row="{time:%d-%b-%y %H:%M},{mw}"),
    "ranges": csv_text(row="{time:%Y-%m-%d %H:%M}-{time:%H}:59,{mw}"),
    "a note of two lines": csv_text("time,demand_mw,note").replace("1052.01", '1052.01,"see\npage 2, line 3"'),
    "newest first": "time,demand_mw\n" + "\n".join(csv_text().split("\n")[:0:-1]),
    "pasted twice": csv_text() * 2,
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_same_profile(read, text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        profile = read(text)
    assert_close(profile.demand, DEMAND_MW / DEMAND_MW.max(), 1e-12)
    np.testing.assert_array_equal(profile.date + profile.minute_of_day.astype("timedelta64[m]"), TIMES)


@pytest.mark.parametrize("mark", ",.")
@pytest.mark.parametrize("is_thousands", [True, False])
def test_a_mark_before_three_digits_is_settled_by_the_other_values(read, mark, is_thousands):
    demand_mw = DEMAND_MW.round() if is_thousands else (DEMAND_MW / 2).round(3)
    demand_mw[0] = round(demand_mw[0])
    number = "{:,.0f}".format if is_thousands else lambda mw: f"{mw:.3f}".removesuffix(".000")
    text = csv_text("time;demand_mw", "{time};{mw}", number, demand_mw).replace(",", mark).replace(".", mark)
    assert_close(read(text).demand, demand_mw / demand_mw.max(), 1e-12)


def test_frames_compressed_files_and_finer_periods(tmp_path):
    (tmp_path / "load.csv.gz").write_bytes(gzip.compress(csv_text().encode()))
    for source in (
        FRAME,
        FRAME.set_index("time"),
        FRAME.assign(area="A").set_index(["area", "time"]),
        FRAME.astype(str),
        tmp_path / "load.csv.gz",
    ):
        assert_close(load_profile(source).demand, DEMAND_MW / DEMAND_MW.max())
    quarters = pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=96, freq="15min"),
            "demand_mw": 100.0 + np.arange(96),
            "wind_mw": 10,
        }
    )
    profile = load_profile(quarters)
    assert_close([profile.demand, profile.wind], [(100.5 + np.arange(0, 96, 2)) / 194.5, [10 / 194.5] * 48])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (csv_text("time,load"), "no header names demand_mw"),
        (csv_text("time,demand_mw,Demand MW"), "given twice"),
        (csv_text(number=lambda mw: str(mw).replace(".", ",")), "line 2 has 3 values"),
        (csv_text().replace("1052.01", "high"), "line 3: 'high' in demand_mw is not a number"),
        (csv_text() + "Total,5\n", "'Total' in time"),
        (csv_text(row="{time:%s},{mw}"), "not a date and time"),
        (csv_text(row="{time} EST,{mw}"), "give timezone="),
        ("\n".join(csv_text(row="{time:%y-%b-%d %H:%M},{mw}").split("\n")[:25]), "day first or year first"),
        (csv_text(row="{time:%d/%m/%Y %H:%M},{mw}").replace("02/03", "03/22", 1), "line 26: .* order of the others"),
        (csv_text("time,demand_mw,area", "{time},{mw},A").replace(",A", ",", 1), "line 2: '' in area"),
        (csv_text().replace("01:00", "01:00Z", 1), "offset from UTC"),
        ("\n".join(csv_text(row="{time:%d/%m/%Y %H:%M},{mw}").split("\n")[:100]), "day first or month first"),
        ("time,demand_mw\n2024-01-01,5\n2024-01-02,6\n", "1440 minutes apart"),
        (csv_text().replace("01:00", "01:10", 1), "off the step"),
        (csv_text().replace("2024", "1824", 1), "limit of 100 years"),
        ("\n".join(csv_text().split("\n")[:20]), "no whole, clean day: 1 with gaps"),
        ("", "no header"),
    ],
    ids=lambda value: value[:25],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, cause):
    with refused(cause):
        read(text)


def test_bad_days_are_left_out_and_counted_in_one_message():
    frame = FRAME.copy()
    frame.loc[30, "demand_mw"] = np.nan
    frame.loc[5 * 24, "demand_mw"] *= 4  # at midnight, which must not cost the day before
    frame.loc[7 * 24 + 3 : 7 * 24 + 11, "demand_mw"] /= 2
    frame.loc[9 * 24 + 2 : 9 * 24 + 9, "demand_mw"] = frame.demand_mw[9 * 24 + 2]
    frame = pd.concat([frame.drop(80), frame.loc[[11 * 24]].assign(demand_mw=1111)])
    with pytest.warns(
        DataWarning, match="left out 6 of 20 days: 3 with gaps, 2 with spikes, 1 with stuck values"
    ) as caught:
        profile = load_profile(frame)
    assert len(caught) == 1 and "-02, " in str(caught[0].message) and str(caught[0].message).endswith("-06, ...)")
    assert set(range(1, 21)) - set(pd.DatetimeIndex(profile.date).day) == {2, 4, 6, 8, 10, 12}
    assert profile.demand.max() == 1 and profile.demand.min() > 0.5  # the spike does not set the scale


def test_days_start_at_local_midnight_and_clock_changes_make_no_gap(read):
    with pytest.warns(DataWarning, match="2 with gaps"):
        profile = read(csv_text(row="{time:%Y-%m-%dT%H:%MZ},{mw}"), timezone="America/Chicago")
    assert_close(profile.demand[:2] * DEMAND_MW[:-19].max(), DEMAND_MW[6:8])
    assert (profile.minute_of_day[0], (profile.date == np.datetime64("2024-03-10")).sum()) == (0, 23)

    local = pd.date_range("2024-11-02", periods=73, freq="h", tz="America/Chicago").tz_localize(None)
    autumn = load_profile(pd.DataFrame({"time": local, "demand_mw": DEMAND_MW[:73]}), timezone="America/Chicago")
    assert (np.diff(autumn.minute) == 60).all()
    assert_close(autumn.demand, DEMAND_MW[:73] / DEMAND_MW[:73].max())
    backwards = pd.DataFrame({"time": local, "demand_mw": DEMAND_MW[:73]})[::-1]
    assert_close(load_profile(backwards, timezone="America/Chicago").demand, autumn.demand)
    with refused("did you mean 'Europe/London'"):
        load_profile(FRAME, timezone="Europe/Lundon")


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M UTC+02:00", "%Y-%m-%d %H:%M GMT+2", "%Y-%m-%dT%H+02", "%m/%d/%Y %I:%M %p +02:00"]
)
def test_offsets_have_their_usual_sign(read, spelling):
    profile = read(csv_text(row=f"{{time:{spelling}}},{{mw}}"), timezone="Europe/Athens")
    assert_close(profile.demand, DEMAND_MW / DEMAND_MW.max())


@pytest.mark.parametrize("days", [1, 3])
def test_whole_days_at_the_wrong_scale_are_left_out_and_their_neighbours_kept(days):
    frame = FRAME.copy()
    frame.loc[8 * 24 : (8 + days) * 24 - 1, "demand_mw"] *= 3
    with pytest.warns(DataWarning, match=f"{days} with spikes"):
        profile = load_profile(frame)
    assert set(range(1, 21)) - set(pd.DatetimeIndex(profile.date).day) == set(range(9, 9 + days))


def test_a_forecast_in_other_units_is_not_dropped_in_silence():
    with pytest.warns(DataWarning, match="960 of 960 periods"):
        gencos_v0.market(profile=FRAME.assign(demand_forecast_mw=DEMAND_MW / 1000))


def test_areas():
    frame = pd.concat([FRAME.assign(area="North"), FRAME.assign(area="South", demand_mw=DEMAND_MW[::-1])])
    assert_close(load_profile(frame, area="south").demand, DEMAND_MW[::-1] / DEMAND_MW.max())
    for options, cause in (
        ({}, "choose one with area=, from North, South"),
        ({"area": "Nort"}, "did you mean 'North'"),
    ):
        with refused(cause):
            load_profile(frame, **options)


@pytest.mark.parametrize("env", ["EconomicDispatch", "DCOPF", "N1Security", "NodalPricing", "GenCoBidding"])
def test_every_task_with_real_days_takes_a_profile(env):
    own, bundled = (
        gymnasium.make(f"gridzoo/{env}-v0", case="case5_pjm", split="test", **each) for each in ({"profile": FRAME}, {})
    )
    assert not np.array_equal(own.reset(seed=0)[0], bundled.reset(seed=0)[0])


def test_the_market_shows_a_profiles_own_forecast():
    env = gencos_v0.parallel_env(profile=FRAME.assign(demand_forecast_mw=1.1 * DEMAND_MW))
    first = env.reset(seed=0)[0]["genco_0"]
    assert_close(np.array(env.instance["forecast_mw"]) / env.instance["load_mw"], 1.1)
    assert_close(env.reset(options={"instance": env.instance | {"load_mw": [700] * 48}})[0]["genco_0"], first)


def test_a_short_profile_says_what_it_lacks():
    with refused("needs 3 to have a test split"):
        gencos_v0.parallel_env(profile=FRAME[:48], split="test")


@pytest.mark.skipif(not OUTSIDE_DATA.exists(), reason="needs EIA-930 and NESO files, which are not in the repository")
@pytest.mark.filterwarnings("ignore::gridzoo.core.errors.DataWarning")
def test_real_files():
    assert len(load_profile(OUTSIDE_DATA / "neso" / "gb_demand_2023_2024.csv.gz").demand) == 731 * 48
    path = OUTSIDE_DATA / "eia930" / "eia930_2019.csv.gz"
    assert len(load_profile(path, "ERCO", "America/Chicago").demand) == 8760
    for area in ("PJM", "CISO", "SWPP"):  # a spike, drops, and stuck hours
        profile = load_profile(path, area)
        assert profile.demand.min() > 0.3 and np.median(profile.demand) > 0.5 and len(profile.demand) > 300 * 24
        assert gencos_v0.market(profile=path, area=area).reset(range(50)).day.level.max() <= 1
