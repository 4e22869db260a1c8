"""Awkward random DC-OPFs as LPs, built apart from gridzoo's own generator."""

import numpy as np

from gridzoo.solvers import lp
from gridzoo.solvers.engine.program import LinearProgram
from tests.referees import program_by_highs


def random_program(rng, size):
    """`size` problems on one grid. Round numbers make ties and degenerate vertices common."""
    n_buses, n_units = rng.integers(2, 13), rng.integers(1, 13)
    ends = [(rng.integers(bus), bus) for bus in range(1, n_buses)]
    ends += [tuple(rng.choice(n_buses, 2, replace=False)) for _ in range(rng.integers(n_buses))]
    reactance = rng.choice([0.1, 0.2], len(ends)) if rng.random() < 0.5 else rng.uniform(0.01, 0.5, len(ends))
    limit = rng.choice([10, 20, 40, 60, 100, 200, np.inf], len(ends))
    twins = rng.integers(len(ends), size=rng.integers(3))  # parallel lines, equal in every way
    lines = np.concatenate([np.arange(len(ends)), twins])
    incidence = np.array([np.eye(n_buses)[ends[line][0]] - np.eye(n_buses)[ends[line][1]] for line in lines])[:, 1:]
    flow = incidence / reactance[lines, None]
    ptdf = np.pad(flow @ np.linalg.inv(incidence.T @ flow), [(0, 0), (1, 0)])
    rows = np.vstack([np.ones(n_buses), ptdf])
    one_sided = np.where(rng.random(len(lines)) < 0.1, np.inf, limit[lines])

    shape = (size, n_units)
    cost = rng.choice([-10.0, 0, 10, 20, 20, 30], shape) if rng.random() < 0.5 else rng.uniform(-10, 100, shape)
    lower = rng.choice([0.0, 0, 0, 10, -10], shape)
    upper = lower + rng.choice([0.0, 20, 50, 100], shape)
    load = rng.dirichlet(np.ones(n_buses), size) * upper.sum(1, keepdims=True) * rng.uniform(0, 1.05, (size, 1))
    load = load.round(-1 if rng.random() < 0.5 else 3)
    columns = rows.T[rng.integers(n_buses, size=(size if rng.random() < 0.3 else 1, n_units))]
    return LinearProgram(
        cost, lower, upper, columns, -load @ rows.T, np.append(0, -one_sided)[None], np.append(0, limit[lines])[None]
    )


def compare_with_highs(seed, n_problems, size=25):
    """Counts of problems, infeasible ones, fallbacks, and disagreements on status or cost."""
    rng, fallbacks = np.random.default_rng(seed), lp.counts.fallbacks
    infeasible = disagreements = 0
    for _ in range(n_problems // size):
        program = random_program(rng, size)
        solution = lp.solve(program)
        for index in range(size):
            expected = program_by_highs(program, index)
            infeasible += expected is None
            if expected is None or not solution.feasible[index]:
                disagreements += (expected is None) == solution.feasible[index]
            else:
                disagreements += abs(program.cost[index] @ solution.x[index] - expected) > 1e-7 * (10 + abs(expected))
    return {
        "problems": n_problems,
        "infeasible": int(infeasible),
        "fallbacks": lp.counts.fallbacks - fallbacks,
        "disagreements": int(disagreements),
    }
