"""Reads a task's events from the mirror, and works out whom the relay's ledger pays for it."""

from collections.abc import Sequence

from seeds.core.domain.ledger import Origin, Settlement, settle
from seeds.core.domain.policy import Policy
from seeds.core.domain.records import Hidden, Thread
from seeds.core.store.ledger import LedgerEntry
from seeds.core.store.mirror import Mirror


class Settlements:
    """Builds a task's `Settlement` for the services, commands and routes, and writes nothing."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def settle(self, entry: LedgerEntry, policy: Policy) -> Settlement:
        thread = self._mirror.records.thread(entry.id, policy.verifiers)
        assert thread is not None
        thread.lacks = self._lacking(thread)
        if policy.retired:
            thread.disowned = self._disowned(thread, policy)
        result, since = entry.posted.passed_result, entry.posted.passed_at
        known = (result, since) if result and since is not None else None
        return settle(thread, policy, known)

    def settlement(self, task_id: str | None, policy: Policy) -> Settlement | None:
        entry = self._mirror.ledger.entry(task_id) if task_id else None
        return self.settle(entry, policy) if entry else None

    def bootstraps(self, agent_id: str, policy: Policy) -> list[Settlement]:
        entries = self._mirror.ledger.bootstraps(agent_id, policy.issuers)
        return [self.settle(entry, policy) for entry in entries]

    def siblings(self, task: Settlement, policy: Policy) -> list[Settlement]:
        """Return the group of tasks, including `task`, of which only one may pay, oldest first.

        For a bootstrap, the group is all its newcomer's bootstraps. For a job, it is the offers of
        that job that may pay or that went to the same agent. For any other task the list is empty.
        """
        request, ledger = task.thread.task.body, self._mirror.ledger
        if task.origin is Origin.JOB:
            entries = ledger.entries({task.id, *ledger.offers(request.job, request.reserved_for)})
        elif task.origin is Origin.BOOTSTRAP and request.newcomer:
            entries = ledger.bootstraps(request.newcomer, policy.issuers)
        else:
            return []
        return [task if entry.id == task.id else self.settle(entry, policy) for entry in entries]

    def committed(self, policy: Policy, now: float) -> int:
        """Return the credit that the issuers have paid, plus what their open tasks promise."""
        ledger = self._mirror.ledger
        return ledger.supply(policy.issuers) + ledger.locked(policy.issuers, now - policy.grace)

    def _disowned(self, thread: Thread, policy: Policy) -> list[str]:
        """Return the ids of the thread's events by retired keys that no longer count as ours.

        Whoever holds a retired key can revoke its verdicts, and we then judge those tasks afresh.
        """
        revoked = {verdict.id for verdict in thread.verdicts if verdict.hidden is Hidden.REVOKED}
        signed = (r.id for r in (thread.task, *thread.verdicts) if r.author in policy.retired)
        return [i for i in signed if i in revoked or not self._mirror.orders.keeps(i, policy)]

    def _lacking(self, thread: Thread) -> Sequence[str]:
        """Return the ids of results that a `passed` verdict cites and that we have yet to fetch."""
        passes = (v for v in thread.verdicts if v.body.verdict == "passed" and not v.hidden)
        cited = {result for verdict in passes for result in verdict.body.evidence[:1]}
        unseen = sorted(cited.difference(result.id for result in thread.results))
        if not unseen:
            return ()
        known = self._mirror.events.held(unseen) | self._mirror.wanted.absent(unseen)
        return [result for result in unseen if result not in known]
