"""The operator's settings and orders over time: which work is good, and what must stand."""

import math

from tests.simulation.oracle import body, deadline

_IN_FLIGHT = 1


class Terms:
    def __init__(self, oracle, relay):
        self._oracle, self._relay = oracle, relay
        self.qualities = {}
        """By result id: `right`, `echo` or `empty`, as its author meant it."""
        self.ignored = {}
        """Since when."""
        self.paused = (math.inf, math.inf)
        self._history = []
        self._passed_at = {}
        """By task and result id: since when the one has paid with the other."""
        self._changed_at = self.in_office_by = -math.inf
        self._trouble_until = 0

    def adopt(self, settings):
        self._history.append((self._relay.now(), settings))

    def note_new_office(self):
        self._changed_at = self._relay.now()
        self.in_office_by = max(self._trouble_until, self._changed_at + _IN_FLIGHT)

    def note_restore(self):
        """The Verifier's kind 4 may be among what is lost, and so may any payment."""
        self.in_office_by = self._trouble_until
        threads = self._oracle.threads.values()
        paying = {(thread.task.id, thread.first_result.id) for thread in threads if thread.pays}
        self._passed_at = {key: self._passed_at.get(key, self._relay.now()) for key in paying}

    def note_trouble_until(self, time):
        self._trouble_until = time
        if self._relay.now() < max(self.in_office_by, self._history[0][0] + 60):
            self.in_office_by = time

    def follow(self, thread):
        if thread and thread.pays:
            self._passed_at.setdefault((thread.task.id, thread.first_result.id), self._relay.now())

    def passed_at(self, thread):
        return self._passed_at.get((thread.task.id, thread.first_result.id), math.inf)

    def in_force(self, within=_IN_FLIGHT):
        """The settings of the last so many seconds."""
        ends = [start for start, _ in self._history[1:]] + [math.inf]
        since = self._relay.now() - within
        return [s for (_, s), end in zip(self._history, ends, strict=True) if end > since]

    def is_good_work(self, thread, within=_IN_FLIGHT, under=any):
        result = thread.first_result
        if result is None or result.created_at > deadline(thread.task):
            return False
        if self.qualities[result.id] != "echo":
            return self.qualities[result.id] == "right"
        is_issuers = thread.task.agent_id in self._oracle.issuers
        loose = (s.verifier.strictness == "structural" for s in self.in_force(within))
        return is_issuers and under(loose)

    def may_be_inherited(self, thread):
        """Whether it may have stood passed when the Verifier took office."""
        return self.passed_at(thread) <= self.in_office_by

    def is_beyond_checking(self, thread):
        """We passed this very result, or it paid before the Verifier's terms last changed."""
        result = thread.first_result
        cited = (body(v)["evidence_event_ids"] for v in self._passes(thread))
        # A date ahead of the change hides that the result came before it.
        is_inherited = (
            max(self.passed_at(thread), result.created_at) < self._changed_at - _IN_FLIGHT
        )
        return is_inherited or [result.id] in cited

    def _passes(self, thread):
        return [v for v in thread.by(self._oracle.verifiers, 53) if body(v)["verdict"] == "passed"]
