"""promtool runs the rules on each case as a relay with standbys, with no relay label, and with the
labels of the Prometheus Operator.

An alert's cases share one Prometheus with a healthy relay. None may set off or silence another.
"""

import json
import re

import pytest

from tests.app.monitoring.alert_cases import CASES, HEALTHY, STANDBY_CASES, Fires, Quiet
from tests.app.monitoring.prometheus import CONFIG, RELAYS, RULES, alerts, promtool
from tests.app.monitoring.test_small_network import TROUBLES
from tests.support.tools import ROOT

OF_ONE_PROCESS = ("up", "ready", "last_", "clock_", "duplicate_", "quota_", "process_", "problems")
JOB = "anp2-seeds"
NO_TARGET = "Prometheus cannot scrape any process."


def alone(changes):
    return HEALTHY | changes


def with_standbys(changes):
    """A standby sees the same log as its leader, and counts nothing."""
    series = {}
    for key, values in alone(changes).items():
        if "-2 " in key:
            continue
        instance, name, *labels = key.split()
        standby = " ".join([f"{instance}-2", name, *labels])
        if name == "standby_enabled":
            series[key] = series[standby] = "1x60"
        elif name == "leader" or name.endswith(("_total", "_count")):
            series[standby] = "0x60"
        elif name.startswith(OF_ONE_PROCESS):
            series[standby] = HEALTHY[key]
        else:
            series[standby] = values
    return HEALTHY | series | changes


def target(relay=None, job=JOB):
    return (("job", job), *([("relay", relay)] if relay else []))


BYSTANDER = {target("healthy"): with_standbys({})}


def selector(name, labels):
    return name + "{" + ", ".join(f'{label}="{value}"' for label, value in labels.items()) + "}"


def input_series(relay, key, values):
    instance, name, *labels = key.split()
    name = name if name == "up" else f"anp2_seeds_{name}"
    labels = dict(label.split("=") for label in labels)
    if "service" in labels and "service" in dict(relay):
        labels["exported_service"] = labels.pop("service")
    labels |= dict(relay) | {"instance": instance}
    return {"series": selector(name, labels), "values": values.strip()}


def labels_of_alert(relay, labels):
    """Return an alert's labels. Only an alert about one process keeps its target's `service`."""
    of_target = dict(relay)
    if "instance" not in labels:
        of_target.pop("service", None)
    if "service" in of_target and "service" in labels:
        of_target["exported_service"] = labels["service"]
    return of_target | labels


@pytest.fixture
def assert_firing(tmp_path):
    def check(relays, alert, expected):
        """At minute 60 nothing fires but `alert`, for each target, labels and description."""
        rule = alerts()[alert]
        wanted = [
            {
                "exp_labels": labels_of_alert(relay, labels) | rule["labels"],
                "exp_annotations": rule["annotations"] | {"description": description},
            }
            for relay, labels, description in expected
        ]
        others = f'ALERTS{{alertstate="firing", alertname!="{alert}"}}'
        test = {
            "interval": "1m",
            "input_series": [
                input_series(relay, key, values)
                for relay, series in relays.items()
                for key, values in series.items()
                if values
            ],
            "alert_rule_test": [{"eval_time": "60m", "alertname": alert, "exp_alerts": wanted}],
            "promql_expr_test": [{"eval_time": "60m", "expr": others, "exp_samples": []}],
        }
        document = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [test]}
        (tmp_path / "test.yml").write_text(json.dumps(document))
        status, output = promtool("test", "rules", tmp_path / "test.yml")
        assert status == 0, output

    return check


@pytest.mark.slow
@pytest.mark.parametrize("alert", alerts())
def test_an_alert_fires_for_its_trouble_alone(alert, assert_firing):
    relays, expected = dict(BYSTANDER), []
    for number, case in enumerate(c for c in CASES + STANDBY_CASES if c.alert == alert):
        unlabelled = alone if case in CASES else with_standbys
        troubled = {
            target(case.when): with_standbys(case.changes),
            # With no label, only the job keeps the cases apart.
            target(job=case.when if number else JOB): unlabelled(case.changes),
            (*target(job=f"monitoring/{number}"), ("service", "seeds")): unlabelled(case.changes),
        }
        relays |= troubled
        if isinstance(case, Fires):
            expected += [(relay, case.labels, case.description) for relay in troubled]
    assert_firing(relays, alert, expected)


def test_having_no_target_is_an_alert(assert_firing):
    assert_firing({}, "SeedsDown", [(target(), {}, NO_TARGET)])


@pytest.mark.parametrize("others", [{}, BYSTANDER], ids=["alone", "beside another"])
def test_a_relay_whose_targets_have_vanished_is_down(assert_firing, others):
    relays = {target("main"): {"requester up": "1x10 stale"}} | others
    assert_firing(relays, "SeedsDown", [(target("main"), {}, NO_TARGET)])


def test_another_programs_target_in_the_same_job_raises_nothing(assert_firing):
    series = {"requester up": "1x60", "requester build_info": "1x60", "database up": "0x60"}
    assert_firing({target(job="pods"): series}, "SeedsDown", [])


def test_giving_a_target_its_relay_label_raises_nothing(assert_firing):
    before, after = {"requester up": "1x10 stale"}, {"requester up": "_x11 1x49"}
    assert_firing({target(): before, target("main"): after}, "SeedsDown", [])


def test_a_standby_is_stalled_too_when_no_leader_works(assert_firing):
    instances = ("requester", "requester-2", "verifier", "verifier-2")
    cut_off = with_standbys({f"{instance} ready": "1x52 0x7" for instance in instances})
    text = "is behind the relay, or cannot publish to it."
    expected = [(target("main"), {"instance": name}, f"{name} {text}") for name in instances]
    assert_firing({target("main"): cut_off} | BYSTANDER, "SeedsStalled", expected)


@pytest.mark.parametrize("outcome", [Fires, Quiet])
def test_every_alert_is_shown_firing_and_staying_quiet(outcome):
    shown = {case.alert for case in CASES + STANDBY_CASES if isinstance(case, outcome)}
    in_a_day = {alert for alert, _ in TROUBLES.values()} if outcome is Fires else set()
    assert shown | in_a_day == set(alerts())


@pytest.mark.parametrize("config", [CONFIG, RELAYS], ids=lambda path: path.name)
def test_promtool_passes_the_config_and_the_rules_that_it_loads(config):
    status, output = promtool("check", "config", "--lint-fatal", config)
    assert status == 0, output
    assert f"{len(alerts())} rules found" in output


def test_every_alert_waits_has_a_severity_and_links_to_its_runbook_section():
    sections = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert sorted(name for name in sections if name.startswith("Seeds")) == sorted(alerts())
    for name, rule in alerts().items():
        assert rule["for"]
        assert rule["labels"]["severity"] in ("critical", "warning")
        assert rule["annotations"].keys() == {"summary", "description", "runbook_url"}
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
