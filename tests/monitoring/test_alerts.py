"""promtool runs the rules on made-up series: two healthy processes, with one thing changed."""

import re

import pytest
import yaml
from attrs import Factory, frozen

from tests.monitoring.prometheus import CONFIG, RULES, alerts, promtool
from tests.support.tools import ROOT

# One sample a minute, in promtool's notation: `1+2x3` is 1 3 5 7, and `1x2` is 1 1 1.
HEALTHY = {
    "requester up": "1x60",
    "verifier up": "1x60",
    "requester ready": "1x60",
    "verifier ready": "1x60",
    "verifier last_sweep_timestamp_seconds": "0+60x60",
    "verifier clock_skew_seconds": "0x60",
    "requester missing_events": "0x60",
    "verifier missing_events": "0x60",
    "requester duplicate_instance service=requester": "0x60",
    "requester oldest_waiting_seconds service=requester": "0x60",
    "verifier oldest_waiting_seconds service=verifier": "0x60",
    "requester paused": "0x60",
    "requester agents reason=awaiting_verdict": "0x60",
    "requester agents reason=work_too_hard": "0x60",
    "verifier tasks reason=plugin_failed": "0x60",
    "requester signups_total": "0+1x60",
    "requester tasks_issued_total reason=first_task": "0+1x60",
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
FIRST_TASKS = "requester tasks_issued_total reason=first_task"
SPOILED = "requester tasks_issued_total reason=spoiled"
BUDGET_USED = "requester budget_used_tasks window=hour"
BUDGET_LIMIT = "requester budget_limit_tasks window=hour"
LAST_SWEEP = "verifier last_sweep_timestamp_seconds"
DUPLICATE = "requester duplicate_instance service=requester"
JOB = {"job": "anp2-seeds"}


@frozen
class Fires:
    """At minute 60 this alert, and no other, is firing."""

    alert: str
    when: str
    changes: dict
    description: str
    labels: dict = Factory(lambda: JOB)


@frozen
class Quiet:
    """Close to firing this alert, yet at minute 60 nothing is firing."""

    alert: str
    when: str
    changes: dict


def on(instance, **labels):
    return JOB | {"instance": instance} | labels


# fmt: off
CASES = [
    Fires("SeedsDown", "one process is gone", {"verifier up": "1x50 0x9"},
          "Prometheus cannot scrape verifier.", on("verifier")),
    Fires("SeedsDown", "there is no target", {"requester up": "", "verifier up": ""},
          "Prometheus cannot scrape any process."),
    Quiet("SeedsDown", "a process restarts", {"verifier up": "1x58 0 0"}),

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
          "Agents or tasks keep standing at plugin_failed.", JOB | {"reason": "plugin_failed"}),
    Fires("SeedsWorkBlocked", "the work is too hard",
          {"requester agents reason=work_too_hard": "3x60"},
          "Agents or tasks keep standing at work_too_hard.", JOB | {"reason": "work_too_hard"}),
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

    Fires("SeedsManyUnpaid", "a quarter are paid", {FIRST_TASKS: "0+4x60"},
          "In 6 hours, payments were 25% of first tasks."),
    Quiet("SeedsManyUnpaid", "too few came", {FIRST_TASKS: "0+1x10 10x49", PAYMENTS: "0x60"}),
    Quiet("SeedsManyUnpaid", "most are paid", {FIRST_TASKS: "0+5x60", PAYMENTS: "0+3x60"}),

    Fires("SeedsBudgetNearlySpent", "nine tenths are used", {BUDGET_USED: "270x60"},
          "90% of the rolling hour's tasks are used.", JOB | {"window": "hour"}),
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

    Fires("SeedsSignupFlood", "at thrice the budget", {"requester signups_total": "0+15x60"},
          "About 150 agents became eligible in 10 minutes."),
    Quiet("SeedsSignupFlood", "the budget is large enough",
          {"requester signups_total": "0+15x60", BUDGET_LIMIT: "1000x60"}),
    Quiet("SeedsSignupFlood", "a restart resets the count",
          {"requester signups_total": "5000+1x54 0+1x5"}),
]
# fmt: on


def selector(name, labels):
    return name + "{" + ", ".join(f'{label}="{value}"' for label, value in labels.items()) + "}"


def input_series(key, values):
    instance, name, *labels = key.split()
    name = name if name == "up" else f"anp2_seeds_{name}"
    labels = on(instance, **dict(label.split("=") for label in labels))
    return {"series": selector(name, labels), "values": values.strip()}


def rule_test(case):
    rule, expected, firing = alerts()[case.alert], [], []
    if isinstance(case, Fires):
        annotations = rule["annotations"] | {"description": case.description}
        expected = [{"exp_labels": case.labels | rule["labels"], "exp_annotations": annotations}]
        firing = [{"labels": selector("", {"alertname": case.alert}), "value": 1}]
    every_alert = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [input_series(k, v) for k, v in (HEALTHY | case.changes).items() if v],
        "alert_rule_test": [{"eval_time": "60m", "alertname": case.alert, "exp_alerts": expected}],
        "promql_expr_test": [{"eval_time": "60m", "expr": every_alert, "exp_samples": firing}],
    }


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c.alert} {type(c).__name__}: {c.when}")
def test_an_alert_fires_for_its_trouble_alone(case, tmp_path):
    document = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [rule_test(case)]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(document))
    status, output = promtool("test", "rules", tmp_path / "test.yml")
    assert status == 0, output


@pytest.mark.parametrize("outcome", [Fires, Quiet])
def test_every_alert_is_shown_firing_and_staying_quiet(outcome):
    assert {case.alert for case in CASES if isinstance(case, outcome)} == set(alerts())


def test_promtool_passes_the_config_and_the_rules_that_it_loads():
    status, output = promtool("check", "config", "--lint-fatal", CONFIG)
    assert status == 0, output
    assert f"{len(alerts())} rules found" in output


def test_every_alert_waits_has_a_severity_and_links_to_its_runbook_section():
    sections = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert sections == list(alerts())
    for name, rule in alerts().items():
        assert rule["for"]
        assert rule["labels"]["severity"] in ("critical", "warning")
        assert rule["annotations"].keys() == {"summary", "description", "runbook_url"}
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
