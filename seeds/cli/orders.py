"""Delivers an operator's order and waits until it takes effect.

Also defines `pause` and `resume`. An order is left in the state folder, where the services pick it
up and publish it on the log. With no TaskRequester running there, the command publishes the order
itself.
"""

from __future__ import annotations

import math
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import click
from attrs import evolve, frozen

from seeds.app.identity import has_key, key_path
from seeds.cli import options
from seeds.cli.processes import check_stopped, running, running_mirrors
from seeds.core.domain.orders import AGENTS_PER_ORDER, Verb, standing
from seeds.core.domain.policy import Service
from seeds.core.store.database import Database, Tallies
from seeds.core.store.folder import StateFolder
from seeds.core.store.key_files import read_key
from seeds.core.store.mirror import last_run
from seeds.core.store.order_book import Inbox, OrderBook
from seeds.core.store.work_items import WorkItems
from seeds.errors import Fatal, SetupError
from seeds.protocol.bodies import Order
from seeds.settings.table import Settings
from seeds.terminal import say
from seeds.wording import short

_TAKEN_UP_WITHIN = 10
_ON_THE_LOG_WITHIN = 3
_DECIDED_WITHIN = 10
_LOOK_EVERY = 0.01
APART = 0.001
_FIRST_FORMAT_WITH_ORDERS = 2
_MAX_INPUT = 16 << 20
_HEADER = re.compile(r"((job|result|agent)[ _]?)?(ids?)?|anp2_\w+", re.IGNORECASE)


@frozen
class Receipt:
    is_on_the_log: bool
    warnings: list[str]
    is_heard: bool = True
    """False if no TaskRequester is running here and the order could not be put on the log."""


def give(
    settings: Settings, verb: Verb, ids: Sequence[str] = (), tasks: int = 0, reason: str = ""
) -> Receipt:
    folder = StateFolder(settings.state_dir)
    folder.create()
    statuses = running(folder)
    mirrors = running_mirrors(settings, statuses)
    if not mirrors:
        check_stopped(settings)
    status = next(filter(None, statuses.values()), None)
    issues_here = folder.lock_holder(Service.REQUESTER) in statuses
    now = time.time() - (status["relay"]["clock_skew"] if status else 0)
    if not issues_here and has_key(settings, Service.REQUESTER):
        from seeds.cli import offline  # It imports the HTTP client, which is slow.

        now = offline.relay_time(settings) or now

    # The order is dated after all that are known here, whatever the clocks say.
    at = max(now, standing(known_orders(folder)).latest + APART)
    orders = split(Order("", at, verb, ids, tasks, reason))
    files = [Inbox(folder).leave_order(order) for order in orders]

    for mirror in mirrors:
        if not _wait(mirror, _count_of(orders, None), _TAKEN_UP_WITHIN):
            raise Fatal("the order is saved, but the service has not taken it up; restart it")
    is_ready = bool(status and status["ready"])
    if ids and is_ready:  # The next command should show what the order has done to them.
        _wait(mirrors[0], _undecided, _TAKEN_UP_WITHIN, at_most=_DECIDED_WITHIN)
    if not issues_here:
        receipt = _send(settings, orders, now, mirrors)
        # Without a mirror the folder belongs to no relay yet, and must not take orders to another.
        if receipt.is_on_the_log and not any(folder.has(folder.mirror_file([s])) for s in Service):
            for name in files:
                Inbox(folder).remove(name)
        return receipt
    patience = _ON_THE_LOG_WITHIN if is_ready else 0
    if _wait(mirrors[0], _count_of(orders, None, False), patience):
        return Receipt(True, [])
    return Receipt(False, ["It holds here now, and goes on the log when the relay takes it."])


def split(whole: Order) -> list[Order]:
    """Split an order into as many as it takes for each to fit in one event, each with a new id."""
    starts = range(0, max(len(whole.ids), 1), AGENTS_PER_ORDER)
    return [evolve(whole, id=_new_id(), ids=[*whole.ids[n : n + AGENTS_PER_ORDER]]) for n in starts]


def _new_id() -> str:
    """Return an id that sorts after this host's earlier ones, since ids break a tie of dates."""
    return f"{time.time_ns():016x}{os.urandom(4).hex()}"


