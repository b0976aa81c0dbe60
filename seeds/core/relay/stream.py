"""Listens to the relay's stream, which is quick but can lose events without a sign."""

import trio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.relay.receiver import Receiver
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Signal, backoff
from seeds.protocol.events import Cause, Defect

_PROVEN_AFTER = 30  # A connection that closes sooner than this does not reset the back-off.


def retry_for_ever(first: float, longest: float, message: str) -> AsyncRetrying:
    """Return a retrier that backs off after each `RelayError`, or waits as the relay asks."""

    def delay(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, RelayError)
        seconds = max(backoff(state.attempt_number, first, longest), error.retry_after)
        log.warning(message, error=str(error), retry_in=round(seconds, 2))
        return seconds

    return AsyncRetrying(retry=retry_if_exception_type(RelayError), wait=delay, sleep=trio.sleep)


class Stream:
    def __init__(
        self, client: RelayClient, receiver: Receiver, resync_needed: Signal, metrics: Metrics
    ) -> None:
        self._client = client
        self._metrics = metrics
        self._receiver = receiver
        self._resync_needed = resync_needed
        self._permitted = trio.Event()
        self._scope = trio.CancelScope()
        self._attempts = 0
        self.connection: int | None = None
        """Identifies the open connection, and is None while there is none."""

    def permit(self) -> None:
        self._permitted.set()

    def let_go(self) -> None:
        """Hang up until `permit` is called, because an open stream keeps the relay from exiting."""
        if self._permitted.is_set():
            self._permitted = trio.Event()
        self.reconnect()

    def reconnect(self) -> None:
        self._scope.cancel()

    async def run(self) -> None:
        while True:
            await retry_for_ever(0.25, 30, "no stream; the sweep covers for it")(self._listen)

    def _note_gap(self) -> None:
        """Ask for a sweep, because the frames that follow may not be all that the relay sent."""
        self._receiver.note_gap()
        self._resync_needed.fire()

    async def _listen(self) -> None:
        while not self._permitted.is_set():
            await self._permitted.wait()
        if self._attempts:
            self._metrics.reconnects.inc()
        self._attempts += 1
        started = trio.current_time()
        failure = RelayError(Cause.NO_ANSWER, "we hung up")
        try:
            with trio.CancelScope() as self._scope:
                async with self._client.stream() as frames:
                    self.connection = self._attempts
                    self._note_gap()
                    async for frame in frames:
                        if isinstance(frame, Defect):
                            self._note_gap()
                        self._receiver.take_frame(frame)
                        await trio.lowlevel.checkpoint()  # One read can hold hundreds of frames.
        except RelayError as error:
            failure = error
        was_open, self.connection = self.connection is not None, None
        if was_open:
            self._resync_needed.fire()
        if not was_open or trio.current_time() - started < _PROVEN_AFTER:
            raise failure
