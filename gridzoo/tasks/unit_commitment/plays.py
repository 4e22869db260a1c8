"""What the planners did on a day: as its row stores it, or else computed once and cached on disk."""

import hashlib
import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from gridzoo.core.paths import read_json, write_whole
from gridzoo.core.progress import in_parallel
from gridzoo.tasks.base import Instance
from gridzoo.tasks.unit_commitment.day import Day
from gridzoo.tasks.unit_commitment.planners import PLANNERS, Play, better_of, play_day
from gridzoo.tasks.unit_commitment.rows import Reference, World, day_of, world_of

_CACHE = "commitment-1"  # the number rises whenever a planner changes


def world_key(world: Instance) -> str:
    return hashlib.sha256(json.dumps(world, sort_keys=True).encode()).hexdigest()[:32]


def plays_of(days: Day, stored: Sequence[Reference | None], policy: str, needs_orders: bool = False) -> list[Play]:
    """One for each day, for "reference" or one of the `PLANNERS`."""
    records = [each and (each if policy == "reference" else each.baselines.get(policy)) for each in stored]
    missing = [row for row, each in enumerate(records) if not each or (needs_orders and each.actions is None)]
    computed = dict(zip(missing, _computed([world_of(days[row : row + 1]) for row in missing], policy), strict=True))
    fields = {"cost", "shed_mwh", "actions"}
    return [computed.get(row) or (each.model_dump(include=fields) if each else {}) for row, each in enumerate(records)]


def _computed(worlds: list[Instance], policy: str) -> list[Play]:
    planners = ("rolling", "rolling2") if policy == "reference" else (policy,)
    folder = user_cache_path("gridzoo") / _CACHE
    files = [{name: folder / f"{world_key(world)}-{name}.json" for name in planners} for world in worlds]
    jobs = {file: (world, name) for world, own in zip(worlds, files, strict=True) for name, file in own.items()}
    found = {file: read_json(file) if os.access(file, os.R_OK) else {} for file in jobs}
    if missing := [file for file in jobs if not found[file]]:
        plays = in_parallel(_plan, [(*jobs[file], file) for file in missing], f"planning the {policy}")
        found |= dict(zip(missing, plays, strict=True))
    each_day = [[found[file] for file in own.values()] for own in files]
    return [better_of(*plays) if policy == "reference" else plays[0] for plays in each_day]


def _plan(world: Instance, planner: str, file: Path) -> Play:
    play = play_day(day_of(World(**world)), PLANNERS[planner])
    try:
        write_whole(file, json.dumps(play))
    except OSError as error:
        warnings.warn(f"plans cannot be cached in {file.parent}: {error.strerror}", stacklevel=1)
    return play
