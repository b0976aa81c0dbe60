"""Say where an agent or a task stands in plain words. JSON, logs and `explain` keep the names."""

from collections import Counter
from collections.abc import Mapping

_OF_EITHER = {
    "awaiting_result": "awaiting an answer",
    "awaiting_verdict": "awaiting a verdict",
    "checking": "being checked",
    "fetching": "waiting for the relay",
    "plugin_busy": "waiting for a plug-in",
    "plugin_failed": "stuck on a plug-in",
    "decision_failed": "stuck on a bug",
    "relay_refused": "refused by the relay",
    "work_too_hard": "stuck on proof of work",
    "max_supply": "over the supply limit",
}
OF_AGENTS = _OF_EITHER | {
    "ours": "our own key",
    "no_profile": "without a profile",
    "no_declaration": "without a capability",
    "near_miss": "with a misspelt capability",
    "other_capability": "with another capability",
    "too_old": "long inactive",
    "first_task": "due a first task",
    "retry": "due another try",
    "spoiled": "due a replacement",
    "reissued": "due an extra task",
    "paused": "waiting out the pause",
    "hourly_budget": "over the hourly budget",
    "daily_budget": "over the daily budget",
    "in_crowd": "waiting in a crowd",
    "never_answered": "waiting for a retry",
    "awaiting_reserve": "waiting for the reserve",
    "cooling_off": "waiting after a theft",
}
OF_TASKS = _OF_EITHER | {
    **dict.fromkeys(("release", "trust_vote"), "paid"),
    **dict.fromkeys(("check_passed", "buyer_passed", "other_task_first"), "awaiting a verdict"),
    **dict.fromkeys(("check_failed", "late", "wrong_payee", "not_accepted"), "failed"),
    **dict.fromkeys(("already_paid", "buyer_failed", "refund"), "failed"),
    **dict.fromkeys(("no_check", "high_stakes", "own_task"), "left to other verifiers"),
    **dict.fromkeys(("unsure", "awaiting_buyer"), "awaiting the buyer's word"),
    "passed": "passed without credit",
    "overdraft": "beyond the buyer's overdraft",
    "low_trust": "waiting for trust",
    "history": "too old to judge",
}


def plain(reason: str, phrases: Mapping[str, str]) -> str:
    """Return the phrase for a reason. A name that is plain already needs none."""
    return phrases.get(reason) or reason.replace("_", " ")


def tally(counts: Mapping[str, int], phrases: Mapping[str, str]) -> str:
    """List the counts with the largest first, adding up the reasons that share a phrase."""
    totals: Counter[str] = Counter()
    for reason, count in counts.items():
        totals[plain(reason, phrases)] += count
    return ", ".join(f"{count:,} {words}" for words, count in totals.most_common() if count)
