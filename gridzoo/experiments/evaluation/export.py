"""Data sets: instances with their optimal answers, prompts, and episodes. Each appears whole or not at all."""

import errno
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, get_args

import gymnasium
import numpy as np

from gridzoo.core.batch import arrays_in, map_arrays
from gridzoo.core.errors import InputError, needs_extra
from gridzoo.core.paths import replacing
from gridzoo.core.progress import progress_bar
from gridzoo.core.version import __version__
from gridzoo.data.splits import Split
from gridzoo.experiments.evaluation.evaluate import name_of, shared_options
from gridzoo.experiments.evaluation.policies import UserPolicy
from gridzoo.experiments.evaluation.rollouts import moves_of, task_and_policy
from gridzoo.experiments.runs.inputs import with_absolute_paths
from gridzoo.llm.sessions.starting import session_of, text_sampler
from gridzoo.registry import make_task, task_class
from gridzoo.tasks.answerable import AnswerableTask
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import Move

FORMAT_VERSION = 1
_EPISODES_AT_ONCE = 256
_HDF5_BYTES_PER_EPISODE = 200_000  # beyond its observations, at most


def _about(env_id: str, task: Task[Any]) -> dict[str, Any]:
    return {"format": FORMAT_VERSION, "env": env_id, "revision": task.revision}


def _seed_blocks(first: int, count: int, size: int) -> Iterator[np.ndarray]:
    with progress_bar() as bar:
        for start in bar.track(range(first, first + count, size), description="exporting"):
            yield np.arange(start, min(start + size, first + count), dtype=np.uint64)


def export_arrays(env_id: str, out: Path, count: int, seed: int, options: dict[str, Any]) -> None:
    """An `.npz` file, in which row i is the episode of `seed` + i. Memory stays at one block of rows."""
    task = task_class(env_id)(**options)
    if not isinstance(task, AnswerableTask):
        raise InputError(f"{env_id} has no one optimal answer: export its episodes with --format minari")
    about = _about(env_id, task) | {"gridzoo": __version__, "options": options, "seed": seed}
    with replacing(out, keeps_existing=True) as draft, zipfile.ZipFile(draft, "w") as archive, ExitStack() as stack:
        columns: dict[str, Any] = {}
        for seeds in _seed_blocks(seed, count, task.block_size):
            state = task.draw(task.episode_draws(seeds))
            for name, values in task.examples(state).items():
                values = values.astype(np.int32) if values.dtype.kind == "i" else values
                if name not in columns:
                    columns[name] = stack.enter_context(tempfile.TemporaryFile(dir=out.parent))
                    header = {"descr": values.dtype.str, "fortran_order": False, "shape": (count, *values.shape[1:])}
                    np.lib.format.write_array_header_1_0(columns[name], header)
                columns[name].write(values.tobytes())
        for name, values in (task.shared_arrays(state) | {"about": np.array(json.dumps(about, default=str))}).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, values)
        for name, column in columns.items():
            with column, archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                column.seek(0)
                shutil.copyfileobj(column, member)


def export_minari(
    env_id: str, policy: UserPolicy | None, out: Path, count: int, seed: int, options: dict[str, Any]
) -> None:
    """A folder that `minari.MinariDataset(out / "data")` opens. In a game, each agent's part is an episode."""
    with needs_extra("datasets"):
        import h5py  # noqa: F401
        import minari
        from minari.dataset.minari_storage import MinariStorage

    options = shared_options(env_id, [policy], options)
    name = name_of(policy or "the default baseline")
    task, policy = task_and_policy(env_id, policy, options)
    spec = gymnasium.registry.get(env_id)
    changed = {key: getattr(task.options, key) for defaults in task.earlier_defaults.values() for key in defaults}
    spec = spec and replace(spec, kwargs=spec.kwargs | changed | with_absolute_paths(env_id, options))
    out = out.resolve()  # Minari loses its way on a relative path
    dataset_id = _minari_id(out)
    with replacing(out, keeps_existing=True) as draft:
        draft.mkdir()
        storage = MinariStorage.new(draft / "data", task.observation_space, task.action_space, spec)
        about = {"algorithm_name": name, "minari_version": minari.__version__, "gridzoo_format": FORMAT_VERSION}
        storage.update_metadata({"dataset_id": dataset_id, "gridzoo_revision": task.revision, **about})
        for seeds in _seed_blocks(seed, count, min(task.block_size, _EPISODES_AT_ONCE)):
            moves = moves_of(task, policy, seeds)
            _check_has_room(draft, task, moves)
            storage.update_episodes(
                minari.data_collector.EpisodeBuffer(**each) for each in _episodes(task, moves, seeds)
            )


