"""NetworkCommitment's slow work: `python -m tests.benchmarks.network_commitment NAME [difficulty ...]`.

`bounds`, `rule` and `rolling`, in that order, rewrite the bundled store. `table` prints the baselines' test results.
`search` looks for a play that costs less than the bound, and `pypsa` solves one day both ways.
`decisions RUN` times the rule and a trained policy.
"""

import gzip
import json
import sys
import time

import numpy as np

import gridzoo
from gridzoo.experiments.evaluation.policies import as_policy, loaded
from gridzoo.registry import make_task
from gridzoo.tasks.episode import play, results_of
from gridzoo.tasks.network_commitment import baselines, planners
from gridzoo.tasks.network_commitment.instances import start_of
from gridzoo.tasks.network_commitment.stored import STORE, read_store
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import search_box
from tests.benchmarks.tables import print_header, print_row

ROLLING_RESERVES = [1.0, 1.3, 1.6]  # times the rule's


def save(difficulty, days=(), **tuned):
    """`days` has a batch of one, and what to keep of it."""
    stored = read_store().setdefault(difficulty, {"tuned": {}, "days": {}})
    stored["tuned"].update(tuned)
    for day, kept in days:
        stored["days"].setdefault(str(day.system.days.date[day.day[0]]), {}).update(kept)
    STORE.write_bytes(gzip.compress(json.dumps(read_store()).encode(), mtime=0))


def val_and_test(difficulty):
    system = make_task("NetworkCommitment", difficulty=difficulty).system
    return [start_of(system, system.days.in_split(split)) for split in ("val", "test")]


def bounds(difficulty):
    """With the reference's plans. Those of `easy` are made with `medium`, which differs only in its forecasts."""
    if difficulty == "easy":
        return
    val, test = val_and_test(difficulty)
    days = [(day, {"bound": planners.perfect_foresight(day, "relaxed").cost}) for day in val.split()]
    for day in test.split():
        plan = planners.perfect_foresight(day, "whole")
        days.append((day, {"bound": plan.cost_bound, "reference": planners.actions_for(day, plan).tolist()}))
    for each in ["easy", "medium"] if difficulty == "medium" else [difficulty]:
        save(each, days)


def rule(difficulty):
    val, _ = val_and_test(difficulty)
    val.system.tuned.pop("rule", None)

    def scores(candidates):
        return (planners.bounds(val) / baselines.day_costs(val, baselines.priority_list, candidates)).mean(axis=1)

    guess = np.array(baselines.rule_numbers(val.system))
    best = search_box(scores, guess, *np.array(baselines.RULE_RANGES, dtype=float)).round(4)
    print(f"{difficulty}: rule on val {scores(best[None])[0]:.4f}, with {best.tolist()}", flush=True)
    save(difficulty, rule=best.tolist())


def rolling(difficulty):
    """Its reserve is tuned on every third day of `medium`, as each takes six MILPs."""
    val, test = val_and_test(difficulty)
    if difficulty == "medium":
        costs = [[planners.rolling_play(day, reserve)[1] for day in val[::3].split()] for reserve in ROLLING_RESERVES]
        scores = (planners.bounds(val[::3]) / costs).mean(axis=1)
        print(f"rolling on val: {scores.round(4)} with {ROLLING_RESERVES}", flush=True)
        save(difficulty, rolling=ROLLING_RESERVES[scores.argmax()])
    reserve = read_store()["medium"]["tuned"]["rolling"]
    before = time.process_time()
    days = [(day, {"rolling": planners.rolling_play(day, reserve)[0].tolist()}) for day in test.split()]
    print(f"{difficulty}: rolling takes {1e3 * (time.process_time() - before) / len(test) / 24:.0f} ms an hour")
    save(difficulty, days, rolling=reserve)


def table(difficulty):
    print_header(difficulty, "Score", "Cost, M$", "Shed, MWh")
    for name in make_task("NetworkCommitment").baseline_names():
        results = gridzoo.evaluate("NetworkCommitment", name, difficulty=difficulty).results
        score, cost, shed_mwh = (results[key].mean() for key in ("score", "total_cost", "shed_mwh"))
        print_row(f"`{name}`", f"{score:.3f}", f"{cost / 1e6:.3f}", f"{shed_mwh:,.1f}")


def decisions(folder):
    """For one day at a time, features included. The argument is a run's folder."""
    task = make_task("NetworkCommitment", split="test")
    for name in ("rule", folder):
        draws = task.episode_draws([0])
        policy = as_policy(task, loaded(task, name), draws)
        states = [move.before for move in play(task, policy, task.draw(draws))] * 10
        before = time.process_time()
        for state in states:
            policy(state, None)
        print(f"{name}: {1e3 * (time.process_time() - before) / len(states):.2f} ms a decision")


def straying(task, name, chance, draws):
    def act(state):
        planned = task.baselines[name](state)
        return np.where(draws.uniform(0, 1, planned.shape[1]) < chance, task.random_actions(state, draws), planned)

    return Memoryless(act)


def search(difficulty, copies=12):
    task = make_task("NetworkCommitment", difficulty=difficulty, split="test")
    seeds = range(copies * task.test_episodes)
    start = task.draw(task.episode_draws(seeds))
    print_header(difficulty, "Share of random choices", "Days", "Highest score")
    for name, chance in [("rule", 1), ("rule", 0.01), ("rule", 0.001), ("reference", 0.001), ("reference", 0.0001)]:
        scores = results_of(task, straying(task, name, chance, task.episode_draws(seeds).branch(1)), start)["score"]
        print_row(f"`{name}`", chance, len(scores), f"{scores.max():.6f}")
        assert scores.max() <= 1


def pypsa(difficulty):
    from tests.commitment_referees import day_by_pypsa

    task = make_task("NetworkCommitment", difficulty=difficulty, split="test")
    start = task.draw(task.episode_draws([task.test_episodes // 2]))
    start.trip_hour[:] = 24  # PyPSA has no trips
    ours = planners.perfect_foresight(start, "whole", gap=1e-4)
    theirs = day_by_pypsa(ours.horizon, task.system.refill_price, gap=1e-4)
    print(f"{ours.horizon.time[0]}: {ours.cost:,.2f} $, and by PyPSA {theirs:,.2f} $")
    np.testing.assert_allclose(ours.cost, theirs, rtol=1e-4)


if __name__ == "__main__":
    command = {each.__name__: each for each in (bounds, rule, rolling, table, decisions, search, pypsa)}[sys.argv[1]]
    for difficulty in sys.argv[2:] or ["medium", "easy", "hard"]:
        command(difficulty)
