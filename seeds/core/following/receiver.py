"""Verifies and stores every event, whether it comes by the stream, a sweep or a lookup.

Results need care. The ledger pays the earliest result by date, and a stranger can backdate one. If
we stored a newcomer's result while we lacked the stranger's, our pass would pay the stranger. An
unbroken stream brings events in the order in which the relay took them, so its results are stored
at once. Any other result is withheld until the relay's counts show that nothing is missing.
"""

from collections import deque
from typing import Any

from seeds.core.engine.parts import Engine
from seeds.core.following.signatures import SignatureBatch, SignatureChecker
from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.protocol.events import (
    MAX_POSTDATING,
    Defect,
    Event,
    InvalidEvent,
    Kind,
    check_id,
    is_id,
    verify,
)
from seeds.protocol.reading import KINDS_READ

_EVENTS_PER_TURN_WHEN_LIVE = 8  # These take a few milliseconds.
_EVENTS_PER_TURN = 100
_TURNS_CHECKED_AHEAD = 4
_MAX_AWAITED = 5000
_MAX_WITHHELD = 200
_CLOCK_MARGIN = 5


async def look_up(engine: Engine, event_id: str) -> Event | None:
    """Fetch and verify one event. Return None if the relay has no valid one that we would read."""
    raw = await engine.client.event(event_id)
    event = None if raw is None else _verified(raw, engine.metrics)
    return event if event and event.id == event_id and event.kind in KINDS_READ else None


