"""Finding and reading cases: bundled ones by name, and files by path."""

import io
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gridzoo.core.errors import DataWarning, InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.cases.matpower import network_from_tables, tables_of
from gridzoo.data.cases.matpower_guard import guarded
from gridzoo.grid.network import Network

BUNDLED_CASES = (
    "case5_pjm",
    "case14_ieee",
    "case24_ieee_rts",
    "case30_ieee",
    "case39_epri",
    "case57_ieee",
    "case73_ieee_rts",
    "case118_ieee",
    "case300_ieee",
)
MAX_FILE_MB = 200  # the largest public case, of 82,000 buses, takes about 20
_OTHER_SUFFIXES = (".json", ".raw", ".rawx", ".aux", ".pwb", ".epc", ".uct", ".xiidm", ".jiidm", ".dss", ".cdf")

Case = str | os.PathLike[str] | Network


def load_case(case: Case) -> Network:
    """The network for a bundled name or the path of a grid file. A `Network` passes through."""
    if isinstance(case, Network):
        return case
    if case in BUNDLED_CASES:
        return _bundled(case)
    path = user_path(case)
    if not path.suffix and len(path.parts) == 1 and not path.exists():
        raise unknown_name("case", str(case), BUNDLED_CASES)
    try:
        network = network_from_tables(path.stem, read_tables(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if network.n_lines and np.isinf(network.flow_max_mw).all():
        warnings.warn(
            f"{path.name} has no line limits, so nothing can congest it as it stands", DataWarning, stacklevel=2
        )
    return network


def read_tables(path: Path) -> dict[str, Any]:
    """A file's MATPOWER tables, refused unless all that bears on a DC-OPF was read."""
    import powerio

    if sum(file.stat().st_size for file in (path.glob("*.csv") if path.is_dir() else [path])) > MAX_FILE_MB * 1e6:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_MB} MB")
    if path.is_dir() or path.suffix.lower() in _OTHER_SUFFIXES:
        from gridzoo.data.cases.other_formats import read_other  # pandas is slow to import

        return read_other(path)
    code = guarded(path.read_text(encoding="utf-8-sig", errors="replace"))
    try:
        module: Any = powerio.parse(io.StringIO(code), format="matpower", name=path.name)
    except powerio.PowerIOError as error:
        raise InputError(f"not a readable MATPOWER case: {str(error).partition(': ')[2]}") from None
    return tables_of(module)


@cache
def _bundled(name: str) -> Network:
    with np.load(DATA_FOLDER / f"{name}.npz") as tables:
        return network_from_tables(name, dict(tables))
