"""A report's files on disk. A new report replaces or removes only what an earlier one wrote, and no one has changed."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from gridzoo.core.errors import InputError
from gridzoo.core.paths import read_json, write_whole

FORMAT_VERSION = 1
_MANIFEST = ".gridzoo-report.json"  # the hashes that each file may have
# A report with no manifest is known by its title, and has these files.
_TITLE = b": gridzoo report</title>"
_PATTERNS = ("report.html", "report.md", "results.csv", "trials.csv", "curves.csv", "figures/[0-9][0-9]-*-curves.*")
_ONLY_IF_LISTED = "figures/*-outcomes.*"


def write_report_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """`files` are by their path inside `folder`."""
    earlier = _earlier_files(folder)
    for name in files:
        if (folder / name).exists() and name not in earlier:
            raise InputError(f"{folder / name} is not as a report left it: move it, or choose another --out")
    # Both hashes are listed first, so that a report that is cut short still knows its files.
    hashes = {name: [digest] for name, digest in earlier.items()}
    for name, content in files.items():
        hashes.setdefault(name, []).append(_digest(content))
    write_whole(folder / _MANIFEST, json.dumps({"format": FORMAT_VERSION, "files": hashes}, indent=1))
    for name, content in files.items():
        write_whole(folder / name, content)
    for name in earlier.keys() - files.keys():
        (folder / name).unlink()


def _earlier_files(folder: Path) -> dict[str, str]:
    """The hash of each, by its path."""
    paths = (path for pattern in (*_PATTERNS, _ONLY_IF_LISTED) for path in folder.glob(pattern) if path.is_file())
    found = {path.relative_to(folder).as_posix(): _digest(path.read_bytes()) for path in paths}
    if listed := read_json(folder / _MANIFEST).get("files"):
        return {name: digest for name, digest in found.items() if digest in listed.get(name, ())}
    is_report = "report.html" in found and _TITLE in (folder / "report.html").read_bytes()
    return {name: found[name] for name in found if is_report and not Path(name).match(_ONLY_IF_LISTED)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
