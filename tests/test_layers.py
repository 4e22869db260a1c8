"""Imports point from the command line down to the grid, never back."""

import ast

from tests.helpers import ROOT

LAYERS = ["core", "grid", "solvers", "tasks", "registry", "envs", "llm", "plots", "experiments", "cli", "gencos_v0"]


def test_no_layer_imports_a_later_one():
    checked = 0
    for path in (ROOT / "gridzoo").rglob("*.py"):
        layer = path.relative_to(ROOT / "gridzoo").parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gridzoo."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), f"{path}: {node.module}"
                assert {layer, node.module.split(".")[1]} != {"llm", "plots"}, path
                checked += 1
    assert checked > 100
