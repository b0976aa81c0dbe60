"""Builds one process from its parts, and plugs the features into the core, for `node.py` to run.

The `Reader` always runs, on a standby too. The publishers run only on the leader. A dry run is the
real service on a throwaway mirror, with a client that sends nothing.
"""

import math
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import httpx
import trio
from attrs import evolve, frozen

from seeds.app import lease
from seeds.app.identity import identify, policy_of, retired_owners
from seeds.app.lease import Election, LeaseApi, Term
from seeds.app.node import Node, Reader
from seeds.app.reloader import Reloader
from seeds.app.statistics import StatisticsCounter
from seeds.capabilities.plugins import require_installed
from seeds.core.checks.runner import CheckRunner
from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.messages import Demand
from seeds.core.domain.policy import Policy, Service
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.reconciler import Reconciler
from seeds.core.engine.retries import FaultIsolation, RetryBackoff
from seeds.core.metrics import Metrics
from seeds.core.publishing.gate import Gate
from seeds.core.publishing.order_sender import OrderSender
from seeds.core.publishing.pacer import PublishBackoff
from seeds.core.publishing.presence import Presence
from seeds.core.publishing.publisher import Publisher
from seeds.core.publishing.signer import Signer
from seeds.core.publishing.sources import EventSource, Scheduler
from seeds.core.relay.client import RelayClient
from seeds.core.relay.timing import Cadence, Clock, Signals
from seeds.core.store.checks import Contents
from seeds.core.store.events import keep_address
from seeds.core.store.folder import StateFolder, scratch_folder
from seeds.core.store.mirror import Mirror
from seeds.core.store.order_book import Inbox
from seeds.core.store.outbox import Outbox
from seeds.errors import SetupError
from seeds.jobs.index import JobIndex
from seeds.jobs.indexer import JobIndexer
from seeds.jobs.loader import JobsLoader
from seeds.jobs.offers import JobOffers
from seeds.protocol.events import Event, Key
from seeds.requester.decisions import AgentDecisions
from seeds.requester.hinter import Hinter
from seeds.requester.line import Line
from seeds.requester.task_inputs import TaskInputPool
from seeds.requester.tasks import Bootstraps, KeepAlives, Revocations
from seeds.settings.table import Settings, StandbySettings
from seeds.verifier.decisions import TaskDecisions
from seeds.verifier.verdicts import Verdicts


@frozen
class Environment:
    """Holds the parts of the outside world that the simulation replaces."""

    transport: httpx.AsyncBaseTransport | None = None
    wall: Callable[[], float] = time.time
    cadence: Cadence = Cadence()
    seed: int | None = None
    lease_api: LeaseApi | None = None
    lease_duration: float = lease.DURATION


