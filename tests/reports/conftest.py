import pytest

from seeds.cli.commands import market
from seeds.cli.main import cli
from tests.commands.shell import Operator


@pytest.fixture
def op(home, monkeypatch):
    for command in market.COMMANDS:
        monkeypatch.setitem(cli.commands, command.name, command)
    return Operator(home)
