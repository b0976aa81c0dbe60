"""The operator's settings and orders over time: which work is good, and what must stand."""

import math

from seeds.capabilities.summary import Summary
from tests.simulation.oracle import body, deadline, is_by, job_of, offered_to, reserved_for

_IN_FLIGHT = 1


class Terms:
    def __init__(self, oracle, relay):
        self._oracle, self._relay = oracle, relay
        self.qualities = {}
        """By result id: `right`, `echo`, `empty`, or a quality in `model.ANSWERS`."""
        self.reviews, self.reviewed_at = {}, {}
        """By job and agent: the operator's words on that work, and when the first was given."""
        self.jobs, self.job_listed_until = {}, {}
        self.model_outages, self.model_was_lost = 0, False
        self.restores = 0
        self.meant = {}
        """By the id of a buyer's own verdict: the result that it had read."""
        self.ignored = {}
        """Since when."""
        self.paused = (math.inf, math.inf)
        self._history = []
        self._passed_at = {}
        """By task and result id: since when the one has paid with the other."""
        self.first_appeared_by = -math.inf
        """The latest time at which the Verifier may have first appeared on the log."""
        self._trouble_until = 0

    def adopt(self, settings):
        self._history.append((self._relay.now(), settings))

    def note_jobs(self, jobs):
        self.job_listed_until |= dict.fromkeys(self.jobs, self._relay.now())
        self.job_listed_until |= dict.fromkeys(jobs, math.inf)
        self.jobs = jobs

    def note_unrelated_verifier(self):
        """A Verifier starts that does not list the one before it."""
        self.first_appeared_by = max(self._trouble_until, self._relay.now() + _IN_FLIGHT)

    def note_restore(self):
        """The Verifier's kind 4 may be among what is lost, and so may any payment."""
        self.first_appeared_by, self.restores = self._trouble_until, self.restores + 1
        threads = self._oracle.threads.values()
        paying = {(thread.task.id, thread.first_result.id) for thread in threads if thread.pays}
        self._passed_at = {key: self._passed_at.get(key, self._relay.now()) for key in paying}

    def note_trouble_until(self, time):
        self._trouble_until = time
        if self._relay.now() < max(self.first_appeared_by, self._history[0][0] + 60):
            self.first_appeared_by = time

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
        """With `any`, whether we may pass it. With `all`, whether we must."""
        result = thread.first_result
        if result is None or self.is_late(thread, surely=under is any):
            return False
        quality, words = self._quality(thread), self.review_of(thread)
        if words:
            if under is any and "passed" in words:
                return True
            if under is all and "failed" in words:
                return False
        if quality in ("unknown", "unrelated"):
            return under is any and self.buyer_has_said(thread, "passed")
        if quality == "fluent" and under is all:
            return not self.buyer_has_said(thread, "failed")
        if quality != "echo":
            return quality in ("right", "fluent")
        is_bootstrap = is_by(thread.task, self._oracle.issuers) and reserved_for(thread.task)
        loose = (s.verifier.strictness == "structural" for s in self.in_force(within))
        return bool(is_bootstrap) and under(loose)

    def may_be_unsure(self, thread):
        """Say whether the check may have left the earliest result to its buyer."""
        return self._quality(thread) == "unknown" or (
            self.is_for_the_model(thread) and self.model_was_lost
        )

    def is_for_the_model(self, thread):
        return self._quality(thread) in ("fluent", "unrelated")

    def review_of(self, thread):
        """Return the operator's words on what this task's agent has done for its job."""
        return self.reviews.get((job_of(thread.task), offered_to(thread.task)), set())

    def _quality(self, thread):
        """No check reads a stranger's reserved task, and none passes a summary that is bought."""
        task, quality = thread.task, self.qualities[thread.first_result.id]
        if is_by(task, self._oracle.issuers):
            return quality
        is_a_good_summary = body(task).get("cap") == Summary.name and quality == "right"
        return "unknown" if offered_to(task) or is_a_good_summary else quality

    def is_late(self, thread, surely=False):
        """What arrives late while the services are away or deaf goes by its date."""
        result, due = thread.first_result, deadline(thread.task)
        arrived, grace = self._oracle.arrived[result.id], self._history[-1][1].requester.grace
        if result.created_at > due:
            return True
        if not surely:
            return arrived > due + grace - _IN_FLIGHT
        was_watched = self._trouble_until < arrived and not (
            {result.id, thread.task.id} & self._oracle.unheard
        )
        return was_watched and arrived > due + grace + 3 * _IN_FLIGHT

    def buyer_has_said(self, thread, verdict):
        """A pass must be of the result that the ledger would pay, as its buyer meant it."""
        if verdict in self.review_of(thread):
            return True
        words = [w for w in thread.by([thread.task.agent_id], 53) if body(w)["verdict"] == verdict]
        return any(verdict == "failed" or self.meant[w.id] == thread.first_result.id for w in words)

    def may_be_inherited(self, thread):
        """Whether it may have stood passed when the Verifier first appeared."""
        return self.passed_at(thread) <= self.first_appeared_by

    def passed_agents(self, thread):
        """Those whose results we have passed."""
        cited = {id_ for v in self._passes(thread) for id_ in body(v)["evidence_event_ids"]}
        return {event.agent_id for event in thread.events if event.id in cited}

    def _passes(self, thread):
        return [v for v in thread.by(self._oracle.verifiers, 53) if body(v)["verdict"] == "passed"]
