"""Giving orders that name agents, and warning when one may not do what was meant."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from attrs import evolve

from seeds.app.identity import key_path
from seeds.commands.orders import Receipt, give
from seeds.commands.view import View, beside_services, is_full_id, open_view
from seeds.domain.lanes import Lane, Wait
from seeds.domain.orders import Verb
from seeds.domain.outcomes import Service
from seeds.domain.wording import short, some
from seeds.engine.settlements import Settlements
from seeds.errors import Fatal, SetupError
from seeds.reports import lists
from seeds.reports.read_view import ReadView
from seeds.requester.facts import AgentReader
from seeds.requester.line import Line
from seeds.requester.rules.onboarding import is_ignored
from seeds.settings import Settings
from seeds.store.key_files import is_secret_of

MAX_AGENTS = 100_000


def about_agents(settings: Settings, verb: Verb, words: Iterable[str]) -> tuple[list[str], Receipt]:
    """Give the order, and return the ids that it names. A full id need not be on the log yet."""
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
    if verb in (Verb.IGNORE, Verb.APPROVE) and (unseen := lists.unseen(state, agents)):
        yield f"Not yet seen on the log as agents: {some(unseen)}."
    if verb is Verb.APPROVE and (ignored := [a for a in agents if is_ignored(a, state.snapshot)]):
        yield f"Ignored, which an approval does not undo: {some(ignored)}."
    if verb is Verb.UNDO_IGNORE and (listed := sorted({*agents} & state.snapshot.policy.ignore)):
        yield f"Still listed in requester.ignore: {some(listed)}."


def reissue(settings: Settings, word: str) -> tuple[str, Wait | None, Receipt]:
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
    return agent, wait, give(settings, Verb.REISSUE, [agent], tasks)
