"""`solve_schedule` beside PyPSA on one of its networks, and its memory at ten times the periods.

python -m tests.benchmarks.schedules FOLDER
"""

import logging
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil

import gridzoo
from gridzoo.grid.horizon import Horizon
from gridzoo.solvers.problems.day import Rules, optimal_day


def cpu_seconds(call):
    start = time.process_time()
    answer = call()
    return time.process_time() - start, answer


def beside_pypsa(folder):
    """Each starts from PyPSA's network in memory, so ours pays for reading it."""
    import pypsa

    logging.disable(logging.WARNING)
    pairs = []
    for _ in range(2):
        network = pypsa.Network(folder)
        ours, result = cpu_seconds(lambda network=network: gridzoo.solve_schedule(network))
        theirs, _ = cpu_seconds(lambda network=network: network.optimize(log_to_console=False, threads=1))
        pairs.append((ours, theirs))
    ours, theirs = np.min(pairs, axis=0)
    error = abs(result.cost / network.objective - 1)
    print(f"cost {result.cost:,.2f} against {network.objective:,.2f}: off by {error:.1e} (target 1e-6)")
    print(f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f} x (target 3)")
    return error <= 1e-6 and theirs >= 3 * ours


def growth(network, repeats):
    """In a new process: the MB that solving its periods so many times over adds at its peak, and the seconds."""
    optimal_day(Horizon.of(network, np.arange(1)), Rules())  # imports and compiles
    before = psutil.Process().memory_info().rss
    periods = np.tile(np.arange(network.n_periods), repeats)
    seconds, result = cpu_seconds(lambda: optimal_day(Horizon.of(network, periods), Rules()))
    assert result.feasible
    return (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6, seconds


def main(folder):
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        network = pool.submit(gridzoo.load_case, folder).result()
        (small_mb, small_s), (large_mb, large_s) = (pool.submit(growth, network, n).result() for n in (1, 10))
    print(f"ten times the periods: {small_mb:.0f} to {large_mb:.0f} MB, {large_mb / small_mb:.1f} x (target about 10)")
    print(f"and {small_s:.1f} to {large_s:.1f} s")
    return beside_pypsa(folder) and large_mb <= 11 * small_mb


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1]) else 1)
