"""How often the emergency reference is beaten: `python -m tests.benchmarks.emergency DIFFICULTY [RUN_DIR ...]`."""

import sys
from functools import partial

from gridzoo.experiments.evaluation.evaluate import report_on
from gridzoo.registry import make_task
from gridzoo.tasks.emergency_ops.search import BEAM, best_choices

WIDER_BEAM = BEAM._replace(width=4 * BEAM.width)
WIDER_BEAM_EPISODES = 200


def searching(beam, state):
    return best_choices(state.system, beam)


if __name__ == "__main__":
    difficulty, *runs = sys.argv[1:]
    task = make_task("EmergencyOps", difficulty=difficulty, split="test", score=True)
    type(task).baselines["wider-beam"] = partial(searching, WIDER_BEAM)
    print("policy, episodes, score, unclipped, share over the reference, share over by 5% of the span, highest")
    for policy in ["constant", "rule", *runs, "wider-beam"]:
        episodes = WIDER_BEAM_EPISODES if policy == "wider-beam" else task.test_episodes
        results = report_on(task, policy, policy, episodes).results
        ratio = results["unclipped_score"]
        means = [results["score"], ratio, results["beats_reference"], ratio > 1.05]
        print(policy, episodes, *(f"{each.mean():.3f}" for each in means), f"{ratio.max():.2f}", sep=", ", flush=True)
