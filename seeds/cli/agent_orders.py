"""Defines `ignore`, `approve` and `reissue`, the operator's orders about particular agents.

A command warns if its order may not do what was meant. `orders.py` delivers the order.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

import click
from attrs import evolve

from seeds.app.identity import key_path
from seeds.cli import options
from seeds.cli.orders import Receipt, confirm, give, pasted_column
from seeds.cli.printing import show_names
from seeds.cli.view import View, beside_services, is_full_id, open_view
from seeds.core.domain.lanes import Lane
from seeds.core.domain.orders import Verb
from seeds.core.domain.policy import Service
from seeds.core.engine.settlements import Settlements
from seeds.core.store.key_files import is_secret_of
from seeds.core.store.mirror import ReadView
from seeds.errors import Fatal, SetupError
from seeds.requester import reports
from seeds.requester.facts import AgentReader
from seeds.requester.line import Line
from seeds.requester.rules.onboarding import is_ignored
from seeds.settings.table import Settings
from seeds.settings.values import words as entries
from seeds.terminal import say
from seeds.wording import short, some

MAX_AGENTS = 100_000

_agents = click.argument("words", metavar="AGENT...", nargs=-1, required=True)


def about_agents(settings: Settings, verb: Verb, words: Iterable[str]) -> tuple[list[str], Receipt]:
    """Give the order `verb` about the agents that `words` name, and return their ids and a receipt.

    Each word is an id, the start of one, or a name. A full id need not be on the log yet. With no
    words, no order is given. Raise `SetupError` if there are too many, or if one is a service's
    secret key, since orders are public.
    """
    words = list(dict.fromkeys(words))
    if len(words) > MAX_AGENTS:
        raise SetupError(f"one order can name at most {MAX_AGENTS:,} agents")
    if not words:
        return [], Receipt(False, ["No id was given, so no order is made."])
    with ExitStack() as stack:
        if not all(map(is_full_id, words)):
            view: View | None = stack.enter_context(open_view(settings))
        elif view := beside_services(settings):
            stack.callback(view.close)
        found = (view.resolve(word, agents_only=True) if view else word.lower() for word in words)
        agents = list(dict.fromkeys(found))
        doubts = list(_doubts(view.of(Service.REQUESTER), verb, agents)) if view else []
    for service in Service:
        if is_secret_of(key_path(settings, service), agents):
            raise SetupError(f"one of those is the {service}'s secret key, and orders are public")
    receipt = give(settings, verb, agents)
    return agents, evolve(receipt, warnings=receipt.warnings + doubts)


def _doubts(state: ReadView, verb: Verb, agents: list[str]) -> Iterator[str]:
    """Yield the reasons why the order may not do what was meant."""
    if verb in (Verb.IGNORE, Verb.APPROVE) and (unseen := reports.unseen(state, agents)):
        yield f"Not yet seen on the log as agents: {some(unseen)}."
    if verb is Verb.APPROVE and (ignored := [a for a in agents if is_ignored(a, state.snapshot)]):
        yield f"Ignored, which an approval does not undo: {some(ignored)}."
    if verb is Verb.UNDO_IGNORE and (listed := sorted({*agents} & state.snapshot.policy.ignore)):
        yield f"Still listed in requester.ignore: {some(listed)}."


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
@click.argument("word", metavar="AGENT")
@options.with_settings()
def reissue(settings: Settings, word: str) -> None:
    """Give an unpaid agent one more task, first in line.

    It goes past the agent's attempts and the lookback, but stays within the budget.
    """
    with open_view(settings) as view:
        agent, state = view.resolve(word, agents_only=True), view.of(Service.REQUESTER)
        if Service.REQUESTER not in state.services:
            raise SetupError("reissue needs the requester: start it, or give its state folder")
        snapshot = state.snapshot
        tasks = len(Settlements(state.mirror).bootstraps(agent, snapshot.policy))
        asked = evolve(snapshot, orders=evolve(snapshot.orders, reissues={agent: tasks}))
        outcome = AgentReader(state.mirror).decide(agent, asked, state.now)[1]
        wait = Line(state.mirror, snapshot, state.now).wait(Lane.ORDERED)
    if outcome.action is None:
        raise Fatal(f"no task for {short(agent)} ({outcome.reason}): {outcome.reason.meaning}")
    receipt = give(settings, Verb.REISSUE, [agent], tasks)
    confirm(f"{agent} is in line for one more task.", receipt)
    if wait:
        say(f"{wait.reason.meaning} {wait.reason.next_step}", "yellow")


def _order(settings: Settings, verb: str, words: tuple[str, ...], done: str) -> None:
    given = [word for word in words if word != "-"] + (_piped_ids() if "-" in words else [])
    agents, receipt = about_agents(settings, Verb(verb), given)
    who = agents[0] if len(agents) == 1 else f"{len(agents):,} agents"
    confirm(f"{done}: {who}.", receipt)
    if len(agents) > 1 or (agents and "-" in words):
        _show_whom(settings, agents)


def _show_whom(settings: Settings, agents: list[str]) -> None:
    """Print the agents that an order named, since a filter may have caught more than was meant."""

    names = dict.fromkeys(agents, "")
    # The order stands even if the log cannot be read now, and the ids are then shown alone.
    with suppress(Fatal), open_view(settings) as view:
        known = view.of(Service.REQUESTER).mirror.agents
        names |= {agent: found.name for agent in agents if (found := known.get(agent))}
    show_names(names)


def _piped_ids() -> list[str]:
    """Return the ids on standard input, which may also hold `# comments`.

    Anything else raises `SetupError`, so that a table piped by mistake gives no order.
    """
    ids = []
    for number, line in pasted_column().items():
        words = entries(line)
        if not all(re.fullmatch("[0-9a-fA-F]{8,64}", word) for word in words):
            advice = "Pipe in UTF-8 text with one id a line, as agents --ids prints"
            raise SetupError(f"line {number} of standard input is not an id. {advice}")
        ids += words
    return ids
