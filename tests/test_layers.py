"""Imports point from the command line down to the grid, never back and never in a circle."""

import ast
import re
from graphlib import CycleError, TopologicalSorter

import pytest

from gridzoo.registry import GAMES, TASKS, short_name
from tests.helpers import ROOT

LAYERS = ["core", "grid", "data", "solvers", "tasks", "envs", "llm", "plots", "experiments", "cli", "gencos_v0"]
ENTRY_POINTS = {"gridzoo", "gridzoo.__main__", "gridzoo.registry"}  # they name the others, to be imported on first use
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "gridzoo").rglob("*.py")
}
SHARED_BY_TASKS = {"answerable", "base", "episode", "game", "observation", "policy", "sampling", "tuning"}
SHARED_BY_TASKS |= {"many_grids", "options", "set_points", "views", "visible"}


def imports_in(source, package):
    """Every module of gridzoo that is imported, at any depth and in any form, or named in a string."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            names += [".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += re.findall(r"^gridzoo\.[\w.]+(?=:|$)", node.value)
    modules = (
        max((each for each in FILES if f"{name}.".startswith(f"{each}.")), key=len, default="") for name in names
    )
    return set(filter(None, modules))


IMPORTS = {
    name: imports_in(path.read_text(), ".".join(path.relative_to(ROOT).parent.parts)) for name, path in FILES.items()
}


@pytest.mark.parametrize(
    "source",
    [
        "import gridzoo.cli.tables",
        "from gridzoo.cli import tables",
        "from ..cli.tables import print_first",
        "def later():\n    from gridzoo.cli.tables import print_first",
        "PRINT = 'gridzoo.cli.tables:print_first'",
        "import_module('gridzoo.cli.tables')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert imports_in(source, "gridzoo.core") == {"gridzoo.cli.tables"}


def test_no_layer_imports_a_later_one():
    for name in IMPORTS.keys() - ENTRY_POINTS:
        layer = name.split(".")[1]
        for imported in IMPORTS[name]:
            assert imported != "gridzoo", name
            other = imported.split(".")[1].replace("registry", "envs")
            assert LAYERS.index(other) <= LAYERS.index(layer), f"{name} imports {imported}"
            assert {layer, other} != {"llm", "plots"}, name


def test_there_is_no_import_cycle():
    try:
        TopologicalSorter(IMPORTS).prepare()
    except CycleError as error:
        pytest.fail(" -> ".join(reversed(error.args[1])))


def test_adapters_and_experiments_import_no_particular_task_or_algorithm():
    for name in (name for name in IMPORTS if re.match(r"gridzoo\.(envs|experiments|cli)\b", name)):
        for imported in IMPORTS[name]:
            assert not imported.startswith("gridzoo.tasks.") or imported.split(".")[2] in SHARED_BY_TASKS, name
            assert ".algorithms" not in imported or ".algorithms" in name, name


def test_only_the_tables_and_each_tasks_own_modules_name_a_task_in_llm_and_plots():
    particular = re.compile(
        r"gridzoo\.(llm\.sessions\.\w+|plots\.(pictures|(network_)?commitment|dispatch|emergency|market|multi\w+))$"
    )
    tables = {"gridzoo.llm.sessions.starting", "gridzoo.plots.pictures"}
    scenarios = [file.stem for file in ROOT.glob("gridzoo/tasks/*/scenarios/*.yaml")]
    generic = [name for name in FILES if re.match(r"gridzoo\.(llm|plots)\b", name) and not particular.match(name)]
    assert "task_easy" in scenarios and "gridzoo.llm.serving.openenv_server" in generic
    for name in generic:
        words = set(re.findall(r"\w+", FILES[name].read_text()))
        assert not words.intersection([*map(short_name, TASKS | GAMES), *scenarios]), name
        for imported in IMPORTS[name] - tables:
            assert not imported.startswith("gridzoo.tasks.") or imported.split(".")[2] in SHARED_BY_TASKS, name
            assert not particular.match(imported), name
