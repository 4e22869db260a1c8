"""Seeded random networks, built in pandapower and in PyPSA, and judged by those tools' own optimisers."""

import warnings
from pathlib import Path
from typing import NamedTuple

from gridzoo.core.errors import DataWarning, InputError
from gridzoo.data.cases.tools import tool_reading

NOT_CONVERGED = "its solver did not converge"


class Verdict(NamedTuple):
    outcome: str  # "matched", "both infeasible", "refused", "tool failed" or "wrong"
    detail: str = ""


def judged(case, solve, tool_optimum):
    """`tool_optimum` gives the tool's cost, or None where it has proved that there is no feasible dispatch."""
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            result = solve(case)
        ours = result.cost if result.feasible else None
    except InputError as error:
        ours = str(error).removeprefix(f"{case}: " if isinstance(case, Path) else "")
        if not ours.startswith("not a readable"):  # which names no cause, and so is right only if the tool fails too
            return Verdict("refused", ours)
    try:
        with tool_reading("network"):
            theirs = tool_optimum()
    except InputError as error:
        return Verdict("tool failed", str(error).partition(": ")[2])
    if ours is None and theirs in (None, NOT_CONVERGED):
        return Verdict("both infeasible")
    if theirs == NOT_CONVERGED and isinstance(ours, float):
        return Verdict("tool failed", NOT_CONVERGED)
    if isinstance(ours, float) and isinstance(theirs, float) and abs(ours - theirs) <= 1e-2 + 1e-6 * abs(theirs):
        return Verdict("matched")
    return Verdict("wrong", f"{ours} against the tool's {theirs}")


def between(low, high):
    return lambda rng: float(rng.uniform(low, high))


def one_of(*values):
    return lambda rng: values[rng.integers(len(values))]


def rarely(value, otherwise):
    return lambda rng: value if rng.random() < 0.15 else otherwise
