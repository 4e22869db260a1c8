"""What the search for deviations misses: python -m tests.benchmarks.market [RUN_DIR ...]

With no run, it sets the look ahead beside a search of each period alone. For a run, it gives the search more draws.
"""

import sys
from unittest.mock import patch

from gridzoo.experiments.evaluation.policies import as_policy
from gridzoo.experiments.evaluation.rollouts import task_and_policy
from gridzoo.tasks.episode import play
from gridzoo.tasks.market import deviations, look_ahead
from tests.benchmarks.tables import print_header, print_row

DAYS = 10


def exploitability(policy, options, seen_draws=deviations.SEEN_DRAWS):
    """As a share of joint profit."""
    market, policy = task_and_policy("GenCoMarket", policy, {"split": "test"} | options)
    draws = market.episode_draws(range(DAYS))
    game = market, as_policy(market, policy, draws), market.draw(draws)
    joint_profit = sum(move.step.reward.sum(axis=1).mean() for move in play(*game))
    return deviations.deviation_gains(*game, deviations.is_random(*game), seen_draws).sum() / joint_profit


def looking_ahead():
    print_header("Ramp", "Policy", "Each period alone", "Looking ahead", "More by")
    for ramp in (0.15, 0.5):
        for policy in ("mid-markup", "max-markup"):
            found = []
            for looks in (False, True):
                with (
                    patch.object(deviations, "needs_look_ahead", return_value=looks),
                    patch.object(look_ahead, "has_slow_ramps", return_value=looks),
                ):
                    found.append(exploitability(policy, {"ramp_rate_fraction": ramp}))
            print_row(ramp, policy, f"{found[0]:.3f}", f"{found[1]:.3f}", f"{found[1] / found[0] - 1:.0%}")


def more_draws(runs):
    counts = [deviations.SEEN_DRAWS, 4 * deviations.SEEN_DRAWS]
    print_header("Run", *(f"{count} draws" for count in counts))
    for run in runs:
        print_row(run, *(f"{exploitability(run, {}, count):.4f}" for count in counts))


if __name__ == "__main__":
    more_draws(sys.argv[1:]) if sys.argv[1:] else looking_ahead()
