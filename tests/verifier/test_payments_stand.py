"""Our keys, our settings, a gap or a cache never take a payment back, or make a second one."""

import pytest

from tests.support.fault_checks import assert_served_once, join
from tests.support.network import BAD, GOOD, HOUR, Past, ago
from tests.support.nginx import caching
from tests.support.waiting import wait_until


@pytest.mark.parametrize("lists_the_old_key", [False, True])
def test_a_new_verifier_leaves_alone_all_that_the_old_one_passed(fresh, lists_the_old_key):
    past = Past()
    issuer, old = past.actor(seed=fresh.former.seed), past.actor()
    paid = [past.actor().join(at=ago(3 * HOUR)) for _ in range(120)]
    for number, newcomer in enumerate(paid):
        task = fresh.reserve(newcomer, ago(2 * HOUR + 60), issuer)
        newcomer.result(task, GOOD if number else BAD, ago(2 * HOUR + 30))
        old.verdict(task, "passed", ago(2 * HOUR))
        old.publish(54, {"task_id": task, "disposition": "release"}, at=ago(2 * HOUR))
    fresh.relay.load(past.events)
    fresh.start({"verifier.former_ids": [old.id] * lists_the_old_key})

    live = fresh.complete(fresh.actor().join(), 1)
    fresh.lose_state()
    fresh.start({"verifier.strictness": "known-answer"}).drain()
    judged = [verdict["body"]["task_id"] for verdict in fresh.relay.events(53, fresh.home.verifier)]
    assert (judged[0], len(judged)) == (live["id"], 2)  # and the drain's own
    assert fresh.balances(*paid[:2], issuer) == [9, 9, -1200]
    assert len(fresh.relay.events(50, fresh.home.issuer)) == 1


def test_a_friends_pass_while_we_were_down_is_voided_even_with_our_state_lost(fresh):
    cheat = fresh.start().actor().join()
    task = cheat.await_task()["id"]
    wait_until(lambda: fresh.relay.events(4, fresh.home.verifier))
    fresh.lose_state()
    cheat.result(task, BAD, ago(-2))
    fresh.actor().verdict(task, "passed", ago(-2))
    assert fresh.balances(cheat) == [9]
    fresh.start().await_announcement(task, "refund")
    assert (fresh.balances(cheat), fresh.verdicts(task)) == ([0], ["failed: check_failed"])


@pytest.mark.slow
def test_a_result_in_a_second_full_of_huge_events_is_fetched_and_its_payment_stands(fresh):
    newcomer = fresh.start().actor().join()
    task = fresh.complete(newcomer, 1)
    (result,), past = fresh.relay.events(52, newcomer.id), Past()
    for _ in range(25):
        past.actor().publish(52, "\x01" * 65_000, at=result["created_at"])
    fresh.relay.load(past.events)
    fresh.lose_state()
    fresh.start().drain()
    assert (fresh.balances(newcomer), fresh.verdicts(task["id"])) == ([9], ["passed: check_passed"])
    assert fresh.services.status()["relay"]["missing_events"] == 0


def test_of_two_tasks_from_two_instances_the_one_answered_first_pays(net):
    newcomer = net.actor()
    first, second = (net.reserve(newcomer, ago(age)) for age in (20, 19))
    newcomer.result(first, GOOD)
    net.await_announcement(first, "release")
    newcomer.result(second, GOOD)
    net.await_announcement(second, "refund")
    assert net.balances(newcomer) == [9]
    assert net.verdicts(second) == ["failed: already_paid"]


def test_behind_a_cache_a_restart_wipes_nothing_and_pays_nobody_twice(relay, home, tmp_path):
    with caching(tmp_path / "nginx", relay.url) as url:
        home.configure({"relay.url": url})
        services, early = home.start(), join(relay, 1)
        early[0].answer(early[0].await_task())
        wait_until(lambda: relay.events(54))
        services.stop()
        later = join(relay, 1)
        services = home.start()
        assert_served_once(relay, home, early + later)
        assert services.metric("mirror_rebuilds_total") == 0


@pytest.mark.slow
def test_a_cache_that_ignores_the_query_stops_us_and_is_named(relay, home, tmp_path):
    home.start()
    (paid,) = join(relay, 1)
    with caching(tmp_path / "nginx", relay.url, key="$uri") as url:
        paid.answer(paid.await_task())
        wait_until(lambda: relay.events(54))
        home.processes[0].stop()
        home.configure({"relay.url": url})
        services = home.start(ready=False)
        wait_until(lambda: "stale_answer" in services.get("/readyz").text)
        assert "a cache stands in front of the relay" in services.output
        assert services.metric("mirror_rebuilds_total") == 0
    assert (relay.balance(paid.id), len(paid.tasks())) == (9, 1)


def test_an_empty_variable_does_not_make_us_forget_a_former_issuer(fresh):
    paid = fresh.actor().join(at=ago(60))
    task = fresh.reserve(paid, ago(50))
    paid.result(task, GOOD, ago(40))
    fresh.actor().verdict(task, "passed", ago(30))
    fresh.start(env={"ANP2_SEEDS_REQUESTER_FORMER_IDS": "", "ANP2_SEEDS_PORT": "tcp://10.0.0.1:1"})
    fresh.drain_requester()
    assert len(paid.tasks()) == 1
