"""Reconciles one key: settles its tasks, posts them to the ledger, and lets each service decide.

A key names an agent with all its bootstraps, or any other task. It never names an event. So a
reconcile reads the present state, and costs the same however many events strangers have piled on
the key. It runs inside the transaction that stored the event.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Protocol

from attrs import define, field

from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.ledger import Settlement, fee
from seeds.core.domain.policy import DAY, Policy
from seeds.core.domain.reasons import BlockedReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.activity import Paid, Reversed, StateChange, Stolen
from seeds.core.engine.retries import FaultIsolation
from seeds.core.engine.settlements import Settlements
from seeds.core.store.ledger import LedgerEntry
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey, ItemType, WorkItem


@define
class Batch:
    """Holds the inputs of one call to `Reconciler.reconcile`, and collects what it finds."""

    snapshot: Snapshot
    now: float
    live: bool
    changes: list[StateChange] = field(factory=list)
    has_work: bool = False
    """Says whether there is something new to fetch or to check."""


class AgentDecider(Protocol):
    """Describes the TaskRequester's step in a reconcile."""

    def file(
        self, agent_id: str, tasks: Sequence[Settlement], batch: Batch
    ) -> QueuePosition | None:
        """Decide about an agent whose bootstraps are `tasks`, and store the outcome as a work item.

        Return the agent's position in line, or None if it has none.
        """

    def file_task(self, task: Settlement, batch: Batch) -> None:
        """Decide whether the TaskRequester must still act on a task, for example by revoking it."""


class TaskDecider(Protocol):
    """Describes the Verifier's step in a reconcile."""

    def file(
        self,
        task: Settlement,
        siblings: Sequence[Settlement],
        position: QueuePosition | None,
        batch: Batch,
    ) -> None:
        """Decide about a task, and store the outcome as a work item.

        For a bootstrap, `siblings` holds all its newcomer's bootstraps, and `position` is the
        newcomer's place in line. For any other task they are empty and None.
        """

    def balance_changed(self, requester: str) -> None:
        """Requeue whatever waited for this agent's balance to change."""


class Indexer(Protocol):
    """Updates a feature's own tables, such as those of jobs, after both services have decided."""

    def file_agent(self, agent_id: str, batch: Batch) -> None: ...

    def file_task(self, task: Settlement, batch: Batch) -> None: ...


@define(eq=False)
class Reconciler:
    _mirror: Mirror
    _agents: AgentDecider
    _tasks: TaskDecider
    _indexer: Indexer
    _isolation: FaultIsolation

    def resolve(self, keys: Iterable[ItemKey], policy: Policy) -> list[ItemKey]:
        """Return the keys to reconcile, with each bootstrap's key replaced by its newcomer's.

        Repeated keys, and tasks that the mirror lacks, are left out.
        """
        resolved: dict[ItemKey, None] = {}
        for key in dict.fromkeys(keys):
            if not key.is_task:
                resolved[key] = None
            elif entry := self._mirror.ledger.entry(key.id):
                newcomer = entry.newcomer(policy.issuers)
                resolved[ItemKey(newcomer) if newcomer else key] = None
        return list(resolved)

    def reconcile(self, keys: Iterable[ItemKey], batch: Batch) -> None:
        """Reconcile the keys together, finishing each step for all of them before the next step.

        Each step's code then stays in the processor's cache. That saves about 5% of the CPU of a
        start with an empty mirror, which would otherwise take more than 1.5 times the least
        possible.
        """
        resolved = self.resolve(keys, batch.snapshot.policy)
        for _ in zip_longest(*(self._reconcile(key, batch) for key in resolved)):
            pass

    def _reconcile(self, key: ItemKey, batch: Batch) -> Iterator[None]:
        with self._isolation.catching(key):
            yield from self._steps(key, batch)
        self._file_any_failure(key, batch.now)

    def _steps(self, key: ItemKey, batch: Batch) -> Iterator[None]:
        """Reconcile one key, and yield after each step."""
        ledger, policy = self._mirror.ledger, batch.snapshot.policy
        attempt, position = self._isolation.attempt, None
        if key.is_task:
            entries = list(filter(None, [ledger.entry(key.id)]))
        else:
            entries = ledger.bootstraps(key.id, policy.issuers)
        yield
        tasks = [Settlements(self._mirror).settle(entry, policy) for entry in entries]
        yield
        if not key.is_task:
            position = attempt(key, partial(self._agents.file, key.id, tasks, batch))
        yield
        for task, entry in zip(tasks, entries, strict=True):
            self._post(task, entry, () if key.is_task else entries, position, batch)
        yield
        for task in tasks:
            task_key, siblings = ItemKey(task.id, is_task=True), () if key.is_task else tasks
            attempt(task_key, partial(self._tasks.file, task, siblings, position, batch))
            attempt(task_key, partial(self._agents.file_task, task, batch))
            attempt(task_key, partial(self._indexer.file_task, task, batch))
            self._file_any_failure(task_key, batch.now)
        if not key.is_task:
            attempt(key, partial(self._indexer.file_agent, key.id, batch))

    def _file_any_failure(self, key: ItemKey, now: float) -> None:
        """If deciding about this agent or task has raised, publish nothing for it until a retry.

        Its work item becomes `decision_failed`, with a timer for the retry. Its items for hints,
        issued tasks and offers are deleted.
        """
        if delay := self._isolation.delay(key):
            items = self._mirror.items
            failed = WorkItem(BlockedReason.DECISION_FAILED, due=now + delay)
            for item_type in (ItemType.HINT, ItemType.ISSUED, ItemType.OFFER, key.type):
                item = failed if item_type is key.type else None
                items.replace(item_type, key.id, items.get(item_type, key.id), item)

    def _post(
        self,
        task: Settlement,
        entry: LedgerEntry,
        siblings: Sequence[LedgerEntry],
        position: QueuePosition | None,
        batch: Batch,
    ) -> None:
        """Post the task to our ledger, and note any payment, reversal or theft that is new.

        The notes go in `batch.changes`, and cover only tasks that we fund or have judged. Whatever
        waited on a changed balance is requeued. `entry` is the task's row as last posted, and
        `siblings` holds the rows of its newcomer's bootstraps, or is empty for any other task.
        """
        policy, old = batch.snapshot.policy, entry.posted
        for agent in self._mirror.ledger.post(task, entry, policy.treasury):
            self._tasks.balance_changed(agent)
        payee, request = task.payee if task.pays else None, task.thread.task
        is_ours = task.origin.is_funded_by_us or any(
            verdict.author in policy.verifiers for verdict in task.thread.verdicts
        )
        if payee != old.payee and is_ours:
            amount = (request.body.amount or 0) - fee(request.body.amount or 0)
            if old.payee:
                batch.changes.append(Reversed(old.payee, task.id, amount))
            if payee:
                was_paid = any(sibling.posted.payee == payee for sibling in siblings)
                is_first = position and payee == entry.reserved_for and not was_paid
                waited = batch.now - position.signed_up_at if position and is_first else None
                batch.changes.append(Paid(payee, task.id, amount, waited))
        if siblings and task.thief and task.thief != old.thief and task.result:
            if batch.live:  # The thief's result may have come before the task did.
                self._mirror.items.defer([ItemKey(task.thief)])
            if batch.now - task.result.seen_at < DAY:
                batch.changes.append(Stolen(entry.reserved_for or "", task.id, task.thief))
