"""Decides when a key may try again after a failed request, and when it counts as stuck.

A failing event backs off by itself. The whole key slows down only when several fail. Times are on
trio's clock.
"""

import math
from collections.abc import Callable

import trio

from seeds.core.domain.reasons import BlockedReason
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import backoff
from seeds.protocol.requests import RATE_WINDOW, Cause

_FAILURE_STANDS_FOR = 45  # If anything is left to send, the next try ends within this time.
_STUCK_AFTER = 30
_OUTWORKED_FOR = 600  # This is longer than any wait between two tries.


class PublishBackoff:
    def __init__(self, why_barred: Callable[[], str | None] = lambda: None) -> None:
        self._why_barred = why_barred
        self.resume_at = -math.inf
        self.last_error: RelayError | None = None
        self._failing: set[str] = set()
        """Lists the subjects that have failed since the last success."""
        self._failing_since = math.inf
        self._rate_limits = 0
        self._outworked_until = -math.inf

    def problem(self) -> str | None:
        """Return why the key is not publishing, in words that follow its service's name."""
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

    def succeeded(self, error_before: RelayError | None) -> None:
        """Clear the failures, unless another request has failed since this one began."""
        if self.last_error is error_before:
            self._failing.clear()
            self._failing_since, self.last_error, self._rate_limits = math.inf, None, 0

    def failed(self, subject: str, error: RelayError, error_before: RelayError | None) -> None:
        now = trio.current_time()
        if error.cause is Cause.RATE_LIMITED and self.last_error is error_before:
            self._rate_limits += 1  # Two requests that were under way together count once.
        self._failing.add(subject)
        self._failing_since, self.last_error = min(self._failing_since, now), error
        pause = backoff(len(self._failing), 0.05, 10)
        if error.cause is Cause.RATE_LIMITED:
            # Even a refused request uses the address's quota, which newcomers share.
            pause = backoff(max(self._rate_limits, 1), 2, RATE_WINDOW)
        self.resume_at = max(self.resume_at, now + max(pause, error.retry_after))

    def note_outworked(self, is_outworked: bool) -> None:
        """Record whether the relay wants more proof of work on a task than we may do."""
        self._outworked_until = trio.current_time() + _OUTWORKED_FOR if is_outworked else -math.inf
