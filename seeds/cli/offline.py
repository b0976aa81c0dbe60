"""Does for a command what a running service would do, when none is running.

The command reads the log into a throwaway mirror, and sends its own orders. That imports the
HTTP client and both services, which is slow, so a command imports this module only when it must.
"""

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import trio

from seeds.app.identity import has_key, identify, policy_of
from seeds.app.node import Reader
from seeds.app.wiring import wire_reader
from seeds.core.domain import messages
from seeds.core.domain.lanes import Pace
from seeds.core.domain.policy import Service
from seeds.core.following.sweep import require_same_relay
from seeds.core.metrics import Metrics
from seeds.core.publishing.pacer import Pacer
from seeds.core.relay.client import RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import beside
from seeds.core.store.database import Database
from seeds.core.store.events import Landmarks, Need
from seeds.core.store.folder import StateFolder
from seeds.core.store.mirror import Mirror, last_run
from seeds.errors import Fatal
from seeds.protocol.bodies import Order
from seeds.protocol.events import RATE_WINDOW, Cause, Key
from seeds.settings.table import Settings
from seeds.terminal import progress

_FROM_NOTHING = "new-mirror.db"
_PATIENCE = 3

T = TypeVar("T")


def make(settings: Settings, scratch: Path) -> list[Path]:
    """Copy the state folder's mirrors into `scratch`, and return the paths of the copies.

    If the folder has no mirror, make an empty one in `scratch`. A mirror on which no service has
    run counts as none.
    """
    folder, files, covered = StateFolder(settings.state_dir), [], set[Service]()
    for service in Service:
        if service not in covered and folder.has(stored := folder.mirror_file([service])):
            with closing(Database(stored)) as db:
                if run := last_run(db):
                    db.copy_to(scratch / stored.name)
                    files.append(scratch / stored.name)
                    covered |= run[1]
    if not files:
        policy = policy_of(settings, identify(settings, list(Service), create=False))
        files.append(scratch / _FROM_NOTHING)
        with closing(Mirror.open(files[0])) as mirror:
            mirror.adopt(policy, list(Service))
    return files


def update(settings: Settings, files: Sequence[Path]) -> tuple[float, tuple[str, ...]]:
    """Bring the copied mirrors in `files` up to date with the relay.

    Return the seconds by which our clock is ahead of the relay's, and notes for the operator on how
    far to trust the copies.
    """
    folder = StateFolder(settings.state_dir)
    notes = [f"No service is running in {folder.path}."]
    if files[0].name != _FROM_NOTHING:
        notes.append("This goes by the keys and settings of the last run there.")
    elif not has_key(settings, Service.REQUESTER):
        notes.append("It has no requester's key, so payments are missing. Check --config.")
    skew, failure = trio.run(catch_up, settings, files)
    if failure:
        notes.append(f"The relay does not answer ({failure}), so this may be out of date.")
    return skew, tuple(notes)


async def catch_up(settings: Settings, files: Sequence[Path]) -> tuple[float, RelayError | None]:
    """Read the relay's log into the mirrors in `files`.

    Return the seconds by which our clock is ahead of the relay's, and the relay's error, or None if
    there was none. Raise `Fatal` if the relay fails and a mirror has never held the whole log.
    """
    skew, failure = 0.0, None
    async with aclosing(RelayClient(settings.relay, Metrics())) as client:
        for file in files:
            with closing(Mirror.open(file)) as mirror, progress("Reading the log") as tell:
                run = last_run(mirror.db)
                assert run is not None
                reader = wire_reader(mirror, client, settings, *run)
                async with beside(partial(_show_progress, reader, tell)):
                    try:
                        await _follow(reader)
                    except RelayError as error:
                        failure = error
                    await reader.loop.reconcile_deferred()
                if failure and not reader.follower.sweep.complete_at:
                    raise Fatal(f"cannot read the log at {client.url}: {failure}")
                skew = reader.clock.skew
    return skew, failure


async def _follow(reader: Reader) -> None:
    """Read the log to its end, and then fetch the events and run the checks that decisions need."""
    reader.orders.look()
    while not reader.loop.live:  # A change of keys on the log calls for a second sweep.
        await reader.follower.catch_up()
    await reader.follower.fetch_wanted(Need.FOR_A_TASK)
    await reader.checker.check_built_in()


async def _show_progress(reader: Reader, tell: Callable[[int, int], None]) -> None:
    """Report progress, counting a step for each event read and each agent or task then decided."""
    most = 0
    while True:
        await trio.sleep(1)
        left, read = reader.mirror.items.undecided(), reader.mirror.events.total()
        most, is_deciding = max(most, left), left < most
        tell(read + most - left, (read if is_deciding else reader.follower.relay_events) + most)


def relay_time(settings: Settings) -> float | None:
    """Return the relay's time, rounded up to the end of its second, with which to date an order.

    The rounding makes the new order later than any given so far. Return None if the relay does not
    answer soon.
    """
    health = _ask(settings, RelayClient.health)
    return health.time + 0.999 if health else None


def confirm_relay(settings: Settings, known: Landmarks) -> bool:
    """Return True if the relay is the one that `known` describes, or False if none answers.

    Raise an error if a different relay answers.
    """

    async def confirm(client: RelayClient) -> bool:
        await require_same_relay(known, client)
        return True

    return bool(_ask(settings, confirm))


def _ask(settings: Settings, question: Callable[[RelayClient], Awaitable[T]]) -> T | None:
    """Return the result of `question(client)`, or None if the relay fails or is too slow."""

    async def ask() -> T | None:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            with trio.move_on_after(_PATIENCE), suppress(RelayError):
                return await question(client)
        return None

    with ThreadPoolExecutor(1) as thread:  # `doctor` and `probe` call this from inside trio.
        return thread.submit(trio.run, ask).result()


def send_orders(settings: Settings, key: Key, orders: Sequence[Order], now: float) -> str:
    """Publish the orders in turn, within the relay's rate limit for `key`.

    Return a description of the first failure, or an empty string if every order was published. No
    order is sent after a failure. `now` is the relay's time at the call, from which the events are
    dated.
    """

    async def send() -> str:
        pacer, limit, started = Pacer(), settings.relay.events_per_minute, trio.current_time()
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            for order in orders:
                await trio.sleep_until(pacer.opens_at(Pace.SLACK, limit, trio.current_time()))
                signed_at = trio.current_time()
                event = key.sign(messages.order(order), int(now + signed_at - started))
                while error := await pacer.send(client, event):
                    # If others have used up the quota, wait out one window of it.
                    has_waited = trio.current_time() > signed_at + RATE_WINDOW
                    if error.cause is not Cause.RATE_LIMITED or has_waited:
                        return error.found
                    await trio.sleep(_PATIENCE)
        return ""

    return trio.run(send)
