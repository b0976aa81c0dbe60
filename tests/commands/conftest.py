import json

import pytest


@pytest.fixture
def ask(home):
    """Runs a command with --json, checks its exit status and returns what it printed."""

    def ask(command, *args, status=0):
        done = home.cli(command, *args, "--json")
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    return ask
