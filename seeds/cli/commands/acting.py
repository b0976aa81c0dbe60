"""Define the commands that change what the running services do."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.errors import Fatal, SetupError
from seeds.terminal import say

if TYPE_CHECKING:
    from seeds.commands.orders import Receipt
    from seeds.settings import Settings

_MAX_INPUT = 8 << 20
_agents = click.argument("words", metavar="AGENT...", nargs=-1, required=True)


@click.command()
@options.with_settings()
def pause(settings: Settings) -> None:
    """Stop issuing tasks. Verdicts go on."""
    from seeds.commands.orders import give
    from seeds.domain.orders import Verb

    _confirm("Issuance is paused. Verdicts go on.", give(settings, Verb.PAUSE))


@click.command()
@options.with_settings()
def resume(settings: Settings) -> None:
    """Issue tasks again."""
    from seeds.commands.orders import give
    from seeds.domain.orders import Verb

    _confirm("Issuance is on.", give(settings, Verb.RESUME))


@click.command()
@_agents
@options.with_settings()
@options.undo
def ignore(settings: Settings, words: tuple[str, ...], undo: bool) -> None:
    """Stop serving and paying these agents.

    What they have been paid stays. An AGENT is an id, a unique prefix or a name, and - reads ids
    from standard input. The order is public, on the log.
    """
    verb, done = ("undo_ignore", "No longer ignored") if undo else ("ignore", "Ignored")
    _order(settings, verb, words, done)


@click.command()
@_agents
@options.with_settings()
@options.undo
def approve(settings: Settings, words: tuple[str, ...], undo: bool) -> None:
    """Put these agents first in line, out of any crowd.

    An AGENT is an id, a unique prefix or a name, and - reads ids from standard input. The order is
    public, on the log.
    """
    verb, done = ("undo_approve", "No longer approved") if undo else ("approve", "Approved")
    _order(settings, verb, words, done)


@click.command()
@click.argument("agent")
@options.with_settings()
def reissue(settings: Settings, agent: str) -> None:
    """Give an unpaid agent one more task, first in line.

    It goes past the agent's attempts and the lookback, but stays within the budget.
    """
    from seeds.commands.agent_orders import reissue

    agent, wait, receipt = reissue(settings, agent)
    _confirm(f"{agent} is in line for one more task.", receipt)
    if wait:
        say(f"{wait.reason.meaning} {wait.reason.next_step}", "yellow")


@click.command()
@options.with_settings()
@options.as_json
def reload(settings: Settings, as_json: bool) -> None:
    """Apply the settings file with no restart.

    It waits for the services, and prints what changed or why nothing did.
    """
    from seeds.cli.status import show_reload
    from seeds.commands.configuration import reload

    report = reload(settings)
    options.finish(report, show_reload, as_json, failure=2 if report["errors"] else 1)


def _order(settings: Settings, verb: str, words: tuple[str, ...], done: str) -> None:
    from seeds.commands.agent_orders import about_agents
    from seeds.domain.orders import Verb

    given = [word for word in words if word != "-"] + (_piped_ids() if "-" in words else [])
    agents, receipt = about_agents(settings, Verb(verb), given)
    who = agents[0] if len(agents) == 1 else f"{len(agents):,} agents"
    _confirm(f"{done}: {who}.", receipt)
    if len(agents) > 1 or (agents and "-" in words):
        _show_whom(settings, agents)


def _show_whom(settings: Settings, agents: list[str]) -> None:
    """Name the agents of a bulk order, since a filter may have caught more than was meant."""
    from seeds.cli.lists import show_names
    from seeds.commands.view import open_view
    from seeds.domain.outcomes import Service

    names = dict.fromkeys(agents, "")
    # The order stands even if the log cannot be read now, and the ids are then shown alone.
    with suppress(Fatal), open_view(settings) as view:
        known = view.of(Service.REQUESTER).mirror.agents
        names |= {agent: found.name for agent in agents if (found := known.get(agent))}
    show_names(names)


def _piped_ids() -> list[str]:
    """Read ids and `# comments` alone, so that a table piped by mistake orders nothing."""
    from seeds.settings import words as entries

    if sys.stdin is None:
        raise SetupError("standard input is closed")
    text = click.open_file("-", encoding="utf-8", errors="replace").read(_MAX_INPUT + 1)
    if len(text) > _MAX_INPUT:
        raise SetupError("standard input is larger than 8 MiB")
    ids = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        words = entries(line)
        if not all(re.fullmatch("[0-9a-fA-F]{8,64}", word) for word in words):
            advice = "Pipe in UTF-8 text with one id a line, as agents --ids prints"
            raise SetupError(f"line {number} of standard input is not an id. {advice}")
        ids += words
    return ids


def _confirm(line: str, receipt: Receipt) -> None:
    line = line if receipt.is_heard else "The order is saved, but no requester has it."
    say(f"{line} The order is on the log." if receipt.is_on_the_log else line)
    for warning in receipt.warnings:
        say(warning, "yellow")


COMMANDS = [pause, resume, ignore, approve, reissue, reload]
