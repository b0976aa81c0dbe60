"""Keeps one key within the relay's rate limit, so that a newcomer never waits long.

The limit gives a key so many requests a minute, which we call slots. The relay counts whole
seconds, so its "minute" lasts 61. A slot is held from the request until 61 seconds after the
answer, which is safe however long the request took.

Each pace may take a share of the slots at once, and more at an even rate up to its ceiling. So
even urgent work leaves the next slot a few seconds away at most, and never a minute.

`PublishBackoff` slows the key further while the relay turns its requests down.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable

import trio

from seeds.core.domain.lanes import Pace, TokenBucket
from seeds.core.domain.reasons import BlockedReason
from seeds.core.relay.client import RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import backoff
from seeds.core.store.events import Events
from seeds.protocol.events import RATE_WINDOW, Cause, Event

_NOT_COUNTED = (Cause.UNREACHABLE, Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.REFUSED)
"""Lists the failures of a request that use none of the key's quota."""

# Each pace has the share of the quota that it may take at once, and the share that it may reach.
_SHARES = {
    Pace.URGENT: (2 / 3, 1),
    Pace.STEADY: (1 / 2, 1),
    Pace.SLACK: (1 / 2, 3 / 4),
    Pace.SPARE: (1 / 2, 1 / 2),
}

_FAILURE_STANDS_FOR = 45  # If anything is left to send, the next try ends within this time.
_STUCK_AFTER = 30
_OUTWORKED_FOR = 600  # This is longer than any wait between two tries.


class Pacer:
    """Counts one key's requests, with times on trio's clock, and says when another may go."""

    def __init__(self) -> None:
        self._sent: list[float] = []
        self._under_way = 0

    def assume_sent(self, times: Iterable[float]) -> None:
        self._sent = sorted([*self._sent, *times])

    def read_the_log(self, events: Events, key: str, relay_time: float, limit: int) -> None:
        """Start the count afresh from the key's recent events, whichever process sent them.

        `relay_time` is the present time on the relay's clock. `limit` is the key's quota for a
        minute, and only sets how many unseen health beats to allow for.
        """
        dates = events.dates_by([key], relay_time - RATE_WINDOW - 2)
        ages = [max(relay_time - date - 2, 0) for date in dates if date < relay_time + RATE_WINDOW]
        # Health beats use quota but are not on the log, so assume that up to two were just sent.
        beats = [0.0] * min(2, limit // 10) if ages else []
        self._sent = sorted(trio.current_time() - age for age in ages + beats)

    def used(self, now: float) -> int:
        del self._sent[: bisect_right(self._sent, now - RATE_WINDOW)]
        return len(self._sent) + self._under_way

    def opens_at(self, pace: Pace, limit: int, now: float) -> float:
        burst, ceiling = (math.ceil(share * limit) for share in _SHARES[pace])
        if self.used(now) < burst:
            return now
        if self._under_way >= ceiling:
            return math.inf
        # The rate allows for one slot more, so that the last opens before the first expires.
        even = TokenBucket(RATE_WINDOW, burst, (ceiling - burst + 1) / RATE_WINDOW)
        buckets = (even, TokenBucket(RATE_WINDOW, ceiling))
        return max(bucket.opens_at(self._sent, now, self._under_way + 1) for bucket in buckets)

    def slowest_open(self, limit: int, now: float) -> Pace | None:
        return next((p for p in reversed(Pace) if self.opens_at(p, limit, now) <= now), None)

    def next_easing(self, limit: int, now: float) -> float:
        """Return the next time at which the quota lets through a sort of event that now must wait.

        Each `Pace` has its own such time, and this is the earliest. It is infinity if none must
        wait.
        """
        times = (self.opens_at(pace, limit, now) for pace in Pace)
        return min((time for time in times if time > now), default=math.inf)

    async def send(self, client: RelayClient, event: Event) -> RelayError | None:
        """Publish the event and count it against the quota. Return any error, or else None.

        This does not wait for room in the quota, so the caller must. A failure that is listed in
        `_NOT_COUNTED` uses none of it.
        """
        self.take()
        failure = None
        try:
            await client.publish(event)
        except RelayError as error:
            failure = error
        finally:
            is_counted = failure is None or failure.cause not in _NOT_COUNTED
            self.answered(trio.current_time(), counted=is_counted)
        return failure

    def take(self) -> None:
        self._under_way += 1

    def answered(self, now: float, *, counted: bool) -> None:
        """Record that a request has ended.

        If the relay `counted` the request, it uses the quota for `RATE_WINDOW` seconds from now.
        """
        self._under_way -= 1
        if counted:
            self._sent.append(now)


class PublishBackoff:
    """Pauses all of a key's publishing after its requests fail, and reports lasting failures."""

    def __init__(self, why_barred: Callable[[], str | None]) -> None:
        self._why_barred = why_barred
        self.resume_at = -math.inf
        self.last_error: RelayError | None = None
        self._failing: set[str] = set()
        """Lists the subjects that have failed since the last success."""
        self._failing_since = math.inf
        self._rate_limits = 0
        self._outworked_until = -math.inf

    def problem(self) -> str | None:
        """Return why the key is not publishing, or None if nothing is wrong.

        The text is written to follow the service's name, as in "cannot publish: forbidden".
        """
        if barred := self._why_barred():
            return f"publishes nothing: {barred}"
        now, error = trio.current_time(), self.last_error
        if now < self._outworked_until:
            return f"is stuck: {BlockedReason.WORK_TOO_HARD.meaning}"
        if error is None or now > self.resume_at + _FAILURE_STANDS_FOR:
            return None
        shut_out = error.cause in (Cause.UNAVAILABLE, Cause.FORBIDDEN)
        if shut_out or (len(self._failing) > 1 and now - self._failing_since > _STUCK_AFTER):
            return f"cannot publish: {error.cause}"
        return None

    def succeeded(self) -> None:
        """Forget the failures, unless another request has just failed and paused the key."""
        if trio.current_time() >= self.resume_at:
            self._failing.clear()
            self._failing_since, self.last_error, self._rate_limits = math.inf, None, 0

    def failed(self, subject: str, error: RelayError) -> None:
        now = trio.current_time()
        self._failing.add(subject)
        self._failing_since, self.last_error = min(self._failing_since, now), error
        pause = backoff(len(self._failing), 0.05, 10)
        if error.cause is Cause.RATE_LIMITED:
            # Even a refused request uses the address's quota, which newcomers share.
            self._rate_limits += 1
            pause = backoff(self._rate_limits, 2, RATE_WINDOW)
        self.resume_at = max(self.resume_at, now + max(pause, error.retry_after))

    def note_outworked(self, is_outworked: bool) -> None:
        """Record whether the relay wants more proof of work on a task than we may do.

        If it does, `problem` reports the key as stuck for ten minutes, or until a call with False.
        """
        self._outworked_until = trio.current_time() + _OUTWORKED_FOR if is_outworked else -math.inf
