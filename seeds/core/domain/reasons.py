"""The closed sets of names for every wait, refusal, verdict and hint.

Logs, metric labels, `explain` and `--dry-run` all use them.
"""

from enum import StrEnum
from typing import Self


class Explained(StrEnum):
    """Pairs a reason's name with what it means and what comes next."""

    meaning: str
    next_step: str

    def __new__(cls, name: str, meaning: str = "", next_step: str = "") -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.meaning = meaning
        member.next_step = next_step
        return member


_AWAITING_RESULT = (
    "awaiting_result",
    "The task is open, and no result carries its task_id.",
    "The provider must publish a kind 52 with task_id in its content, before the deadline.",
)
_AWAITING_VERDICT = (
    "awaiting_verdict",
    "The task is answered, and has no verdict yet.",
    "The Verifier judges it. If this lasts, run doctor.",
)
_AWAITING_BUYER = (
    "awaiting_buyer",
    "Our check cannot tell whether the result is right, or we have none for that capability.",
    "The buyer must publish a kind 53 that says passed or failed. For a job, run accept or reject.",
)
_NO_PAYMENT_METHOD = (
    "no_payment_method",
    "Its task offers credit with no payment_method, so the ledger moves none.",
    "It must publish the task again, with the payment_method anp2_credit.",
)
_OVERDRAFT = (
    "overdraft",
    "Paying would take the requester past its overdraft.",
    "It is judged once the requester has earned enough.",
)
_NO_PROFILE = "no_profile", "It has no kind-0 profile.", "It must publish a kind 0."
_NEAR_MISS = (
    "near_miss",
    "Its latest kind 4 nearly names a capability that we check.",
    "It must publish a kind 4 with the exact name.",
)
_OUT_OF_ATTEMPTS = (
    "out_of_attempts",
    "It has used requester.max_attempts.",
    "Run reissue to give it one more.",
)
_OUT_OF_TASKS = (
    "out_of_tasks",
    "It has had requester.max_tasks tasks.",
    "Run reissue to give it one more.",
)


class AgentReason(Explained):
    """Says where an agent stands."""

    OURS = "ours", "This is one of the services' own keys.", "Nothing."
    IGNORED = (
        "ignored",
        "The operator ignores it, by an order or in requester.ignore.",
        "Run ignore --undo, or take it off that list, to serve it.",
    )
    NO_PROFILE = _NO_PROFILE
    NO_DECLARATION = (
        "no_declaration",
        "It has declared no capability.",
        "It must publish a kind 4 that names a capability that we check.",
    )
    NEAR_MISS = _NEAR_MISS
    OTHER_CAPABILITY = (
        "other_capability",
        "Its latest kind 4 names no capability that we check.",
        "It must declare one, or the capabilities setting must grow.",
    )
    TOO_OLD = (
        "too_old",
        "Its sign-up and its tasks were older than requester.lookback before it got in line.",
        "It can publish its kind 4 again, or you can run reissue.",
    )

    FIRST_TASK = "first_task", "It is a newcomer, in line for its first task.", "A task is issued."
    RETRY = "retry", "Its last task timed out or its answer failed.", "A new task is issued."
    SPOILED = "spoiled", "Others spoiled its last task.", "A new task is issued, using no attempt."
    REISSUED = "reissued", "An operator asked for another task.", "A new task is issued."

    PAUSED = "paused", "Issuance is paused.", "It keeps its place in line until you run resume."
    HOURLY_BUDGET = (
        "hourly_budget",
        "requester.tasks_per_hour is spent.",
        "It keeps its place in line until the rolling hour frees a task.",
    )
    DAILY_BUDGET = (
        "daily_budget",
        "requester.tasks_per_day is spent.",
        "It keeps its place in line until the rolling day frees a task.",
    )
    MAX_SUPPLY = (
        "max_supply",
        "One more reward would exceed requester.max_supply.",
        "It waits until an open task lapses or the ceiling is raised.",
    )
    IN_CROWD = (
        "in_crowd",
        "It signed up in a crowd, and the part of the budget that a crowd may use is spent.",
        "It keeps its place in line. A kind 0 with more proof of work, or approve, moves it ahead.",
    )
    NEVER_ANSWERED = (
        "never_answered",
        "It has never answered a task, and the part of the budget for such retries is spent.",
        "It keeps its place in line, behind every first task. approve moves it ahead.",
    )
    AWAITING_RESERVE = (
        "awaiting_reserve",
        "Only the budget's reserve is left, and that is released evenly.",
        "It keeps its place in line. A kind 0 with more proof of work, or approve, moves it ahead.",
    )

    AWAITING_RESULT = _AWAITING_RESULT
    AWAITING_VERDICT = _AWAITING_VERDICT
    COOLING_OFF = (
        "cooling_off",
        "Others have spoiled its tasks more than once.",
        "A new task is issued after a delay.",
    )
    OUT_OF_ATTEMPTS = _OUT_OF_ATTEMPTS
    OUT_OF_TASKS = _OUT_OF_TASKS
    PAID = (
        "paid",
        "The ledger has paid.",
        "It can buy work, sell any capability that it declares, and take the operator's jobs.",
    )


