"""Take the Verifier's step in the reconcile loop: decide about a task, and file its work item."""

from collections.abc import Sequence

from attrs import evolve, frozen

from seeds.capabilities.plugins import ProvisionalAssessment
from seeds.core.checks.runner import CheckRunner
from seeds.core.domain.decisions import Action, Outcome
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.reasons import BlockedReason, TaskReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.reconciler import Batch
from seeds.core.engine.retries import RetryBackoff
from seeds.core.engine.settlements import Settlements
from seeds.core.store.events import Need
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemType, WorkItem
from seeds.verifier.facts import TaskReader
from seeds.verifier.rules.priority import verdict_order

_LARGEST_NEED = 2**62  # A reward may be any integer, and SQLite stores only 64 bits.
_UNDECIDED = (TaskReason.OVERDRAFT, BlockedReason.CHECKING, BlockedReason.FETCHING)


@frozen
class TaskDecisions:
    """Decides about a task whenever the task is reconciled, and saves the Verifier's work item."""

    _mirror: Mirror
    _checks: CheckRunner
    _retries: RetryBackoff

    def file(
        self,
        task: Settlement,
        siblings: Sequence[Settlement],
        position: QueuePosition | None,
        batch: Batch,
    ) -> None:
        """Decide about the task, start any check that it needs, and save where it stands.

        This also asks for any events that the task's thread lacks, and may have the buyer's
        cheapest unaffordable task decided again. `siblings` are the tasks of which only one may
        pay, and `position` is the newcomer's place in line.
        """
        if task.origin is Origin.JOB:
            siblings = Settlements(self._mirror).siblings(task, batch.snapshot.policy)
        request, asked = task.thread.task, (task, siblings, position, batch.snapshot, batch.now)
        facts, outcome = TaskReader(self._mirror).decide_on(*asked)
        is_retried = outcome.reason is TaskReason.AWAITING_BUYER and isinstance(
            facts.check, ProvisionalAssessment
        )
        if outcome.reason is BlockedReason.CHECKING or is_retried:
            blocked = self._checks.start(task, position, batch)
            if blocked:
                outcome = _while_check_is_blocked(task, outcome, blocked)
            else:
                outcome = TaskReader(self._mirror).decide_on(*asked)[1]
        if task.thread.lacks:
            self._mirror.wanted.add(task.thread.lacks, Need.FOR_A_TASK, task.id)
            batch.has_work = True
        outcome = self._retries.on(task.id, outcome.reason, batch.now) or outcome

        order = verdict_order(task, outcome.lane, position, batch.snapshot.policy)
        item = WorkItem.of(outcome, *order)
        if condition := self._condition(task, outcome):
            item = item._replace(waits_on=condition[0], need=condition[1])
        items = self._mirror.items
        items.replace(ItemType.TASK, task.id, items.get(ItemType.TASK, task.id), item)
        # If this task will change no balance, nothing else requeues its buyer's next blocked task.
        if not (siblings or outcome.reason in _UNDECIDED or outcome.action is Action.PASS):
            self.balance_changed(request.author)

    def _condition(self, task: Settlement, outcome: Outcome) -> tuple[str, float] | None:
        """Return the id of the agent on whom the task waits, and the credit or trust that it needs.

        Return None if the task does not wait for a change in any agent. If it waits for its payee's
        trust, this also asks for that trust to be fetched from the relay.
        """
        request = task.thread.task
        if outcome.reason is TaskReason.OVERDRAFT:
            return request.author, 0 if task.pays else min(request.body.amount or 0, _LARGEST_NEED)
        if outcome.reason is TaskReason.IGNORED and not outcome.action:
            return request.author, 0
        trust = request.body.min_trust
        needs_trust = outcome.reason in (TaskReason.LOW_TRUST, BlockedReason.FETCHING)
        if needs_trust and trust is not None and task.payee:
            self._mirror.moderation.want_trust_of(task.payee)
            return task.payee, trust if outcome.reason is TaskReason.LOW_TRUST else 0
        return None

    def balance_changed(self, requester: str) -> None:
        """Have the cheapest task that this buyer could not afford decided again.

        Settling that task does the same for the next cheapest.
        """
        if self._mirror.items.count(ItemType.TASK, TaskReason.OVERDRAFT):
            key = self._mirror.items.least_needy(requester, TaskReason.OVERDRAFT)
            self._mirror.items.defer([key] if key else [])


def _while_check_is_blocked(task: Settlement, decided: Outcome, blocked: Outcome) -> Outcome:
    """Return the outcome to save for a task whose check cannot run yet.

    `decided` is what the rules gave, and `blocked` says why the check waits. `blocked` is chosen
    unless that would hold back a hint or a job's review. Either way, the task is to be looked at
    again at the earlier of their two due times.
    """
    due = min(filter(None, (decided.due, blocked.due)), default=None)
    is_in_review = task.origin is Origin.JOB and decided.reason is TaskReason.AWAITING_BUYER
    return evolve(decided if decided.action or is_in_review else blocked, due=due)
