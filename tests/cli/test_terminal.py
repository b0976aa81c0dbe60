"""Help, completion, tables and progress."""

import io
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from seeds import terminal
from seeds.cli.main import cli
from tests.support.shell import COMMANDS, invoke

AN_ID = "ab" * 32


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def screen(monkeypatch):
    """Makes standard output a terminal of 40 columns."""

    def screen(**variables):
        for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
            monkeypatch.delenv(name, raising=False)
        for name, value in {"COLUMNS": "40", "TERM": "xterm", **variables}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("sys.stdout", Terminal())
        return sys.stdout

    return screen


def test_the_help_groups_every_command_with_its_whole_summary():
    lines = invoke("--help").out.splitlines()
    assert {"Run:", "See:", "Act:", "Check:"} <= {*lines}
    for name, command in COMMANDS.items():
        assert f"  {name:<9}  {command.help.splitlines()[0]}" in lines


def test_a_shell_completes_commands_reasons_and_paths():
    complete = ShellComplete(cli, {}, "anp2-seeds", "_ANP2_SEEDS_COMPLETE").get_completions
    assert [item.value for item in complete([], "pa")] == ["pause", "payments"]
    assert not any(item.help.endswith("...") for item in complete([], ""))
    assert [item.value for item in complete(["agents", "--reason"], "in")] == ["in_crowd"]
    assert [item.type for item in complete(["status", "--config"], "")] == ["file"]


def test_a_table_folds_to_a_terminal_and_keeps_an_id_whole(screen):
    shown = screen(NO_COLOR="1")
    terminal.table([("日本", "one two three four five six seven eight nine"), ("id", AN_ID)])
    assert shown.getvalue().splitlines() == [
        "日本  one two three four five six seven",
        "      eight nine",
        f"id    {AN_ID}",
    ]


def test_only_our_own_colours_reach_a_terminal(screen):
    shown = screen()
    terminal.say("\x1b[2J", "red")
    assert shown.getvalue() == "\x1b[31m\\x1b[2J\x1b[0m\n"


def test_long_work_shows_its_progress_apart_from_its_output(monkeypatch, capsys):
    monkeypatch.setattr("time.monotonic", iter([0, 1, 6, 6, 7]).__next__)
    with terminal.progress("Reading") as tell:
        for done in (1, 2000, 3000):
            tell(done, 4000)
    monkeypatch.undo()
    assert tuple(capsys.readouterr()) == ("", "Reading: 2,000 of 4,000\n")


def test_commands_beside_the_services_import_nothing_slow():
    modules = ["main", "status", "explain", "agents", "market", "agent_orders", "configuration"]
    code = f"import sys, {', '.join(f'seeds.cli.{name}' for name in modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "trio", "structlog", "rich", "ssl", "prometheus_client"} & set(loaded)
