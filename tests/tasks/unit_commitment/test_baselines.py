"""UnitCommitment's planners, references and bound, and the fixed days that store them."""

import itertools

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo.tasks.unit_commitment import fixed_days, plays
from gridzoo.tasks.unit_commitment.dynamics import run_hours
from gridzoo.tasks.unit_commitment.instances import fixed_days as stored_days
from gridzoo.tasks.unit_commitment.orders import apply_orders
from gridzoo.tasks.unit_commitment.planners import PLANNERS, better_of, lower_bound, play_day
from gridzoo.tasks.unit_commitment.rows import CommitmentInstance, day_of, instance_of
from tests.helpers import assert_close, fixed_rows
from tests.small_days import ENV_ID, SMALL, finish, playing, unit, world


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
        assert instance_of(candidates[int(task_id.rpartition("c")[2])]) == row["world"]
    myopic = play_day(day_of(CommitmentInstance(**row["world"])), PLANNERS["myopic"])
    assert myopic["cost"] == pytest.approx(row["reference"]["baselines"]["myopic"]["cost"], rel=0.02)


def test_hindsight_and_the_bound_match_a_search_of_every_run_of_one_unit():
    day = SMALL | {"units": SMALL["units"][:2], "init_on": {"A": True, "B": False}}
    env, costs = playing(day), []
    for first, end in itertools.combinations(range(6, 25), 2):
        costs.append(env.simulate([{"unit": "B", "on": [[first, end]]}])["added_cost"])
    assert min(costs) == 20 * 1700 + 900 + 4 * (2500 + 1000)
    assert play_day(day_of(CommitmentInstance(**day)), PLANNERS["hindsight"])["cost"] == min(costs)
    assert 0.998 * min(costs) <= lower_bound(day_of(CommitmentInstance(**day))) <= min(costs)


def least_shed_mwh(day, dispatch):
    """Of the same starts, stops and battery flows, if every hour's outputs were chosen together."""
    plants, is_on = day.plants.map_arrays(lambda array: array[0]), dispatch.is_on[:, 0]
    was_on = np.vstack([day.initially_on, is_on[:-1]])
    stops_next = np.vstack([~is_on[1:], 0 * is_on[:1]]) & (np.arange(1, 25)[:, None] != day.trip_hour)
    most_mw = np.minimum(
        np.where(was_on, np.inf, plants.start_cap_mw), np.where(stops_next, plants.stop_cap_mw, np.inf)
    )
    outputs = np.stack([plants.fleet.pmin_mw * is_on, most_mw.clip(plants.fleet.pmin_mw, plants.fleet.pmax_mw) * is_on])
    ramps = (is_on & was_on).ravel()
    change = (np.eye(is_on.size, is_on.size + 24) - np.eye(is_on.size, is_on.size + 24, -17))[ramps]
    first_mw = np.append(day.initial_output_mw, np.zeros(23 * 17))[ramps]
    ramp_mw = np.tile(plants.ramp_mw, 24)[ramps]
    supply = np.hstack([np.eye(24).repeat(17, axis=1), np.eye(24)])
    net_mw = day.actual_mw[0, 0] - day.actual_mw[0, 1] - dispatch.battery_mw[:, 0]
    return linprog(
        np.append(np.zeros(is_on.size), np.ones(24)),
        np.vstack([change, -change, -supply]),
        np.concatenate([ramp_mw + first_mw, ramp_mw - first_mw, -net_mw]),
        bounds=[*outputs.reshape(2, -1).T, *[(0, None)] * 24],
    ).fun


def test_hindsight_sheds_more_than_the_reference_only_because_each_hour_is_dispatched_alone():
    sheds_mwh = []
    for start in stored_days().starts.split():
        reference = start.reference[0]
        operation, _ = apply_orders(start.day, start.operation, reference.baselines["hindsight"].orders_at(0))
        _, dispatch = run_hours(start.day, operation, 24)
        sheds_mwh.append([dispatch.shed_mw.sum(), reference.shed_mwh, least_shed_mwh(start.day, dispatch)])
    _, by_reference, with_foresight = np.transpose(sheds_mwh)
    assert (with_foresight <= by_reference + 0.01).all()
    assert np.mean(sheds_mwh, axis=0).round().tolist() == [91, 72, 54]


def test_the_bound_holds_for_play_that_cancels_a_stop_to_beat_a_ramp():
    day = world([unit("A", ramp=1, ramp_sd=50, min_down=30)], [200] * 3 + [50] * 21, {"A": 200})
    trick = [{"at": 0, "actions": [{"stop": "A", "hour": 4}]}, {"at": 4, "actions": [{"start": "A"}]}]
    assert (
        finish(playing(day), trick)["total_cost"]
        == 3 * 2500 + 21 * 1000
        >= lower_bound(day_of(CommitmentInstance(**day)))
    )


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
        CommitmentInstance(
            **world(units, demand, {"A": 150, "B": 60}, trips={"B": int(rng.integers(24))}, battery=battery)
        )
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
        day = day_of(CommitmentInstance(**world(units, 200, on, trips=trips)))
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
