"""`read_profile`: made-up downloads in each operator's layout, named columns, workbooks, and what was misread."""

import zipfile
from datetime import time, timedelta

import gymnasium
import numpy as np
import openpyxl
import pandas as pd
import pytest

from gridzoo import read_profile
from gridzoo.core.errors import DataWarning
from gridzoo.data.profiles import table
from gridzoo.data.profiles.loading import load_profile
from tests.helpers import assert_close, refused

pytestmark = pytest.mark.filterwarnings("error")
US = "%m/%d/%Y %I:%M:%S %p"


class Days:
    """Three days of made-up demand, about `middle`."""

    def __init__(self, middle="2024-01-15", zone="UTC", minutes=60):
        first, last = (pd.Timestamp(middle) + pd.Timedelta(days=days) for days in (-1, 2))
        self.minutes = minutes
        self.start = pd.date_range(first, last, freq=f"{minutes}min", tz=zone, inclusive="left")
        self.end = self.start + pd.Timedelta(minutes=minutes)
        self.old_clock_end = self.start.tz_localize(None) + pd.Timedelta(minutes=minutes)
        self.period = pd.Series(self.start.date).groupby(self.start.date).cumcount().to_numpy() + 1
        hours = np.arange(len(self.start)) * minutes / 60
        self.mw = (30_000 + 5000 * np.sin(hours * np.pi / 12) + 7 * hours).round()

    def check(self, frame):
        rows = max(1, 30 // self.minutes)
        assert str(frame.time.dt.tz) == "UTC"
        assert list(frame.time) == list(self.start[::rows])
        assert_close(frame.demand_mw, self.mw.reshape(-1, rows).mean(axis=1))


def grouped(mw, mark=","):
    return [f"{each:,.0f}".replace(",", mark) for each in mw]


def with_hour_24(ends, date="%Y-%m-%d"):
    return [
        f"{end - timedelta(days=1):{date}} 24:00" if end.time() == time() else f"{end:{date} %H:%M}" for end in ends
    ]


def two_areas(column, demand, columns):
    ours = pd.DataFrame({column: "A.B"} | columns)
    return pd.concat([ours.assign(**{column: "C", demand: 7}), ours]).sort_index(kind="stable")


def aemo(days):
    columns = {"SETTLEMENTDATE": days.end.strftime("%Y/%m/%d %H:%M:%S"), "TOTALDEMAND": days.mw, "RRP": 50.5}
    return two_areas("REGION", "TOTALDEMAND", columns)


def eia(days):
    columns = {
        "Local Time at End of Hour": days.end.strftime(US),
        "UTC Time at End of Hour": days.end.tz_convert("UTC").strftime(US),
        "Demand (MW)": grouped(days.mw),
    }
    return two_areas("Balancing Authority", "Demand (MW)", columns)


def entsoe(days):
    ranges = days.start.strftime("%d.%m.%Y %H:%M - ") + days.old_clock_end.strftime("%d.%m.%Y %H:%M")
    return {"Time (CET/CEST)": ranges, "Actual Total Load [MW] - BZN|FR": days.mw}


def ercot(days):
    marks = np.where(days.old_clock_end.duplicated(), " DST", "")
    ends = np.char.add(with_hour_24(days.old_clock_end, "%m/%d/%Y"), marks)
    return {"Hour Ending": ends, "COAST": 7, "ERCOT": grouped(days.mw)}


def neso(days):
    date = days.start.strftime("%d-%b-%y").str.upper()
    return {"SETTLEMENT_DATE": date, "SETTLEMENT_PERIOD": days.period, "ND": days.mw, "TSD": 7}


def nyiso(days):
    columns = {"Time Stamp": days.start.strftime("%m/%d/%Y %H:%M:%S"), "PTID": 1, "Load": days.mw}
    rows = two_areas("Name", "Load", columns)
    extras = [rows[-1:].assign(**{"Time Stamp": f"{days.start[0]:%m/%d/%Y} 09:{at}"}) for at in ("20:17", "22:17")]
    return pd.concat([rows, *extras])


def opsd(days):
    loads = {f"{area}_load_actual_entsoe_transparency": mw for area, mw in (("A", 7), ("A_B", days.mw))}
    return {"utc_timestamp": days.start.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ")} | loads


def pjm(days):
    columns = {"datetime_beginning_utc": days.start.tz_convert("UTC").strftime(US), "zone": "Z", "mw": days.mw}
    return two_areas("load_area", "mw", columns)


def rts(days):
    start = days.start
    return {"Year": start.year, "Month": start.month, "Day": start.day, "Period": days.period, "1": 7, "2": days.mw}


def entsoe_py(days):
    return {"": days.start, "Actual Load": days.mw}


def gridstatus(days):
    return {"Time": days.start, "Interval Start": days.start, "Interval End": days.end, "Load": days.mw}


def hour_24(days):
    return {"time": with_hour_24(days.old_clock_end), "demand_mw": days.mw}


def written(tmp_path, columns, name="load.csv", **options):
    frame = pd.DataFrame(columns)
    (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(tmp_path / name, index=False, **options)
    return tmp_path / name


AMERICA = ("2024-03-10", "2024-11-03")  # the clocks change, and no day is above 12
EUROPE = ("2024-03-31", "2024-10-27")
DOWNLOADS = [
    (aemo, "Australia/Brisbane", EUROPE, (30, 5), {"area": "A.B"}),
    (eia, "America/Chicago", AMERICA, (60, 60), {"area": "A.B", "timezone": "America/Chicago"}),
    (entsoe, "Europe/Paris", EUROPE, (60, 15), {}),
    (entsoe_py, "Europe/Paris", EUROPE, (60, 15), {"timezone": "Europe/Paris"}),
    (ercot, "America/Chicago", AMERICA, (60, 60), {}),
    (gridstatus, "America/Denver", AMERICA, (5, 60), {"timezone": "America/Denver"}),
    (neso, "Europe/London", EUROPE, (30, 30), {}),
    (nyiso, "America/New_York", AMERICA, (5, 5), {"area": "a.b"}),
    (opsd, "Europe/Berlin", EUROPE, (15, 30), {"area": "A_B", "timezone": "Europe/Berlin"}),
    (pjm, "America/New_York", AMERICA, (60, 60), {"area": "A.B"}),
    (rts, "UTC", EUROPE, (60, 5), {"area": "2"}),
    (hour_24, "Europe/Paris", EUROPE, (60, 15), {"timezone": "Europe/Paris"}),
]


@pytest.mark.parametrize("season", [0, 1], ids=["spring", "autumn"])
@pytest.mark.parametrize("download", DOWNLOADS, ids=lambda download: download[0].__name__)
def test_downloads_open_as_they_come_and_give_the_same_days_to_an_environment(download, season, tmp_path):
    layout, zone, changes, minutes, options = download
    days = Days(changes[season], zone, minutes[season])
    path = written(tmp_path, layout(days))
    frame = read_profile(path, **options)
    days.check(frame)
    np.testing.assert_equal(vars(load_profile(frame)), vars(load_profile(path, **options)))


@pytest.mark.parametrize("layout", [opsd, pjm, rts])
def test_several_areas_need_a_choice(layout):
    with refused("choose one with area=, from (a, a_b|A.B, C|1, 2)"):
        read_profile(pd.DataFrame(layout(Days())))


def test_a_download_saved_again_with_its_row_numbers(tmp_path):
    days = Days()
    eia(days).to_csv(tmp_path / "load.csv")
    days.check(read_profile(tmp_path / "load.csv", area="A.B"))


def test_named_columns_take_the_place_of_a_layouts():
    days = Days(zone="America/Chicago")
    assert (read_profile(pd.DataFrame(ercot(days)), area="coast").demand_mw == 7).all()
    assert_close(read_profile(pd.DataFrame(rts(days)), demand=[1, 2]).demand_mw, days.mw + 7)
    days.check(read_profile(eia(days), "A.B", "America/Chicago", time="Local Time at End of Hour"))


HOURS = {
    "counted from 1": lambda days: (days.period, None),
    "counted from 0": lambda days: (days.period - 1, None),
    "by the clock, from 1": lambda days: (days.start.hour + 1, "end"),
    "by the clock, from 0": lambda days: (days.start.hour, "start"),
    "with exponents": lambda days: ([f"{period:E}" for period in days.period], None),
    "starts": lambda days: (days.start.time, None),
    "ends at 24:00": lambda days: ([f"{hour + 1}:00" for hour in days.start.hour], None),
    "ends at 00:00": lambda days: (days.old_clock_end.time, None),
    "ranges": lambda days: (days.start.strftime("%H:%M-") + days.old_clock_end.strftime("%H:%M"), None),
}


@pytest.mark.parametrize(("middle", "name"), [(AMERICA[0], "load.csv"), (AMERICA[1], "load.xlsx")])
@pytest.mark.parametrize("hours", HOURS.values(), ids=HOURS)
def test_a_date_and_an_hour(hours, middle, name, tmp_path):
    days = Days(middle, "America/Chicago")
    hour, stamps = hours(days)
    path = written(tmp_path, {"Date": days.start.date, "Hour": hour, "Load": days.mw}, name)
    days.check(read_profile(path, timezone="America/Chicago", time=["Date", "Hour"], demand="Load", stamps=stamps))


def test_an_hour_25_needs_a_clock_that_has_one():
    days = Days(AMERICA[1], "America/Chicago")
    frame = pd.DataFrame({"Date": days.start.date, "Hour": days.period, "Load": days.mw})
    with refused("'25' in Hour .* check timezone="):
        read_profile(frame, time=["Date", "Hour"], demand="Load")


@pytest.mark.parametrize("middle", AMERICA)
@pytest.mark.parametrize("clock", ["old", "new", "offset"])
def test_stamps_that_end_a_period(middle, clock):
    days = Days(middle, "America/Chicago")
    ends = {"old": days.old_clock_end, "new": days.end.tz_localize(None), "offset": days.end.astype(str)}[clock]
    frame = pd.DataFrame({"time": ends, "demand_mw": days.mw})
    days.check(read_profile(frame, timezone="America/Chicago", stamps="end"))
    for title in ("Ending", "EndTime", "IntervalEnd"):
        days.check(read_profile(frame.rename(columns={"time": title}), None, "America/Chicago", time=title))
    with pytest.warns(DataWarning, match="read as the ends of periods"):
        days.check(read_profile(frame, timezone="America/Chicago"))
    with pytest.warns(DataWarning, match="with gaps"):
        late = read_profile(frame, timezone="America/Chicago", stamps="start")
    assert late.demand_mw.iloc[-1] == days.mw[-2]


def test_whole_days_of_utc_seen_from_paris_are_not_taken_for_ends():
    days = Days()
    with pytest.warns(DataWarning, match="2 with gaps"):
        frame = read_profile(pd.DataFrame({"demand_mw": days.mw}, days.start.tz_convert("Europe/Paris")))
    assert (frame.time[0], frame.demand_mw[0]) == (days.start[23], days.mw[23])


@pytest.mark.parametrize("stamps", ["start", "end"])
@pytest.mark.parametrize("steps", [(60, 15), (15, 60), (60, 30), (30, 5)])
def test_a_change_of_step_loses_no_day_and_hides_no_gap(steps, stamps):
    parts = [Days(middle, minutes=step) for middle, step in zip(("2024-01-15", "2024-01-18"), steps, strict=True)]
    frame = pd.concat(pd.DataFrame({"time": getattr(days, stamps), "demand_mw": days.mw}) for days in parts)
    by_minute = np.concatenate([days.mw.repeat(days.minutes) for days in parts])
    assert_close(read_profile(frame, stamps=stamps).demand_mw, by_minute.reshape(-1, 30).mean(axis=1))
    with pytest.warns(DataWarning, match="2 of 6 days: 2 with gaps"):
        read_profile(frame.drop([9, 10, 11]), stamps=stamps)


@pytest.mark.parametrize(("mark", "separator"), [(".", ";"), (",", ";"), (".", "\t"), (",", ",")])
def test_thousands_in_one_column(mark, separator, tmp_path):
    days = Days()
    columns = {"time": days.start, "demand_mw": grouped(days.mw, mark), "wind_mw": 500}
    frame = read_profile(written(tmp_path, columns, sep=separator))
    days.check(frame)
    assert (frame.wind_mw == 500).all()


def test_a_mark_that_nothing_settles_is_refused_where_it_matters(tmp_path):
    days = Days()
    columns = {"time": days.start, "demand_mw": grouped(days.mw, ".")}
    alone = written(tmp_path, columns, "alone.csv", sep=";")
    with_wind = written(tmp_path, columns | {"wind_mw": 20}, sep=";")
    for read, path in ((read_profile, alone), (load_profile, with_wind)):
        with refused("line 2: '30.000' in demand_mw may have decimals or thousands"):
            read(path)
    days.check(read_profile(with_wind, decimal=","))
    assert_close(load_profile(alone).demand, days.mw / days.mw.max())
    assert_close(read_profile(written(tmp_path, columns | {"wind_mw": 20})).demand_mw, days.mw / 1000)


@pytest.mark.parametrize("later", ["", '5"'], ids=["never closed", "closed by chance"])
def test_a_quote_that_swallows_rows_is_refused(later, tmp_path):
    days = Days()
    notes = {30: '"est', 60: later}
    rows = [
        f"{start},{mw},{notes.get(row, '')}" for row, (start, mw) in enumerate(zip(days.start, days.mw, strict=True))
    ]
    (tmp_path / "load.csv").write_text("\n".join(["time,demand_mw,note", *rows]))
    with refused("line 32 opens a quote"):
        read_profile(tmp_path / "load.csv")


def test_columns_with_near_names_are_read_or_reported():
    days = Days(minutes=30)
    frame = pd.DataFrame({"time": days.start, "demand_mw": days.mw})
    near = frame.assign(Wind=5, solar_mwh=3, forecast_mw=9)
    with pytest.warns(DataWarning, match="read Wind as wind_mw"):
        assert list(read_profile(near).iloc[0, 2:]) == [9, 5, 6]
    assert "wind_mw" not in read_profile(near, wind=[])
    farms = frame.assign(wind_onshore_gw=2, wind_offshore_kw=3000)
    with pytest.warns(DataWarning, match="did not read wind_onshore_gw, wind_offshore_kw, forecast"):
        assert list(read_profile(farms.assign(forecast="sunny"))) == ["time", "demand_mw"]
    assert_close(read_profile(farms, wind=["wind_onshore_gw", "wind_offshore_kw"]).wind_mw, 2003)


@pytest.mark.parametrize("name", ["load.csv", "load.xlsx"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no header names time and demand_mw. Its columns are When, Load, Zone"),
        ({"time": "When", "demand": "Lod"}, "no header names Lod. Its columns are When, Load, Zone"),
        ({"time": "When", "demand": "Load", "area_column": "Zon"}, "did you mean 'Zone'"),
        ({"time": "When", "demand": "Load", "stamps": "middle"}, "stamps"),
        ({"time": "When", "demand": "Load"}, "day first or month first"),
        ({"time": "When", "demand": "Load", "dayfirst": True}, "name an area_column="),
    ],
)
def test_an_unknown_layout_says_what_it_needs(options, cause, name, tmp_path):
    days = Days("2024-01-05")
    rows = two_areas("Zone", "Load", {"When": days.start.strftime("%d/%m/%Y %H:%M"), "Load": days.mw})
    path = written(tmp_path, rows[["When", "Load", "Zone"]], name)
    with refused(cause):
        read_profile(path, **options)
    if "dayfirst" in options:
        days.check(read_profile(path, "A.B", area_column="Zone", **options))


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    days = Days()
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("2024")
    for row in (["Demand"], [], ["time", "demand_mw"], *zip(days.start.tz_localize(None), days.mw / 1000, strict=True)):
        sheet.append(row)
    workbook.save(tmp_path / "load.xlsx")
    assert_close(read_profile(tmp_path / "load.xlsx").demand_mw, days.mw / 1000)  # stored numbers have no marks
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "load.xlsx")
    with refused("choose one with sheet=, from 2024, 2024 Copy"):
        read_profile(tmp_path / "load.xlsx")
    assert len(read_profile(tmp_path / "load.xlsx", sheet="2024")) == 72


def test_a_workbook_keeps_to_the_limits(tmp_path, monkeypatch):
    days = Days()
    columns = {"time": days.start.tz_localize(None), "demand_mw": days.mw}
    path = written(tmp_path, columns, "load.xlsx")
    for limit, most in (("MAX_TEXT_MB", 0.001), ("MAX_COLUMNS", 1), ("MAX_SHEET_ROWS", 50)):
        with monkeypatch.context() as patch, refused(f"limit of {most}"):
            patch.setattr(table, limit, most)
            read_profile(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 5_000_000)
    with refused("100 times its size"):
        read_profile(path)
    path.write_text("time,demand_mw")
    with refused("not an .xlsx workbook"):
        read_profile(path)


def test_an_environment_takes_the_frame_with_its_own_midnight(tmp_path):
    path = written(tmp_path, neso(Days("2024-07-15", "Europe/London", 30)))
    frame = read_profile(path)
    assert load_profile(frame[48:]).minute_of_day[0] == 0 and len(load_profile(frame[48:]).demand) == 96
    first, second = (gymnasium.make("gridzoo/DCOPF-v0", case="case5_pjm", profile=each) for each in (path, frame))
    np.testing.assert_array_equal(first.reset(seed=0)[0], second.reset(seed=0)[0])


def test_a_frame_that_was_edited_is_checked_again():
    days = Days()
    frame = read_profile(pd.DataFrame({"time": days.start, "demand_mw": days.mw}))
    frame.loc[30, "demand_mw"] *= 9
    with pytest.warns(DataWarning, match="1 with spikes"):
        assert len(load_profile(frame).demand) == 48
