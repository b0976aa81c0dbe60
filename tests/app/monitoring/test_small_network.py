"""promtool runs every rule over a whole day of a small network, scraped once a minute."""

import json

import pytest

from tests.app.monitoring.prometheus import RULES, promtool

MINUTES = 24 * 60


def every(minutes):
    """Return a count that grows by one each time that so many minutes have passed."""
    return lambda minute: minute // minutes


def last_hour(count):
    return lambda minute: count(minute) - count(max(minute - 60, 0))


THREE_AGENTS = {
    "up": 1,
    "build_info": 1,
    "ready": 1,
    "leader": 1,
    "paused": 0,
    "process_start_time_seconds": lambda minute: minute // 720 * 720 * 60,
    "last_sweep_timestamp_seconds": lambda minute: 60 * minute,
    "clock_skew_seconds": 0,
    'quota_limit_events{service="requester"}': 60,
    'oldest_waiting_seconds{service="requester"}': 0,
    'recent_joined_agents{window="day"}': every(480),
    'recent_paid_agents{window="day"}': every(480),
    'recent_stolen_tasks{window="hour"}': 0,
    'recent_stolen_tasks{window="day"}': 0,
    'budget_used_tasks{window="day"}': every(480),
    'budget_limit_tasks{window="day"}': 1000,
    'jobs{state="waiting"}': lambda minute: 100 - minute // 150,
    'jobs{state="done"}': every(150),
    'stalled_jobs{reason="awaiting_review"}': lambda minute: 90 * (minute % 480 < 120),
    'stalled_jobs{reason="no_provider"}': 0,
}
TROUBLES = {
    "three newcomers an hour, and none paid": (
        "SeedsManyUnpaid",
        {'recent_joined_agents{window="day"}': every(20), 'recent_paid_agents{window="day"}': 0},
    ),
    "a task every two hours, and each stolen": (
        "SeedsTasksStolen",
        {
            'budget_used_tasks{window="day"}': every(120),
            'recent_stolen_tasks{window="day"}': every(120),
            'recent_stolen_tasks{window="hour"}': last_hour(every(120)),
        },
    ),
    "a forgotten pause, with a missed scrape every hour": (
        "SeedsLongPause",
        {"paused": lambda minute: "stale" if minute % 60 == 30 else 1, 'jobs{state="done"}': 0},
    ),
    "a batch that awaits review, with a missed scrape every hour": (
        "SeedsJobsStalled",
        {'stalled_jobs{reason="awaiting_review"}': lambda m: "stale" if m % 60 == 30 else 130},
    ),
    "a misspelt capability, while other jobs flow": (
        "SeedsJobsStalled",
        {'stalled_jobs{reason="no_provider"}': 2},
    ),
    "agents that take jobs and answer none": ("SeedsJobsStalled", {'jobs{state="done"}': 0}),
    "a relay that is down three minutes in four": (
        "SeedsRelayUnstable",
        {"ready": lambda minute: int(minute % 4 == 0)},
    ),
    "a crash every other minute": (
        "SeedsCrashLoop",
        {
            "up": lambda minute: 1 - minute % 2,
            "process_start_time_seconds": lambda minute: "stale" if minute % 2 else 60 * minute,
        },
    ),
    "a crash every half hour": (
        "SeedsCrashLoop",
        {"process_start_time_seconds": lambda minute: minute // 30 * 30 * 60},
    ),
}


def input_series(job, name, value):
    values = (value(minute) if callable(value) else value for minute in range(MINUTES + 1))
    name, _, labels = name.rstrip("}").partition("{")
    name = name if name == "up" else f"anp2_seeds_{name}"
    series = f'{name}{{job="{job}", instance="seeds", {labels}}}'
    return {"series": series, "values": " ".join(map(str, values))}


@pytest.mark.slow
def test_each_trouble_fires_its_own_alert_and_three_healthy_agents_raise_none(tmp_path):
    networks = {"healthy": {}} | {job: changes for job, (_, changes) in TROUBLES.items()}
    # An alert must fire without a break for the last 12 hours, and no other may fire in them.
    minutes_firing = 'count_over_time(ALERTS{alertstate="firing"}[12h])'
    expected = {
        'count_over_time(ALERTS{job="healthy", alertstate="firing"}[1d])': [],
        # Two hours of jobs that await a review are pending, and nothing else ever is.
        'count_over_time(ALERTS{job="healthy", alertname!="SeedsJobsStalled"}[1d])': [],
        f"max by (job, alertname) ({minutes_firing} >= bool 720)": [
            {"labels": f'{{job="{job}", alertname="{alert}"}}', "value": 1}
            for job, (alert, _) in TROUBLES.items()
        ],
    }
    test = {
        "interval": "1m",
        "input_series": [
            input_series(job, *each)
            for job, changes in networks.items()
            for each in (THREE_AGENTS | changes).items()
        ],
        "promql_expr_test": [
            {"eval_time": "24h", "expr": expression, "exp_samples": samples}
            for expression, samples in expected.items()
        ],
    }
    document = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [test]}
    (tmp_path / "test.yml").write_text(json.dumps(document))
    status, output = promtool("test", "rules", tmp_path / "test.yml")
    assert status == 0, output