class TaskReason(Explained):
    """Says where a task stands. Our verdicts give their ground in the same words."""

    CHECK_PASSED = "check_passed", "The result passes the check.", "We publish passed."
    PLAUSIBLE = (
        "plausible",
        "The model, which only filters junk, finds nothing wrong with the result.",
        "We publish passed. The payer can still reject the result, which voids the payment.",
    )
    CHECK_FAILED = "check_failed", "The result fails the check.", "We publish failed."
    BUYER_PASSED = ("buyer_passed", "The payer has accepted the result.", "We publish passed.")
    BUYER_FAILED = ("buyer_failed", "The payer has rejected the result.", "We publish failed.")
    UNSURE = (
        "unsure",
        "Our check cannot tell whether the result is right, and nobody has accepted it for us.",
        "We publish failed. A newcomer gets a new task, using no attempt.",
    )
    LATE = "late", "The result came, or is dated, after the deadline.", "We publish failed."
    CANCELLED = "cancelled", "The requester cancelled the task.", "We publish failed."
    REPLACED = "replaced", "A later task replaced this one.", "We publish failed."
    WRONG_PAYEE = (
        "wrong_payee",
        "The earliest result is not by the agent that the task is reserved for, or that we passed.",
        "We publish failed.",
    )
    NOT_ACCEPTED = (
        "not_accepted",
        "One agent had accepted the task, and the earliest result is another's.",
        "We publish failed.",
    )
    ALREADY_PAID = (
        "already_paid",
        "Another task already pays this newcomer, or pays for this job.",
        "We publish failed.",
    )
    DISPUTED = (
        "disputed",
        "Another key's failed verdict stops this task from paying.",
        "We add failed to an issuer's task that is ours to judge, so that it stays closed.",
    )
    HIDDEN = (
        "hidden",
        "The task, its result or its verdict was revoked or hidden by flags.",
        "If we passed it, we add failed, so that it stays closed.",
    )
    IGNORED = (
        "ignored",
        "The operator ignores the key that would earn or spend the reward.",
        "We fail what it answers, and give no verdict on what it asks for.",
    )
    MAX_SUPPLY = (
        "max_supply",
        "The task had lapsed, and paying it now would exceed requester.max_supply.",
        "It waits for room.",
    )

    NO_CHECK = (
        "no_check",
        "The task's capability is not in the capabilities setting, or it is another issuer's task.",
        "Nothing, unless that setting grows.",
    )
    AWAITING_RESULT = _AWAITING_RESULT
    AWAITING_VERDICT = _AWAITING_VERDICT
    AWAITING_BUYER = _AWAITING_BUYER
    OTHER_TASK_FIRST = (
        "other_task_first",
        "Our pass on another task of this newcomer or job is on its way to the log.",
        "Only one of the two pays.",
    )
    EXPIRED = "expired", "The deadline passed with no result.", "Nothing."
    OVERDRAFT = _OVERDRAFT
    HIGH_STAKES = (
        "high_stakes",
        "The task sets high_stakes, so it asks for more than one verifier.",
        "Nothing: our verdict alone would settle it.",
    )
    LOW_TRUST = (
        "low_trust",
        "The provider lacks the task's min_provider_trust.",
        "It is judged once the provider has that much trust.",
    )
    HISTORY = "history", "The task has had no event for 7 days.", "It is left alone."
    OWN_TASK = (
        "own_task",
        "The Verifier's key is the requester or the payee, so its verdict would not count.",
        "Nothing.",
    )

    RELEASE = "release", "The ledger has paid.", "We announce the payment."
    REFUND = "refund", "The ledger moves nothing.", "We announce the refund."
    TRUST_VOTE = "trust_vote", "The answer is known to be right.", "We vote for its provider."
    PAID = "paid", "The ledger has paid.", "Nothing."
    PASSED = "passed", "The task passed. Its reward is not in credit.", "Nothing."
    FAILED = "failed", "A verifier has failed the task.", "Nothing. Our own failed is final."


