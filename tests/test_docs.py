"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest
import typer

import gridzoo
from gridzoo.cli.commands import app
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.sweeps.config import read_sweep
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OWN_TASK = ROOT / "docs" / "adding-a-task.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and not page.name.startswith("adding-")],
    ids=lambda page: page.name,
)
def test_python_examples_run_and_print(page, capsys):
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), {})
    assert capsys.readouterr().out


def test_the_example_task_runs_outside_the_package_and_in_a_sweep(tmp_path):
    (tmp_path / "arbitrage.py").write_text(*blocks(OWN_TASK, "python"))
    (tmp_path / "own.yaml").write_text("env: Arbitrage\nsteps: 512\nn_envs: 16\nvalidations: 2")

    def printed(*arguments, **variables):
        where = {"cwd": tmp_path, "env": os.environ | variables}
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **where).stdout

    assert printed("arbitrage.py").split()[-2] == "1.0"
    assert "Arbitrage" in printed("-m", "gridzoo", "sweep", "own.yaml", GRIDZOO_TASKS="arbitrage")


def test_the_commands_in_the_docs_have_these_flags():
    commands = typer.main.get_command(app).commands
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    calls = [line.partition("#")[0].split()[1:] for line in lines if line.startswith("gridzoo ")]
    assert len(calls) > 15
    for name, *words in calls:
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, (name, words)


def test_the_example_config_is_valid(tmp_path):
    (text,) = blocks(ROOT / "docs" / "training.md", "yaml")
    (tmp_path / "run.yaml").write_text(text)
    assert resolve_config(tmp_path / "run.yaml").steps == 2_000_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (page.parent / file).exists(), file
        text = (page.parent / file if file else page).read_text() if anchor else ""
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        headings = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert not anchor or anchor in headings, f"{file}#{anchor}"


def test_the_example_sweep_is_valid(tmp_path):
    (text,) = blocks(ROOT / "docs" / "sweeps.md", "yaml")
    (tmp_path / "sweep.yaml").write_text(text)
    assert len(read_sweep(tmp_path / "sweep.yaml")) == 24


def test_the_example_scenario_is_valid_and_its_script_passes(tmp_path):
    (text,) = blocks(ROOT / "docs" / "emergency-ops.md", "yaml")
    (tmp_path / "mine.yaml").write_text(text)
    assert gridzoo.evaluate("EmergencyOps", "reference", 1, scenario=tmp_path / "mine.yaml").mean_score == 1
