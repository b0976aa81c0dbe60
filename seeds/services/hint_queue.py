"""The slips that await a hint. Each is looked at again when its turn comes."""

import math

from seeds.economy import hints, messages
from seeds.economy.budget import HOUR
from seeds.economy.hints import Slip
from seeds.economy.outcomes import Priority
from seeds.economy.reasons import Reason
from seeds.protocol.events import Kind
from seeds.relay.publisher import Job
from seeds.services.catalogue import Catalogue
from seeds.services.duty import FRESH_FOR
from seeds.services.inquiry import Inquiry
from seeds.store.outbox import Outbox, Purpose

_MAX_SLIPS = 1000


class HintQueue:
    def __init__(
        self, inquiry: Inquiry, outbox: Outbox, catalogue: Catalogue, author: str, per_hour: int
    ) -> None:
        self._inquiry = inquiry
        self._log = inquiry.mirror.log
        self._outbox = outbox
        self._catalogue = catalogue
        self._author = author
        self._per_hour = per_hour
        self._slips: dict[str, Slip] = {}

    def note(self, slip: Slip) -> None:
        subject = f"{slip.cause} {slip.agent}"
        if subject in self._slips or len(self._slips) < _MAX_SLIPS:
            self._slips[subject] = slip

    def next_job(self, now: float) -> Job | float:
        """A hint, or else when to ask again."""
        if not self._slips:
            return math.inf
        sent = self._log.dates_by(self._author, now - HOUR, [Kind.REPLY])
        unconfirmed = sum(e.event.kind == Kind.REPLY for e in self._outbox.entries.values())
        if until := hints.capped_until(sent, unconfirmed, self._per_hour):
            return until
        wake_at = math.inf
        for subject, slip in list(self._slips.items()):
            if slip.due > now:
                wake_at = min(wake_at, slip.due)
                continue
            del self._slips[subject]
            if subject not in self._outbox.subjects() and self._is_owed(slip, now):
                draft = messages.hint(slip, self._catalogue.output_example(slip.capability))
                purpose = Purpose(subject, slip.cause, Priority.COURTESY, FRESH_FOR, slip.event.id)
                return Job(draft, purpose)
            return now  # one look per turn, so that a crowd of slips delays nobody
        return wake_at

    def _is_owed(self, slip: Slip, now: float) -> bool:
        inquiry = self._inquiry
        if not self._log.has(slip.event.id):  # the relay was restored from a backup
            return False
        sent = self._log.hints_to(slip.agent, inquiry.policy.issuers)
        if not hints.is_owed(slip, {hint.body.cause for hint in sent}, inquiry.policy, now):
            return False
        if slip.cause is Reason.NOT_YOUR_TASK:
            return True
        standing = inquiry.slips(*inquiry.agent(slip.agent, now))
        return any(other.cause is slip.cause for other in standing)
