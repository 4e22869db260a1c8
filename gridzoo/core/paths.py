"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, a name such as ~draft.m is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
