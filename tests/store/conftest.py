import pytest

from hastings.execution.runner import Runner
from hastings.store import writer


@pytest.fixture
def many_commits(monkeypatch):
    """A commit after every chunk, and chunks of ten steps whatever the clock says."""
    monkeypatch.setattr(writer, "INTERVAL", 0)
    monkeypatch.setattr(Runner, "steps_for", lambda *_: 10)
