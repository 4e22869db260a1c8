"""Compiled code on disk, valid for as long as the sources that went into it are unchanged.

Numba's own cache watches only a function's file, though it builds in callees and constants from other files. Its
index also numbers the entries, so that two processes can give one number to different code. Here each entry is one
file, named by all that decides its content, and written whole.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from gridzoo.core.paths import replacing

# Compiled code sees only globals, so only imports at the top level count. A full parse would slow every start.
_IMPORT = re.compile(r"\n(?:from ([\w.]+) )?import (\([^)]*\)|.*)")
_PYTHON = f"py{sys.version_info.major}{sys.version_info.minor}"


class _Source(NamedTuple):
    spec: ModuleSpec | None  # a reload makes a new one
    digest: str
    imports: set[str]


_sources: dict[str, _Source] = {}


def cache_for(function: Callable[..., Any]) -> FunctionCache | NullCache:
    """With no writable folder, or no source file, the code is kept in memory only."""
    try:
        return _Cache(function)
    except (RuntimeError, OSError):
        return NullCache()


def modules_behind(name: str) -> set[str]:
    """An imported module, and all that it imports from its own package or from gridzoo, however indirectly."""
    found = {name}
    pending = [name]
    while pending:
        imports = _source_of(pending.pop()).imports
        pending += imports - found
        found |= imports
    return found


def _source_of(name: str) -> _Source:
    """Read once for each import, since a later edit is not what this process runs."""
    module = sys.modules.get(name)
    if module is None or not getattr(module, "__file__", None):
        raise FileNotFoundError(f"{name} has no source file")
    if name not in _sources or _sources[name].spec is not module.__spec__:
        text = Path(str(module.__file__)).read_text(encoding="utf-8", errors="replace")
        _sources[name] = _Source(module.__spec__, _digest(text), _imports_in(text, name.partition(".")[0]))
    return _sources[name]


def _imports_in(text: str, package: str) -> set[str]:
    names = set()
    for origin, members in _IMPORT.findall("\n" + text):
        names.add(origin)
        names.update(f"{origin}.{member}" if origin else member for member in re.findall(r"[\w.]+", members))
    ours = (name for name in names if name.partition(".")[0] in (package, "gridzoo"))
    return {name for name in ours if getattr(sys.modules.get(name), "__file__", None)}


def _digest(content: object) -> str:
    return hashlib.sha256(str(content).encode()).hexdigest()[:16]


@cache
def _say_compiling() -> None:
    """Once, and only to someone who is waiting at a terminal."""
    if sys.stderr and sys.stderr.isatty():
        print("gridzoo: compiling, which takes 10 to 20 s. Later runs start at once", file=sys.stderr)


class _Entries:
    """One function's files, in place of numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        sources = [_source_of(name).digest for name in sorted(modules_behind(function.__module__))]
        self._folder = folder
        self._module = Path(function.__code__.co_filename).stem
        self._prefix = f"{self._module}.{_digest([numba.__version__, *sources])}."
        self._function = function.__qualname__, function.__code__.co_firstlineno

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            stored_key, code = pickle.loads(self._path(key).read_bytes())
            if stored_key == key:
                return code
        _say_compiling()
        return None

    def save(self, key: Any, code: Any) -> None:
        for path in self._folder.glob(f"{self._module}.*.{_PYTHON}*.nb[ic]"):
            if not path.name.startswith(self._prefix):
                path.unlink(missing_ok=True)
        with replacing(self._path(key)) as draft:
            draft.write_bytes(dumps((key, code)))

    def flush(self) -> None:
        """No entry is ever stale under its own name."""

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._prefix}{_digest([self._function, key])}.{_PYTHON}.nbc"


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path), function)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next start its time
            super().save_overload(signature, result)
