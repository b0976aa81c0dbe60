"""Check the running services for whatever keeps them from paying newcomers."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from seeds.app import endpoints, figures
from seeds.cli.doctor.check import Check
from seeds.cli.processes import running, stopped
from seeds.cli.status import dangers
from seeds.cli.view import beside_services
from seeds.core.domain.lanes import Lane
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import LINE_REASONS, AgentReason, BlockedReason
from seeds.core.store.folder import StateFolder
from seeds.core.store.mirror import ReadView
from seeds.errors import Fatal
from seeds.requester.line import Line
from seeds.settings import Settings
from seeds.wording import some, span

_BLOCKS = (
    BlockedReason.DECISION_FAILED,
    BlockedReason.PLUGIN_FAILED,
    BlockedReason.RELAY_REFUSED,
    BlockedReason.WORK_TOO_HARD,
)
_WAITS = tuple(reason for reason in LINE_REASONS if reason is not AgentReason.PAUSED)
_CEILINGS = (AgentReason.HOURLY_BUDGET, AgentReason.DAILY_BUDGET, AgentReason.MAX_SUPPLY)
_THIEVES_SHOWN = 5
_VERDICT_WITHIN = 120
_LONG_WAIT = 600
_OLD_SWEEP = 300


def checks(settings: Settings) -> list[Check]:
    try:
        found = list(_services(settings))
        if view := beside_services(settings):
            with closing(view):
                state = view.of(Service.REQUESTER)
                found += [*_budget(state), *_verdicts(state), *_orders(state)]
                found += _thieves(state)
    except Fatal as error:
        return [Check("services", "fail", str(error), "Mend the state folder first.")]
    return found


def _services(settings: Settings) -> Iterator[Check]:
    folder = StateFolder(settings.state_dir)
    processes = running(folder)
    if not processes:
        yield _none_running(settings)
        return
    problems = stopped(folder)
    for holder, status in processes.items():
        problems += status["problems"] if status else [f"no answer at {holder.listen}"]
    statuses = list(filter(None, processes.values()))
    if problems:
        yield Check("services", "fail", "; ".join(problems), "Read the services' log.")
    elif found := [danger for status in statuses for danger in dangers(status)]:
        fix = "See SeedsDuplicateInstance, or for the lease SeedsNoLeader, in the runbook."
        yield Check("services", "fail", "; ".join(found), fix)
    else:
        names = ", ".join(name for status in statuses for name in status["services"])
        role = "" if all(status["leader"] for status in statuses) else ", as a standby"
        yield Check("services", "ok", f"ready: {names}{role}")
    for status in statuses:
        yield from _work(status)


def _none_running(settings: Settings) -> Check:
    try:
        endpoints.listen(settings.listen).close()
    except Fatal as error:
        fix = "If that is the services, give this command their state_dir."
        return Check("services", "warn", f"none is running here, and one {error}", fix)
    if stopped(StateFolder(settings.state_dir)):
        return Check("services", "warn", "they have run here, and are stopped", "Start them.")
    return Check("services", "skip", "none is running in this state folder")


def _work(status: dict[str, Any]) -> Iterator[Check]:
    relay = status["relay"]
    if missing := relay["missing_events"]:
        yield Check("log", "warn", f"{missing} events cannot be fetched", "Run audit.")
    age = time.time() - relay["clock_skew"] - relay["last_sweep"]
    if status["ready"] and age > _OLD_SWEEP:
        found = f"the last complete sweep was {span(age)} ago"
        yield Check("log", "warn", found, "See SeedsStalled in the runbook.")
    for name, service in status["services"].items():
        of_agents, counts = name == Service.REQUESTER, service["reasons"]
        for reason in (*_WAITS, *_BLOCKS) if of_agents else _BLOCKS:
            if count := counts.get(reason):
                found = f"{count} waiting: {reason.meaning}"
                listing = f" agents --reason {reason} lists them." if of_agents else ""
                yield Check("waiting", "warn", found, reason.next_step + listing)
        is_explained = of_agents and any(map(counts.get, LINE_REASONS))
        if service["oldest_waiting"] > _LONG_WAIT and not is_explained:
            found = f"the first in the {name}'s line has waited {span(service['oldest_waiting'])}"
            yield Check("waiting", "warn", found, "See SeedsBacklogAgeing in the runbook.")


def _budget(state: ReadView) -> Iterator[Check]:
    """Warn of a budget that is spent while nobody is in line to show it."""
    line = Line(state.mirror, state.snapshot, state.now)
    wait = None if line.waits() else line.wait(Lane.FIRST_TASK)
    if wait and wait.reason in _CEILINGS:
        found = f"the next newcomer would wait: {wait.reason.meaning}"
        yield Check("budget", "warn", found, "Raise that setting, and run reload.")


def _verdicts(state: ReadView) -> Iterator[Check]:
    if agents := figures.unjudged(state, _VERDICT_WITHIN):
        found = f"answers have had no verdict for {span(_VERDICT_WITHIN)}: {some(agents)}"
        yield Check("verdicts", "warn", found, "See SeedsAnswersUnjudged in the runbook.")


def _orders(state: ReadView) -> Iterator[Check]:
    if Service.REQUESTER in state.services and (unsent := state.mirror.orders.unsent()):
        found = f"{len(unsent)} apply here, but are not on the log, so no other host knows of them"
        fix = "The requester sends them when it can. Its log says what is in the way."
        yield Check("orders", "warn", found, fix)


def _thieves(state: ReadView) -> Iterator[Check]:
    issuers = ", ".join(sorted(state.snapshot.policy.issuers))
    cure = (
        "make it skip tasks whose bootstrap_for tag names another agent. The network's translator "
        f"does that once ANP2_ISSUER_AGENT_IDS in its code lists {issuers}."
    )
    for thief in figures.thieves(state)[:_THIEVES_SHOWN]:
        found = (
            f"{thief.id} ({thief.name or 'no name'}) took {thief.tasks} reserved tasks in the "
            f"past day, from {len(thief.newcomers)} newcomers: {some(thief.newcomers)}"
        )
        if thief.id in state.snapshot.policy.ignore:
            fix = f"It is one of your house bots, so {cure}"
        else:
            fix = (
                f"If it is your own bot, name it in requester.ignore and {cure} "
                "A stranger's bot can only be shut out at the relay."
            )
        fix += " Its victims get new tasks. Run reissue for any that have run out."
        yield Check("theft", "warn", found, fix)
