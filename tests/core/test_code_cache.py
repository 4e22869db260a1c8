"""Compiled code is never stale, is not compiled again without cause, and needs no writable folder."""

import ast
import os
import subprocess
import sys
from importlib import import_module

import pytest

from tests.helpers import ROOT

SOURCES = {
    "__init__": "",
    "constants": "SCALE = 2\n",
    "callee": "from gridzoo.core.compiled import inlined\nfrom own.constants import (\n    SCALE,\n)\n"
    "@inlined\ndef scaled(x):\n    return SCALE * x\n",
    "caller": "from gridzoo.core.compiled import compiled\nfrom own import callee\n"
    "@compiled\ndef result(x):\n    return callee.scaled(x) + 1\n",
    "unrelated": "",
}
CALL = "import own.unrelated; from own.caller import result; print(result({}), len(result.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "own").mkdir()
    for name, text in SOURCES.items():
        (tmp_path / "own" / f"{name}.py").write_text(text)
    return tmp_path / "own"


def start(package, code, **variables):
    variables = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.Popen(command, cwd=package.parent, env=variables, stdout=subprocess.PIPE, text=True)


def printed(process):
    return process.communicate()[0].split()


def test_only_an_edit_to_an_imported_module_compiles_again_and_it_leaves_no_old_entry(package):
    assert printed(start(package, CALL.format(10))) == ["21", "0"]
    (package / "unrelated.py").write_text("EDITED = True\n")
    assert printed(start(package, CALL.format(10))) == ["21", "1"]
    (package / "constants.py").write_text("SCALE = 3\n")
    assert printed(start(package, CALL.format(10))) == ["31", "0"]
    assert len(list((package / "__pycache__").iterdir())) == 1


def test_an_edit_after_the_import_does_not_store_old_code_as_new(package):
    edit = "import own.caller, pathlib; pathlib.Path('own/constants.py').write_text('SCALE = 3'); "
    assert printed(start(package, edit + CALL.format(10))) == ["21", "0"]
    assert printed(start(package, CALL.format(10))) == ["31", "0"]


def test_processes_that_compile_together_keep_each_others_entries(package):
    both = [start(package, CALL.format(x)) for x in (10, 0.25)]
    assert [printed(process) for process in both] == [["21", "0"], ["1.5", "0"]]
    assert printed(start(package, f"{CALL.format(10)}; {CALL.format(0.25)}")) == ["21", "1", "1.5", "2"]


def test_with_no_writable_folder_code_is_compiled_in_memory(package):
    blocked = package / "__pycache__"
    blocked.write_text("a file, so no folder can be made here")
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert printed(start(package, CALL.format(10), **homes)) == ["21", "0"]


def test_a_full_disk_does_not_stop_the_call(package):
    pytest.importorskip("resource")
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert printed(start(package, no_room + CALL.format(10))) == ["21", "0"]
    assert not list((package / "__pycache__").iterdir())


def test_the_search_for_imports_finds_what_the_parser_finds():
    from gridzoo.core.code_cache import modules_behind

    paths = [path for path in (ROOT / "gridzoo").rglob("*.py") if "core.compiled import" in path.read_text()]
    paths = [path for path in paths if "experiments" not in path.parts]
    assert len(paths) > 20
    for path in paths:
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        imports = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom)]
        behind = modules_behind(module.__name__)
        assert {node.module for node in imports if node.module.startswith("gridzoo")} <= behind
        assert not any(name.startswith(("gridzoo.cli", "gridzoo.experiments")) for name in behind)


def test_a_terminal_is_told_once_that_it_compiles_and_a_log_never(package):
    at_terminal = "import io, sys; sys.stderr = said = io.StringIO(); said.isatty = lambda: {}; "
    code = at_terminal + "from own.caller import result; result({}); result(1j); "
    code += "print(said.getvalue().count('compiling'))"
    runs = [(True, "1"), (True, "1"), (False, "1.5")]
    assert [printed(start(package, code.format(*each))) for each in runs] == [["1"], ["0"], ["0"]]
