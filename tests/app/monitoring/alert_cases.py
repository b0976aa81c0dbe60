"""Made-up series for the alerts: a healthy requester and verifier, with one thing changed.

A key is `instance metric label=value`. Each process may have a standby, such as `requester-2`.
"""

from attrs import Factory, frozen

# One sample a minute, in promtool's notation: `1+2x3` is 1 3 5 7, and `1x2` is 1 1 1.
HEALTHY = {
    "requester up": "1x60",
    "verifier up": "1x60",
    "requester build_info": "1x60",
    "verifier build_info": "1x60",
    "verifier process_start_time_seconds": "0x60",
    "requester ready": "1x60",
    "verifier ready": "1x60",
    "requester leader": "1x60",
    "verifier leader": "1x60",
    "requester standby_enabled": "0x60",
    "verifier standby_enabled": "0x60",
    "requester lease_failing": "0x60",
    "verifier lease_failing": "0x60",
    "requester quota_limit_events service=requester": "60x60",
    "verifier quota_limit_events service=verifier": "60x60",
    "requester last_reload_failed": "0x60",
    "verifier last_sweep_timestamp_seconds": "0+60x60",
    "verifier clock_skew_seconds": "0x60",
    "requester missing_events": "0x60",
    "verifier missing_events": "0x60",
    "requester duplicate_instance service=requester": "0x60",
    "requester oldest_waiting_seconds service=requester": "0x60",
    "verifier oldest_waiting_seconds service=verifier": "0x60",
    "requester paused": "0x60",
    "verifier problems problem=model": "0x60",
    "requester agents reason=awaiting_verdict": "0x60",
    "requester agents reason=work_too_hard": "0x60",
    "verifier tasks reason=plugin_failed": "0x60",
    "requester signups_total": "0+1x60",
    "requester crowd_signups_total": "0x60",
    "verifier decision_failures_total": "0x60",
    "requester recent_stolen_tasks window=hour": "0x60",
    "requester recent_joined_agents window=day": "60x60",
    "requester recent_paid_agents window=day": "60x60",
    "requester tasks_issued_total reason=spoiled": "0x60",
    "requester time_to_first_credit_seconds_count": "0+1x60",
    "verifier verdicts_total origin=issuer reason=wrong_payee": "0x60",
    "requester budget_used_tasks window=hour": "60x60",
    "requester budget_limit_tasks window=hour": "300x60",
    "requester supply_credits": "800x60",
    "verifier supply_credits": "800x60",
    "requester locked_credits": "50x60",
    "verifier locked_credits": "50x60",
    "requester max_supply_credits": "1000x60",
}
PAYMENTS = "requester time_to_first_credit_seconds_count"
REQUESTERS_WAIT = "requester oldest_waiting_seconds service=requester"
VERIFIERS_WAIT = "verifier oldest_waiting_seconds service=verifier"
AWAITING_VERDICT = "requester agents reason=awaiting_verdict"
JOINED = "requester recent_joined_agents window=day"
PAID = "requester recent_paid_agents window=day"
STARTED = "verifier process_start_time_seconds"
SPOILED = "requester tasks_issued_total reason=spoiled"
BUDGET_USED = "requester budget_used_tasks window=hour"
BUDGET_LIMIT = "requester budget_limit_tasks window=hour"
LAST_SWEEP = "verifier last_sweep_timestamp_seconds"
MODEL = "verifier problems problem=model"
THEFTS = "requester recent_stolen_tasks window=hour"
DUPLICATE = "requester duplicate_instance service=requester"


@frozen
class Fires:
    """At minute 60 this alert, and no other, is firing."""

    alert: str
    when: str
    changes: dict
    description: str
    labels: dict = Factory(dict)


@frozen
class Quiet:
    """Close to firing this alert, yet at minute 60 nothing is firing."""

    alert: str
    when: str
    changes: dict


def on(instance, **labels):
    return {"instance": instance} | labels