def _check_has_room(folder: Path, task: Task[Any], moves: list[Move]) -> None:
    """HDF5 crashes the interpreter when a write fails."""
    observed_bytes = sum(array.nbytes for array in arrays_in(task.observe(moves[0].before)))
    needed = 2 * len(moves) * observed_bytes + _HDF5_BYTES_PER_EPISODE * moves[0].step.reward.size
    if shutil.disk_usage(folder).free < needed:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.parent))


def _minari_id(out: Path) -> str:
    """Minari lists no data set at all once the path of one, inside their common folder, is not an id."""
    from minari.dataset.minari_dataset import DATASET_ID_RE

    root = Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari" / "datasets")).resolve()
    is_in_root = out.is_relative_to(root)
    place = out.relative_to(root).as_posix() if is_in_root else out.name
    if (parts := DATASET_ID_RE.fullmatch(place)) and parts["version"]:
        return place
    label = re.sub(r"[^-\w]", "_", out.name)
    label = label if re.search(r".-v\d+$", label) else f"{label}-v0"
    if is_in_root or any(out.parent.glob("*-v[0-9]*/data/metadata.json")):
        raise InputError(f"{out} would stop Minari from listing the data sets beside it: use a name such as {label}")
    return label


def _episodes(task: Task[Any], moves: list[Move], seeds: np.ndarray) -> Iterator[dict[str, Any]]:
    """An info has a row for each observation: 0 at the reset, and for a result, 0 until the end."""
    states = [moves[0].before, *(move.step.state for move in moves)]
    observations = map_arrays(lambda *by_step: np.array(by_step), *map(task.observe, states))
    actions = np.array([move.action for move in moves]).astype(task.action_space.dtype)
    rewards = np.array([move.step.reward for move in moves])
    done = np.array([move.step.done for move in moves])
    infos = {
        key: np.array([0 * first, *(move.step.info[key] for move in moves)])
        for key, first in moves[0].step.info.items()
    }
    for slot, seed in enumerate(seeds.tolist()):
        length = int(done[:, slot].argmax()) + 1
        is_last = np.arange(length + 1) == length
        results = {
            key: np.multiply.outer(is_last, values[slot]) for key, values in moves[length - 1].step.result.items()
        }
        for agent in list[Any](np.ndindex(task.agent_axis)):
            own = {key: values[: length + 1, slot][:, *agent[: values.ndim - 2]] for key, values in infos.items()}
            yield {
                "seed": seed,
                "observations": map_arrays(itemgetter((slice(length + 1), slot, *agent)), observations),
                "actions": actions[:length, slot][:, *agent],
                "rewards": rewards[:length, slot][:, *agent],
                "terminations": is_last[1:],
                "truncations": np.zeros(length, dtype=bool),
                "infos": own | results,
            }


def export_prompts(env_id: str, out: Path, count: int, seed: int, options: dict[str, Any]) -> None:
    """JSON Lines: one split if `out` ends in .jsonl, and otherwise a folder with a file for each."""
    is_one_file = out.suffix.lower() == ".jsonl"
    if not is_one_file and "split" in options:
        raise InputError("a folder gets every split: for one, end --out in .jsonl")
    if not is_one_file and (fixed := make_task(env_id, **options).in_every_split):
        raise InputError(f"with {fixed}, every split is the same: end --out in .jsonl")
    with replacing(out, keeps_existing=True) as draft:
        for split in [options.get("split", "train")] if is_one_file else get_args(Split):
            file = draft if is_one_file else draft / f"{split}.jsonl"
            own = options | {"split": split}
            file.parent.mkdir(exist_ok=True)
            with file.open("w", encoding="utf-8") as lines:
                lines.writelines(f"{json.dumps(row, default=str)}\n" for row in _prompt_rows(env_id, count, seed, own))


def _prompt_rows(env_id: str, count: int, first_seed: int, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    task = text_sampler(env_id, options, is_scored=False).task
    for seeds in _seed_blocks(first_seed, min(count, task.most_episodes), min(task.block_size, _EPISODES_AT_ONCE)):
        for seed, state in zip(seeds.tolist(), task.draw(task.episode_draws(seeds)).split(), strict=True):
            session = session_of(task, state)
            row = _about(env_id, task) | {"split": options["split"], "seed": seed, "options": options}
            tools = [tool.definition() for tool in session.tools]
            more = {"tools": tools} if tools else {"reference_reply": json.dumps(session.reference_action())}
            yield row | {"prompt": session.prompt, "instance": task.describe(state), **more}
