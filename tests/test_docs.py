"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

import gridzoo
from gridzoo.experiments.config import resolve_config
from gridzoo.experiments.sweep_config import read_sweep
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run_and_print(page, capsys):
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), {})
    assert capsys.readouterr().out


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
