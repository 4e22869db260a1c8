"""UnitCommitment's days from each source, and its planners, references and bound."""

import itertools
import json

import gymnasium
import numpy as np
import pandas as pd
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.tasks.unit_commitment import fixed_days, plays
from gridzoo.tasks.unit_commitment.planners import PLANNERS, better_of, lower_bound, play_day
from gridzoo.tasks.unit_commitment.rows import World, day_of, world_of
from gridzoo.tasks.unit_commitment.weather import load_weather
from tests.helpers import OUTSIDE_DATA, assert_close, fixed_rows, refused
from tests.small_days import ENV_ID, finish, playing, unit, world

EIA = OUTSIDE_DATA / "eia930" / "eia930_2019.csv.gz"
SMALL = world(
    [unit("A"), unit("B", price=20, lead=6, startup_cost=900, min_up=3), unit("C", 10, 60, price=50)],
    [120] * 14 + [250] * 4 + [120] * 6,
    {"A": 120},
)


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


@pytest.mark.parametrize("task_id", fixed_rows())
def test_a_fixed_day_is_hard_and_its_plays_replay_above_the_bound(task_id):
    reference, env = fixed_rows()[task_id]["reference"], gymnasium.make(ENV_ID, split="test").unwrapped
    scores = {}
    for name, play in (reference["baselines"] | {"reference": reference}).items():
        env.reset(options={"task_id": task_id})
        info = finish(env, play["actions"])
        assert_close(info["total_cost"], play["cost"], 0.0051)
        assert play["cost"] >= reference["lower_bound"]
        scores[name] = info["score"]
    assert scores["reference"] == 1 and max(scores["nothing"], scores["static"]) <= 0.6
    assert reference["shed_mwh"] <= 0.01 * sum(env.instance["demand"])
    assert reference["lower_bound"] > 0.5 * min(play["cost"] for play in reference["baselines"].values())


def test_evaluate_plays_each_fixed_day_once_and_actions_come_close_to_the_reference():
    rows = fixed_rows().values()
    assert len(rows) >= 30
    nothing, squeezed = (gridzoo.evaluate(ENV_ID, name) for name in ("nothing", "reference-as-actions"))
    assert_close(
        nothing.results["total_cost"], [row["reference"]["baselines"]["nothing"]["cost"] for row in rows], 0.006
    )
    assert squeezed.mean_score >= 0.9
    assert (squeezed.results["total_cost"] >= [row["reference"]["lower_bound"] for row in rows]).all()


def test_the_fixed_days_come_from_the_generator_and_the_planners():
    candidates = fixed_days.candidates()
    for task_id, row in fixed_rows().items():
        assert world_of(candidates[int(task_id.rpartition("c")[2])]) == row["world"]
    myopic = play_day(day_of(World(**row["world"])), PLANNERS["myopic"])
    assert myopic["cost"] == pytest.approx(row["reference"]["baselines"]["myopic"]["cost"], rel=0.02)


def test_hindsight_and_the_bound_match_a_search_of_every_run_of_one_unit():
    day = SMALL | {"units": SMALL["units"][:2], "init_on": {"A": True, "B": False}}
    env, costs = playing(day), []
    for first, end in itertools.combinations(range(6, 25), 2):
        costs.append(env.simulate([{"unit": "B", "on": [[first, end]]}])["added_cost"])
    assert min(costs) == 20 * 1700 + 900 + 4 * (2500 + 1000)
    assert play_day(day_of(World(**day)), PLANNERS["hindsight"])["cost"] == min(costs)
    assert 0.998 * min(costs) <= lower_bound(day_of(World(**day))) <= min(costs)


def test_the_bound_holds_for_play_that_cancels_a_stop_to_beat_a_ramp():
    day = world([unit("A", ramp=1, ramp_sd=50, min_down=30)], [200] * 3 + [50] * 21, {"A": 200})
    trick = [{"at": 0, "actions": [{"stop": "A", "hour": 4}]}, {"at": 4, "actions": [{"start": "A"}]}]
    assert finish(playing(day), trick)["total_cost"] == 3 * 2500 + 21 * 1000 >= lower_bound(day_of(World(**day)))


@pytest.mark.parametrize("seed", range(12))
def test_no_play_of_a_random_small_day_beats_the_bound_and_no_planned_order_is_refused(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    limits = {
        "ramp": (5, 90),
        "ramp_su": (50, 120),
        "ramp_sd": (50, 120),
        "min_up": (0, 7),
        "min_down": (0, 7),
        "lead": (0, 7),
    }
    units = [
        unit(name, price=int(rng.integers(5, 60)), **{key: int(rng.integers(*span)) for key, span in limits.items()})
        for name in "ABC"
    ]
    demand = (250 + rng.normal(0, 40, 24).cumsum()).clip(20).round().tolist()
    battery = {"power": 30, "energy": 90, "eff": 0.9, "soc0": 0.5}
    day = day_of(
        World(**world(units, demand, {"A": 150, "B": 60}, trips={"B": int(rng.integers(24))}, battery=battery))
    )
    bound = lower_bound(day)
    for name in ("hindsight", "myopic"):
        given = []
        play = play_day(day, lambda *now: given.append(PLANNERS[name](*now)) or given[-1])  # noqa: B023
        assert play["cost"] >= bound and [moves["actions"] for moves in play["actions"]] == given


def test_each_reserve_level_covers_its_losses():
    units = [unit(name, price=10 + number) for number, name in enumerate("ABCD")]
    on = dict.fromkeys("ABCD", 50)
    for trips, shed_free in [({"A": 5}, ["rolling", "rolling2"]), ({"A": 5, "B": 5}, ["rolling2"])]:
        day = day_of(World(**world(units, 200, on, trips=trips)))
        assert [name for name in ("rolling", "rolling2") if not play_day(day, PLANNERS[name])["shed_mwh"]] == shed_free
    assert better_of({"shed_mwh": 0.4, "cost": 1}, {"shed_mwh": 0.0, "cost": 2})["policy"] == "rolling"
    assert better_of({"shed_mwh": 0.6, "cost": 1}, {"shed_mwh": 0.0, "cost": 2})["policy"] == "rolling2"


def test_a_reference_is_planned_once_and_survives_a_broken_cache(tmp_path, monkeypatch, capfd):
    assert "score" not in finish(playing(SMALL))
    first = finish(playing(SMALL, score=True))
    assert first["score"] < 0.01 and capfd.readouterr().out == ""
    files = sorted((tmp_path / "cache").rglob("*.json"))
    assert len(files) == 2
    files[0].write_text(files[0].read_text()[:50])
    assert finish(playing(SMALL, score=True)) == first
    monkeypatch.setattr(plays, "in_parallel", None)
    assert finish(playing(SMALL, score=True)) == first
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert plays._plan(SMALL, "nothing", files[0] / "below a file")["cost"] == first["total_cost"]


def test_a_cache_that_cannot_be_opened_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "cache").symlink_to(tmp_path / "cache")  # unlike a permission, a loop stops root too
    monkeypatch.setattr(plays, "in_parallel", lambda call, jobs, _: [call(*job) for job in jobs])
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert finish(playing(SMALL, score=True))["score"] < 0.01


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
