"""Decide the verdict on one task. `decide_task` is where every verdict starts.

The ledger pays the earliest result if any key passes the task and none fails it. So:

- We pass a task only when that very result is entitled to the reward. Then this table decides:

  | The check                       | With no word from the payer | A buyer's word              |
  | ------------------------------- | --------------------------- | --------------------------- |
  | knows that it is right or wrong | pass or fail                | changes nothing             |
  | rests on the model              | pass as plausible, or fail  | decides, or voids that pass |
  | is unsure, or there is none     | wait                        | decides                     |

  The operator's word on a job outranks every check, and its rejection voids any pass.
- A check that raises counts as unsure, and is tried again. A bootstrap has no buyer, so it waits
  for those tries until its deadline, and then fails so that its newcomer gets another task.
- Our `failed` is final. We also send it to void a task that a stranger has wrongly passed.
- A result that we passed is never checked again, and nor is one that stood passed before our
  Verifier first ran. If another agent's result takes its place, we fail the task.
- If a pass cites a result that we do not have, we fetch that result before deciding anything.
- A task with no event for 7 days is history, and only the operator can have it voided.
- A verdict goes out before its announcement, which reports what the ledger then did.

`_judge` gives the first verdict, `_review_pass` may void an earlier pass, and `_follow_up` sends
what comes after either. A "ground" is the reason that a verdict states, such as `check_passed`.
"""

from seeds.capabilities import Assessment
from seeds.capabilities.plugins import ProvisionalAssessment
from seeds.core.domain.decisions import Action, EventType, Outcome, Snapshot
from seeds.core.domain.lanes import SUPPLY_RECHECK, Lane
from seeds.core.domain.ledger import (
    Origin,
    Settlement,
    State,
    history_from,
    is_checkable,
    is_history,
    own_verdicts,
)
from seeds.core.domain.policy import DAY
from seeds.core.domain.reasons import VERDICT_REASONS, BlockedReason, TaskReason, verdict_of
from seeds.core.domain.records import Record, visible
from seeds.market.notices import with_notice
from seeds.protocol.bodies import Verdict
from seeds.verifier.rules import entitlement
from seeds.verifier.rules.buyers import abstention, operators_word, payers_word
from seeds.verifier.rules.entitlement import TaskFacts
from seeds.verifier.rules.priority import announcement_lane, verdict_outcome

ANNOUNCE_WITHIN = DAY
# A task may wait for our pass on its sibling. That pass can be dropped unsent, and no event would
# tell us, so the task is decided again after this many seconds.
_SIBLING_RECHECK = 60
_DISPUTED = (State.FAILED, State.DISPUTED)