class DryRunClient(RelayClient):
    """Stands in for the relay's client in a dry run, and only pretends to publish.

    The publisher still adds each event to the mirror, so the run shows what would follow from it.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.pretended: set[str] = set()

    async def publish(self, event: Event) -> None:
        self.pretended.add(event.id)
        await trio.lowlevel.checkpoint()


def wire_reader(
    mirror: Mirror,
    client: RelayClient,
    settings: Settings,
    policy: Policy,
    services: frozenset[Service],
    outboxes: Sequence[Outbox] = (),
    environment: Environment = Environment(),
) -> Reader:
    """Build the parts that read the log. Commands use them too, when no service is running."""
    clock, signals, metrics = Clock(environment.wall), Signals(), client.metrics
    retries, contents = RetryBackoff(), Contents()
    term = Term(environment.wall, -math.inf if settings.standby.lease else math.inf)
    keep_address(mirror.db)
    config = LiveConfig(mirror, services, outboxes, settings, policy)
    is_cold, dry_run = not mirror.db.recall("complete_at"), isinstance(client, DryRunClient)
    activity = ActivityLog(metrics, services, term, is_cold, dry_run)
    isolation, checks = FaultIsolation(retries, metrics), CheckRunner(mirror, contents, retries)
    deciders = AgentDecisions(mirror, checks, retries), TaskDecisions(mirror, checks, retries)
    reconciler = Reconciler(mirror, *deciders, JobIndexer(mirror, checks), isolation)
    loop = ReconcileLoop(mirror, reconciler, config, activity, clock, signals)
    ingester = Ingester(mirror, contents, loop, config, activity, clock)
    return Reader(
        *(mirror, contents, client, metrics, environment.cadence, clock, signals),
        *(retries, isolation, config, activity, loop, ingester, term),
    )


@asynccontextmanager
async def open_node(
    load: Callable[[], Settings],
    services: Collection[Service],
    *,
    dry_run: bool = False,
    environment: Environment = Environment(),
) -> AsyncIterator[Node]:
    """Open the state folder and build a node. `load` gives the settings, now and at each reload.

    A dry run reads the state folder's keys and orders, and writes nothing there.

    A real run creates the folder and any keys that it lacks, and holds each service's lock until
    the node is closed.
    """
    load = partial(_unpaced, load) if dry_run else load
    settings, services = load(), frozenset(services)
    require_installed(settings.capabilities)
    folder, metrics = StateFolder(settings.state_dir), Metrics()
    async with AsyncExitStack() as stack:
        lease_api = environment.lease_api
        if settings.standby.lease and lease_api is None:
            lease_api = await stack.enter_async_context(open_lease(settings.standby))
        if dry_run:
            folder = StateFolder(Path(stack.enter_context(scratch_folder())))
        else:
            folder.create()
            for service in sorted(services):
                stack.enter_context(folder.lock(service))
        identity = identify(settings, sorted(services), create=not dry_run)
        relay = settings.relay, metrics, environment.transport
        client = DryRunClient(*relay) if dry_run else RelayClient(*relay)
        stack.push_async_callback(client.aclose)
        outboxes = {}
        for service, key in identity.keys.items():
            file, former = folder.outbox_file(service), {*settings.of(service).former_ids}
            former |= await retired_owners(file, key.id, former, client)
            outboxes[service] = stack.enter_context(closing(Outbox(file, key.id, former)))
        pretended = client.pretended if isinstance(client, DryRunClient) else ()
        mirror = stack.enter_context(closing(Mirror.open(folder.mirror_file(services), pretended)))

        policy, boxes = policy_of(settings, identity), [*outboxes.values()]
        reader = wire_reader(mirror, client, settings, policy, services, boxes, environment)
        loop, inbox = reader.loop, Inbox(StateFolder(settings.state_dir))
        inputs, jobs = TaskInputPool(reader, Random(environment.seed)), JobsLoader(mirror.db)
        publishers = _wire_publishers(reader, identity.keys, outboxes, inputs, jobs)
        election = None
        if settings.standby.lease and lease_api:
            name = f"{os.uname().nodename}/{'+'.join(sorted(services))}/{secrets.token_hex(4)}"
            duration = environment.lease_duration
            election = Election(lease_api, name, reader.term, loop, reader.signals, duration)
        yield Node(
            reader=reader,
            publishers=publishers,
            inputs=inputs if Service.REQUESTER in services else None,
            order_senders=[] if dry_run else [OrderSender(reader, p) for p in publishers.values()],
            reloader=Reloader(load, identity, reader, jobs, inbox),
            election=election,
            statistics=StatisticsCounter(reader.read_view),
        )


def _wire_publishers(
    reader: Reader,
    keys: Mapping[Service, Key],
    outboxes: Mapping[Service, Outbox],
    inputs: TaskInputPool,
    jobs: JobsLoader,
) -> dict[Service, Publisher]:
    mirror, ids = reader.mirror, {service: key.id for service, key in keys.items()}
    gate = Gate(ids, mirror, reader.config, reader.loop, reader.ingester)
    sources: Mapping[Service, Sequence[EventSource]] = {
        Service.REQUESTER: [
            Bootstraps(reader, inputs),
            Revocations(reader),
            KeepAlives(reader, inputs),
            Hinter(reader, inputs),
            JobOffers(reader, jobs, inputs),
        ],
        Service.VERIFIER: [Verdicts(reader)],
    }

    def advise(snapshot: Snapshot, now: float) -> int | None:
        return Line(mirror, snapshot, now).advice()

    def demand() -> Demand | None:
        if mirror.db.recall("jobs_file_error"):
            return []
        return JobIndex(mirror.db).demand() if jobs.is_current else None

    publishers = {}
    for service, key in keys.items():
        presence, outbox = Presence(reader, service, key.id, advise, demand), outboxes[service]
        signer, backoff = Signer(key, reader, outbox.entries), PublishBackoff(gate.problem)
        scheduler = Scheduler(reader, [presence, *sources[service]])
        publishers[service] = Publisher(
            reader, service, signer, outbox, scheduler, presence.note_beat, gate, backoff
        )
    return publishers


def _unpaced(load: Callable[[], Settings]) -> Settings:
    """Load the settings for a dry run, which needs no quota, no proof of work and no Lease."""
    settings = load()
    relay = evolve(settings.relay, events_per_minute=10**9, max_pow_bits=0)
    return evolve(settings, relay=relay, standby=StandbySettings())


@asynccontextmanager
async def open_lease(standby: StandbySettings) -> AsyncIterator[LeaseApi]:
    try:
        from seeds.app.kubernetes import KubernetesLease
    except ImportError:
        raise SetupError("standby.lease needs the extra anp2-seeds[standby]: install it") from None
    async with aclosing(KubernetesLease(standby.lease or "", standby.namespace)) as api:
        yield api