class Receiver:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._awaited: set[str] = set()
        """Holds the ids of events that a sweep found before the stream brought them.

        Any that the stream has not brought by the next sweep count as missed.
        """
        self._withheld: dict[str, tuple[Event, float]] = {}
        """Holds each result that waits for a sweep, with the time after which it arrived."""
        self.gaps = 0
        """Counts the moments at which the stream may have lost events."""
        self._gaps_swept = 0
        self.signatures = SignatureChecker()

    def count_withheld(self) -> int:
        return len(self._withheld) - len(self._engine.mirror.events.held(list(self._withheld)))

    def release_results(self, gaps: int) -> None:
        """Store the results that were held back, unless the stream may have lost more events.

        `gaps` is the value that `self.gaps` had before the caller compared counts with the relay.
        """
        if gaps == self.gaps:
            self._gaps_swept = gaps
            self._store_withheld()

    def forget_results(self) -> None:
        self._withheld.clear()

    def count_missed(self) -> int:
        """Count the events that a sweep found and that the stream has not brought since.

        The count is added to the metrics and starts again from zero, so each event is counted once.
        """
        missed, self._awaited = len(self._awaited), set()
        self._engine.metrics.events_missed.inc(missed)
        return missed

    def take_frame(self, raw: object) -> None:
        """Verify and store one event from the stream, unless we do not read its kind.

        If the stream may have lost events since the last sweep, a result is withheld until the next
        one. An event that is dated too far ahead makes us read the relay's clock again.
        """
        if isinstance(raw, dict) and type(raw.get("kind")) is int and raw["kind"] not in KINDS_READ:
            return
        if isinstance(raw, Defect):
            _reject(raw, self._engine.metrics)
        elif event := _verified(raw, self._engine.metrics):
            now = self._engine.clock.now()
            if event.created_at > now + MAX_POSTDATING + _CLOCK_MARGIN:
                self._engine.clock.distrust()  # The relay took this date, so its clock has jumped.
            self._awaited.discard(event.id)
            if self.gaps == self._gaps_swept:
                self._engine.ingester.store([event], now)
            else:
                self._store_all_but_results([event], now)

    def unknown_among(self, raws: list[Any]) -> list[Any]:
        """Return those of the unverified events in `raws` whose ids are not in the mirror."""
        claimed = [i if isinstance(raw, dict) and is_id(i := raw.get("id")) else "" for raw in raws]
        held = self._engine.mirror.events.held(claimed)
        return [raw for raw, event_id in zip(raws, claimed, strict=True) if event_id not in held]

    async def take_page(
        self, page: list[Any], arrived_after: float, checking: deque[SignatureBatch], is_last: bool
    ) -> None:
        """Verify and store a page's events, and let other tasks run after every few.

        Unless `is_last` is set, a few batches of events are left in `checking` for the next call.
        That keeps the process that checks signatures busy between two pages, which speeds up a long
        catch-up.

        While the loop is live, results are withheld until `release_results`. `arrived_after` is the
        earliest time at which the events can have reached the relay.
        """
        unread = page[::-1]  # Oldest first is our best guess at the order of arrival.
        while unread or (checking and is_last):
            if unread:
                size = _EVENTS_PER_TURN_WHEN_LIVE if self._engine.loop.live else _EVENTS_PER_TURN
                turn, unread = unread[:size], unread[size:]
                checking.append(self.signatures.submit([*filter(None, map(self._with_id, turn))]))
            if len(checking) > _TURNS_CHECKED_AHEAD or (is_last and not unread):
                self._store_swept(self._signed(checking.popleft()), arrived_after)
            await self._engine.mirror.db.rest()

    def _with_id(self, raw: Any) -> Event | None:
        """Return the event if its shape and id are right, or else None. No signature is checked.

        An event that fails is recorded as rejected, so that no sweep goes on looking for it.
        """
        try:
            return check_id(raw)
        except InvalidEvent as error:
            fields = raw if isinstance(raw, dict) else {}
            self._reject_from_history(fields.get("id"), fields.get("kind"), error.defect)
            return None

    def _signed(self, batch: SignatureBatch) -> list[Event]:
        events = []
        for event, is_valid in zip(batch.events, self.signatures.valid(batch), strict=True):
            if not is_valid:
                self._reject_from_history(event.id, event.kind, Defect.BAD_SIGNATURE)
            elif event.kind in KINDS_READ:
                events.append(event)
        return events

    def _store_swept(self, events: list[Event], arrived_after: float) -> None:
        if self._engine.loop.live:
            missed = [e.id for e in events if not self._engine.mirror.events.has(e.id)]
            if len(self._awaited) < _MAX_AWAITED:
                self._awaited.update(missed)
            else:
                self._engine.metrics.events_missed.inc(len(missed))
        self._store_all_but_results(events, arrived_after)

    def _store_all_but_results(self, events: list[Event], arrived_after: float) -> None:
        if self._engine.loop.live:
            self._withheld |= {e.id: (e, arrived_after) for e in events if e.kind == Kind.RESULT}
            events = [event for event in events if event.kind != Kind.RESULT]
        self._engine.ingester.store(events, arrived_after)
        if len(self._withheld) > _MAX_WITHHELD:
            # These would take too much memory, so we store them and decide after the sweep.
            self._engine.loop.suspend()
            self._store_withheld()

    def _store_withheld(self) -> None:
        withheld, self._withheld = self._withheld, {}
        for event, arrived_after in sorted(withheld.values(), key=lambda w: w[0].created_at):
            self._engine.ingester.store([event], arrived_after)

    def _reject_from_history(self, claimed_id: object, kind: Any, defect: Defect) -> None:
        """Remember an invalid event, so that our count of its kind still matches the relay's."""
        mirror, is_counted = self._engine.mirror, type(kind) is int and kind in KINDS_READ
        with mirror.transaction():
            if not is_counted or mirror.events.add_rejected(ascii(claimed_id)[1:-1][:80], kind):
                _reject(defect, self._engine.metrics)


def _verified(raw: object, metrics: Metrics) -> Event | None:
    try:
        return verify(raw)
    except InvalidEvent as error:
        _reject(error.defect, metrics)
        return None


def _reject(defect: Defect, metrics: Metrics) -> None:
    metrics.events_rejected.labels(defect).inc()
    log.debug("skipped an event", reason=defect.value)
