"""Solving under only the line limits that matter. Few ever bind, so on a large grid a row joins once it is violated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gridzoo.core.batch import AnyBatch, Ints
from gridzoo.grid.interface import overload_mw, total_overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.engine.program import FEASIBILITY_TOLERANCE

_MIN_NEW_ROWS = 100  # a round may add this many rows, or as many as are watched already


def solve_lazily(
    solve: Callable[[Ints, Ints], AnyBatch], limits: LineLimits, problems: Ints, watched: Ints
) -> tuple[AnyBatch, Ints]:
    """The answers to `problems` on one network, and the rows of `limits` that they came to watch.

    `solve(problems, watched)` answers under those rows alone. Its `flow_mw` is (batch, lines), or has periods too.
    """
    latest: Any = solve(problems, watched)
    result = latest
    pending = np.arange(len(problems))
    while True:
        values_mw, rows = limits.tightest(latest.flow_mw.reshape(-1, limits.n_lines), ample_mw=0.0)
        if not total_overload_mw(limits.grid, values_mw, FEASIBILITY_TOLERANCE).any():  # as is usual, and quick to see
            return result, watched
        excess_mw = overload_mw(limits.grid, values_mw).ravel()
        violated = np.flatnonzero(excess_mw > FEASIBILITY_TOLERANCE)
        violated = violated[~np.isin(rows.flat[violated], watched)]
        if len(violated) == 0:
            return result, watched
        worst_first = rows.flat[violated[(-excess_mw[violated]).argsort()]]
        distinct = worst_first[np.sort(np.unique(worst_first, return_index=True)[1])]
        watched = np.union1d(watched, distinct[: max(_MIN_NEW_ROWS, len(watched))])
        pending = pending[np.unique(violated // latest.flow_mw[0].size)]
        latest = solve(problems[pending], watched)
        result = result.with_rows(pending, latest)
