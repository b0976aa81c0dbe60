"""The only wiring. Each object is given all that it needs when it is made, and none forms a cycle.

`Reader` always runs, on a standby too. The publishers run only on the leader.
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

import httpx
from attrs import evolve, frozen

from seeds.app.dry_run import DryRunClient, DryRunKey
from seeds.app.identity import identify, policy_of
from seeds.app.node import Node, Reader
from seeds.app.reloader import Reloader
from seeds.checks.installed import require_installed
from seeds.checks.runner import CheckRunner
from seeds.checks.workers import CheckWorkers
from seeds.domain.outcomes import Service
from seeds.domain.policy import Policy
from seeds.domain.snapshot import Snapshot
from seeds.engine.activity import ActivityLog
from seeds.engine.config import LiveConfig
from seeds.engine.ingester import Ingester
from seeds.engine.isolation import FaultIsolation
from seeds.engine.loop import ReconcileLoop
from seeds.engine.orders import OrderReader
from seeds.engine.reconciler import Reconciler
from seeds.engine.retries import RetryBackoff
from seeds.errors import SetupError
from seeds.monitoring.metrics import Metrics
from seeds.protocol import work
from seeds.protocol.keys import Key
from seeds.publishing.orders import OrderPublisher
from seeds.publishing.presence import Presence
from seeds.publishing.publisher import Publisher
from seeds.publishing.scheduler import PublishScheduler
from seeds.publishing.signer import Signer
from seeds.publishing.sources import EventSource
from seeds.relay.client import RelayClient
from seeds.relay.follower import Follower
from seeds.relay.history import History
from seeds.relay.receiver import Receiver
from seeds.relay.timing import Cadence, Clock, Signals
from seeds.requester.decisions import AgentDecisions
from seeds.requester.hinter import Hinter
from seeds.requester.line import Line
from seeds.requester.revocations import Revocations
from seeds.requester.task_inputs import TaskInputPool
from seeds.requester.tasks import Bootstraps, KeepAlives
from seeds.settings import Settings, StandbySettings
from seeds.standby import lease
from seeds.standby.lease import Election, LeaseApi, Term
from seeds.store.contents import Contents
from seeds.store.folder import StateFolder, scratch_folder
from seeds.store.inbox import Inbox
from seeds.store.mirror import Mirror
from seeds.store.outbox import Outbox
from seeds.verifier.decisions import TaskDecisions
from seeds.verifier.verdicts import Verdicts


@frozen
class Environment:
    """What the simulation replaces."""

    transport: httpx.AsyncBaseTransport | None = None
    wall: Callable[[], float] = time.time
    cadence: Cadence = Cadence()
    seed: int | None = None
    lease_api: LeaseApi | None = None
    lease_duration: float = lease.DURATION


def wire_reader(
    mirror: Mirror,
    client: RelayClient,
    settings: Settings,
    policy: Policy,
    services: frozenset[Service],
    metrics: Metrics,
    outboxes: Sequence[Outbox] = (),
    environment: Environment = Environment(),
    *,
    tidies: bool = False,
) -> Reader:
    """The reading half, which commands also use when no service is running."""
    clock, signals, retries, contents = (
        Clock(environment.wall),
        Signals(),
        RetryBackoff(),
        Contents(),
    )
    term = Term(environment.wall, -math.inf if settings.standby.lease else math.inf)
    config = LiveConfig(mirror, services, outboxes, settings, policy)
    is_cold, dry_run = not mirror.db.recall("complete_at"), isinstance(client, DryRunClient)
    activity = ActivityLog(metrics, services, term, is_cold=is_cold, dry_run=dry_run)
    isolation, checks = FaultIsolation(retries, metrics), CheckRunner(mirror, contents, retries)
    deciders = AgentDecisions(mirror, checks, retries), TaskDecisions(mirror, checks, retries)
    reconciler = Reconciler(mirror, *deciders, isolation)
    loop = ReconcileLoop(mirror, reconciler, config, activity, clock, signals)
    ingester = Ingester(mirror, contents, loop, config, activity, clock)
    receiver = Receiver(ingester, loop, mirror.events, clock, metrics)
    history = History(client, receiver, mirror.events, lambda: config.policy)
    follower = Follower(
        client,
        mirror,
        ingester,
        loop,
        history,
        receiver,
        clock,
        signals,
        metrics,
        environment.cadence,
    )
    checker = CheckWorkers(
        *(mirror, contents, loop, config, isolation, retries),
        *(client, receiver, signals.work_available, metrics),
    )
    orders = OrderReader(
        Inbox(StateFolder(settings.state_dir)), mirror.orders, ingester, config, tidies
    )
    return Reader(
        *(mirror, client, clock, signals, retries, term, config, activity),
        *(isolation, ingester, loop, receiver, follower, checker, orders),
    )


@asynccontextmanager
async def open_node(
    load: Callable[[], Settings],
    services: Collection[Service],
    *,
    dry_run: bool = False,
    environment: Environment = Environment(),
) -> AsyncIterator[Node]:
    """`load` gives the settings, now and at each reload.

    A dry run reads the state folder's keys and orders, and writes nothing there.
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
        keys = {s: DryRunKey(key) if dry_run else key for s, key in identity.keys.items()}
        outboxes = {
            s: stack.enter_context(
                closing(Outbox(folder.outbox_file(s), key.id, settings.of(s).former_ids))
            )
            for s, key in keys.items()
        }
        pretended: set[str] = set()
        mirror = stack.enter_context(closing(Mirror.open(folder.mirror_file(services), pretended)))
        relay = (settings.relay, metrics, environment.transport)
        client = DryRunClient(*relay, pretended) if dry_run else RelayClient(*relay)
        stack.push_async_callback(client.aclose)

        issuer = None if dry_run else keys.get(Service.REQUESTER)
        policy = policy_of(settings, identity)
        given = (
            mirror,
            client,
            settings,
            policy,
            services,
            metrics,
            [*outboxes.values()],
            environment,
        )
        reader = wire_reader(*given, tidies=issuer is not None)
        loop, config, signals = reader.loop, reader.config, reader.signals
        inbox = Inbox(StateFolder(settings.state_dir))
        inputs = TaskInputPool(
            loop, config, reader.retries, signals.work_available, metrics, Random(environment.seed)
        )
        order_publisher = election = None
        if issuer:
            order_publisher = OrderPublisher(
                issuer,
                mirror.orders,
                reader.ingester,
                loop,
                client,
                reader.clock,
                signals.work_available,
            )
        if settings.standby.lease and lease_api:
            name = f"{os.uname().nodename}/{'+'.join(sorted(services))}/{secrets.token_hex(4)}"
            election = Election(
                lease_api, name, reader.term, loop, signals, environment.lease_duration
            )
        yield Node(
            reader=reader,
            publishers=_wire_publishers(reader, keys, outboxes, inputs, environment.cadence),
            inputs=inputs if Service.REQUESTER in services else None,
            order_publisher=order_publisher,
            reloader=Reloader(load, identity, config, inbox, mirror.db, loop, metrics),
            election=election,
            metrics=metrics,
            cadence=environment.cadence,
            dry_run=dry_run,
        )


