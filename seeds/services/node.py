"""One process's services, wired together: one follower and mirror, and a publisher for each key."""

import tempfile
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from random import Random
from typing import IO

import httpx
import trio
from attrs import evolve, frozen

from seeds.economy.outcomes import Service
from seeds.monitoring.logs import log
from seeds.monitoring.metrics import Metrics
from seeds.monitoring.status import RelayStatus, ServiceStatus, Status
from seeds.protocol.bodies import KINDS_READ
from seeds.protocol.keys import Key
from seeds.relay.client import RelayClient
from seeds.relay.follower import Follower
from seeds.relay.publisher import Link
from seeds.relay.timing import Cadence, Clock, Signal
from seeds.services import heartbeat, report
from seeds.services.catalogue import Catalogue, plugins_among
from seeds.services.duty import Duty, Workplace
from seeds.services.identity import former_ids, identify
from seeds.services.inquiry import Inquiry
from seeds.services.intake import Intake
from seeds.services.rehearsal import RehearsalClient, RehearsalKey
from seeds.services.requester import Requester
from seeds.services.reviewer import Reviewer
from seeds.services.verifier import Verifier
from seeds.settings import Settings
from seeds.store.folder import Occupant, StateFolder
from seeds.store.mirror import VERSION, Mirror
from seeds.store.outbox import Outbox

_CHECKED_BEFORE_START_BYTES = 64 << 20
_DUTIES: Mapping[Service, Callable[[Key, Outbox, Workplace], Duty]] = {
    Service.REQUESTER: Requester,
    Service.VERIFIER: Verifier,
}


@frozen
class Surroundings:
    """What the simulation replaces."""

    transport: httpx.AsyncBaseTransport | None = None
    wall: Callable[[], float] = time.time
    cadence: Cadence = Cadence()
    seed: int | None = None


def follow(
    mirror: Mirror, client: RelayClient, metrics: Metrics, around: Surroundings
) -> tuple[Reviewer, Intake, Link]:
    """The reading half, which operators' commands also use when no service is running."""
    clock, changed = Clock(around.wall), Signal()
    reviewer = Reviewer(Inquiry(mirror), metrics)
    intake = Intake(reviewer, clock, changed, metrics)
    follower = Follower(client, mirror, intake, clock, metrics, around.cadence)
    return reviewer, intake, Link(client, follower, intake, changed, clock, metrics)


