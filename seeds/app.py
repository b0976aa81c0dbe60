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

from seeds.economy.outcomes import Service
from seeds.economy.policy import Policy
from seeds.errors import SetupError
from seeds.monitoring.metrics import Metrics
from seeds.node import Node, Reader
from seeds.plugins.installed import require_installed
from seeds.protocol import work
from seeds.protocol.keys import Key
from seeds.relay.client import RelayClient
from seeds.relay.follower import Follower
from seeds.relay.publisher import Publisher
from seeds.relay.receiver import Receiver
from seeds.relay.signer import Signer
from seeds.relay.timing import Cadence, Clock, Signals
from seeds.services import lease
from seeds.services.agenda import Agenda, Work
from seeds.services.catalogue import Catalogue
from seeds.services.checker import Checker
from seeds.services.controls import Controls
from seeds.services.courier import Courier, OrderReader
from seeds.services.dry_run import DryRunClient, DryRunKey
from seeds.services.hinter import Hinter
from seeds.services.holds import Holds
from seeds.services.identity import identify, policy_of
from seeds.services.intake import Intake
from seeds.services.lease import Election, LeaseApi, Term
from seeds.services.presence import Presence
from seeds.services.reconciler import Reconciler
from seeds.services.reloader import Reloader
from seeds.services.requester import Bootstraps, KeepAlives
from seeds.services.story import Story
from seeds.services.verifier import Verdicts
from seeds.settings import Settings, StandbySettings
from seeds.store.contents import Contents
from seeds.store.folder import StateFolder, scratch_folder
from seeds.store.inbox import Inbox
from seeds.store.mirror import Mirror
from seeds.store.outbox import Outbox


@frozen
class Surroundings:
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
    around: Surroundings = Surroundings(),
    *,
    tidies: bool = False,
) -> Reader:
    """The reading half, which commands also use when no service is running."""
    clock, signals, holds, contents = Clock(around.wall), Signals(), Holds(), Contents()
    term = Term(around.wall, -math.inf if settings.standby.lease else math.inf)
    controls = Controls(mirror, services, outboxes, settings, policy)
    is_cold, dry_run = not mirror.db.recall("complete_at"), isinstance(client, DryRunClient)
    story = Story(metrics, services, term, is_cold=is_cold, dry_run=dry_run)
    reconciler = Reconciler(mirror, contents, holds)
    intake = Intake(mirror, contents, reconciler, controls, story, clock, signals)
    receiver = Receiver(intake, mirror.events, clock, metrics)
    follower = Follower(client, mirror, intake, receiver, clock, signals, metrics, around.cadence)
    checker = Checker(mirror, contents, intake, holds, client, receiver, signals.chores, metrics)
    orders = OrderReader(Inbox(StateFolder(settings.state_dir)), mirror.orders, intake, tidies)
    return Reader(
        *(mirror, client, clock, signals, holds, term, controls, story),
        *(intake, receiver, follower, checker, orders),
    )


@asynccontextmanager
async def open_node(
    load: Callable[[], Settings],
    services: Collection[Service],
    *,
    dry_run: bool = False,
    around: Surroundings = Surroundings(),
) -> AsyncIterator[Node]:
    """`load` gives the settings, now and at each reload.

    A dry run reads the state folder's keys and orders, and writes nothing there.
    """
    load = partial(_unpaced, load) if dry_run else load
    settings, services = load(), frozenset(services)
    require_installed(settings.capabilities)
    folder, metrics = StateFolder(settings.state_dir), Metrics()
    async with AsyncExitStack() as stack:
        lease_api = around.lease_api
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
        relay = (settings.relay, metrics, around.transport)
        client = DryRunClient(*relay, pretended) if dry_run else RelayClient(*relay)
        stack.push_async_callback(client.aclose)

        issuer = None if dry_run else keys.get(Service.REQUESTER)
        policy = policy_of(settings, identity)
        given = (mirror, client, settings, policy, services, metrics, [*outboxes.values()], around)
        reader = wire_reader(*given, tidies=issuer is not None)
        intake, signals = reader.intake, reader.signals
        inbox = Inbox(StateFolder(settings.state_dir))
        catalogue = Catalogue(intake, reader.holds, signals.chores, metrics, Random(around.seed))
        courier = election = None
        if issuer:
            courier = Courier(issuer, mirror.orders, intake, client, reader.clock, signals.chores)
        if settings.standby.lease and lease_api:
            name = f"{os.uname().nodename}/{'+'.join(sorted(services))}/{secrets.token_hex(4)}"
            election = Election(
                lease_api, name, reader.term, intake, signals, around.lease_duration
            )
        yield Node(
            reader=reader,
            publishers=_wire_publishers(reader, keys, outboxes, catalogue, around.cadence),
            catalogue=catalogue if Service.REQUESTER in services else None,
            courier=courier,
            reloader=Reloader(load, identity, reader.controls, inbox, mirror.db, intake, metrics),
            election=election,
            metrics=metrics,
            cadence=around.cadence,
            dry_run=dry_run,
        )


def _wire_publishers(
    reader: Reader,
    keys: Mapping[Service, Key],
    outboxes: Mapping[Service, Outbox],
    catalogue: Catalogue,
    cadence: Cadence,
) -> dict[Service, Publisher]:
    mirror, intake, holds, controls = reader.mirror, reader.intake, reader.holds, reader.controls
    works: Mapping[Service, Sequence[Work]] = {
        Service.REQUESTER: [
            Bootstraps(mirror, intake, catalogue, reader.story),
            KeepAlives(mirror, catalogue, holds),
            Hinter(mirror, intake, catalogue),
        ],
        Service.VERIFIER: [Verdicts(mirror, intake)],
    }
    clock, bits = reader.clock, min(work.STOCK_BITS, controls.settings.relay.max_pow_bits)
    publishers = {}
    for service, key in keys.items():
        presence = Presence(service, key.id, mirror, controls, intake, holds, clock, cadence.beat)
        publishers[service] = Publisher(
            service=service,
            signer=Signer(key, clock, bits, outboxes[service].entries),
            outbox=outboxes[service],
            source=Agenda(
                service, presence, works[service], controls, intake, holds, reader.story, clock
            ),
            client=reader.client,
            sink=intake,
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
        from seeds.services.kubernetes import KubernetesLease
    except ImportError:
        raise SetupError("standby.lease needs the extra anp2-seeds[standby]: install it") from None
    async with aclosing(KubernetesLease(standby.lease or "", standby.namespace)) as api:
        yield api