class BlockedReason(Explained):
    """Says why an agent or a task waits, when the cause is not on the log."""

    CHECKING = "checking", "The result is being checked.", "The check's answer decides."
    FETCHING = (
        "fetching",
        "The decision needs something that we have yet to fetch from the relay.",
        "Nothing is voided or replaced until the relay has answered.",
    )
    PLUGIN_BUSY = (
        "plugin_busy",
        "The capability's plug-in is loading, or making tasks for those ahead.",
        "The task is issued as soon as it is made.",
    )
    PLUGIN_FAILED = (
        "plugin_failed",
        "The capability's plug-in raised, hung or answered nonsense.",
        "It is tried again after a delay. The log has the error.",
    )
    DECISION_FAILED = (
        "decision_failed",
        "A bug in anp2-seeds stops this one decision.",
        "It is tried again after a delay, and all else goes on. The log has the error.",
    )
    RELAY_REFUSED = (
        "relay_refused",
        "The relay refuses the event that we must publish.",
        "It is tried again after a delay. The log has the relay's answer.",
    )
    WORK_TOO_HARD = (
        "work_too_hard",
        "The relay wants more proof of work than relay.max_pow_bits.",
        "Raise that setting, or lower the relay's minimum.",
    )


class HintCause(Explained):
    """Names what an agent is told only once: a mistake of its own, or that it must wait."""

    NEAR_MISS = _NEAR_MISS
    NO_PROFILE = _NO_PROFILE
    NO_TASK_ID = (
        "no_task_id",
        "Its result has no task_id in its content, so the ledger cannot pay it.",
        "It must publish the result again, with task_id.",
    )
    WRONG_TASK_ID = (
        "wrong_task_id",
        "Its result tags the right task, but the task_id in its content is not that task's.",
        "It must publish the result again, with the right task_id.",
    )
    ANSWERED_BY_REPLY = (
        "answered_by_reply",
        "It replied to its task with a kind 2, which the ledger does not read.",
        "It must publish its answer as a kind 52.",
    )
    NOT_YOUR_TASK = (
        "not_your_task",
        "It answered a task that is reserved for another agent.",
        "It should skip tasks whose bootstrap_for tag names someone else.",
    )
    NO_PAYMENT_METHOD = _NO_PAYMENT_METHOD
    PAUSED = "paused", "It is owed a task while issuance is paused.", "It need only wait."
    IN_LINE = "in_line", "It has waited ten minutes for a task.", "It need only wait."


class Notice(Explained):
    """Names what became of an agent's task, which it would not otherwise hear of."""

    TASK_STOLEN = (
        "task_stolen",
        "Another agent answered its task first.",
        "It should answer the task that replaces it.",
    )
    TASK_SPOILED = (
        "task_spoiled",
        "Its task was closed through no fault of its own.",
        "It should answer the task that replaces it.",
    )
    PAYMENT_REVERSED = (
        "payment_reversed",
        "Its task had paid, and no longer does.",
        "It should answer the task that replaces it.",
    )
    OUT_OF_ATTEMPTS = _OUT_OF_ATTEMPTS
    OUT_OF_TASKS = _OUT_OF_TASKS
    AWAITING_BUYER = _AWAITING_BUYER
    PURCHASE_SPOILED = (
        "purchase_spoiled",
        "A wrong answer closed its task, which careless bots could see.",
        "It should ask again, by one seller's own name for the capability.",
    )
    OVERDRAFT = _OVERDRAFT
    NO_PAYMENT_METHOD = _NO_PAYMENT_METHOD
    PASSED_OVER = (
        "passed_over",
        "It let a job lapse, or most of its latest answers were wrong.",
        "It gets jobs again after a rest, or once it publishes its kind 4 again.",
    )


Reason = AgentReason | TaskReason | BlockedReason

A, T = AgentReason, TaskReason
ISSUE_REASONS = (A.FIRST_TASK, A.RETRY, A.SPOILED, A.REISSUED)
LINE_REASONS = (
    *(A.PAUSED, A.HOURLY_BUDGET, A.DAILY_BUDGET, A.MAX_SUPPLY),
    *(A.IN_CROWD, A.NEVER_ANSWERED, A.AWAITING_RESERVE),
)
BLOCKED_REASONS = (
    BlockedReason.DECISION_FAILED,
    BlockedReason.PLUGIN_BUSY,
    BlockedReason.PLUGIN_FAILED,
    BlockedReason.RELAY_REFUSED,
    BlockedReason.WORK_TOO_HARD,
)
VERDICT_REASONS = (
    *(T.CHECK_PASSED, T.CHECK_FAILED, T.LATE, T.CANCELLED, T.REPLACED, T.WRONG_PAYEE),
    *(T.NOT_ACCEPTED, T.ALREADY_PAID, T.DISPUTED, T.HIDDEN, T.IGNORED, T.MAX_SUPPLY),
    *(T.PLAUSIBLE, T.BUYER_PASSED, T.BUYER_FAILED, T.UNSURE),
)
AGENT_REASONS: tuple[Reason, ...] = (*AgentReason, *BlockedReason)
TASK_REASONS: tuple[Reason, ...] = (*TaskReason, *BlockedReason)


def verdict_of(reason: str) -> str:
    return "passed" if reason in (T.CHECK_PASSED, T.PLAUSIBLE, T.BUYER_PASSED) else "failed"
