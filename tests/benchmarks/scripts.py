"""The best fixed sequence of choices for generated emergencies: `python -m tests.benchmarks.scripts`."""

import itertools

import numpy as np

import gridzoo
from gridzoo.registry import make_task
from gridzoo.tasks.emergency_ops.actions import N_CHOICES
from gridzoo.tasks.emergency_ops.instances import N_STEPS


def best_fixed_sequence(episodes, sweeps, **options):
    """By the score on training episodes: each step's choice in turn is the best, with the others held."""
    task, sequence = make_task("EmergencyOps", score=True, **options), [0] * N_STEPS

    def played(state, choices):
        for choice in choices:
            state = task.step(state, np.full(episodes, choice)).state
        return state

    start = task.draw(task.episode_draws(range(episodes)))
    for step in list(range(N_STEPS)) * sweeps:
        before = played(start, sequence[:step])
        ends = (played(before, [choice, *sequence[step + 1 :]]) for choice in range(N_CHOICES))
        sequence[step] = int(np.argmax([task.result(end)["score"].mean() for end in ends]))
    return sequence


def playing_sequence(sequence):
    choices = itertools.cycle(sequence)
    return lambda observations: np.full(len(observations), next(choices))


if __name__ == "__main__":
    for difficulty in ("easy", "medium", "hard"):
        best = best_fixed_sequence(episodes=300, sweeps=3, difficulty=difficulty)
        score = gridzoo.evaluate("EmergencyOps", playing_sequence(best), difficulty=difficulty).mean_score
        print(f"{difficulty}: {best} scores {score:.3f} on the test split")
