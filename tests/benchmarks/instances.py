"""What the generated instances are like: `python -m tests.benchmarks.instances`."""

from unittest import mock

import gymnasium

import gridzoo
from gridzoo.registry import TASKS, short_name, task_class
from gridzoo.tasks import sampling
from gridzoo.tasks.answerable import AnswerableTask
from tests.benchmarks.tables import print_header, print_row

EPISODES = 2000


def acceptance_rate(env_id, difficulty):
    """The share of first attempts that pass every filter."""
    rates, draw_accepted = [], sampling.draw_accepted

    def counting(draws, propose):
        first = propose(draws.branch(0))[1]
        rates.append((len(draws), sum(map(all, zip(*first.values(), strict=True))) / len(draws)))
        return draw_accepted(draws, propose)

    with mock.patch.object(sampling, "draw_accepted", counting):
        gymnasium.make_vec(env_id, EPISODES, difficulty=difficulty).reset(seed=0)
    return max(rates)[1]  # of the largest draw


if __name__ == "__main__":
    print_header("Environment", "Difficulty", "Accepted", "Baselines: score (feasible)")
    for env_id in (each for each in TASKS if issubclass(task_class(each), AnswerableTask)):
        for difficulty in ("easy", "medium", "hard"):
            names = task_class(env_id).baseline_names()[:-1]
            reports = [gridzoo.evaluate(env_id, name, EPISODES, difficulty=difficulty) for name in names]
            scores = [
                f"`{each.policy}` {each.mean_score:.2f}"
                + ("" if each.feasible_share is None else f" ({each.feasible_share:.0%})")
                for each in reports
            ]
            print_row(short_name(env_id), difficulty, f"{acceptance_rate(env_id, difficulty):.0%}", ", ".join(scores))
