"""Defines `rotate`, which replaces a key.

`core.domain.rotation` explains what goes on the log. The steps are ordered so that a kill at any
point loses nothing, and the same command finishes the job. The new key is saved first, in a file of
its own. It then publishes the orders by which it takes over. They count for nothing until the last
of them, which retires the old key, is on the log. Only then is the key file replaced.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

import click
import trio
from attrs import evolve, frozen

from seeds.app.identity import has_key, identify, key_path, outbox_owner, policy_of
from seeds.cli import offline, options
from seeds.cli.orders import APART, split
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.orders import KEEP, RETIRE, Orders, Verb, giver, standing
from seeds.core.domain.policy import Policy, Service
from seeds.core.domain.rotation import restating, retirement
from seeds.core.engine.config import adopt
from seeds.core.engine.settlements import Settlements
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder, scratch_folder
from seeds.core.store.key_files import create_key, read_key, replace_key
from seeds.core.store.mirror import Mirror, last_run
from seeds.core.store.order_book import Inbox
from seeds.core.store.outbox import Outbox
from seeds.errors import Fatal, SetupError
from seeds.jobs.file import read_jobs
from seeds.jobs.index import JobIndex
from seeds.jobs.states import Job
from seeds.protocol.bodies import Order, Role
from seeds.protocol.events import Key
from seeds.settings.table import Settings
from seeds.terminal import say


@click.command()
@click.argument("service", type=click.Choice(["requester", "verifier"]))
@click.option("--leaked", is_flag=True, help="Someone else has the old key, and may have used it.")
@options.with_settings()
def rotate(settings: Settings, service: str, leaked: bool) -> None:
    """Replace a key, with the services stopped.

    Payments and orders hold, and nobody is paid again. Whatever the old key signs from now on
    counts for nothing. If the command is cut short, run it again.
    """
    with ExitStack() as stack:
        _replace(stack, settings, Service(service), leaked)
    say("Then start the services.")


@frozen
class Leak:
    """Tells which tasks of a leaked key still count, given that a thief may have written any."""

    _reward: int
    jobs: Mapping[str, Job] | None
    """Holds the jobs file's rows, or None if the file cannot be read."""

    @classmethod
    def under(cls, settings: Settings) -> Self:
        with suppress(SetupError):  # A leaked key must be retired at once, whatever else is wrong.
            return cls(settings.requester.reward, {job.id: job for job in read_jobs(settings)})
        return cls(settings.requester.reward, None)

    def spares(self, task: Settlement, mirror: Mirror) -> bool:
        """Say whether a task of the leaked key still counts as ours.

        A task counts if it has paid, or is a newcomer's task or a listed job at no more than its
        usual reward. Without the jobs file, the rows that the service last loaded stand in. A job
        in neither may be the thief's, so its task stops counting as ours, and any real job is
        offered again.
        """
        request = task.thread.task.body
        job = (JobIndex(mirror.db).job if self.jobs is None else self.jobs.get)(request.job)
        usual = {Origin.BOOTSTRAP: self._reward, Origin.JOB: job.reward if job else -1}
        return task.pays or (request.amount or 0) <= usual.get(task.origin, -1)


def _replace(stack: ExitStack, settings: Settings, service: Service, leaked: bool) -> None:
    """Replace the key, and say what was done. `stack` holds the locks and the copy of the log."""
    folder, key_file = StateFolder(settings.state_dir), key_path(settings, service)
    if not has_key(settings, service):
        raise SetupError(f"there is no key to replace: {key_file} does not exist")
    leak = Leak.under(settings) if leaked and service is Service.REQUESTER else None
    folder.create()
    try:
        for each in (each for each in Service if folder.has(folder.lock_file(each))):
            stack.enter_context(folder.lock(each))
    except SetupError as error:
        raise SetupError(f"{error}. The services must be stopped to change a key") from None
    identity = identify(settings, [service], create=False)
    old, policy = identity.keys[service], policy_of(settings, identity)
    next_file = folder.next_key_file(service)
    new = read_key(next_file) if folder.has(next_file) else None
    if new and service is Service.REQUESTER:  # An unfinished run may have published orders.
        policy = evolve(policy, issuers={*policy.issuers, new.id})
    copy = Path(stack.enter_context(scratch_folder())) / "mirror.db"
    now = _read_the_log(settings, service, policy, copy)
    mirror = stack.enter_context(closing(Mirror.open(copy)))
    policy, _ = last_run(mirror.db) or (policy, None)

    if new is None or new.id == old.id or mirror.orders.successors(new.id):
        with folder.writing():
            next_file.unlink(missing_ok=True)  # It is left from a rotation that was finished.
        new = create_key(next_file)
    successors = mirror.orders.successors(old.id)
    if successors and new.id not in successors and not leaked:
        raise SetupError(
            f"{key_file} holds a key that has been replaced by {min(successors)}. Put that key "
            "in the file; or, if that was not your doing, run this again with --leaked"
        )
    _remove_sent_orders(Inbox(folder), mirror)
    if new.id not in successors:
        orders = [*handover(mirror, policy, service, old, new, now, leak)]
        if failure := offline.send_orders(settings, new, orders, now):
            raise Fatal(f"the key is not replaced yet ({failure}); run this command again")

    is_in_place = replace_key(key_file, next_file)
    _update_state(folder, service, old, new)
    say(f"The {service}'s new id is {new.id}.")
    say(f"The old key, {old.id}, is retired on the log.")
    if is_in_place:
        with folder.writing():
            next_file.unlink()
        say(f"The new key is in {key_file}. Back it up, and copy it to any standby.")
    else:
        say(f"{key_file} is managed elsewhere, so it is not changed.", "yellow")
        say(f"The new key is in {next_file}. Put its contents in the place of the old key,")
        say("such as in the Secret, and then delete that file. It is the only copy so far.")
    if leak:
        _show_leak(leak, standing(mirror.orders.in_force(policy)), bool(successors - {new.id}))


