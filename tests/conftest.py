import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """No test reads or writes the user's cache of references."""
    monkeypatch.setattr("gridzoo.tasks.commitment.plays.user_cache_path", lambda name: tmp_path / "cache" / name)
