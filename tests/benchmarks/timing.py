"""Times beside a yardstick. A shared machine can slow for seconds on end, so the two take turns."""

import functools
import itertools
import time
from typing import NamedTuple

import numpy as np

import gridzoo
from tests.benchmarks.peers import linprog_solver


class Timing(NamedTuple):
    seconds: float
    ratio: float  # how many fit into the yardstick's time


def varied_loads(network, count):
    """Independent draws: 70-100% of the case's load, and 5% of noise per bus."""
    rng = np.random.default_rng(0)
    return network.load_mw * rng.uniform(0.7, 1, (count, 1)) * rng.uniform(0.95, 1.05, (count, network.n_buses))


def on_each(call, inputs):
    """A call with no argument, that takes the next of `inputs` each time."""
    rows = itertools.cycle(inputs)
    return lambda: call(next(rows))


def mean_seconds(call, seconds=0.3):
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return elapsed / calls


@functools.cache
def _unit_solve():
    network = gridzoo.load_case("case5_pjm")
    return on_each(linprog_solver(network), varied_loads(network, 64))


def unit_seconds():
    """L, as it is now."""
    return mean_seconds(_unit_solve(), 0.1)


def beside(measure, yardstick=unit_seconds):
    """The seconds that `measure` gives, and the yardstick's: the quicker of before and after, lest it flatter."""
    before, seconds = yardstick(), measure()
    return seconds, min(before, yardstick())


def timed(call, count=1, yardstick=unit_seconds):
    """Of one of the `count` things that a call does. Medians of nine rounds, after one of warming up."""
    seconds, units = np.array([beside(lambda: mean_seconds(call) / count, yardstick) for _ in range(10)][1:]).T
    return Timing(np.median(seconds), np.median(units / seconds))