def _send(settings: Settings, orders: Sequence[Order], now: float, mirrors: list[Path]) -> Receipt:
    """Publish the orders from this command, because no TaskRequester is running here.

    `now` is the relay's time. A missing or untrusted key, or a relay that fails, raises nothing:
    the receipt says why the orders are not on the log. `mirrors` holds the path of the Verifier's
    mirror, if a Verifier is running here.
    """
    absent = f"No requester is running in {settings.state_dir}."
    try:
        key = read_key(key_path(settings, Service.REQUESTER))
    except SetupError as error:
        why = str(error)
    else:
        from seeds.cli import offline

        if not all(key.id in _issuers(mirror) for mirror in mirrors):
            why = f"the requester's key here, {short(key.id)}, is no issuer of this Verifier's"
        elif not (why := offline.send_orders(settings, key, orders, now)):
            return Receipt(True, [absent])
    unsent = f"It is not on the log ({why}), so no other host knows of it."
    return Receipt(False, [f"{absent} This holds when one starts there.", unsent], is_heard=False)


def _issuers(mirror: Path) -> frozenset[str]:
    with closing(Database(mirror)) as db:
        return run[0].present_issuers if (run := last_run(db)) else frozenset()


def known_orders(folder: StateFolder) -> list[Order]:
    """Return the orders in the folder. A damaged mirror is skipped, so that a pause still works."""
    known = list(Inbox(folder).orders().values())
    for service in Service:
        with suppress(Fatal), closing(Database(folder.mirror_file([service]))) as db:
            if db.format >= _FIRST_FORMAT_WITH_ORDERS and (run := last_run(db)):
                known += OrderBook(db).in_force(run[0])
    return known


def _count_of(orders: Sequence[Order], *states: bool | None) -> Callable[[Database], int]:
    """Return a function that counts how many of `orders` a mirror has in one of `states`.

    A state is what `OrderBook.is_on_the_log` returns: None if the mirror lacks the order, False if
    the order is not yet on the log, and True if it is.
    """
    return lambda db: sum(OrderBook(db).is_on_the_log(order.id) in states for order in orders)


def _undecided(db: Database) -> int:
    return WorkItems(db, Tallies(db)).undecided()


def _wait(
    mirror: Path, left: Callable[[Database], int], patience: float, at_most: float = math.inf
) -> bool:
    """Wait until `left` returns 0 for the mirror, and return False if we gave up first.

    Give up if the count has not fallen for `patience` seconds, or after `at_most` in all.
    """
    started = moved = time.monotonic()
    with closing(Database(mirror)) as db:
        least = count = left(db)
        while count:
            now = time.monotonic()
            if count < least:
                least, moved = count, now
            if now >= min(moved + patience, started + at_most):
                return False
            time.sleep(_LOOK_EVERY + (now - started) / 50)  # A busy service is asked less often.
            count = left(db)
    return True


def pasted_column() -> dict[int, str]:
    """Read a spreadsheet's column from standard input, and map line numbers to filled cells.

    A heading such as `id` or `result_id` is left out, and the quotes around a cell are removed.
    Raise `SetupError` if the input is closed or too large.
    """
    if sys.stdin is None:
        raise SetupError("standard input is closed")
    text = click.open_file("-", encoding="utf-8", errors="replace").read(_MAX_INPUT + 1)
    if len(text) > _MAX_INPUT:
        raise SetupError(f"standard input is larger than {_MAX_INPUT >> 20} MiB")
    lines = map(str.strip, re.split(r"\r\n?|\n", text.replace("\ufeff", "")))
    cells = [(n, re.sub(r'^"(.*)"$', r"\1", line)) for n, line in enumerate(lines, 1) if line]
    return dict(cells[1:] if cells and _HEADER.fullmatch(cells[0][1]) else cells)


def confirm(line: str, receipt: Receipt) -> None:
    line = line if receipt.is_heard else "The order is saved, but no requester has it."
    say(f"{line} The order is on the log." if receipt.is_on_the_log else line)
    for warning in receipt.warnings:
        say(warning, "yellow")


@click.command()
@options.with_settings()
def pause(settings: Settings) -> None:
    """Stop issuing tasks. Verdicts go on."""

    confirm("Issuance is paused. Verdicts go on.", give(settings, Verb.PAUSE))


@click.command()
@options.with_settings()
def resume(settings: Settings) -> None:
    """Issue tasks again."""

    confirm("Issuance is on.", give(settings, Verb.RESUME))
