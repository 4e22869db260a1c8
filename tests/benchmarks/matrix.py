"""Every environment through every interface, and how time and memory grow: `python -m tests.benchmarks.matrix`."""

import functools
import itertools
import json
import sys
import time

from tests.benchmarks.speed import in_new_process  # first, as it sets the threads

# isort: split
import gymnasium

import gridzoo
from gridzoo.registry import TASKS, short_name, task_class
from tests.benchmarks.tables import print_header, print_row
from tests.benchmarks.timing import beside
from tests.helpers import pglib_file

UNTUNED_CASES = ["case60_c", "case200_activ", "case500_goc"]


def step_seconds(env_id, size, options, is_sb3=False, seconds=0.4):
    """Of one slot, over whole episodes with their resets. A size of 0 is the single environment."""
    if is_sb3:
        env = gridzoo.make_sb3_vec(env_id, size, **options)
    elif size:
        env = gymnasium.make_vec(env_id, size, autoreset_mode="SameStep", **options)
    else:
        env = gymnasium.make(env_id, **options)
    space = gymnasium.vector.utils.batch_space(env.action_space, size) if is_sb3 else env.action_space
    env.reset()
    actions = itertools.cycle([space.sample() for _ in range(5)])
    for _ in range(1 if size > 1000 else 2):  # a small batch first grows its block of coming episodes
        start, steps, is_done = time.perf_counter(), 0, False
        while (elapsed := time.perf_counter() - start) < seconds or not is_done:
            done, steps = env.step(next(actions))[2], steps + 1
            is_done = done[0] if size else done
            if is_done and not size:
                env.reset()
    return elapsed / steps / max(size, 1)


def has_cases(env_id):
    return "case" in task_class(env_id).options_schema.model_fields


def interfaces():
    print_header("Steps per L", "Single", "Vector of 1", "64", "4,096", "SB3, 64", "4,096")
    for env_id in TASKS:
        settings = [{"difficulty": level} for level in ("easy", "medium", "hard")]
        for options in settings + [{"case": pglib_file(name)} for name in UNTUNED_CASES] * has_cases(env_id):
            (label,) = (str(getattr(value, "stem", value)).removeprefix("pglib_opf_") for value in options.values())
            try:
                ways = [(0, False), (1, False), (64, False), (4096, False), (64, True), (4096, True)]
                times = [
                    beside(functools.partial(step_seconds, env_id, size, options, is_sb3)) for size, is_sb3 in ways
                ]
            except gridzoo.InputError as error:
                print(f"{short_name(env_id)} {label}: {error}", file=sys.stderr)
                continue
            rates = [unit / seconds for seconds, unit in times]
            print_row(f"{short_name(env_id)} {label}", *(f"{rate:,.{int(rate < 10)}f}" for rate in rates))


def cost_of(env_id, size, case):
    """Microseconds a step, and the MB that the process gains, at its peak, over one that has played a single step."""
    code = f"""
import resource, gymnasium
from tests.benchmarks.matrix import pglib_file, step_seconds
options = {{"case": pglib_file({case!r})}} if {case!r} else {{}}
step_seconds({env_id!r}, 1, {{}}, seconds=0.01)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
seconds = step_seconds({env_id!r}, {size}, options, seconds=2)
print([seconds * 1e6, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3])
"""
    return "{:,.1f} µs, {:,.0f} MB".format(*json.loads(in_new_process(code)[1]))


def growth():
    print_header("A step, and added memory", "118 buses, 400", "1,354 buses, 400", "118 buses, 4,000")
    for env_id in TASKS:
        small, large = ("case118_ieee", "case1354_pegase") if has_cases(env_id) else ("", "")
        cells = cost_of(env_id, 400, small), large and cost_of(env_id, 400, large), cost_of(env_id, 4000, small)
        print_row(short_name(env_id), *cells)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["interfaces", "growth"]:
        {"interfaces": interfaces, "growth": growth}[chosen]()
