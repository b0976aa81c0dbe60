"""Elects a leader through a Kubernetes Lease, by the rules of client-go.

- Expiry is judged on the observer's own clock: a Lease is free once we have watched it stand
  unchanged for its whole duration.
- A leader stops a third of that time before its Lease can be taken, counted from when it *asked*
  for the last renewal. So one that was frozen or cut off publishes nothing when it wakes.
- Only a release frees a Lease early. One that was deleted or blanked may still have a leader.
- Only a replica that has caught up with the relay takes the Lease, or keeps it for long.
"""

import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import trio
from attrs import define, field, frozen

from seeds.core.engine.loop import ReconcileLoop
from seeds.core.logs import log
from seeds.core.relay.timing import Signals

DURATION = 15
# As shares of the duration.
_LEADS_FOR = 10 / 15
_RENEW_EVERY = 2 / 15
_LOOK_EVERY = 0.5 / 15
_REQUEST_TIMEOUT = 3 / 15
_BEHIND_FOR = 2
_LAST_REQUESTS_LAND = 1 / 15

_RELEASED = 1
"""A Lease with no holder and this duration was released on purpose, as in client-go."""
_MISMATCH = "the lease's holder runs other services than we do; give each its own standby.lease"


class LeaseError(Exception):
    """The Kubernetes API server did not answer a request about the Lease, or refused it."""


class Conflict(LeaseError):
    """Someone else has written the Lease since we read it."""


@frozen
class Lease:
    holder: str | None
    duration: float
    version: str | None
    """This is None if the Lease does not exist yet."""


class LeaseApi(Protocol):
    async def read(self) -> Lease: ...

    async def write(self, last_read: Lease, holder: str | None, duration: float) -> Lease:
        """Write the Lease, or raise `Conflict` if it has changed since `last_read`."""


@frozen
class Deadline:
    """Holds one moment by two clocks, because neither can be trusted alone.

    Trio's clock stands still while the host is suspended, and the wall clock can be set back.
    """

    by_trio: float
    by_wall: float


@define(eq=False)
class Term:
    """Says until when this process is the leader, and so may publish.

    A process that uses no Lease may always publish.
    """

    _wall: Callable[[], float]
    _ends: float = math.inf
    _ends_by_wall: float = math.inf

    @property
    def is_held(self) -> bool:
        return trio.current_time() < self._ends and self._wall() < self._ends_by_wall

    def deadline_in(self, seconds: float) -> Deadline:
        return Deadline(trio.current_time() + seconds, self._wall() + seconds)

    def extend(self, until: Deadline) -> None:
        self._ends, self._ends_by_wall = until.by_trio, until.by_wall

    def end(self) -> None:
        self._ends = -math.inf


@define(eq=False)
class Election:
    _api: LeaseApi
    _name: str
    """The name is `host/services/random`. The random part makes a restart a new candidate."""
    _term: Term
    _loop: ReconcileLoop
    _signals: Signals
    _duration: float = DURATION
    problem: str | None = field(init=False, default=None)
    _seen: Lease = field(init=False, default=Lease(None, 0, None))
    _free_at: float = field(init=False, default=-math.inf)
    """We may take the Lease from this time on, unless it changes first."""

    @property
    def holder(self) -> str | None:
        return self._seen.holder

    async def run(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Run `lead` whenever we hold the Lease, and cancel it once the Lease may be lost."""
        while True:
            try:
                ends_at = await self._acquire()
                log.info("we hold the lease", holder=self._name)
                self._loop.suspend()  # We must read the last leader's events before we sign any.
                self._signals.resync_needed.fire()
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
            with self._attempt():
                await self._ask(self._api.read())
                if self._loop.live and trio.current_time() >= self._free_at:
                    return await self._renew()
            await trio.sleep(self._duration * _LOOK_EVERY)

    async def _keep(self, ends_at: float, scope: trio.CancelScope) -> None:
        live_at, pause = trio.current_time(), _RENEW_EVERY
        while trio.current_time() < live_at + self._duration * _BEHIND_FOR:
            scope.deadline = ends_at
            await trio.sleep(self._duration * pause)
            live_at, pause = trio.current_time() if self._loop.live else live_at, _LOOK_EVERY
            with self._attempt():
                try:
                    ends_at, pause = await self._renew(), _RENEW_EVERY
                except Conflict:  # A new label causes a conflict too, and so does a lost answer.
                    if (await self._ask(self._api.read())).holder != self._name:
                        return
        log.warning("giving up the lease, as we cannot catch up with the relay")

    async def _renew(self) -> float:
        until = self._term.deadline_in(self._duration * _LEADS_FOR)
        await self._ask(self._api.write(self._seen, self._name, self._duration))
        self._term.extend(until)
        self._signals.changed.fire()
        return until.by_trio

    async def _release(self) -> None:
        """Give the Lease up, so that the next leader need not wait for it to expire."""
        with trio.CancelScope(shield=True), suppress(LeaseError):
            if self.holder == self._name:
                await trio.sleep(self._duration * _LAST_REQUESTS_LAND)
            # A standby looks too: it may have been stopped before it heard that it had won.
            if (await self._ask(self._api.read())).holder == self._name:
                await self._ask(self._api.write(self._seen, None, _RELEASED))
                log.info("released the lease")

    async def _ask(self, request: Awaitable[Lease]) -> Lease:
        with trio.move_on_after(self._duration * _REQUEST_TIMEOUT):
            return self._note(await request)
        raise LeaseError("the API server did not answer in time")

    def _note(self, lease: Lease) -> Lease:
        if lease != self._seen:
            if lease.holder == self._name or lease == Lease(None, _RELEASED, lease.version):
                self._free_at = -math.inf
            elif lease.holder or self._seen.version:  # A blank Lease is free only at first sight.
                self._free_at = trio.current_time() + max(lease.duration, self._duration)
            self._seen = lease
        return lease

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """Catch and log the errors of one try at the Lease, counting its read and write as one.

        Otherwise a Kubernetes Role that allows only the read would log trouble and recovery at
        every try.

        A `Conflict` is caught and not logged. Any other error is kept in `problem`. A try that
        succeeds clears `problem`, unless the Lease's holder runs other services than we do.
        """
        try:
            yield
        except Conflict:
            pass
        except LeaseError as error:
            self._report(f"cannot use the lease: {error}")
        else:
            ours, theirs = (name.split("/")[1:2] for name in (self._name, self.holder or ""))
            self._report(_MISMATCH if theirs and theirs != ours else None)

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("the lease is in trouble", problem=problem)
        elif self.problem and not problem:
            log.info("the lease is out of trouble")
        self.problem = problem
