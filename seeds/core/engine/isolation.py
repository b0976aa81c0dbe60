"""Keeps a bug in one decision from stopping all the others.

The events that trigger a bug stay on the log, so a process that exits on one would exit again
after each restart. Here the error is logged and counted, and only its key waits to be tried again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from attrs import frozen

from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.retries import RetryBackoff
from seeds.core.logs import described, log
from seeds.core.metrics import Metrics
from seeds.core.store.work_items import ItemKey
from seeds.errors import Fatal

T = TypeVar("T")


@frozen
class FaultIsolation:
    _retries: RetryBackoff
    _metrics: Metrics

    def delay(self, key: ItemKey) -> float:
        """Return how long this key must still wait after a failure, or 0."""
        return self._retries.remaining(f"failed {key.id}")

    def attempt(self, key: ItemKey, step: Callable[[], T]) -> T | None:
        """Return the step's value, or None if it raises or its key is waiting after a failure."""
        try:
            return None if self.delay(key) else step()
        except Exception:
            with self.catching(key):  # Entering this for every step would slow a catch-up.
                raise
        return None

    @contextmanager
    def catching(self, key: ItemKey) -> Iterator[None]:
        try:
            yield
        except Fatal:  # A full disk or a damaged file concerns every key.
            raise
        except Exception as error:
            log.error("a decision failed, and will be tried again", key=key.id, **described(error))
            self._metrics.decision_failures.inc()
            reason = BlockedReason.DECISION_FAILED
            self._retries.place(f"failed {key.id}", reason, reason)
