"""Runs the components that `wiring.py` builds as concurrent tasks, and reports their status."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import trio
from attrs import Factory, frozen

from seeds import VERSION
from seeds.app import figures
from seeds.app.explain import explain
from seeds.app.folder_watch import OrderReader, watch
from seeds.app.lease import Election, Term
from seeds.app.reloader import Reloader
from seeds.app.statistics import StatisticsCounter
from seeds.app.status import ProcessState, RelayStatus, ServiceStatus, StandbyStatus, Status
from seeds.core.checks.workers import CheckWorkers
from seeds.core.domain.policy import Service
from seeds.core.engine.parts import Engine
from seeds.core.following import heartbeat
from seeds.core.following.follower import Follower
from seeds.core.publishing.order_sender import OrderSender
from seeds.core.publishing.publisher import Publisher
from seeds.core.store.mirror import ReadView, not_ready
from seeds.requester.task_inputs import TaskInputPool

_CHECKED_BEFORE_START_BYTES = 64 << 20
_BETWEEN_LOOKS = 0.01  # A long list of orders is taken in turns, so that newcomers are served too.


@frozen(eq=False)
class Reader(Engine):
    """Holds the components that follow the log and update the work items. None publishes."""

    term: Term
    follower: Follower = Factory(Follower, takes_self=True)
    checker: CheckWorkers = Factory(CheckWorkers, takes_self=True)
    orders: OrderReader = Factory(OrderReader, takes_self=True)

    def read_view(self, notes: tuple[str, ...] = ()) -> ReadView:
        config, per_minute = self.config, self.config.settings.relay.events_per_minute
        now = self.clock.now()
        return ReadView(self.mirror, config.services, config.snapshot(), now, per_minute, notes)


@frozen(eq=False, kw_only=True)
class Node:
    reader: Reader
    publishers: Mapping[Service, Publisher]
    inputs: TaskInputPool | None
    order_senders: Sequence[OrderSender]
    reloader: Reloader
    election: Election | None
    statistics: StatisticsCounter

    async def run(self) -> None:
        reader, db = self.reader, self.reader.mirror.db
        async with trio.open_nursery() as nursery:
            if db.path.stat().st_size < _CHECKED_BEFORE_START_BYTES:
                db.check_integrity()
            else:
                in_thread = partial(trio.to_thread.run_sync, abandon_on_cancel=True)
                nursery.start_soon(in_thread, db.check_integrity)
            reader.orders.look()
            nursery.start_soon(self.reloader.load_jobs)
            for part in (reader.follower, reader.loop, reader.checker, self.statistics):
                nursery.start_soon(part.run)
            for requesters_part in filter(None, (self.inputs, *self.order_senders)):
                nursery.start_soon(requesters_part.run)
            if self.election:
                nursery.start_soon(self.election.run, self._publish)
            else:
                nursery.start_soon(self._publish)
            nursery.start_soon(heartbeat.watch, reader)
            await watch(reader.config.settings.state_dir, reader.cadence.inbox, self._look)

    async def _look(self) -> None:
        """Take up the reloads and the orders that commands have left in the state folder."""
        if not self.reader.activity.dry_run:
            await self.reloader.look()
        while self.reader.orders.look():
            await trio.sleep(_BETWEEN_LOOKS)

    def problems(self) -> list[str]:
        """Return the reasons why the process is not ready. The list is empty if it is ready."""
        if failure := self.reader.follower.failure:
            return [f"waiting for the relay: {failure.cause}"]
        if not self.reader.loop.live:
            return ["catching up with the relay"]
        stuck = {service: p.backoff.problem() for service, p in self.publishers.items()}
        leads = self.reader.term.is_held
        return [f"the {service} {why}" for service, why in stuck.items() if why and leads]

    def explain(self, some_id: str) -> dict[str, Any] | None:
        found = explain(self.reader.read_view(not_ready(self.problems())), some_id)
        return found.as_json() if found else None

    def status(self) -> Status:
        reader, problems, view = self.reader, self.problems(), self.reader.read_view()
        follower, settings = reader.follower, reader.config.settings
        counted, election = self.statistics.latest(), self.election
        lease = settings.standby.lease or ""
        return Status(
            version=VERSION,
            dry_run=reader.activity.dry_run,
            state=self._state(view, problems),
            ready=not problems,
            problems=problems,
            problem_counts=counted.problems,
            relay=RelayStatus(
                url=reader.client.url,
                stream_connected=follower.stream.connection is not None,
                last_sweep=follower.sweep.complete_at,
                mirror_events=reader.mirror.events.total(),
                relay_events=follower.relay_events,
                missing_events=follower.sweep.missing,
                clock_skew=round(reader.clock.skew, 1),
            ),
            services={
                service.value: ServiceStatus(
                    id=publisher.signer.id,
                    reasons=figures.reasons(view, service),
                    oldest_waiting=figures.oldest_waiting(view, service),
                    outbox=len(publisher.outbox.entries),
                    quota_used=publisher.pacer.used(trio.current_time()),
                    quota_limit=settings.relay.events_per_minute,
                    pow_bits=publisher.signer.bits,
                    duplicate_instance=publisher.signer.has_duplicate,
                )
                for service, publisher in self.publishers.items()
            },
            credit=figures.credit(view),
            issuance=figures.issuance(view) if Service.REQUESTER in self.publishers else None,
            jobs=counted.jobs,
            statistics=counted.statistics,
            leader=reader.term.is_held,
            standby=StandbyStatus(lease, election.holder, election.problem) if election else None,
        )

    def _state(self, view: ReadView, problems: list[str]) -> ProcessState:
        if self.reader.follower.failure:
            return ProcessState.RELAY_UNREACHABLE
        if not self.reader.loop.live:
            return ProcessState.CATCHING_UP
        if not self.reader.term.is_held:
            return ProcessState.STANDING_BY
        if problems:
            return ProcessState.CANNOT_PUBLISH
        if Service.REQUESTER in self.publishers:
            return figures.issuing_state(view)
        return ProcessState.PAYING

    async def _publish(self) -> None:
        async with trio.open_nursery() as nursery:
            for publisher in self.publishers.values():
                nursery.start_soon(publisher.run)
