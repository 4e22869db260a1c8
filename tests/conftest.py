import sys

import pytest

from gridzoo.cli import main


@pytest.fixture(autouse=True)
def own_cache_of_plans(monkeypatch, tmp_path):
    monkeypatch.setattr("gridzoo.tasks.unit_commitment.plays.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gridzoo", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def few_turns(monkeypatch):
    """The collusion index's anchors take most of a short evaluation."""
    monkeypatch.setattr("gridzoo.tasks.market.equilibrium._ROUNDS", 1)