# fmt: off
CASES = [  # These hold with and without standbys.
    Fires("SeedsDown", "one process is gone", {"verifier up": "1x50 0x9"},
          "Prometheus cannot scrape verifier.", on("verifier")),
    Quiet("SeedsDown", "a process restarts", {"verifier up": "1x58 0 0"}),

    Fires("SeedsCrashLoop", "it restarts every minute", {STARTED: "0x40 2460+60x19"},
          "verifier has restarted 20 times in 3 hours.", on("verifier")),
    Quiet("SeedsCrashLoop", "the operator restarts it", {STARTED: "0x40 2460+60x2 2580x16"}),

    Fires("SeedsRelayUnstable", "short outages", {"requester ready": "1 0 0 0 " * 15 + "1"},
          "requester was not ready for 73.77% of the past hour.", on("requester")),
    Quiet("SeedsRelayUnstable", "one long outage", {"requester ready": "1x10 0x29 1x19"}),
    Quiet("SeedsRelayUnstable", "a few blips", {"requester ready": "1x13 0 " * 4 + "1"}),

    Fires("SeedsModelUnavailable", "it stays lost", {MODEL: "0x30 1x20 stale 1x7"},
          "verifier leaves free-form translations to their payers.",
          on("verifier", problem="model")),
    Quiet("SeedsModelUnavailable", "one download fails", {MODEL: "0x50 1x9"}),
    Quiet("SeedsModelUnavailable", "it is back", {MODEL: "1x58 0 0"}),

    Quiet("SeedsJobsStalled", "for an hour", {"requester stalled_jobs reason=nobody_left": "9x60"}),

    Quiet("SeedsLongPause", "for an hour", {"requester paused": "1x60"}),

    Fires("SeedsStalled", "not ready", {"requester ready": "1x50 0x9"},
          "requester is behind the relay, or cannot publish to it.", on("requester")),
    Fires("SeedsStalled", "ready but not sweeping", {LAST_SWEEP: "0+60x40 2400x19"},
          "verifier is behind the relay, or cannot publish to it.", on("verifier")),
    Quiet("SeedsStalled", "catching up briefly", {"requester ready": "1x56 0x3"}),
    Quiet("SeedsStalled", "the relay's clock is behind",
          {LAST_SWEEP: "-900+60x60", "verifier clock_skew_seconds": "900x60"}),

    Fires("SeedsDuplicateInstance", "another process signs", {DUPLICATE: "0x55 1x4"},
          "requester has seen an event by the requester's key that it did not sign.",
          on("requester", service="requester")),
    Quiet("SeedsDuplicateInstance", "it was forgotten", {DUPLICATE: "1x50 0x9"}),

    Fires("SeedsReloadFailed", "the file stays bad", {"requester last_reload_failed": "0x5 1x54"},
          "requester is running without what that file now says.", on("requester")),
    Quiet("SeedsReloadFailed", "it was mended", {"requester last_reload_failed": "1x58 0 0"}),
    Quiet("SeedsReloadFailed", "it is being mended", {"requester last_reload_failed": "0x57 1x2"}),

    Fires("SeedsBacklogAgeing", "tasks are late", {REQUESTERS_WAIT: "0x39 0+60x20"},
          "The first in the requester's line has waited 20m 0s.",
          on("requester", service="requester")),
    Fires("SeedsBacklogAgeing", "verdicts are late in a paused process",
          {VERIFIERS_WAIT: "0x39 0+60x20", "verifier paused": "1x60"},
          "The first in the verifier's line has waited 20m 0s.",
          on("verifier", service="verifier")),
    Quiet("SeedsBacklogAgeing", "issuance is paused",
          {REQUESTERS_WAIT: "0+60x60", "requester paused": "1x60"}),
    Quiet("SeedsBacklogAgeing", "a busy line moves", {REQUESTERS_WAIT: "500x60"}),

    Fires("SeedsWorkBlocked", "a plug-in fails at each retry",
          {"verifier tasks reason=plugin_failed": "1 1 1 0 " * 15 + "1"},
          "Agents or tasks keep standing at plugin_failed.", {"reason": "plugin_failed"}),
    Fires("SeedsWorkBlocked", "the work is too hard",
          {"requester agents reason=work_too_hard": "3x60"},
          "Agents or tasks keep standing at work_too_hard.", {"reason": "work_too_hard"}),
    Fires("SeedsWorkBlocked", "a decision keeps failing",
          {"verifier decision_failures_total": " ".join(f"{n}x4" for n in range(12)) + " 12"},
          "Agents or tasks keep standing at decision_failed.", {"reason": "decision_failed"}),
    Quiet("SeedsWorkBlocked", "a decision failed once",
          {"verifier decision_failures_total": "0x44 1x15"}),
    Quiet("SeedsWorkBlocked", "a plug-in has just failed",
          {"verifier tasks reason=plugin_failed": "0x55 1x4"}),

    Fires("SeedsMissingEvents", "both processes lack the same events",
          {"requester missing_events": "7x60", "verifier missing_events": "7x60"},
          "The mirror lacks 7 events, so our ledger may differ from the relay's."),
    Quiet("SeedsMissingEvents", "a gap is new", {"verifier missing_events": "0x50 7x9"}),

    Fires("SeedsAnswersUnjudged", "payments stop",
          {AWAITING_VERDICT: "0x40 4x19", PAYMENTS: "0+1x40 40x19"},
          "Newcomers that await a verdict: 4."),
    Quiet("SeedsAnswersUnjudged", "a busy verifier pays", {AWAITING_VERDICT: "4x60"}),

    Fires("SeedsManyUnpaid", "a quarter are paid", {PAID: "15x60"},
          "In the past day, payments were 25% of sign-ups."),
    Quiet("SeedsManyUnpaid", "too few came", {JOINED: "4x60", PAID: "0x60"}),
    Quiet("SeedsManyUnpaid", "most are paid", {PAID: "36x60"}),
    Quiet("SeedsManyUnpaid", "one of a few is paid", {JOINED: "10x60", PAID: "1x60"}),
    Quiet("SeedsManyUnpaid", "issuance is paused", {PAID: "0x60", "requester paused": "1x60"}),

    Fires("SeedsBudgetNearlySpent", "nine tenths are used", {BUDGET_USED: "270x60"},
          "90% of the rolling hour's tasks are used.", {"window": "hour"}),
    Quiet("SeedsBudgetNearlySpent", "three quarters are used", {BUDGET_USED: "225x60"}),
    Quiet("SeedsBudgetNearlySpent", "the budget is set to zero", {BUDGET_LIMIT: "0x60"}),

    Fires("SeedsSupplyNearCeiling", "locked credit tips it", {"requester locked_credits": "150x60"},
          "95% of the ceiling is used."),
    Quiet("SeedsSupplyNearCeiling", "there is no ceiling",
          {"requester locked_credits": "150x60", "requester max_supply_credits": "Inf " * 61}),

    Fires("SeedsSpoiledTaskSpike", "tasks are issued again", {SPOILED: "0+2x60"},
          "About 30 tasks were spoiled in 15 minutes."),
    Fires("SeedsSpoiledTaskSpike", "strangers answer first",
          {"verifier verdicts_total origin=issuer reason=wrong_payee": "0+1x60"},
          "About 15 tasks were spoiled in 15 minutes."),
    Quiet("SeedsSpoiledTaskSpike", "a few are spoiled", {SPOILED: "0x50 3x9"}),
    Quiet("SeedsSpoiledTaskSpike", "open tasks are hidden",
          {"verifier verdicts_total origin=open reason=hidden": "0+9x60"}),

    Fires("SeedsTasksStolen", "a resident robs a few newcomers", {THEFTS: "0x20 1x9 2x9 3x19"},
          "At least 3 tasks were stolen in the past day. `status` names the thieves."),
    Quiet("SeedsTasksStolen", "a newcomer strays twice", {THEFTS: "0x20 2x39"}),

    Fires("SeedsSignupFlood", "at thrice the budget",
          {"requester signups_total": "0+15x60", "requester crowd_signups_total": "0+13x60"},
          "About 150 agents became eligible in 10 minutes. In a crowd: 130. Others: 20."),
    Quiet("SeedsSignupFlood", "the budget is large enough",
          {"requester signups_total": "0+15x60", BUDGET_LIMIT: "1000x60"}),
    Quiet("SeedsSignupFlood", "a restart resets the count",
          {"requester signups_total": "5000+1x54 0+1x5"}),
]