def _read_the_log(settings: Settings, service: Service, policy: Policy, copy: Path) -> float:
    """Make an up-to-date mirror in the file `copy`, and return the relay's time.

    Raise `Fatal` if the log cannot be read from the relay.
    """
    folder = StateFolder(settings.state_dir)
    for stored in filter(folder.has, map(folder.mirror_file, ([service], list(Service)))):
        with closing(Database(stored)) as db:
            db.copy_to(copy)
        break
    with closing(Mirror.open(copy)) as mirror:
        adopt(mirror, policy, [service])
    skew, failure = trio.run(offline.catch_up, settings, [copy])
    if failure:
        raise Fatal(f"nothing has changed, since the log cannot be read: {failure}")
    return time.time() - skew


def _remove_sent_orders(inbox: Inbox, mirror: Mirror) -> None:
    """Remove the files of orders that are on the log, so that the new key does not repeat them."""
    for name, order in inbox.orders().items():
        if mirror.orders.is_on_the_log(order.id):
            inbox.remove(name)


def handover(
    mirror: Mirror,
    policy: Policy,
    service: Service,
    old: Key,
    new: Key,
    now: float,
    leak: Leak | None,
) -> Iterator[Order]:
    """Yield the orders by which the new key takes over, in the sequence to publish them.

    They list the old keys' events that still count, restate the orders in force, and last retire
    `old`. `leak` is None unless the requester's key has leaked, and then only the tasks that it
    spares still count.
    """
    book = mirror.orders
    of_service = policy.verifiers if service is Service.VERIFIER else policy.issuers
    ids = [
        event_id
        for key in sorted({old.id} | (policy.retired & of_service))
        for event_id in _events_that_count(mirror, policy, service, key, leak)
    ]
    if ids:
        yield from split(Order("", 0, KEEP[service], ids))
    in_force = book.in_force(policy)
    if service is Service.REQUESTER:
        rest = standing(book.in_force(evolve(policy, retired={*policy.retired, old.id})))
        for order in restating(rest, standing(in_force)):
            yield from split(evolve(order, at=max(now, rest.latest + APART)))
    for order in in_force:
        if order.verb in (RETIRE[service], Verb.FOLLOW) and giver(order) is service:
            yield order
    yield retirement(service, old, new.id)


def _events_that_count(
    mirror: Mirror, policy: Policy, service: Service, key: str, leak: Leak | None
) -> list[str]:
    roles = [Role.REQUEST] if service is Service.REQUESTER else [Role.PASSED, Role.FAILED]
    ids = [event_id for role in roles for event_id in mirror.events.ids_by(key, role)]
    if key in policy.retired:
        ids = [event_id for event_id in ids if mirror.orders.keeps(event_id, policy)]
    if leak is None:
        return ids
    # A retired key's tasks are doubted too, since the thief may have retired a key of its own.
    tasks = (Settlements(mirror).settlement(task_id, policy) for task_id in ids)
    return [task.id for task in tasks if task and leak.spares(task, mirror)]


def _update_state(folder: StateFolder, service: Service, old: Key, new: Key) -> None:
    """Record the new key in the outbox and mirrors, so that commands use it before a restart."""
    if outbox_owner(file := folder.outbox_file(service)) == old.id:
        Outbox(file, new.id, [old.id]).close()
    for file in filter(folder.has, (folder.mirror_file([each]) for each in Service)):
        with closing(Mirror.open(file)) as mirror:
            policy, services = last_run(mirror.db) or (None, ())
            if policy and old.id in policy.issuers:
                requester = new.id if policy.requester == old.id else policy.requester
                issuers = {*policy.issuers, new.id}
                adopt(mirror, evolve(policy, issuers=issuers, requester=requester), services)
            elif policy and old.id == policy.verifier:
                adopt(mirror, evolve(policy, verifier=new.id), services)


def _show_leak(leak: Leak, orders: Orders, has_rival: bool) -> None:
    """Say what the operator must look into, now that the requester's leaked key is retired."""
    state = "paused" if orders.paused else "on"
    counts = f"{len(orders.ignored):,} ignored and {len(orders.approved):,} approved"
    say(f"Check that these orders are yours: issuance is {state}, with {counts}.")
    if leak.jobs is None:
        say("The jobs file cannot be read, so only the jobs last loaded here are kept.", "yellow")
    if has_rival:
        say("Someone else has also named a replacement for the old key.", "yellow")
        say("If the Verifier runs apart, add the new id to its verifier.issuers.", "yellow")
