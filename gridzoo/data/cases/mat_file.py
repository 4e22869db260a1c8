"""MATPOWER's binary `.mat` files, written out as the `.m` file that holds the same case."""

import io
import struct
import zlib
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from gridzoo.core.errors import InputError
from gridzoo.data.cases.limits import MAX_FILE_MB
from gridzoo.data.cases.matpower import ANGMIN
from gridzoo.data.cases.tools import tool_reading

_TABLES = ("bus", "gen", "branch", "gencost", "dcline", "dclinecost")
_HEADER_BYTES, _TAG_BYTES, _COMPRESSED = 128, 8, 15  # of MATLAB's level 5 format
_VERSION_2_GEN_COLUMNS = 21


def as_matlab_code(content: bytes) -> str:
    with tool_reading(".mat file"):
        level, _ = matfile_version(io.BytesIO(content))
        if level == 2:
            raise InputError("MATLAB's -v7.3 files are not read: save the case with -v7")
        if level == 1:
            _check_unpacked_size(content)
        case = _case_in(loadmat(io.BytesIO(content), simplify_cells=True))
        tables = {name: np.atleast_2d(case[name]).astype(float) for name in _TABLES if np.size(case.get(name, []))}
        # As MATPOWER's loadcase tells them apart. Version 1 has results where version 2 has angle limits.
        version = case.get("version", 2 if tables["gen"].shape[1] >= _VERSION_2_GEN_COLUMNS else 1)
        if float(version) == 1:
            tables["branch"] = tables["branch"][:, :ANGMIN]
        statements = [f"mpc.baseMVA = {float(case['baseMVA'])!r};"]
        statements += [f"mpc.{name} = [{_rows(table)}];" for name, table in tables.items()]
        statements += [f"mpc.{name} = [];" for name in ("A", "N") if name in case and all(np.shape(case[name]))]
    return "\n".join(statements)


def _case_in(variables: dict[str, Any]) -> dict[str, Any]:
    """The struct `mpc`, or the only other case, or the tables as variables of their own."""
    candidates = [variables["mpc"]] if "mpc" in variables else [variables, *variables.values()]
    cases = [each for each in candidates if isinstance(each, dict) and {"baseMVA", "bus", "gen", "branch"} <= set(each)]
    if len(cases) != 1:
        raise InputError(f"it holds {len(cases)} MATPOWER cases, with baseMVA, bus, gen and branch: save one as mpc")
    return cases[0]


def _rows(table: np.ndarray) -> str:
    return ";\n".join(" ".join(map(repr, row)) for row in table.tolist())


def _check_unpacked_size(content: bytes) -> None:
    byte_order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    bytes_left = int(MAX_FILE_MB * 1e6)
    start = _HEADER_BYTES
    while start + _TAG_BYTES <= len(content):
        kind, length = struct.unpack_from(f"{byte_order}II", content, start)
        start += _TAG_BYTES
        if kind == _COMPRESSED:
            bytes_left -= len(zlib.decompressobj().decompress(content[start : start + length], bytes_left))
            if bytes_left == 0:
                raise InputError(f"unpacked, the file is larger than the limit of {MAX_FILE_MB} MB")
        start += length
