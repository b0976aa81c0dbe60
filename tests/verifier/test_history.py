"""Old tasks are left alone, and old verdicts are not announced."""

import pytest

from tests.support.network import DAY, GOOD, HOUR, Past, ago, open_network, write_key

OLD = 8 * DAY


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Start on a log of answered tasks, and give each one's id and provider by its name."""
    with open_network(tmp_path_factory.mktemp("history")) as net:
        past, tasks = Past(), {}
        issuer, verifier = past.actor(seed=net.former.seed), past.actor()

        def answered(name, age, *, reserved=True, stolen=False, passed_by=None):
            provider = past.actor()
            if reserved:
                task = net.reserve(past.actor() if stolen else provider, ago(age), issuer)
            else:
                task = past.actor().request(at=ago(age)).id
            provider.result(task, GOOD, at=ago(age - 10))
            if passed_by:
                passed_by.verdict(task, "passed", at=ago(age - 20))
            tasks[name] = task, provider

        answered("unjudged", 400 * DAY)
        answered("unjudged and stolen", OLD, stolen=True)
        answered("open and old", OLD, reserved=False)
        answered("open and recent", 6 * DAY, reserved=False)
        answered("stolen", OLD, stolen=True, passed_by=verifier)
        answered("stolen and stirred", OLD, stolen=True, passed_by=verifier)
        answered("passed 25 hours ago", 25 * HOUR, passed_by=verifier)
        answered("passed 23 hours ago", 23 * HOUR, passed_by=verifier)
        net.relay.load(past.events)
        write_key(net.home.state / "verifier.key", verifier)
        net.start().drain()
        yield net, tasks


@pytest.mark.parametrize(
    ("name", "verdicts", "announcements", "balance"),
    [
        ("unjudged", ["passed"], ["release"], 9),
        ("unjudged and stolen", ["failed"], ["refund"], 0),
        ("open and old", [], [], 0),
        ("open and recent", ["passed"], ["release"], 9),
        ("stolen", ["passed"], [], 9),
        ("passed 25 hours ago", ["passed"], [], 9),
        ("passed 23 hours ago", ["passed"], ["release"], 9),
    ],
)
def test_a_tasks_age_decides_what_is_done(history, name, verdicts, announcements, balance):
    net, tasks = history
    task, provider = tasks[name]
    assert net.relay.verdicts(task) == verdicts
    assert net.relay.announcements(task) == announcements
    assert net.balances(provider) == [balance]


def test_a_new_event_brings_an_old_task_back_under_the_rules(history):
    net, tasks = history
    task, thief = tasks["stolen and stirred"]
    second_thief = net.actor()
    second_thief.result(task, GOOD)
    net.await_announcement(task, "refund")
    assert net.balances(thief, second_thief) == [0, 0]
