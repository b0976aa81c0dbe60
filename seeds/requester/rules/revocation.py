"""When the issuer takes back one of its own tasks.

Three keys can hide each `failed` verdict with flags, and so make a voided task pay again. They
cannot undo a revocation (kind 9), which only the task's author can send.
"""

from seeds.core.domain.ledger import Settlement, is_history
from seeds.core.domain.policy import Policy
from seeds.core.domain.records import Hidden


def must_revoke(task: Settlement, policy: Policy, now: float) -> bool:
    """Say whether a task of ours pays only because flags have hidden our `failed` verdict.

    If the Verifier runs in another process, we do not know its key, so any hidden failure counts. A
    stranger gains nothing by that, since its visible failure would void the task anyway.
    """
    request = task.thread.task
    if not task.pays or request.author != policy.requester:
        return False
    flagged = (verdict for verdict in task.thread.verdicts if verdict.hidden is Hidden.FLAGGED)
    hidden_failures = {verdict.author for verdict in flagged if verdict.body.verdict == "failed"}
    if policy.verifier:
        hidden_failures &= policy.verifiers
    return bool(hidden_failures) and not is_history(task, now)
