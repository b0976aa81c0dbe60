import pytest

from seeds.cli import orders


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """So that what an order's command prints does not depend on how busy the machine is."""
    for limit in ("_TAKEN_UP_WITHIN", "_ON_THE_LOG_WITHIN", "_DECIDED_WITHIN"):
        monkeypatch.setattr(orders, limit, 60)


@pytest.fixture
def ask(op):
    """Runs a command with --json, checks its exit status and returns what it printed."""
    return op.ask
