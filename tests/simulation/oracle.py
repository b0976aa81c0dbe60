"""What the log says, worked out with none of the services' code.

Who is paid comes from the relay package's own `credit_for`, given one task's events at a time.
"""

import json
from collections import defaultdict
from itertools import combinations

from anp2_relay.events import Event
from anp2_relay.storage import Storage

from tests.simulation.fake_relay import tag_values

_IN_FLIGHT = 1


class Disowned(Event):
    """Marks a retired key's event that must count as a stranger's. The ledger sees no change."""


def is_by(event, keys):
    return event.agent_id in keys and not isinstance(event, Disowned)


def body(event):
    return json.loads(event.content)


def reserved_for(task):
    """Return the newcomer whose bootstrap this is."""
    return None if job_of(task) else offered_to(task)


def job_of(task):
    return next(iter(tag_values(task, "job")), None)


def offered_to(task):
    return next(iter(tag_values(task, "bootstrap_for")), None)


def deadline(task):
    return body(task)["constraints"]["deadline_unix"]


def amount(task):
    reward = body(task)["reward"]
    return reward["amount"] if reward["payment_method"] == "anp2_credit" else 0


class Thread(Storage):
    """A task, the events about it, and the flags and revocations of any of them."""

    def __init__(self, events):
        self.events, self.task = events, events[0]
        flaggers, self.hidden = defaultdict(set), set()
        for mark in events:
            for target in tag_values(mark, "e") if mark.kind in (7, 9) else ():
                flaggers[target].add(mark.agent_id)
                if mark.kind == 9 or len(flaggers[target]) >= self.MOD_HIDE_THRESHOLD:
                    self.hidden.add(target)
        self.first_result = min(self.query([52]), key=lambda e: (e.created_at, e.id), default=None)
        self.pays = self.credit_for(self.task.agent_id, 0)["balance"] < 0
        self.payee = self.first_result.agent_id if self.pays else None

    def query(self, kinds, limit=None):
        return [e for e in self.events if e.kind in kinds and e.id not in self.hidden]

    def by(self, authors, kind):
        return [e for e in self.events if e.kind == kind and is_by(e, authors)]


class Oracle:
    def __init__(self, relay, issuers, verifiers, sweep_lag):
        self._relay, self._sweep_lag = relay, sweep_lag
        self.issuers, self.verifiers = issuers, verifiers
        self.arrived = {}
        self.unheard = set()
        """Events that some running service's stream did not bring."""
        self.disowned = set()
        self.reread()

    def reread(self):
        self.threads, self._task_of = {}, {}
        self.by_author, self.bootstraps = defaultdict(list), defaultdict(list)
        self.offers = defaultdict(list)
        for event in self._relay.log.values():
            self._file(event)

    def add(self, event, *, heard):
        self.arrived[event.id] = self._relay.now()
        if not heard:
            self.unheard.add(event.id)
        self._file(event)

    def thread_of(self, event):
        return self.threads.get(self._task_of.get(event.id))

    def tasks_of(self, newcomer):
        return [self.threads[task_id] for task_id in self.bootstraps[newcomer]]

    def offers_of(self, job):
        return [self.threads[task_id] for task_id in self.offers[job]]

    def rivals(self, task):
        """Return the other tasks that must not pay if this one does."""
        threads = (
            self.offers_of(job_of(task)) if job_of(task) else self.tasks_of(reserved_for(task))
        )
        return [thread for thread in threads if thread.task.id != task.id]

    def published(self, authors, kind):
        events = (e for author in sorted(authors) for e in self.by_author[author] if e.kind == kind)
        return sorted(events, key=lambda event: self.arrived[event.id])

    def last_change(self, threads):
        return max((self.arrived[thread.events[-1].id] for thread in threads), default=0)

    def views(self, thread):
        """Each way in which the services may see it, since news takes time to reach them."""
        yield thread
        recent = [event.id for event in thread.events[1:] if self._may_be_unknown(event)]
        for count in range(1, len(recent) + 1):
            for unknown in combinations(recent, count):
                yield Thread([event for event in thread.events if event.id not in unknown])

    def balance(self, agent):
        paying = (thread for thread in self.threads.values() if thread.pays)
        return sum(thread.credit_for(agent, 0)["balance"] for thread in paying)

    def _may_be_unknown(self, event):
        lag = self._sweep_lag if event.id in self.unheard else _IN_FLIGHT
        is_ours = is_by(event, self.issuers | self.verifiers)
        return not is_ours and self._relay.now() - self.arrived[event.id] < lag

    def _file(self, event):
        if event.id in self.disowned:
            event = Disowned.model_construct(**dict(event))
        else:
            self.by_author[event.agent_id].append(event)
        if event.kind == 50:
            self._task_of[event.id], self.threads[event.id] = event.id, Thread([event])
            if is_by(event, self.issuers) and job_of(event):
                self.offers[job_of(event)].append(event.id)
            elif is_by(event, self.issuers) and reserved_for(event):
                self.bootstraps[reserved_for(event)].append(event.id)
            return
        task_ids = set()
        if event.kind in (7, 9):
            task_ids = {self._task_of.get(target) for target in tag_values(event, "e")}
        elif 50 < event.kind <= 55:
            task_ids = {body(event).get("task_id")}
        for task_id in sorted(filter(self.threads.__contains__, task_ids)):
            self._task_of[event.id] = task_id
            self.threads[task_id] = Thread([*self.threads[task_id].events, event])