REQUESTER_FAILS_OVER = {"requester leader": "1x56 0x3", "requester-2 leader": "0x56 1x3"}
STANDBY_CASES = [
    Fires("SeedsNoLeader", "only the requester's Lease is held", {"verifier leader": "1x40 0x19"},
          "Every replica of the verifier is standing by.", {"service": "verifier"}),
    Fires("SeedsNoLeader", "the leader is gone and nothing follows it",
          {"verifier leader": "1x50 stale", "verifier quota_limit_events service=verifier":
           "60x50 stale"},
          "Every replica of the verifier is standing by.", {"service": "verifier"}),
    Quiet("SeedsNoLeader", "a failover", {"verifier leader": "1x59 0"}),

    Fires("SeedsNoStandby", "it never catches up",
          {"verifier-2 ready": "0x60", "verifier-2 last_sweep_timestamp_seconds": "0x60"},
          "No standby of the verifier is ready and able to use the Lease.",
          {"service": "verifier"}),
    Fires("SeedsNoStandby", "it cannot use the Lease", {"requester-2 lease_failing": "1x60"},
          "No standby of the requester is ready and able to use the Lease.",
          {"service": "requester"}),
    Fires("SeedsNoStandby", "it is gone",
          {"requester-2 leader": "", "requester-2 quota_limit_events service=requester": ""},
          "No standby of the requester is ready and able to use the Lease.",
          {"service": "requester"}),
    Quiet("SeedsNoStandby", "a new one is catching up", {"requester-2 ready": "1x52 0x7"}),

    Fires("SeedsStalled", "a standby that seems ready is not sweeping",
          {"verifier-2 last_sweep_timestamp_seconds": "0+60x40 2400x19"},
          "verifier-2 is behind the relay, or cannot publish to it.", on("verifier-2")),
    Fires("SeedsReloadFailed", "on a standby", {"requester-2 last_reload_failed": "1x60"},
          "requester-2 is running without what that file now says.", on("requester-2")),
    Fires("SeedsBacklogAgeing", "a failover does not end the wait",
          {REQUESTERS_WAIT: "1200x60"} | REQUESTER_FAILS_OVER,
          "The first in the requester's line has waited 20m 0s.",
          on("requester", service="requester")),
    Fires("SeedsAnswersUnjudged", "a failover does not end the wait",
          {AWAITING_VERDICT: "0x40 4x19", PAYMENTS: "0+1x40 40x19"} | REQUESTER_FAILS_OVER,
          "Newcomers that await a verdict: 4."),
    Fires("SeedsTasksStolen", "a failover loses none and counts none twice",
          {THEFTS: "0x9 4x50"} | REQUESTER_FAILS_OVER,
          "At least 4 tasks were stolen in the past day. `status` names the thieves."),

    Fires("SeedsNoStandby", "one that is cut off raises nothing else",
          {"requester-2 ready": "0x60", PAYMENTS: "0+1x40 40x19",
           "requester-2 oldest_waiting_seconds service=requester": "0+60x60",
           "requester-2 agents reason=awaiting_verdict": "4x60",
           "requester-2 agents reason=work_too_hard": "3x60",
           "requester-2 budget_used_tasks window=hour": "270x60",
           "requester-2 locked_credits": "150x60"},
          "No standby of the requester is ready and able to use the Lease.",
          {"service": "requester"}),
]
# fmt: on
