"""What the planners did on a day: as its row stores it, or else computed once and cached on disk."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from gridzoo.core.paths import read_json, write_whole
from gridzoo.core.progress import in_parallel
from gridzoo.tasks.base import Instance
from gridzoo.tasks.unit_commitment.day import CommitmentDay
from gridzoo.tasks.unit_commitment.planners import PLANNERS, Play, better_of, play_day
from gridzoo.tasks.unit_commitment.rows import CommitmentInstance, StoredPlay, day_of, instance_key, instance_of

_CACHE = "commitment-1"  # the number rises whenever a planner changes


def plays_of(
    days: CommitmentDay, references: Iterable[Any], policy: str, needs_orders: bool = False
) -> list[StoredPlay]:
    """One for each day and its stored `Reference` or None. `policy` is "reference", or one of the `PLANNERS`."""
    plays = [each.baselines.get(policy) if each and policy != "reference" else each for each in references]
    missing = [row for row, play in enumerate(plays) if not play or (needs_orders and play.actions is None)]
    if missing:
        instances = [instance_of(days[row : row + 1]) for row in missing]
        for row, play in zip(missing, _computed(instances, policy), strict=True):
            plays[row] = StoredPlay(**play)
    return plays


def _computed(instances: list[Instance], policy: str) -> list[Play]:
    planners = ("rolling", "rolling2") if policy == "reference" else (policy,)
    folder = user_cache_path("gridzoo") / _CACHE
    files = [{name: folder / f"{instance_key(each)}-{name}.json" for name in planners} for each in instances]
    jobs = {own[name]: (each, name) for each, own in zip(instances, files, strict=True) for name in planners}
    found = {file: read_json(file) if os.access(file, os.R_OK) else {} for file in jobs}
    missing = [file for file in jobs if not found[file]]
    if missing:
        plays = in_parallel(_plan, [(*jobs[file], file) for file in missing], f"planning the {policy}")
        found.update(zip(missing, plays, strict=True))
    by_day = [[found[own[name]] for name in planners] for own in files]
    return [better_of(*plays) if policy == "reference" else plays[0] for plays in by_day]


def _plan(instance: Instance, planner: str, file: Path) -> Play:
    play = play_day(day_of(CommitmentInstance(**instance)), PLANNERS[planner])
    try:
        write_whole(file, json.dumps(play))
    except OSError as error:
        warnings.warn(f"plans cannot be cached in {file.parent}: {error.strerror}", stacklevel=1)
    return play
