"""Leader election on a Lease, as client-go does it.

- Expiry is judged on the observer's own clock: a Lease is free once we have watched it stand
  unchanged for its whole duration.
- A leader stops a third of that time before its Lease can be taken, counted from when it *asked*
  for the last renewal. So one that was frozen or cut off publishes nothing when it wakes.
- Only a replica that has caught up with the relay takes the Lease, or keeps it for long.
"""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

import trio
from attrs import define, field, frozen

from seeds.monitoring.logs import log
from seeds.relay.receiver import Sink
from seeds.relay.timing import Signals

DURATION = 15
# As shares of the duration.
_LEADS_FOR = 10 / 15
_RENEW_EVERY = 2 / 15
_LOOK_EVERY = 0.5 / 15
_REQUEST_TIMEOUT = 3 / 15
_BEHIND_FOR = 2
_LAST_REQUESTS_LAND = 0.25


class LeaseError(Exception):
    """The API server did not answer, or refused."""


class Conflict(LeaseError):
    """Someone else has written the Lease since we read it."""


@frozen
class Lease:
    holder: str | None
    duration: float
    version: str | None
    """None if the Lease does not exist yet."""


class LeaseApi(Protocol):
    async def read(self) -> Lease: ...

    async def write(self, last_read: Lease, holder: str | None, duration: float) -> Lease:
        """Only if it is still as it was read."""


@define(eq=False)
class Term:
    """Until when this process may publish. With no Lease, for ever."""

    _wall: Callable[[], float]
    _ends: float = math.inf
    _ends_by_wall: float = math.inf
    """trio's clock stands still while the host is suspended."""

    @property
    def is_held(self) -> bool:
        return trio.current_time() < self._ends and self._wall() < self._ends_by_wall

    def extend(self, until: float) -> None:
        self._ends, self._ends_by_wall = until, self._wall() + until - trio.current_time()

    def end(self) -> None:
        self._ends = -math.inf


@define(eq=False)
class Election:
    _api: LeaseApi
    _name: str
    """`host/services/chance`, so that a restart is a new candidate."""
    _term: Term
    _sink: Sink
    _signals: Signals
    _duration: float = DURATION
    problem: str | None = field(init=False, default=None)
    _seen: Lease = field(init=False, default=Lease(None, 0, None))
    _seen_at: float = field(init=False, default=-math.inf)

    @property
    def holder(self) -> str | None:
        return self._seen.holder

    async def run(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Runs `lead` whenever the Lease is ours, and cancels it when that is in doubt."""
        while True:
            try:
                ends_at = await self._acquire()
                log.info("we hold the lease", holder=self._name)
                self._sink.suspend()  # the last leader's events must be read before we sign any
                self._signals.doubt.fire()
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(lead)
                    await self._keep(ends_at, nursery.cancel_scope)
                    nursery.cancel_scope.cancel()
                log.warning("we no longer hold the lease")
            finally:
                self._term.end()
                await self._release()

    async def _acquire(self) -> float:
        while True:
            with suppress(LeaseError):
                lease = await self._ask(self._api.read())
                has_expired = trio.current_time() >= self._seen_at + lease.duration
                if self._sink.live and (lease.holder in (None, self._name) or has_expired):
                    return await self._write()
            await trio.sleep(self._duration * _LOOK_EVERY)

    async def _keep(self, ends_at: float, scope: trio.CancelScope) -> None:
        live_at = trio.current_time()
        while trio.current_time() < live_at + self._duration * _BEHIND_FOR:
            scope.deadline = ends_at
            await trio.sleep(self._duration * _RENEW_EVERY)
            live_at = trio.current_time() if self._sink.live else live_at
            with suppress(LeaseError):
                try:
                    ends_at = await self._write()
                except Conflict:
                    if (await self._ask(self._api.read())).holder != self._name:
                        return

    async def _write(self) -> float:
        ends_at = trio.current_time() + self._duration * _LEADS_FOR
        await self._ask(self._api.write(self._seen, self._name, self._duration))
        self._term.extend(ends_at)
        self._signals.changed.fire()
        return ends_at

    async def _release(self) -> None:
        """So that the next leader need not wait for the Lease to expire."""
        if self._seen.holder != self._name:
            return
        with trio.CancelScope(shield=True), suppress(LeaseError):
            await trio.sleep(_LAST_REQUESTS_LAND)
            if (await self._ask(self._api.read())).holder == self._name:
                await self._ask(self._api.write(self._seen, None, self._duration))

    async def _ask(self, request: Awaitable[Lease]) -> Lease:
        try:
            with trio.move_on_after(self._duration * _REQUEST_TIMEOUT):
                return self._note(await request)
            raise LeaseError("no answer in time")
        except LeaseError as error:
            if not isinstance(error, Conflict):
                self._report(f"cannot use the lease: {error}")
            raise

    def _note(self, lease: Lease) -> Lease:
        if lease != self._seen:
            self._seen, self._seen_at = lease, trio.current_time()
        ours, theirs = (name.split("/")[1:2] for name in (self._name, lease.holder or self._name))
        is_mismatched = theirs and theirs != ours
        self._report(_MISMATCH if is_mismatched else None)
        return lease

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("the lease is in trouble", problem=problem)
        self.problem = problem


_MISMATCH = "the lease's holder runs other services than we do; give each its own standby.lease"