class Node:
    def __init__(
        self,
        settings: Settings,
        mirror: Mirror,
        client: RelayClient,
        metrics: Metrics,
        around: Surroundings,
    ) -> None:
        self.settings = settings
        self.mirror = mirror
        self.metrics = metrics
        self.dry_run = isinstance(client, RehearsalClient)
        self.reviewer, self.intake, self.link = follow(mirror, client, metrics, around)
        self.inquiry = self.reviewer.inquiry
        self.catalogue = Catalogue(self.reviewer, self.link, Random(around.seed))
        self.workplace = Workplace(
            settings, self.reviewer, self.catalogue, self.link, around.cadence
        )
        self.duties: dict[Service, Duty] = {}
        self.locks: list[IO[str]] = []
        self._folder = StateFolder(settings.state_dir)
        self._cadence = around.cadence
        self.inquiry.unconfirmed = lambda: [
            entry.purpose for duty in self.duties.values() for entry in duty.outbox.entries.values()
        ]
        metrics.report(self.status)

    def add(self, duty: Duty) -> None:
        self.duties[duty.service] = duty
        self.intake.watchers[duty.key.id] = duty.saw_own
        self.intake.on_resume.append(duty.resumed)

    def sign_in(self, listen: str) -> None:
        """Tell operators' commands where this process is."""
        for lock in self.locks:
            self._folder.sign_in(lock, Occupant(listen, self.mirror.db.path.name))

    async def run(self) -> None:
        self._read_controls()
        async with trio.open_nursery() as nursery:
            if self.mirror.db.path.stat().st_size < _CHECKED_BEFORE_START_BYTES:
                self.mirror.db.check_integrity()
            else:
                nursery.start_soon(self._check_integrity_aside)
            nursery.start_soon(self.link.follower.run)
            nursery.start_soon(self.intake.run_timers)
            nursery.start_soon(self.catalogue.run)
            for duty in self.duties.values():
                nursery.start_soon(duty.publisher.run)
            if url := self.settings.relay.heartbeat_url:
                watched = (url, self.link.client, self.mirror.db, self.metrics)
                nursery.start_soon(heartbeat.watch, *watched, self._cadence.heartbeat)
            while Service.REQUESTER in self.duties:
                await trio.sleep(self._cadence.controls)
                self._read_controls()

    def problems(self) -> list[str]:
        """Why the process is not ready."""
        if failure := self.link.follower.failure:
            return [f"waiting for the relay: {failure.cause}"]
        if not self.intake.live:
            return ["catching up with the relay"]
        return list(filter(None, (duty.publisher.problem() for duty in self.duties.values())))

    def status(self) -> Status:
        now, follower, problems = self.link.clock.now(), self.link.follower, self.problems()
        return Status(
            version=VERSION,
            dry_run=self.dry_run,
            ready=not problems,
            problems=problems,
            relay=RelayStatus(
                url=self.link.client.url,
                stream_connected=follower.stream.connection is not None,
                last_sweep=follower.sweep.complete_at,
                mirror_events=sum(map(self.mirror.log.count, KINDS_READ)),
                missing_events=follower.sweep.missing,
                clock_skew=round(self.link.clock.skew, 1),
            ),
            services={
                service.value: ServiceStatus(
                    id=duty.key.id,
                    reasons=report.reasons(self.inquiry, service, now),
                    oldest_waiting=report.oldest_waiting(self.inquiry, service, now),
                    outbox=len(duty.outbox.entries),
                    quota_used=duty.publisher.pacer.used(now),
                    quota_limit=duty.publisher.pacer.limit,
                    pow_bits=duty.publisher.bits,
                    duplicate_instance=duty.has_duplicate,
                )
                for service, duty in self.duties.items()
            },
            credit=report.credit(self.inquiry, now),
            issuance=report.issuance(self.inquiry, now),
        )

    async def _check_integrity_aside(self) -> None:
        await trio.to_thread.run_sync(self.mirror.db.check_integrity, abandon_on_cancel=True)

    def _read_controls(self) -> None:
        inquiry = self.inquiry
        paused = self._folder.is_paused()
        if paused != inquiry.paused:
            inquiry.paused = paused
            log.warning("issuance is paused" if paused else "issuance has resumed")
            self.intake.wake()
        if not self.intake.live:
            return
        before, inquiry.reissues = inquiry.reissues, self._folder.reissues()
        for agent, tasks_then in inquiry.reissues.items():
            if before.get(agent) != tasks_then:
                self.reviewer.review_case(Service.REQUESTER, agent, self.link.clock.now())
                self.intake.wake()
            elif len(self.mirror.books.bootstraps(agent)) > tasks_then and not self.dry_run:
                self._folder.clear_reissue(agent, tasks_then)


@asynccontextmanager
async def open_node(
    settings: Settings,
    services: Collection[Service],
    *,
    dry_run: bool = False,
    around: Surroundings = Surroundings(),
) -> AsyncIterator[Node]:
    """A dry run reads the state folder's keys and controls, and writes nothing there."""
    plugins_among(settings.capabilities)
    folder, metrics = StateFolder(settings.state_dir), Metrics()
    async with AsyncExitStack() as stack:
        locks = []
        if dry_run:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="anp2-seeds-"))
            folder = StateFolder(Path(scratch))
            unpaced = evolve(settings.relay, events_per_minute=10**9, max_pow_bits=0)
            settings = evolve(settings, relay=unpaced)
        else:
            folder.create()
            locks = [stack.enter_context(folder.occupy(service)) for service in sorted(services)]
        keys, policy = identify(settings, services, create=not dry_run)
        outboxes = {
            service: stack.enter_context(
                closing(Outbox(folder.outbox_file(service), key.id, former_ids(settings, service)))
            )
            for service, key in keys.items()
        }
        mirror = Mirror.open(folder.mirror_file(services), policy, services)
        stack.callback(mirror.close)
        client = (RehearsalClient if dry_run else RelayClient)(
            settings.relay, metrics, around.transport
        )
        stack.push_async_callback(client.aclose)
        if isinstance(client, RehearsalClient):
            client.rehearsed = mirror.log.rehearsed

        node = Node(settings, mirror, client, metrics, around)
        node.locks = locks
        for service, key in keys.items():
            signer = RehearsalKey(key) if dry_run else key
            node.add(_DUTIES[service](signer, outboxes[service], node.workplace))
        yield node
