"""Giving orders: `pause`, `resume`, `ignore`, `approve` and `reissue`.

An order is left in the state folder, where the services pick it up and take it to the log. With no
TaskRequester running there, the command takes it to the log itself.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import closing

from attrs import evolve, frozen

from seeds.economy.admission import Wait
from seeds.economy.lanes import Lane
from seeds.economy.orders import AGENTS_PER_ORDER, Verb, standing
from seeds.economy.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.operations.processes import running
from seeds.operations.view import is_current, open_view
from seeds.protocol.bodies import Order
from seeds.queries.facts import Facts
from seeds.queries.line import Line
from seeds.queries.wording import short
from seeds.services.identity import has_key, key_path
from seeds.settings import Settings
from seeds.store.database import Database
from seeds.store.folder import StateFolder
from seeds.store.inbox import Inbox
from seeds.store.key_files import is_secret_of, read_key
from seeds.store.mirror import last_run
from seeds.store.orders import OrderBook

MAX_AGENTS = 100_000
_TAKEN_UP_WITHIN = 10
_ON_THE_LOG_WITHIN = 3
_LOOK_EVERY = 0.02
_APART = 0.001


@frozen
class Receipt:
    is_on_the_log: bool
    warnings: list[str]


def resolve_agents(settings: Settings, words: Iterable[str]) -> list[str]:
    """Full ids need no look at the log, so they also work for keys that have yet to sign up."""
    words = list(dict.fromkeys(words))
    if len(words) > MAX_AGENTS:
        raise SetupError(f"one order can name at most {MAX_AGENTS:,} agents")
    ids = [word.lower() for word in words if re.fullmatch("[0-9a-fA-F]{64}", word)]
    if len(ids) < len(words):
        with open_view(settings) as view:
            ids = list(map(view.resolve, words))
    for service in Service:
        if has_key(settings, service) and is_secret_of(key_path(settings, service), ids):
            raise SetupError(f"one of those is the {service}'s secret key, and orders are public")
    return list(dict.fromkeys(ids))


def give(settings: Settings, verb: Verb, agents: Sequence[str] = (), tasks: int = 0) -> Receipt:
    folder = StateFolder(settings.state_dir)
    folder.create()
    statuses = running(folder)
    status = next(filter(None, statuses.values()), None)
    issues_here = folder.lock_holder(Service.REQUESTER) is not None
    can_send = not issues_here and has_key(settings, Service.REQUESTER)
    now = time.time() - (status["relay"]["clock_skew"] if status else 0)
    if can_send:
        from seeds.operations import errands  # it brings in the HTTP client

        now = errands.relay_time(settings) or now

    # After all that are known here, whatever the clocks say.
    at = max(now, standing(known_orders(folder)).latest + _APART)
    parts = [agents[n : n + AGENTS_PER_ORDER] for n in range(0, len(agents), AGENTS_PER_ORDER)]
    orders = [Order(os.urandom(8).hex(), at, verb, list(part), tasks) for part in parts or [()]]
    for order in orders:
        Inbox(folder).leave_order(order)

    mirrors = [holder.mirror for holder in statuses]
    if not all(_wait_for(folder, mirror, orders, _TAKEN_UP_WITHIN) for mirror in mirrors):
        raise Fatal("the order is saved, but the running service has not taken it up; restart it")
    if issues_here:
        patience = _ON_THE_LOG_WITHIN if status and status["ready"] else 0
        if _wait_for(folder, mirrors[0], orders, patience, on_the_log=True):
            return Receipt(True, [])
        return Receipt(False, ["It holds here now, and goes on the log when the relay takes it."])
    why = "this host has no requester's key"
    if can_send:
        key = read_key(key_path(settings, Service.REQUESTER))
        if (why := errands.send_orders(settings, key, orders, now)) == "":
            return Receipt(True, [f"No requester is running in {folder.path}."])
    return Receipt(
        False,
        [
            f"No requester is running in {folder.path}. This holds when one starts there.",
            f"It is not on the log ({why}), so no other host knows of it.",
        ],
    )


def reissue(settings: Settings, word: str) -> tuple[str, Wait | None, Receipt]:
    with open_view(settings) as view:
        agent, state = view.resolve(word), view.of(Service.REQUESTER)
        if Service.REQUESTER not in state.services:
            raise SetupError("reissue needs the requester: start it, or give its state folder")
        facts, snapshot = Facts(state.mirror), state.snapshot
        tasks = len(facts.bootstraps(agent, snapshot.policy))
        asked = evolve(snapshot, orders=evolve(snapshot.orders, reissues={agent: tasks}))
        outcome = facts.agent(agent, asked, state.now)[1]
        wait = Line(state.mirror, snapshot, state.now).wait(Lane.ORDERED)
    if outcome.action is None:
        raise Fatal(f"no task for {short(agent)} ({outcome.reason}): {outcome.reason.meaning}")
    return agent, wait, give(settings, Verb.REISSUE, [agent], tasks)


def known_orders(folder: StateFolder) -> list[Order]:
    known = list(Inbox(folder).orders().values())
    for file in (folder.mirror_file([service]) for service in Service):
        if folder.has(file) and is_current(file):
            with closing(Database(file)) as db:
                run = last_run(db)
                known += OrderBook(db).given_by(run[0].issuers) if run else []
    return known


def _wait_for(
    folder: StateFolder,
    mirror: str,
    orders: Sequence[Order],
    seconds: float,
    *,
    on_the_log: bool = False,
) -> bool:
    """Until that process has them in force, or has also seen them on the log."""
    if not is_current(folder.path / mirror):
        return False
    deadline, enough = time.monotonic() + seconds, (True,) if on_the_log else (True, False)
    with closing(Database(folder.path / mirror)) as db:
        while not all(OrderBook(db).is_on_the_log(order.id) in enough for order in orders):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_LOOK_EVERY)
    return True
