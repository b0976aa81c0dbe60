"""Credit goes only where it was earned, by the real relay's ledger."""

import time

import pytest

from tests.support.network import BAD, DAY, GOOD, HOUR, LIFETIME, Past, ago, write_key
from tests.support.shell import Operator
from tests.support.waiting import wait_until


def causes(net, agent):
    return [dict(tag[:2] for tag in hint["tags"])["hint"] for hint in net.hints(agent)]


def test_a_result_that_we_see_arrive_days_late_is_late_whatever_its_date(fresh):
    buyer, provider = fresh.actor(), fresh.actor()
    task = buyer.request(at=ago(3 * DAY)).id
    fresh.start()
    provider.result(task, GOOD, at=ago(3 * DAY - 5))
    fresh.await_announcement(task, "refund")
    assert (fresh.verdicts(task), fresh.balances(provider)) == (["failed: late"], [0])


def test_a_result_that_came_while_we_were_away_goes_by_its_date(fresh):
    buyer, provider = fresh.actor(), fresh.actor()
    task = buyer.request(at=ago(3 * DAY)).id
    provider.result(task, GOOD, at=ago(3 * DAY - 5))
    fresh.start().await_announcement(task, "release")
    assert fresh.balances(provider) == [9]


def test_a_slow_clock_costs_a_newcomer_nothing(net):
    newcomer = net.actor(skew=-3 * DAY).join()
    net.complete(newcomer, 1)
    assert net.balances(newcomer) == [9]


def test_a_month_old_payment_that_a_stranger_disputes_and_lets_go_is_made_again(fresh):
    past, month = Past(), 30 * DAY
    old, verifier = past.actor().join(at=ago(month)), past.actor()
    task = fresh.reserve(old, ago(month - 5), past.actor(seed=fresh.former.seed))
    old.result(task, GOOD, ago(month - 10))
    verifier.verdict(task, "passed", ago(month - 15))
    fresh.relay.load(past.events)
    write_key(fresh.home.state / "verifier.key", verifier)
    newcomer, stranger = fresh.start().actor(seed=old.seed), fresh.actor()
    dispute = stranger.verdict(task, "failed")
    fresh.await_announcement(task, "refund")
    stranger.revoke(dispute.id)
    fresh.complete(newcomer, 2)
    fresh.drain()
    assert (fresh.balances(newcomer), len(newcomer.tasks())) == ([9], 2)
    assert "payment_reversed" in causes(fresh, newcomer)


@pytest.mark.parametrize("apart", [False, True])
def test_the_issuer_revokes_a_stolen_task_whose_failure_flags_have_hidden(fresh, apart):
    if apart:
        fresh.start(command="requester").home.start("verifier")
    else:
        fresh.start()
    newcomer, thief = fresh.actor().join(), fresh.actor()
    task = newcomer.await_task()["id"]
    thief.result(task, GOOD)
    fresh.await_announcement(task, "refund")
    fresh.actor().verdict(task, "passed")
    fresh.hide(fresh.relay.events(53, fresh.home.verifier, ("e", task))[0]["id"])
    (revocation,) = wait_until(lambda: fresh.relay.events(9, fresh.home.issuer))
    fresh.hide(revocation["id"])
    fresh.complete(newcomer, 2)
    fresh.drain()
    assert fresh.balances(thief, newcomer) == [0, 9]
    assert fresh.verdicts(task) == ["failed: wrong_payee"]
    assert len(fresh.relay.events(9, fresh.home.issuer)) == 1


def test_a_purchase_that_flags_have_made_to_pay_is_announced_as_it_stands(net):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request().id
    seller.result(task, BAD)
    net.await_announcement(task, "refund")
    net.actor().verdict(task, "passed")
    net.hide(net.relay.events(53, net.home.verifier, ("e", task))[0]["id"])
    net.await_announcement(task, "release")
    assert (net.verdicts(task), net.balances(seller)) == (["failed: check_failed"], [9])


@pytest.mark.parametrize("loses_state", [False, True])
def test_a_restart_with_other_settings_shelters_no_strangers_pass(fresh, loses_state):
    cheat, honest = fresh.actor(), fresh.actor()
    lapsed = fresh.reserve(cheat, ago(2 * LIFETIME))
    echoed = fresh.reserve(honest)
    honest.result(echoed, {"text": "BONJOUR TOUT LE MONDE"})
    fresh.start().await_announcement(echoed, "release")
    Operator(fresh.home).run("ignore", cheat.id)
    fresh.lose_state() if loses_state else fresh.services.stop()
    cheat.result(lapsed, BAD, ago(2 * LIFETIME - 5))
    fresh.actor().verdict(lapsed, "passed", ago(-2))
    assert fresh.balances(cheat) == [9]
    fresh.start({"verifier.overdraft": 51, "verifier.strictness": "known-answer"})
    fresh.await_announcement(lapsed, "refund")
    assert fresh.balances(cheat, honest) == [0, 9]


def test_only_an_issuers_payment_gives_standing(net):
    first, second, third, newcomer = (net.actor() for _ in range(4))
    purchase = first.request(50).id
    second.result(purchase, GOOD)
    net.await_announcement(purchase, "release")
    net.complete(newcomer.join(), 1)
    refused, allowed = second.request(96).id, newcomer.request(509).id
    for task in (refused, allowed):
        third.result(task, GOOD)
    net.drain()
    assert (net.verdicts(refused), net.verdicts(allowed)) == ([], ["passed: check_passed"])
    assert net.balances(second, newcomer) == [45, -500]


@pytest.mark.parametrize("capability", ["transform.text.demo", "paint.fence"])
def test_an_ignored_key_earns_nothing_from_a_buyer(net, capability):
    buyer, seller = net.actor(), net.actor()
    earlier = buyer.request().id
    seller.result(earlier, GOOD)
    net.await_announcement(earlier, "release")
    Operator(net.home).run("ignore", seller.id)
    task = buyer.request(capability=capability).id
    seller.result(task, GOOD)
    net.await_announcement(task, "refund")
    assert (net.verdicts(task), net.balances(seller)) == (["failed: ignored"], [9])


@pytest.mark.parametrize("obstacle", ["pause", "budget", "pause and a lost mirror"])
@pytest.mark.slow
def test_time_in_our_line_does_not_count_toward_lookback(fresh, obstacle):
    per_hour = 0 if obstacle == "budget" else 300
    fresh.start({"requester.lookback": "1h", "requester.tasks_per_hour": per_hour})
    operator = Operator(fresh.home)
    if per_hour:
        operator.run("pause")
    signed_up_at = ago(HOUR - 6)
    newcomer, too_old = fresh.actor().join(at=signed_up_at), fresh.actor().join(at=ago(HOUR + 5))
    wait_until(lambda: time.time() > signed_up_at + HOUR + 2)
    assert causes(fresh, newcomer) == ["paused"] * bool(per_hour)
    if "lost" in obstacle:
        fresh.lose_state()
        fresh.start()
    fresh.home.configure({"requester.tasks_per_hour": 300})
    operator.run("reload")
    operator.run("resume")
    fresh.complete(newcomer, 1)
    assert (fresh.balances(newcomer), operator.reason(too_old.id)) == ([9], "too_old")