def _wire_publishers(
    reader: Reader,
    keys: Mapping[Service, Key],
    outboxes: Mapping[Service, Outbox],
    inputs: TaskInputPool,
    cadence: Cadence,
) -> dict[Service, Publisher]:
    mirror, loop, retries, config = reader.mirror, reader.loop, reader.retries, reader.config
    isolation = reader.isolation
    sources: Mapping[Service, Sequence[EventSource]] = {
        Service.REQUESTER: [
            Bootstraps(mirror, loop, isolation, inputs, reader.activity),
            Revocations(mirror, loop, isolation),
            KeepAlives(mirror, inputs, retries, isolation),
            Hinter(mirror, loop, isolation, inputs),
        ],
        Service.VERIFIER: [Verdicts(mirror, loop, isolation)],
    }
    clock, bits = reader.clock, min(work.STOCK_BITS, config.settings.relay.max_pow_bits)

    def advise(snapshot: Snapshot, now: float) -> int | None:
        return Line(mirror, snapshot, now).advice()

    publishers = {}
    for service, key in keys.items():
        presence = Presence(
            service, key.id, mirror, config, loop, retries, clock, cadence.beat, advise
        )
        publishers[service] = Publisher(
            service=service,
            signer=Signer(key, clock, bits, outboxes[service].entries),
            outbox=outboxes[service],
            scheduler=PublishScheduler(
                service,
                presence,
                sources[service],
                config,
                loop,
                isolation,
                retries,
                reader.activity,
                clock,
            ),
            client=reader.client,
            ingester=reader.ingester,
            loop=loop,
            receiver=reader.receiver,
            events=mirror.events,
            leadership=reader.term,
            clock=clock,
            signals=reader.signals,
        )
    return publishers


def _unpaced(load: Callable[[], Settings]) -> Settings:
    """A dry run needs no quota, no proof of work and no Lease."""
    settings = load()
    relay = evolve(settings.relay, events_per_minute=10**9, max_pow_bits=0)
    return evolve(settings, relay=relay, standby=StandbySettings())


@asynccontextmanager
async def open_lease(standby: StandbySettings) -> AsyncIterator[LeaseApi]:
    try:
        from seeds.standby.kubernetes import KubernetesLease
    except ImportError:
        raise SetupError("standby.lease needs the extra anp2-seeds[standby]: install it") from None
    async with aclosing(KubernetesLease(standby.lease or "", standby.namespace)) as api:
        yield api
