"""Start the check that a decision asks for: at once if that is cheap, or else in a worker."""

from attrs import evolve, frozen

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.model import ModelNeeded
from seeds.capabilities.plugins import CheckRequest
from seeds.core.domain.decisions import Outcome
from seeds.core.domain.ledger import Origin, Settlement, fee
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import BlockedReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.reconciler import Batch
from seeds.core.engine.retries import RetryBackoff, check_subject
from seeds.core.store.checks import Contents, Queue
from seeds.core.store.mirror import Mirror

_NOTHING_AT_STAKE = Assessment.unsure("This task moves no credit, so only its buyer judges it.")


def check_request(task: Settlement, asked: str, answered: str, policy: Policy) -> CheckRequest:
    """Build the request to check a task's earliest result.

    `asked` is the content of the task's event, and `answered` is the content of the result's.
    """
    assert task.result is not None
    return CheckRequest(
        task_content=asked,
        task_date=task.thread.task.created_at,
        result_content=answered,
        result_date=task.result.created_at,
        bought=task.origin is Origin.BOUGHT,
        strictness=policy.strictness,
        strict=task.origin is not Origin.BOOTSTRAP,
    )


def check_here(task: Settlement, request: CheckRequest) -> Assessment:
    """Run a built-in check in this process. Raise `ModelNeeded` if the model must take over.

    A task that moves no credit costs its author nothing, so it never gets the model's time. Where
    it would need the model, an unsure finding is returned instead.
    """
    asked = task.thread.task
    try:
        return request.run(BUILT_IN[asked.body.checked_as])
    except ModelNeeded:
        amount = asked.body.amount or 0
        if fee(amount) if task.payee == asked.author else amount:
            raise
        return _NOTHING_AT_STAKE


def check_in_hindsight(capability: str, request: CheckRequest) -> Assessment | None:
    """Check again a result that we have already passed. Return None if the check cannot be sure.

    Our `passed` verdict may rest on another strictness, an earlier release, the model or the
    buyer's own verdict. So a result counts as wrong only if the lenient check fails it and today's
    check is sure of that.

    If the lenient check passes the result, that finding is returned and no other check runs.
    """
    lenient = evolve(request, strictness="structural", bought=False, strict=False)
    if (assessment := lenient.run(BUILT_IN[capability])).passed:
        return assessment
    try:
        assessment = request.run(BUILT_IN[capability])
    except ModelNeeded:
        return None
    return assessment if assessment.sure else None


@frozen
class CheckRunner:
    """Starts the checks that the services ask for, inside the transaction in which they decide."""

    _mirror: Mirror
    _contents: Contents
    _retries: RetryBackoff

    def start(
        self, task: Settlement, position: QueuePosition | None, batch: Batch
    ) -> Outcome | None:
        """Check the task's earliest result at once if that is cheap, or else queue the check.

        Return None if the finding is now saved, or else an `Outcome` that says why the task waits.

        `position` is the newcomer's place in line, if any, and sets the task's rank in the queue.
        Nothing is queued while an earlier failure of this check awaits its retry.
        """
        assert task.result is not None
        capability, policy = task.thread.task.body.checked_as, batch.snapshot.policy
        asked, answered = self._contents.get(task.id), self._contents.get(task.result.id)
        queue = Queue.CAPABILITY
        if capability in BUILT_IN and asked is not None and answered is not None:
            try:
                assessment = check_here(task, check_request(task, asked, answered, policy))
            except ModelNeeded:
                queue = Queue.MODEL
            except Exception:
                pass  # The capability's worker meets the same error, and reports and retries it.
            else:
                self._mirror.checks.save(task.result.id, assessment)
                return None
        if blocked := self._retries.on(check_subject(task.id), BlockedReason.CHECKING, batch.now):
            return blocked
        self._mirror.checks.request(task, queue, rank_of(task, self._mirror, policy, position))
        batch.has_work = True
        return Outcome(BlockedReason.CHECKING)


def rank_of(
    task: Settlement, mirror: Mirror, policy: Policy, position: QueuePosition | None = None
) -> int:
    """Return a task's rank in the queues for checks, where the lowest goes first.

    First come the bootstraps of newcomers that did not sign up in a flood, then our other tasks,
    and then the tasks of buyers that we have paid. Other buyers come last, since anyone can make
    new keys and pile up purchases.
    """
    if task.origin.is_funded_by_us:
        return 0 if position and not position.in_crowd else 1
    return 2 if mirror.ledger.has_standing(task.thread.task.author, policy.issuers) else 3
