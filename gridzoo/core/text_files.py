"""The text of a user's file, which may be gzipped, up to a limit."""

import gzip
from pathlib import Path

from gridzoo.core.errors import InputError

MAX_EXPANSION = 100  # real tables and JSON pack about 10 to 1
_ALWAYS_UNPACKED_MB = 4


def read_text(path: Path, max_mb: float, errors: str = "strict") -> str:
    """UTF-8. The caller names the file in any error."""
    is_packed = path.suffix.lower() == ".gz"
    most = int(max_mb * 1e6)
    fault = f"the file holds more than the limit of {max_mb} MB"
    most_unpacked = max(MAX_EXPANSION * path.stat().st_size, _ALWAYS_UNPACKED_MB * 10**6)
    if is_packed and most_unpacked < most:
        most = most_unpacked
        fault = f"the file unpacks to more than the limit of {MAX_EXPANSION} times its size: unpack it yourself"
    with (gzip.open if is_packed else open)(path, "rt", encoding="utf-8-sig", errors=errors) as file:
        text = file.read(most + 1)
    if len(text) > most:
        raise InputError(fault)
    return text
