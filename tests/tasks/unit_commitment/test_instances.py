"""UnitCommitment's days: drawn, from a profile, and from a file of rows."""

import json

import gymnasium
import numpy as np
import pandas as pd
import pytest

from gridzoo.core.errors import DataWarning
from gridzoo.tasks.unit_commitment.weather import load_weather
from tests.helpers import OUTSIDE_DATA, assert_close, fixed_rows, refused
from tests.small_days import ENV_ID, SMALL, unit, world

EIA = OUTSIDE_DATA / "eia930" / "eia930_2019.csv.gz"


def drawn(count, **options):
    envs = gymnasium.make_vec(ENV_ID, count, **options)
    envs.reset(seed=0)
    return envs.instance


def test_drawn_days_are_as_the_page_says():
    days, hours_before_peak = drawn(1500), []
    for day in days:
        capacity_mw, net_mw = sum(each["pmax"] for each in day["units"]), np.subtract(day["demand_da"], day["renew_da"])
        assert [each["kind"] for each in day["units"]] == ["nuclear"] + ["coal"] * 2 + ["cc"] * 3 + ["steam"] * 4 + [
            "ct"
        ] * 7
        assert net_mw.max() == pytest.approx(0.85 * capacity_mw, abs=0.11)
        assert day["battery"] == pytest.approx(
            {"power": 0.06 * capacity_mw, "energy": 0.24 * capacity_mw, "eff": 0.96, "soc0": 0.5}, abs=0.51
        )
        assert all(each["pmax"] >= 150 for each in day["units"] if each["id"] in day["trips"])
        hours_before_peak += [net_mw.argmax() - hour for hour in day["trips"].values()]
    assert_close(np.bincount([len(day["trips"]) for day in days]) / len(days), [0.1, 0.5, 0.4], 0.04)
    assert 0.75 < np.isin(hours_before_peak, range(1, 7)).mean() < 0.9


def test_splits_share_no_calendar_day():
    dates = [{day["date"] for day in drawn(2000, split=split)} for split in ("train", "val")]
    dates.append({row["world"]["date"] for row in fixed_rows().values()})
    assert sum(map(len, dates)) == len(set.union(*dates)) > 330


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda row: [row, row], "line 2: the id 'a' is used twice"),
        (lambda row: [], "no rows"),
        (lambda row: [row, row | {"id": "b", "reference": {"cost": 1, "shed_mwh": 0}}], "a has none: pass score"),
        (lambda row: [row | {"format": 2}], "format"),
        (lambda row: [row | {"world": SMALL | {"demand": [1] * 23}}], "line 1: world.demand: .* 24"),
        (lambda row: [row | {"world": SMALL | {"trips": {"b": 3}}}], "did you mean 'B'"),
        (lambda row: [row | {"world": SMALL | {"init_p": {"A": 10}}}], "init_p must be from 50 to 200"),
        (lambda row: [row | {"world": world([unit("A", curve=[[50, 0], [60, 99], [200, 100]])], 1)}], "convex"),
    ],
)
def test_a_bad_file_of_rows_is_refused_with_its_cause(tmp_path, edit, cause):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, edit({"id": "a", "world": SMALL}))))
    with refused(cause):
        gymnasium.make(ENV_ID, tasks=tmp_path / "rows.jsonl")


def test_rows_are_played_in_turn_whatever_the_split_or_picked_by_id(tmp_path):
    rows = [{"id": f"day-{number}", "world": SMALL | {"date": str(number)}} for number in range(3)]
    (tmp_path / "rows.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)))
    env = gymnasium.make(ENV_ID, tasks=str(tmp_path / "rows.jsonl"), split="val").unwrapped
    resets = [{"seed": 1}, {}, {}, {"options": {"task_id": "day-2"}}]
    assert [env.reset(**reset) and env.instance["date"] for reset in resets] == ["1", "2", "0", "2"]
    with refused("did you mean 'day-2'"):
        env.reset(options={"task_id": "Day-2"})
    with refused("not both"):
        gymnasium.make(ENV_ID, tasks=tmp_path / "rows.jsonl", profile="gb")


def test_in_a_profile_what_has_no_forecast_repeats_the_day_before():
    times = pd.date_range("2021-01-01", periods=48 * 6, freq="30min")
    level = 1000 + 10 * times.day + times.hour + times.minute / 30
    frame = pd.DataFrame({"time": times, "demand_mw": level, "wind_mw": 10.0 * times.day, "solar_mw": -1})
    frame.loc[48 * 3 + 5, "wind_mw"] = None
    with pytest.warns(DataWarning, match="left out 1 of the 3 train days: 1 with gaps in wind"):
        date, actual, day_ahead = load_weather(frame, None, None, "train")
    assert date.astype(str).tolist() == ["2021-01-02", "2021-01-03"]
    assert_close(actual[0] * level.max(), [1020.5 + np.arange(24), [20] * 24])
    assert_close(day_ahead[0] * level.max(), [1010.5 + np.arange(24), [10] * 24])
    forecast = load_weather(frame[["time", "demand_mw"]].assign(demand_forecast_mw=900), None, None, "train").day_ahead
    assert_close(forecast * level.max(), np.tile([[900], [0]], (4, 1, 24)))
    with refused("needs the day before"):
        gymnasium.make(ENV_ID, profile=frame[:48])


@pytest.mark.skipif(not EIA.exists(), reason="needs the EIA-930 file")
@pytest.mark.filterwarnings("ignore::gridzoo.core.errors.DataWarning")
@pytest.mark.parametrize(("area", "timezone"), [("ERCO", "America/Chicago"), ("ISNE", "America/New_York")])
def test_real_grids_give_days_with_their_own_shape(area, timezone):
    table = pd.read_csv(EIA).query("area == @area")
    table = table.groupby(pd.to_datetime(table["time"], utc=True).dt.tz_convert(timezone).dt.strftime("%F"))
    days = drawn(300, profile=EIA, area=area, timezone=timezone)
    assert len({day["date"] for day in days}) > 120
    for day in days[:10]:
        real = table.get_group(day["date"])
        scale = day["demand"][0] / real["demand_mw"].iloc[0]
        assert_close(day["demand_da"], scale * real["demand_forecast_mw"], 0.2)
        assert_close(day["renew"], scale * real[["wind_mw", "solar_mw"]].clip(0).sum(axis=1), 0.2)