def decide_task(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome:
    """Return where a task stands, and the next event that the Verifier owes it, if any."""
    task, policy = facts.task, snapshot.policy
    if policy.verifier and policy.verifier in (task.thread.task.author, task.payee):
        return Outcome(TaskReason.OWN_TASK)
    ours = own_verdicts(task, policy)
    lacks_verdict = task.origin.is_funded_by_us and not ours and not task.verdicts
    is_rejected = (review := operators_word(facts, snapshot)) and not review.is_accepted
    if is_history(task, now) and not (lacks_verdict or (is_rejected and task.pays)):
        return Outcome(TaskReason.PAID if task.pays else TaskReason.HISTORY)
    if task.thread.lacks:
        return Outcome(BlockedReason.FETCHING)
    if policy.verifier is None:
        return _without_a_verifier(facts, snapshot, now)

    if any(verdict.body.verdict == "failed" for verdict in ours):
        decided = None
    elif ours or entitlement.is_vouched_for(task, snapshot):
        decided = _review_pass(facts, ours, snapshot, now)
    else:
        decided = _judge(facts, snapshot, now)
    if isinstance(decided, TaskReason):
        return verdict_outcome(decided, facts, snapshot)
    outcome = decided or _follow_up(facts, ours, snapshot, now)
    if outcome.action or task.origin is not Origin.BOUGHT:
        return outcome
    word = payers_word(facts, snapshot)
    return with_notice(outcome, task, word, facts.notices_sent, policy, now)


def _judge(facts: TaskFacts, snapshot: Snapshot, now: float) -> TaskReason | Outcome:
    """Return the reason for our first verdict on a task, or an `Outcome` if we give none yet."""
    task, policy = facts.task, snapshot.policy
    is_funded, disputed = task.origin.is_funded_by_us, task.state in _DISPUTED
    if task.state is State.HIDDEN:
        return Outcome(TaskReason.HIDDEN)
    if disputed and max(v.seen_at for v in task.verdicts) <= snapshot.verifier_since:
        return Outcome(TaskReason.DISPUTED)
    if task.result is None:
        return TaskReason.DISPUTED if is_funded and disputed else _unanswered(task, now)
    if abstained := abstention(facts, snapshot):
        return abstained

    word = payers_word(facts, snapshot)
    is_checked = is_checkable(task, policy)
    if fault := entitlement.fault(facts, snapshot, now):
        # Until its buyer speaks, a purchase that we cannot check may be another verifier's affair.
        concerns_us = is_checked or is_funded or word or fault is TaskReason.IGNORED
        return fault if concerns_us else _settled(task) or Outcome(TaskReason.NO_CHECK)
    ground = word
    if is_checked and not operators_word(facts, snapshot):
        if facts.check is None:
            return Outcome(BlockedReason.CHECKING)
        ground = _ground(facts.check, word)
    if ground and verdict_of(ground) == "failed":
        return ground
    if disputed:
        return TaskReason.DISPUTED if is_funded else Outcome(TaskReason.DISPUTED)
    if ground is None:
        return _judge_unsure(facts, snapshot, now)
    return _obstacle_to_passing(facts, snapshot, now) or ground


def _ground(check: Assessment, buyers_word: TaskReason | None) -> TaskReason | None:
    """Return the reason for a verdict, weighing our check against the buyer's own verdict.

    Return None if the check is unsure and the buyer has said nothing.
    """
    if not check.sure or (check.by_model and buyers_word):
        return buyers_word
    if not check.passed:
        return TaskReason.CHECK_FAILED
    return TaskReason.PLAUSIBLE if check.by_model else TaskReason.CHECK_PASSED


def _judge_unsure(facts: TaskFacts, snapshot: Snapshot, now: float) -> TaskReason | Outcome:
    """Decide about a result that no check is sure of, and on which its buyer is silent."""
    task, policy = facts.task, snapshot.policy
    request, is_checked = task.thread.task.body, is_checkable(task, policy)
    if task.origin is Origin.BOOTSTRAP:  # It has no buyer to ask, so its newcomer gets another.
        if isinstance(facts.check, ProvisionalAssessment) and now < task.lapses_at(policy):
            return Outcome(BlockedReason.CHECKING, due=task.lapses_at(policy))
        if is_checked:
            return TaskReason.UNSURE
        is_replaced = facts.siblings[-1].id != task.id and not task.pays
        return TaskReason.REPLACED if is_replaced else Outcome(TaskReason.NO_CHECK)
    if task.pays and task.origin.is_funded_by_us and (is_checked or facts.siblings):
        return TaskReason.UNSURE  # A stranger's pass must not spend an issuer's credit.
    if settled := _settled(task):
        return settled
    if task.origin is Origin.KEEPALIVE and request.keepalive:
        # Nobody reviews a keep-alive, and the next is not issued until this one has closed.
        closes_at = task.lapses_at(policy)
        waits = Outcome(TaskReason.AWAITING_BUYER, due=closes_at)
        return TaskReason.UNSURE if now >= closes_at else waits
    if task.origin.is_funded_by_us:
        return Outcome(TaskReason.AWAITING_BUYER)
    return Outcome(TaskReason.AWAITING_BUYER, due=history_from(task))


def _obstacle_to_passing(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome | None:
    """Return why a result that deserves to pass must wait, or None if it may pass now."""
    task = facts.task
    # Once a task has lapsed, its share of the supply may have been promised to someone else.
    if facts.supply_exceeded and not task.pays and now >= task.lapses_at(snapshot.policy):
        return Outcome(TaskReason.MAX_SUPPLY, due=now + SUPPLY_RECHECK)
    others = {sibling.id for sibling in facts.siblings} - {task.id}
    for pending in snapshot.unconfirmed:
        is_pass = pending.event_type is EventType.VERDICT and verdict_of(pending.reason) == "passed"
        if is_pass and pending.subject in others:
            return Outcome(TaskReason.OTHER_TASK_FIRST, due=now + _SIBLING_RECHECK)
    return None


def _review_pass(
    facts: TaskFacts, ours: list[Record[Verdict]], snapshot: Snapshot, now: float
) -> TaskReason | Outcome | None:
    """Look again at a task that we passed, or that had passed before our Verifier first ran.

    Return the reason for a `failed` verdict that undoes the payment, or an `Outcome` if the task
    has lost its result, or None if the pass stands.
    """
    task = facts.task
    is_voidable = task.origin is Origin.JOB or any(
        v.body.reason == TaskReason.PLAUSIBLE for v in ours
    )
    if is_voidable and payers_word(facts, snapshot) is TaskReason.BUYER_FAILED:
        return TaskReason.BUYER_FAILED
    if not task.thread.results and task.state is State.OPEN and visible(ours):
        return _unanswered(task, now)
    is_undone = task.result is None or (task.state is not State.PASSED and not visible(ours))
    if is_undone or task.state is State.HIDDEN:
        return TaskReason.HIDDEN
    if fault := entitlement.not_entitled(task, facts.siblings, snapshot, now):
        return fault
    if task.state in _DISPUTED and task.origin.is_funded_by_us:
        return TaskReason.DISPUTED
    return None if entitlement.is_vouched_for(task, snapshot) else TaskReason.WRONG_PAYEE


def _follow_up(
    facts: TaskFacts, ours: list[Record[Verdict]], snapshot: Snapshot, now: float
) -> Outcome:
    """Return the next step after our verdict: an announcement, a trust vote, or nothing more.

    The announcement (kind 54) says whether the ledger paid or refunded the task.

    A vote needs our check of the result, so the outcome is `CHECKING` if `facts` lacks it. `ours`
    are our verdicts on the task, and nothing is sent once the last is over a day old.
    """
    task, policy, request = facts.task, snapshot.policy, facts.task.thread.task.body
    failed = any(verdict.body.verdict == "failed" for verdict in ours)
    settled = _settled(task) or Outcome(TaskReason.FAILED if failed else TaskReason.DISPUTED)
    if not ours or now >= (too_late_at := ours[-1].created_at + ANNOUNCE_WITHIN + 1):
        return settled

    announced = [p.body.disposition for p in task.thread.payments if p.author in policy.verifiers]
    disposition = TaskReason.RELEASE if task.pays else TaskReason.REFUND
    # If flags hide our `failed` on an issuer's task, the TaskRequester revokes that task. A release
    # would be untrue by the time that it landed.
    will_be_revoked = failed and task.pays and task.origin.is_funded_by_us
    if request.amount is not None and announced[-1:] != [disposition] and not will_be_revoked:
        lane = announcement_lane(facts, snapshot)
        return Outcome(disposition, Action.ANNOUNCE, lane, due=too_late_at)

    deserves_vote = task.pays and not failed and task.origin.has_our_question
    if policy.trust_votes and deserves_vote and is_checkable(task, policy) and not facts.voted:
        if facts.check is None:
            return Outcome(BlockedReason.CHECKING)
        if facts.check.known_correct:
            return Outcome(TaskReason.TRUST_VOTE, Action.VOTE, Lane.VOTE, due=too_late_at)
    return settled


def _without_a_verifier(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome:
    """Report what the log shows of the work of a Verifier that runs in another process."""
    task = facts.task
    if task.state is State.HIDDEN:
        return Outcome(TaskReason.HIDDEN)
    if settled := _settled(task):
        return settled
    failures = [verdict.body for verdict in task.verdicts if verdict.body.verdict == "failed"]
    if any(failure.reason in VERDICT_REASONS for failure in failures):
        return Outcome(TaskReason.FAILED)
    if task.result is None:
        return _unanswered(task, now)
    waits = TaskReason.NO_CHECK if task.origin is Origin.BOOTSTRAP else TaskReason.AWAITING_BUYER
    if failures or is_checkable(task, snapshot.policy):
        waits = TaskReason.DISPUTED if failures else TaskReason.AWAITING_VERDICT
    return abstention(facts, snapshot) or Outcome(waits)


def _settled(task: Settlement) -> Outcome | None:
    """Return the outcome of a task that the ledger counts as passed, or None for any other."""
    if task.state is not State.PASSED:
        return None
    return Outcome(TaskReason.PAID if task.pays else TaskReason.PASSED)


def _unanswered(task: Settlement, now: float) -> Outcome:
    """Return the outcome of a task with no result, which waits until its deadline."""
    deadline = task.thread.task.body.deadline
    if deadline is not None and now >= deadline + 1:
        return Outcome(TaskReason.EXPIRED)
    return Outcome(TaskReason.AWAITING_RESULT, due=None if deadline is None else deadline + 1)
