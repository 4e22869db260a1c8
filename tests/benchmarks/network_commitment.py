"""NetworkCommitment's slow work: `python -m tests.benchmarks.network_commitment store|table|bound [difficulty ...]`.

`store` tunes the baselines on `val`, and rewrites the bundled bounds and plans. `table` prints the baselines' test
results. `bound` looks for a play that costs less than the bound.
"""

import gzip
import json
import sys
import time

import numpy as np

import gridzoo
from gridzoo.registry import make_task
from gridzoo.tasks.episode import results_of
from gridzoo.tasks.network_commitment import baselines, planners
from gridzoo.tasks.network_commitment.instances import NetworkCommitmentOptions, start_of, system_for
from gridzoo.tasks.network_commitment.stored import STORE, read_store
from gridzoo.tasks.policy import Memoryless
from gridzoo.tasks.tuning import search_box
from tests.benchmarks.tables import print_header, print_row

ROLLING_RESERVES = {"easy": [1.0], "medium": [0.8, 1.0, 1.2], "hard": [0.8, 1.0, 1.2]}  # times the rule's


def tuned_rule(val, bounds):
    def scores(candidates):
        return (bounds / baselines.day_costs(val, baselines.priority_list, candidates)).mean(axis=1)

    guess = np.array(baselines.rule_numbers(val.system))
    best = search_box(scores, guess, *np.array(baselines.RULE_RANGES, dtype=float)).round(4)
    print(f"rule on val: {scores(best[None])[0]:.4f} with {best.tolist()}", flush=True)
    return best.tolist()


def tuned_rolling(val, bounds, reserves):
    """On every third day, as each takes six MILPs."""
    if len(reserves) == 1:
        return reserves[0]
    costs = [[planners.rolling_play(day, reserve)[1] for day in val[::3].split()] for reserve in reserves]
    scores = (bounds[::3] / costs).mean(axis=1)
    print(f"rolling on val: {dict(zip(reserves, scores.round(4).tolist(), strict=True))}", flush=True)
    return reserves[scores.argmax()]


def store(difficulty):
    system = system_for(NetworkCommitmentOptions(difficulty=difficulty))
    val, test = (start_of(system, system.days.in_split(split)) for split in ("val", "test"))
    bounds = planners.bounds(val)
    days = {str(date): {"bound": bound} for date, bound in zip(system.days.date[val.day], bounds, strict=True)}
    tuned = {"rule": tuned_rule(val, bounds)}
    system.tuned.update(tuned)
    tuned["rolling"] = tuned_rolling(val, bounds, ROLLING_RESERVES[difficulty])
    seconds = 0.0
    for day in test.split():
        plan = planners.perfect_foresight(day, "whole")
        before = time.process_time()
        rolling, _ = planners.rolling_play(day, tuned["rolling"])
        seconds += time.process_time() - before
        plans = {"reference": planners.actions_for(day, plan).tolist(), "rolling": rolling.tolist()}
        days[str(system.days.date[day.day[0]])] = {"bound": plan.cost_bound} | plans
    print(f"rolling: {1e3 * seconds / len(test) / 24:.0f} ms for each hour's decision", flush=True)
    read_store.cache_clear()
    whole = read_store() | {difficulty: {"tuned": tuned, "days": days}}
    STORE.write_bytes(gzip.compress(json.dumps(whole).encode(), mtime=0))


def table(difficulty):
    print_header(difficulty, "Score", "Cost, M$", "Shed, MWh")
    for name in make_task("NetworkCommitment").baseline_names():
        results = gridzoo.evaluate("NetworkCommitment", name, difficulty=difficulty).results
        score, cost, shed_mwh = (results[key].mean() for key in ("score", "total_cost", "shed_mwh"))
        print_row(f"`{name}`", f"{score:.3f}", f"{cost / 1e6:.3f}", f"{shed_mwh:,.1f}")


def straying(task, name, chance, draws):
    def act(state):
        planned = task.baselines[name](state)
        return np.where(draws.uniform(0, 1, planned.shape[1]) < chance, task.random_actions(state, draws), planned)

    return Memoryless(act)


def bound(difficulty, copies=12):
    task = make_task("NetworkCommitment", difficulty=difficulty, split="test")
    seeds = range(copies * task.test_episodes)
    start = task.draw(task.episode_draws(seeds))
    print_header(difficulty, "Share of random choices", "Days", "Highest score")
    for name, chance in [("rule", 1), ("rule", 0.01), ("rule", 0.001), ("reference", 0.001), ("reference", 0.0001)]:
        scores = results_of(task, straying(task, name, chance, task.episode_draws(seeds).branch(1)), start)["score"]
        print_row(f"`{name}`", chance, len(scores), f"{scores.max():.6f}")
        assert scores.max() <= 1


if __name__ == "__main__":
    for each in sys.argv[2:] or ["easy", "medium", "hard"]:
        {"store": store, "table": table, "bound": bound}[sys.argv[1]](each)
