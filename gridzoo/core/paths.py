"""Paths as users type them, and files that are written whole or not at all."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gridzoo.core.errors import InputError

LOCK_FILE = ".lock"


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, a name such as ~draft.m is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, keeps_existing: bool = False) -> Iterator[Path]:
    """A draft, with the same suffix, that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name}")
    try:
        yield draft
        if keeps_existing:
            check_is_new(path)  # another command may have made it meanwhile
        draft.replace(path)
    finally:
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def check_is_new(path: Path) -> None:
    """An empty folder counts as new."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists: choose another --out")


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(folder: Path, holder: str) -> Iterator[None]:
    """Keep other processes out of `folder`. The lock ends with its process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE, timeout=0).acquire()
    except Timeout:
        raise InputError(f"another {holder} is running in {folder}") from None
    with lock:
        yield


def read_json(path: Path) -> dict[str, Any]:
    """One of gridzoo's own records. It is empty if it is missing or damaged, so that its work is done again."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
