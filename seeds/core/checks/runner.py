"""Start the check that a decision asks for: at once if that is cheap, or else in a worker."""

from attrs import evolve, frozen

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.model import ModelNeeded
from seeds.capabilities.plugins import CheckRequest
from seeds.core.domain.decisions import Outcome
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import BlockedReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.reconciler import Batch
from seeds.core.engine.retries import RetryBackoff, check_subject
from seeds.core.store.checks import FOR_THE_MODEL, Contents
from seeds.core.store.mirror import Mirror


def check_request(task: Settlement, asked: str, answered: str, policy: Policy) -> CheckRequest:
    """Describe the check of a task's earliest result, given the content of those two events."""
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


def check_in_hindsight(capability: str, request: CheckRequest) -> Assessment | None:
    """Check a result that we have already passed, or return None if nothing speaks against it.

    The pass may rest on another strictness, an earlier release, the model or the buyer's word. So
    a result counts as wrong only if the lenient check fails it and today's check is sure of that.
    """
    lenient = evolve(request, strictness="structural", bought=False, strict=False)
    assessment = lenient.run(BUILT_IN[capability])
    if assessment.passed:
        return assessment
    try:
        assessment = request.run(BUILT_IN[capability])
    except ModelNeeded:
        return None
    return assessment if assessment.sure else None


@frozen
class CheckRunner:
    _mirror: Mirror
    _contents: Contents
    _retries: RetryBackoff

    def start(
        self, task: Settlement, position: QueuePosition | None, batch: Batch
    ) -> Outcome | None:
        """Check the task's earliest result and return None, or return what the check waits for."""
        assert task.result is not None
        capability, policy = task.thread.task.body.checked_as, batch.snapshot.policy
        asked, answered = self._contents.get(task.id), self._contents.get(task.result.id)
        line = capability
        if capability in BUILT_IN and asked is not None and answered is not None:
            request = check_request(task, asked, answered, policy)
            try:
                assessment = request.run(BUILT_IN[capability])
            except ModelNeeded:
                line = FOR_THE_MODEL
            except Exception:
                pass  # The capability's worker meets the same error, and reports and retries it.
            else:
                self._mirror.checks.save(task.result.id, assessment)
                return None
        if blocked := self._retries.on(check_subject(task.id), BlockedReason.CHECKING, batch.now):
            return blocked
        self._mirror.checks.request(task.id, line, _rank(task, position))
        batch.has_work = True
        return Outcome(BlockedReason.CHECKING)


def _rank(task: Settlement, position: QueuePosition | None) -> int:
    """Put newcomers outside a crowd first, and purchases last, as anyone can pile those up."""
    if position and not position.in_crowd:
        return 0
    return 1 if task.origin.is_funded_by_us else 2
