"""How vector environments of 8,192 slots gain from threads: python -m tests.benchmarks.threads"""

import sys
import time

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

from gridzoo.core.threads import limited_threads, usable_threads
from gridzoo.registry import TASKS, short_name
from tests.benchmarks.tables import print_header, print_row

SLOTS = 8192
ROUND_STEPS = 24


def stepper(env_id, options, threads):
    with limited_threads(threads):
        envs = gymnasium.make_vec(env_id, SLOTS, autoreset_mode="SameStep", **options)
        envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(3)]

    def round_seconds():
        start = time.perf_counter()
        with limited_threads(threads), threadpool_limits(1):
            for step in range(ROUND_STEPS):
                envs.step(actions[step % 3])
        return time.perf_counter() - start

    return round_seconds


if __name__ == "__main__":
    counts = [count for count in (1, 2, 4, 8, 16) if count <= usable_threads()]
    print_header("Environment", "Steps/s on one thread", *(f"{count} threads" for count in counts[1:]))
    settings = [(env_id, {}) for env_id in TASKS] + [("gridzoo/DCOPF-v0", {"case": "case118_ieee"})]
    for env_id, options in (each for each in settings if short_name(each[0]) in sys.argv[1:] or len(sys.argv) == 1):
        steppers = [stepper(env_id, options, count) for count in counts]
        one, *others = np.mean([[each() for each in steppers] for _ in range(3)][1:], axis=0)  # they take turns
        label = " ".join([short_name(env_id), *options.values()])
        print_row(label, f"{SLOTS * ROUND_STEPS / one:,.0f}", *(f"{one / other:.2f} ×" for other in others))
