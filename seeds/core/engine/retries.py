"""Times the retries after a failure outside the log: a plug-in's, the relay's, or a bug of ours.

The retries run on trio's clock and live in memory, so a restart tries everything again. The
reconciler records each in the work item of its agent or task, where commands and metrics see it.

The events that trigger a bug stay on the log, so a process that exits on one would exit again
after each restart. `FaultIsolation` logs and counts the error, and only that key waits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import trio
from attrs import frozen

from seeds.core.domain.decisions import Outcome
from seeds.core.domain.reasons import BlockedReason
from seeds.core.logs import described, log
from seeds.core.metrics import Metrics
from seeds.core.relay.timing import backoff
from seeds.core.store.work_items import ItemKey
from seeds.errors import Fatal

LONGEST_DELAY = 300
_A_MOMENT = 0.001  # Less would round away when added to a date, and the work item would stay due.

T = TypeVar("T")


@frozen
class _Retry:
    blocked: str
    """Names the reason of the decision whose action failed, such as `first_task`."""
    reason: BlockedReason
    until: float
    failures: int


class RetryBackoff:
    """Remembers how long each subject must wait before it is tried again.

    A subject is the id of an agent or a task, or a name from a function such as `check_subject`.
    """

    def __init__(self) -> None:
        self._retries: dict[str, _Retry] = {}
        self._tidy_at = 100

    def place(
        self, subject: str, blocked: str, reason: BlockedReason, seconds: float | None = None
    ) -> None:
        """Make the agent, task or check named `subject` wait before it is tried again.

        It waits for `seconds`, or by default for longer after each failure in a row. `blocked`
        names the decision that could not be acted on, and `reason` says what prevented that.
        """
        last, now = self._retries.get(subject), trio.current_time()
        failures = (last.failures if last and last.blocked == blocked else 0) + (seconds is None)
        until = now + (seconds or backoff(failures, 1, LONGEST_DELAY))
        self._retries[subject] = _Retry(blocked, reason, until, failures)
        if len(self._retries) > self._tidy_at:
            since = now - LONGEST_DELAY
            self._retries = {s: retry for s, retry in self._retries.items() if retry.until > since}
            self._tidy_at = 2 * len(self._retries) + 100

    def release(self, subject: str) -> None:
        self._retries.pop(subject, None)

    def remaining(self, subject: str) -> float:
        retry = self._retries.get(subject)
        left = retry.until - trio.current_time() if retry else 0
        return max(left, _A_MOMENT) if left > 0 else 0

    def on(self, subject: str, blocked: str, now: float) -> Outcome | None:
        """Return the outcome to record while `subject` waits for a retry, or None if it need not.

        `blocked` is the reason of the present decision. If that has changed, the wait ends.
        """
        retry = self._retries.get(subject)
        if retry and retry.blocked != blocked:
            self.release(subject)
        elif retry and (remaining := self.remaining(subject)):
            return Outcome(retry.reason, due=now + remaining)
        return None


def check_subject(task_id: str) -> str:
    """Return the subject under which the retries of a task's check are timed.

    The check has a subject of its own because both the task and its newcomer may wait on it.
    """
    return f"check {task_id}"


def hint_subject(agent: str) -> str:
    return f"hint {agent}"


def revocation_subject(task_id: str) -> str:
    return f"revoke {task_id}"


@frozen
class FaultIsolation:
    _retries: RetryBackoff
    _metrics: Metrics

    def delay(self, key: ItemKey) -> float:
        """Return the seconds that this agent or task must still wait after a failure, or 0."""
        return self._retries.remaining(f"failed {key.id}")

    def attempt(self, key: ItemKey, step: Callable[[], T]) -> T | None:
        """Call `step` and return its value, or None if it raises or `key` awaits a retry.

        An error is logged and makes `key` wait for a retry. Only `Fatal` is raised to the caller.
        """
        try:
            return None if self.delay(key) else step()
        except Exception:
            with self.catching(key):  # Entering this for every step would add 2% to a cold start.
                raise
        return None

    @contextmanager
    def catching(self, key: ItemKey) -> Iterator[None]:
        """Report an error in the block, and make the key wait, instead of raising the error.

        A `Fatal` error is still raised, because it concerns every key.
        """
        try:
            yield
        except Fatal:  # A full disk or a damaged file concerns every key.
            raise
        except Exception as error:
            self.report(key.id, error)
            reason = BlockedReason.DECISION_FAILED
            self._retries.place(f"failed {key.id}", reason, reason)

    def report(self, subject: str, error: Exception) -> None:
        log.error("a decision failed, and will be tried again", key=subject, **described(error))
        self._metrics.decision_failures.inc()
