"""Prints each speed beside its yardstick, from one run on one thread: `python -m tests.benchmarks.speed`."""

import os

os.environ.update(dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

import functools
import itertools
import subprocess
import sys
import tempfile
import time
import timeit

import gymnasium
import numpy as np

import gridzoo
from gridzoo import gencos_v0
from tests.benchmarks.peers import linprog_solver, warm_highspy_solver
from tests.benchmarks.tables import print_header, print_row
from tests.benchmarks.timing import beside, mean_seconds, on_each, timed, unit_seconds, varied_loads
from tests.helpers import pglib_file

# Case, batch size, and the targets for a batch and for one call, as multiples of warm highspy.
KERNEL = [
    ("case5_pjm", 4096, 40, 1),
    ("case118_ieee", 4096, 20, 4),
    ("case300_ieee", 1024, 10, 4),
    ("case1354_pegase", 512, 4, 10),
]
# Environment, options, and the target in vector steps per L.
ENVIRONMENTS = [
    ("EconomicDispatch", {}, 1000),
    ("DCOPF", {}, 100),
    ("DCOPF", {"case": "case118_ieee"}, 75),
    ("N1Security", {}, 50),
    ("NodalPricing", {}, 50),
    ("MultiperiodDispatch", {}, 100),
    ("MultiperiodDispatch", {"case": "case118_ieee"}, 30),
    ("MultiperiodDispatch", {"case": "rts_gmlc"}, ""),
    ("UnitCommitment", {}, 100),
    ("NetworkCommitment", {}, 30),
    ("EmergencyOps", {}, 100),
    ("EmergencyOps", {"case": "case118_ieee"}, 15),
    ("GenCoBidding", {}, 600),
]
VECTOR_SIZE, ROUND_STEPS = 1024, 48


def kernel():
    columns = "Batched, µs", "× `highspy`", "Target", "Alone, µs", "× `highspy`", "Target"
    print_header("Case", *columns, "Warm `highspy`, µs", "`linprog`, µs")
    for name, count, batched_target, alone_target in KERNEL:
        network = gridzoo.load_case(pglib_file(name))
        loads_mw = varied_loads(network, count)
        ours, peers = gridzoo.solve_dcopf(network, loads_mw), [warm_highspy_solver(network), linprog_solver(network)]
        row = ours.feasible.argmax()
        for peer in peers:
            np.testing.assert_allclose(peer(loads_mw[row]), ours.cost[row], rtol=1e-6)
        warm, cold = (functools.partial(mean_seconds, on_each(peer, loads_mw)) for peer in peers)
        batched = timed(functools.partial(gridzoo.solve_dcopf, network, loads_mw), count, warm)
        alone = timed(on_each(functools.partial(gridzoo.solve_dcopf, network), loads_mw), 1, warm)
        print_row(
            name,
            *(f"{batched.seconds * 1e6:.2f}", f"{batched.ratio:.0f}", batched_target),
            *(f"{alone.seconds * 1e6:.0f}", f"{alone.ratio:.1f}", alone_target),
            *(f"{np.median([each() for _ in range(5)]) * 1e6:,.0f}" for each in (warm, cold)),
        )


def vector_seconds(envs, samples):
    """The mean of one slot's step in each, and L. They take turns, and each round holds its resets."""

    def one_round():
        seconds = np.zeros(len(envs))
        for actions in itertools.islice(itertools.cycle(samples), ROUND_STEPS):
            seconds += [timeit.timeit(functools.partial(env.step, actions), "gc.enable()", number=1) for env in envs]
        return seconds / ROUND_STEPS / VECTOR_SIZE

    rounds, start = [], time.perf_counter()
    while len(rounds) < 3 or time.perf_counter() - start < 8:
        rounds.append(np.append(*beside(one_round)))
    return np.mean(rounds[1:], axis=0)


def environment(name, options, target):
    env_id = f"gridzoo/{name}-v0"
    vector = gymnasium.make_vec(env_id, VECTOR_SIZE, autoreset_mode="SameStep", **options)
    sb3, single = gridzoo.make_sb3_vec(env_id, VECTOR_SIZE, seed=0, **options), gymnasium.make(env_id, **options)
    vector.reset(seed=0), sb3.reset(), single.reset(seed=0), vector.action_space.seed(0)
    samples = [vector.action_space.sample() for _ in range(7)]
    single_actions = itertools.cycle(samples[0])

    def single_step():
        if single.step(next(single_actions))[2]:
            single.reset()

    native, wrapped, unit = vector_seconds([vector, sb3], samples)
    label = " ".join([name, *map(str, options.values())])
    speeds = f"{1 / native:,.0f}", f"{unit / native:,.0f}", target, f"{timed(single_step).ratio:.1f}"
    print_row(label, *speeds, f"{(wrapped - native) / unit:.4f}")


def environments():
    print_header("Environment", "Vector steps/s", "per L", "Target", "Single, per L", "SB3 adds, L")
    for row in ENVIRONMENTS:
        environment(*row)
    print(f"\nL, one `linprog` DC-OPF on five buses: {np.median([unit_seconds() for _ in range(21)]) * 1e3:.2f} ms")


def large_grids():
    print_header("On case500_goc", "Vector steps/s", "per L", "Target")
    options = {"case": pglib_file("case500_goc"), "autoreset_mode": "SameStep"}
    for name in ("N1Security", "NodalPricing"):
        vector = gymnasium.make_vec(f"gridzoo/{name}-v0", VECTOR_SIZE, **options)
        vector.reset(seed=0), vector.action_space.seed(0)
        seconds, unit = vector_seconds([vector], [vector.action_space.sample() for _ in range(7)])
        print_row(name, f"{1 / seconds:,.0f}", f"{unit / seconds:.1f}", 8)


def observations():
    print_header("On 118 buses", "`features`, per L", "`raw`", "`graph`", "Target")
    for name in ("DCOPF", "N1Security", "NodalPricing", "EmergencyOps", "GenCoBidding"):
        make = functools.partial(gymnasium.make_vec, f"gridzoo/{name}-v0", VECTOR_SIZE, autoreset_mode="SameStep")
        envs = [make(case="case118_ieee", observation=kind) for kind in ("features", "raw", "graph")]
        for env in envs:
            env.reset(seed=0)
        features, *others, unit = vector_seconds(envs, [envs[0].action_space.sample() for _ in range(7)])
        print_row(name, f"{unit / features:.0f}", *(f"{features / other:.2f} ×" for other in others), "0.5 ×")


def market():
    print_header("Market", "Firms", "Batched steps/s", "per L", "Target", "Parallel env, per L", "SB3, per L")
    owned = {
        "owners": {"north": [0, 1, 4], "south": [2, 5], "west": [3]},
        "storage": [{"bus": 3, "power_mw": 100, "energy_mwh": 400}],
    }
    for label, options, size, target in [
        ("PJM five-bus", {}, VECTOR_SIZE, 600),
        ("with owners and a battery", owned, VECTOR_SIZE, 300),
        ("case118_ieee", {"case": "case118_ieee"}, 256, ""),
    ]:
        batched, parallel, sb3 = market_timings(options, size)
        firms = len(gencos_v0.market(**options).agents)
        speeds = f"{1 / batched.seconds:,.0f}", f"{batched.ratio:.0f}", target
        print_row(label, firms, *speeds, f"{parallel.ratio:.1f}", f"{sb3.ratio:.0f}")


def market_timings(options, size):
    """Per market step, over whole days with their resets."""
    game, env = gencos_v0.market(**options), gencos_v0.parallel_env(**options)
    sb3 = gridzoo.make_sb3_vec("GenCoMarket", size, seed=0, **options)
    bids = np.random.default_rng(0).uniform(-1, 1, (48, size, len(game.agents), *game.action_space.shape))
    bids = bids.astype(np.float32)
    by_agent, days = [dict(zip(game.agents, each[0], strict=True)) for each in bids], itertools.count()
    sb3.reset()

    def batched_day():
        state = game.reset(range(size), next(days))
        for actions in bids:
            state = game.step(state, actions).state
            game.observe(state)

    def parallel_day():
        env.reset()
        for actions in by_agent:
            env.step(actions)

    def sb3_day():
        for actions in bids:
            sb3.step(actions.reshape(-1, *game.action_space.shape))

    return timed(batched_day, 48 * size), timed(parallel_day, 48), timed(sb3_day, 48 * size)


def screen():
    network = gridzoo.load_case("case118_ieee")
    loads_mw = varied_loads(network, 16)
    outputs_mw = gridzoo.solve_dcopf(network, loads_mw).dispatch_mw
    alone = timed(lambda: gridzoo.screen_n1(network, outputs_mw[0], loads_mw[0]))
    batched = timed(lambda: gridzoo.screen_n1(network, outputs_mw, loads_mw), 16)
    print(f"\nN-1 screens of 118 buses per L: {alone.ratio:.0f} alone, {batched.ratio:.0f} by 16 (target 50)")


def text():
    seeds, problem = itertools.count(), gridzoo.make_problem("DCOPF", seed=0)

    def one(seed):
        drawn = gridzoo.make_problem("gridzoo/DCOPF-v0", seed=seed)
        return drawn.prompt, drawn.grade(drawn.reference_reply)

    in_order, scattered = timed(lambda: one(next(seeds))), timed(lambda: one(7 * next(seeds)))
    rates = f"{1 / in_order.seconds:,.0f} a second, {in_order.ratio:.1f} per L (target 5)"
    print(f"\nDCOPF problems drawn, prompted and graded: {rates}; {1 / scattered.seconds:,.0f} with scattered seeds")
    pieces = [
        "words ",
        "[",
        "{",
        '{"a":',
        '{"a":1}',
        '{""}',
        '{"dispatch_mw":}',
        r'{"\\"}',
        '{"":{',
        ':"',
        '{"a":"',
        '{"":{}}',
    ]
    replies = [piece * (10**6 // len(piece)) for piece in pieces] + [
        '{"dispatch_mw":' + "[" * 10**5 + "]" * 10**5 + "}"
    ]
    slowest = max(timeit.timeit(lambda: problem.grade(reply), number=1) for reply in replies)  # noqa: B023
    print(f"The slowest of {len(replies)} replies of 1 MB, or of 100,000 nested brackets: {slowest:.2f} s")


def n1_memory():
    code = """
import gymnasium, gridzoo
envs = gymnasium.make_vec("gridzoo/N1Security-v0", 1024, case="case300_ieee", autoreset_mode="SameStep")
envs.reset(seed=0)
for _ in range(8):
    envs.step(envs.action_space.sample())
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
    print(f"\nN1Security on 300 buses, 1,024 environments: {int(in_new_process(code)[1]) / 1e3:.0f} MB at the peak")


def in_new_process(code, **variables):
    """Its wall time and what it prints."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - start, done.stdout.decode()


def large_case():
    code = """
import resource, time, gridzoo
from tests.benchmarks.peers import linprog_solver
from tests.helpers import pglib_file
network = gridzoo.load_case(pglib_file("case9241_pegase"))
start = time.perf_counter()
{}
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
"""
    print_header("9,241 buses, one solve", "Seconds", "Peak MB")
    for label, call in {
        "`solve_dcopf`": "gridzoo.solve_dcopf(network)",
        '`solve_dcopf(solver="highs")`': "gridzoo.solve_dcopf(network, solver='highs')",
        "Plain sparse `linprog`": "linprog_solver(network)(network.load_mw)",
    }.items():
        seconds, peak_mb = map(float, in_new_process(code.format(call))[1].split())
        print_row(label, f"{seconds:.2f}", f"{peak_mb:.0f}")


def start_up():
    code = (
        "import gymnasium, gridzoo; e = gymnasium.make('gridzoo/DCOPF-v0'); e.reset(); e.step(e.action_space.sample())"
    )
    with tempfile.TemporaryDirectory() as cache:
        first, later = (in_new_process(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    print(f"\nImport, make and first step: {later:.1f} s, and {first:.1f} s the first time, when it compiles")


if __name__ == "__main__":
    sections = {
        section.__name__: section
        for section in (
            large_case,
            kernel,
            environments,
            observations,
            market,
            screen,
            text,
            n1_memory,
            start_up,
            large_grids,
        )
    }
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
