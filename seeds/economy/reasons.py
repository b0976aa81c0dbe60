"""The closed set of reasons for every wait, refusal and verdict.

Logs, metric labels, `explain` and `--dry-run` all use these names.
"""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    meaning: str
    next_step: str

    def __new__(cls, name: str, meaning: str = "", next_step: str = "") -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.meaning = meaning
        member.next_step = next_step
        return member

    # An agent that is not a newcomer.
    OURS = "ours", "This is one of the services' own keys.", "Nothing."
    IGNORED = "ignored", "It is listed in requester.ignore.", "Take it off the list to serve it."
    NO_PROFILE = "no_profile", "It has no kind-0 profile.", "It must publish a kind 0."
    NO_DECLARATION = (
        "no_declaration",
        "It has declared no capability.",
        "It must publish a kind 4 that names a capability that we check.",
    )
    NEAR_MISS = (
        "near_miss",
        "Its latest kind 4 nearly names a capability that we check.",
        "It must publish a kind 4 with the exact name.",
    )
    OTHER_CAPABILITY = (
        "other_capability",
        "Its latest kind 4 names no capability that we check.",
        "It must declare one, or the capabilities setting must grow.",
    )
    TOO_OLD = (
        "too_old",
        "Its profile, declaration and tasks are all older than requester.lookback.",
        "It can publish its kind 4 again, or you can run reissue.",
    )

    # Why a task is issued.
    FIRST_TASK = "first_task", "It is a newcomer, in line for its first task.", "A task is issued."
    RETRY = "retry", "Its last task timed out or its answer failed.", "A new task is issued."
    SPOILED = "spoiled", "Others spoiled its last task.", "A new task is issued, using no attempt."
    REISSUED = "reissued", "An operator asked for another task.", "A new task is issued."
    KEEPALIVE = "keepalive", "The log has been quiet.", "One open task is issued."

    # A newcomer that waits, or is finished.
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
    AWAITING_VERDICT = (
        "awaiting_verdict",
        "It has answered, and the task has no verdict yet.",
        "The Verifier judges it. If this lasts, run doctor.",
    )
    COOLING_OFF = (
        "cooling_off",
        "Others have spoiled its tasks more than once.",
        "A new task is issued after a delay.",
    )
    OUT_OF_ATTEMPTS = (
        "out_of_attempts",
        "It has used requester.max_attempts.",
        "Run reissue to give it one more.",
    )
    OUT_OF_TASKS = (
        "out_of_tasks",
        "It has had requester.max_tasks tasks.",
        "Run reissue to give it one more.",
    )

    # Either an agent or a task.
    AWAITING_RESULT = (
        "awaiting_result",
        "The task is open, and no result carries its task_id.",
        "The provider must publish a kind 52 with task_id in its content, before the deadline.",
    )
    PAID = "paid", "The ledger has paid.", "Nothing."
    CHECKING = "checking", "A plug-in is checking the result.", "Its answer decides."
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

    # Verdicts.
    CHECK_PASSED = "check_passed", "The result passes the check.", "We publish passed."
    CHECK_FAILED = "check_failed", "The result fails the check.", "We publish failed."
    LATE = "late", "The result is dated after the deadline.", "We publish failed."
    CANCELLED = "cancelled", "The requester cancelled the task.", "We publish failed."
    REPLACED = "replaced", "A later task replaced this one.", "We publish failed."
    WRONG_PAYEE = (
        "wrong_payee",
        "The task is reserved, and the earliest result is another agent's.",
        "We publish failed.",
    )
    ALREADY_PAID = (
        "already_paid",
        "Another bootstrap task already pays this newcomer.",
        "We publish failed.",
    )
    DISPUTED = (
        "disputed",
        "Another key's failed verdict stops this task from paying.",
        "We add failed to an issuer's task, so that it stays closed.",
    )
    HIDDEN = (
        "hidden",
        "The task, its result or its verdict was revoked or hidden by flags.",
        "If we passed it, we add failed, so that it stays closed.",
    )

    # A task with no verdict to give.
    NO_CHECK = (
        "no_check",
        "The task's capability is not in the capabilities setting.",
        "Nothing, unless that setting grows.",
    )
    EXPIRED = "expired", "The deadline passed with no result.", "Nothing."
    OVERDRAFT = (
        "overdraft",
        "Paying would take the requester past its overdraft.",
        "It is judged once the requester has earned enough.",
    )
    HISTORY = "history", "The task has had no event for 7 days.", "It is left alone."
    OWN_TASK = (
        "own_task",
        "The Verifier's key is the requester or the payee, so its verdict would not count.",
        "Nothing.",
    )
    PASSED = "passed", "The task passed. Its reward is not in credit.", "Nothing."
    FAILED = "failed", "We failed the task, which is final.", "Nothing."

    # Other events that we publish.
    RELEASE = "release", "The ledger has paid.", "We announce the payment."
    REFUND = "refund", "The ledger moves nothing.", "We announce the refund."
    TRUST_VOTE = "trust_vote", "The answer is known to be right.", "We vote for its provider."
    PROFILE = "profile", "Our profile differs from the log's.", "We publish it."
    DECLARATION = "declaration", "Our declaration differs from the log's.", "We publish it."
    NO_TASK_ID = (
        "no_task_id",
        "Its result has no task_id in its content, so the ledger cannot pay it.",
        "It must publish the result again, with task_id.",
    )
    NOT_YOUR_TASK = (
        "not_your_task",
        "It answered a task that is reserved for another agent.",
        "It should skip tasks whose bootstrap_for tag names someone else.",
    )


R = Reason
ISSUE_REASONS = (R.FIRST_TASK, R.RETRY, R.SPOILED, R.REISSUED)
LINE_REASONS = (R.PAUSED, R.HOURLY_BUDGET, R.DAILY_BUDGET, R.MAX_SUPPLY)
HOLD_REASONS = (R.PLUGIN_BUSY, R.PLUGIN_FAILED, R.RELAY_REFUSED, R.WORK_TOO_HARD)
HINT_REASONS = (R.NEAR_MISS, R.NO_PROFILE, R.NO_TASK_ID, R.NOT_YOUR_TASK)
VERDICT_REASONS = (
    *(R.CHECK_PASSED, R.CHECK_FAILED, R.LATE, R.CANCELLED, R.REPLACED),
    *(R.WRONG_PAYEE, R.ALREADY_PAID, R.DISPUTED, R.HIDDEN, R.MAX_SUPPLY),
)
AGENT_REASONS = (
    *(R.OURS, R.IGNORED, R.NO_PROFILE, R.NO_DECLARATION, R.NEAR_MISS, R.OTHER_CAPABILITY),
    *(R.TOO_OLD, *ISSUE_REASONS, *LINE_REASONS, R.AWAITING_RESULT, R.AWAITING_VERDICT),
    *(R.COOLING_OFF, R.OUT_OF_ATTEMPTS, R.OUT_OF_TASKS, R.CHECKING, *HOLD_REASONS, R.PAID),
)
TASK_REASONS = (
    *(R.NO_CHECK, R.AWAITING_RESULT, R.EXPIRED, R.OVERDRAFT, R.HISTORY, R.OWN_TASK),
    *(R.CHECKING, R.PLUGIN_FAILED, R.RELAY_REFUSED, *VERDICT_REASONS),
    *(R.RELEASE, R.REFUND, R.TRUST_VOTE, R.PAID, R.PASSED, R.FAILED),
)


def verdict_of(reason: Reason) -> str:
    return "passed" if reason is Reason.CHECK_PASSED else "failed"
