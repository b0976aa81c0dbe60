"""The running services, and whatever keeps them from paying newcomers."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from seeds.economy.orders import standing
from seeds.economy.outcomes import Service
from seeds.economy.reasons import LINE_REASONS, AgentReason, Hold
from seeds.errors import Fatal
from seeds.monitoring import endpoints
from seeds.operations.doctor.check import Check
from seeds.operations.orders import known_orders
from seeds.operations.processes import running, stopped
from seeds.operations.status import dangers
from seeds.operations.view import beside_services
from seeds.queries import report
from seeds.queries.wording import some
from seeds.settings import Settings
from seeds.store.folder import StateFolder

_BLOCKS = (Hold.PLUGIN_FAILED, Hold.RELAY_REFUSED, Hold.WORK_TOO_HARD)
_THIEVES_SHOWN = 5


def checks(settings: Settings) -> list[Check]:
    try:
        return [*_services(settings), *_orders(settings), *_thieves(settings)]
    except Fatal as error:
        return [Check("services", "fail", str(error), "Mend the state folder first.")]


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
        role = "" if all(status.get("leader", True) for status in statuses) else ", as a standby"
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
    if missing := status["relay"]["missing_events"]:
        yield Check("log", "warn", f"{missing} events cannot be fetched", "Run audit.")
    for name, service in status["services"].items():
        waits = [
            r for r in LINE_REASONS if r is not AgentReason.PAUSED and name == Service.REQUESTER
        ]
        for reason in (*waits, *_BLOCKS):
            if count := service["reasons"].get(reason):
                found = f"{count} at {reason}: {reason.meaning}"
                listing = f" agents --reason {reason} lists them." * (name == Service.REQUESTER)
                yield Check("waiting", "warn", found, reason.next_step + listing)


def _orders(settings: Settings) -> Iterator[Check]:
    if standing(known_orders(StateFolder(settings.state_dir))).paused:
        yield Check("orders", "warn", "issuance is paused", "Run resume.")


def _thieves(settings: Settings) -> Iterator[Check]:
    if view := beside_services(settings):
        with closing(view):
            thieves = report.thieves(view.of(Service.REQUESTER))
        for thief in thieves[:_THIEVES_SHOWN]:
            found = (
                f"{thief.id} ({thief.name or 'no name'}) took {thief.tasks} reserved tasks in the "
                f"past day, from {len(thief.newcomers)} newcomers: {some(thief.newcomers)}"
            )
            fix = (
                "Its victims get replacements that a careless bot overlooks. Run reissue for any "
                "at out_of_tasks, and ask the relay's operator to ban the key."
            )
            yield Check("theft", "warn", found, fix)
