"""Finding and reading cases: bundled ones by name, files by path, and other tools' networks."""

import io
import json
import os
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gridzoo.core.errors import DataWarning, InputError, unknown_name
from gridzoo.core.paths import user_path
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.data.cases.egret import is_egret_json, network_from_egret
from gridzoo.data.cases.limits import check_file_size
from gridzoo.data.cases.matpower import network_from_tables, tables_of
from gridzoo.data.cases.matpower_guard import guarded, unit_names
from gridzoo.data.cases.pandapower_files import is_pandapower_json, open_pandapower
from gridzoo.data.cases.pypsa_files import open_pypsa
from gridzoo.grid.network import Network

PGLIB_CASES = (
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
BUNDLED_CASES = (*PGLIB_CASES, "rts_gmlc")
_OTHER_SUFFIXES = (".raw", ".rawx", ".aux", ".pwb", ".epc", ".uct", ".xiidm", ".jiidm", ".dss", ".cdf")
_UNREAD_SUFFIXES = (".p", ".pkl", ".h5", ".xlsx", ".sqlite")  # the tools' other ways to save. Some can run code


class _ToolNetwork(type):
    """Tells pandapower's and PyPSA's networks without importing either: whoever holds one has done that."""

    def __instancecheck__(cls, instance: object) -> bool:
        return _tool_of(instance) is not None


class ToolNetwork(metaclass=_ToolNetwork):
    """A pandapower or a PyPSA network."""


Case = str | os.PathLike[str] | Network | ToolNetwork


def load_case(case: Case) -> Network:
    """The network for a bundled name, a grid file, or a pandapower or PyPSA network. A `Network` passes through."""
    if isinstance(case, Network):
        return case
    if isinstance(case, ToolNetwork):
        network = _from_tool(case, getattr(case, "name", None) or "network")
    elif not isinstance(case, str | os.PathLike):
        raise InputError(f"a case is a name, a path or a network, and not a {type(case).__name__}")
    elif case in BUNDLED_CASES:
        return _bundled(case)
    else:
        network = _from_path(case)
    if network.n_lines and np.isinf(network.flow_max_mw).all():
        warnings.warn(
            f"{network.name} has no line limits, so nothing can congest it as it stands", DataWarning, stacklevel=2
        )
    return network


def _from_path(case: str | os.PathLike[str]) -> Network:
    path = user_path(case)
    if not path.suffix and len(path.parts) == 1 and not path.exists():
        raise unknown_name("case", str(case), BUNDLED_CASES)
    try:
        check_file_size(path)
        return _read(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path) -> Network:
    """Each reader is imported when it is needed, since their libraries are slow to import."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".nc":
        return _from_tool(open_pypsa(path), path.stem)
    if suffix == ".json":
        return _read_json(path)
    if suffix in _OTHER_SUFFIXES:
        from gridzoo.data.cases.other_formats import read_other

        return network_from_tables(path.stem, read_other(path))
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{suffix} files are not read: open it with the tool that wrote it, and pass the network")
    return network_from_tables(path.stem, read_tables(path))


def _read_json(path: Path) -> Network:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a readable JSON file: {error}") from None
    if is_pandapower_json(content):
        return _from_tool(open_pandapower(content), path.stem)
    if is_egret_json(content):
        return network_from_egret(path.stem, content)
    from gridzoo.data.cases.other_formats import read_other

    return network_from_tables(path.stem, read_other(io.StringIO(text), name="case.json"))


def _tool_of(network: object) -> str | None:
    for tool, kind in (("pandapower", "pandapowerNet"), ("pypsa", "Network")):
        if isinstance(network, getattr(sys.modules.get(tool), kind, ())):
            return tool
    return None


def _from_tool(source: object, name: str) -> Network:
    if _tool_of(source) == "pypsa":
        from gridzoo.data.cases.pypsa_network import network_from_pypsa

        return network_from_pypsa(name, source)
    from gridzoo.data.cases.pandapower_net import network_from_pandapower

    return network_from_pandapower(name, source)


def read_tables(path: Path) -> dict[str, Any]:
    """A MATPOWER file's tables, refused unless all that bears on a DC-OPF was read."""
    import powerio

    if path.suffix.lower() == ".mat":
        from gridzoo.data.cases.mat_file import as_matlab_code

        text = as_matlab_code(path.read_bytes())
    else:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        module: Any = powerio.parse(io.StringIO(guarded(text)), format="matpower", name=path.name)
    except powerio.PowerIOError as error:
        raise InputError(f"not a readable MATPOWER case: {str(error).partition(': ')[2]}") from None
    names = unit_names(text)
    return tables_of(module) | ({"gen_name": names} if names else {})


@cache
def _bundled(name: str) -> Network:
    if name == "rts_gmlc":
        from gridzoo.data.bundled.rts_gmlc import rts_gmlc_network

        return rts_gmlc_network()
    with np.load(DATA_FOLDER / f"{name}.npz") as tables:
        return network_from_tables(name, dict(tables))
