"""The Verifier's table, on issuers' tasks."""

import pytest

from tests.support.network import BAD, DAY, GOOD, LIFETIME, ago

PASSED = "passed: check_passed"


def paid_task(net):
    newcomer = net.actor().join()
    return newcomer, net.complete(newcomer, 1)


def trusted_key(net):
    key = net.actor()
    for _ in range(4):
        net.actor().publish(6, {"score": 1.0}, [("p", key.id)])
    return key


def test_a_result_without_task_id_gets_no_verdict(net):
    newcomer = net.actor().join()
    task = newcomer.await_task()
    newcomer.publish(52, {"output": GOOD}, [("e", task["id"], "root")])
    net.drain()
    assert net.verdicts(task["id"]) == []
    assert net.balances(newcomer) == [0]


def test_a_result_is_found_by_task_id_whatever_its_tags_claim(net):
    newcomer, other = net.actor(), net.actor()
    task, other_task = net.reserve(newcomer), net.reserve(other)
    tags = [("e", other_task, "root"), ("t", "util.time.now")]
    newcomer.publish(52, {"task_id": task, "output": GOOD}, tags)
    net.drain()
    assert (net.verdicts(task), net.verdicts(other_task)) == ([PASSED], [])
    assert net.relay.announcements(task) == ["release"]
    assert net.balances(newcomer, other) == [9, 0]


def test_a_failed_check_is_refunded_and_final(net):
    newcomer = net.actor()
    task = net.reserve(newcomer)
    wrong = newcomer.result(task, BAD)
    net.await_announcement(task, "refund")
    newcomer.revoke(wrong.id)
    newcomer.result(task, GOOD, at=ago(10))
    net.actor().verdict(task, "passed")
    net.drain()
    assert net.verdicts(task) == ["failed: check_failed"]
    assert net.relay.announcements(task) == ["refund"]
    assert net.relay.task_status(task) == "refunded"
    assert net.balances(newcomer) == [0]


@pytest.mark.parametrize(
    ("past_deadline", "verdict", "balance"), [(0, PASSED, 9), (1, "failed: late", 0)]
)
def test_a_result_is_timely_up_to_the_deadlines_own_second(net, past_deadline, verdict, balance):
    newcomer, issued_at = net.actor(), ago(LIFETIME + 5)
    task = net.reserve(newcomer, at=issued_at)
    newcomer.result(task, GOOD, at=issued_at + LIFETIME + past_deadline)
    net.drain()
    assert net.verdicts(task) == [verdict]
    assert net.balances(newcomer) == [balance]


@pytest.mark.parametrize("skew", [-6 * DAY, 240])
def test_a_newcomer_with_a_wrong_clock_is_paid(net, skew):
    newcomer = net.actor(skew=skew).join()
    net.complete(newcomer, 1)
    assert net.balances(newcomer) == [9]


@pytest.mark.parametrize(
    ("by_requester", "verdict", "balance"), [(True, "failed: cancelled", 0), (False, PASSED, 9)]
)
def test_only_its_requester_can_cancel_a_task(net, by_requester, verdict, balance):
    newcomer = net.actor()
    task = net.reserve(newcomer)
    canceller = net.former if by_requester else net.actor()
    canceller.publish(55, {"task_id": task}, [("e", task, "root")])
    newcomer.result(task, GOOD)
    net.drain()
    assert net.verdicts(task) == [verdict]
    assert net.balances(newcomer) == [balance]


def test_a_backdated_answer_to_a_replaced_task_fails_and_the_new_one_pays(net):
    newcomer = net.actor()
    first = net.reserve(newcomer, at=ago(2 * LIFETIME))
    newcomer.join().await_task(2)
    newcomer.result(first, GOOD, at=ago(2 * LIFETIME - 5))
    net.await_announcement(first, "refund")
    net.complete(newcomer, 2)
    assert net.verdicts(first) == ["failed: late"]
    assert net.balances(newcomer) == [9]


def test_a_stranger_who_answers_first_earns_nothing_and_the_newcomer_is_made_whole(net):
    newcomer, stranger = net.actor().join(), net.actor()
    task = newcomer.await_task()
    stranger.answer(task, at=ago(1))
    newcomer.answer(task)
    net.complete(newcomer, 2)
    net.await_announcement(task["id"], "refund")
    assert net.verdicts(task["id"]) == ["failed: wrong_payee"]
    assert net.balances(newcomer, stranger) == [9, 0]


def test_a_stranger_who_answers_second_changes_nothing(net):
    (newcomer, task), stranger = paid_task(net), net.actor()
    stranger.answer(task, at=ago(-1))
    net.drain()
    assert net.verdicts(task["id"]) == [PASSED]
    assert net.balances(newcomer, stranger) == [9, 0]


def test_a_backdated_result_that_takes_over_a_paid_task_voids_it(net):
    (newcomer, task), thief = paid_task(net), net.actor()
    thief.answer(task, at=ago(100))
    net.await_announcement(task["id"], "refund")
    net.complete(newcomer, 2)
    assert net.verdicts(task["id"]) == [PASSED, "failed: wrong_payee"]
    assert net.relay.announcements(task["id"]) == ["release", "refund"]
    assert net.relay.task_status(task["id"]) == "refunded"
    assert net.balances(newcomer, thief) == [9, 0]


def test_a_second_bootstrap_for_a_paid_newcomer_fails(net):
    newcomer, _ = paid_task(net)
    second = net.reserve(newcomer, at=ago(-2))
    newcomer.result(second, GOOD)
    net.await_announcement(second, "refund")
    assert net.verdicts(second) == ["failed: already_paid"]
    assert net.balances(newcomer) == [9]


def test_of_two_bootstraps_that_we_passed_one_is_voided(fresh):
    newcomer = fresh.start({"requester.former_ids": []}).actor().join()
    tasks = [fresh.complete(newcomer, 1)["id"], fresh.reserve(newcomer, at=ago(-2))]
    newcomer.result(tasks[1], GOOD)
    fresh.drain()
    fresh.former.verdict(tasks[1], "passed")  # It is a stranger so far, whose word we repeat.
    fresh.await_announcement(tasks[1], "release")
    assert fresh.balances(newcomer) == [18]

    fresh.services.stop()
    fresh.start({"requester.former_ids": [fresh.former.id]}).drain()
    assert [fresh.verdicts(task) for task in tasks] == [
        [PASSED],
        ["passed: buyer_passed", "failed: already_paid"],
    ]
    assert fresh.relay.announcements(tasks[1]) == ["release", "refund"]
    assert fresh.balances(newcomer) == [9]


def test_a_disputed_task_stays_closed_when_the_stranger_revokes(net):
    (newcomer, task), stranger = paid_task(net), net.actor()
    dispute = stranger.verdict(task["id"], "failed")
    net.await_announcement(task["id"], "refund")
    net.complete(newcomer, 2)
    stranger.revoke(dispute.id)
    net.drain()
    assert net.verdicts(task["id"]) == [PASSED, "failed: disputed"]
    assert net.balances(newcomer) == [9]


def test_a_task_that_a_stranger_fails_before_any_answer_is_closed_and_replaced(net):
    newcomer, stranger = net.actor().join(), net.actor()
    task = newcomer.await_task()
    dispute = stranger.verdict(task["id"], "failed")
    net.await_announcement(task["id"], "refund")
    net.complete(newcomer, 2)
    stranger.revoke(dispute.id)
    newcomer.answer(task)
    net.drain()
    assert net.verdicts(task["id"]) == ["failed: disputed"]
    assert net.balances(newcomer) == [9]


@pytest.mark.parametrize(
    ("by_newcomer", "output", "reason"), [(False, GOOD, "wrong_payee"), (True, BAD, "check_failed")]
)
def test_a_strangers_pass_on_a_task_that_must_not_pay_is_voided(net, by_newcomer, output, reason):
    newcomer = net.actor()
    task, provider = net.reserve(newcomer), newcomer if by_newcomer else net.actor()
    net.actor().verdict(task, "passed")
    provider.result(task, output)
    net.await_announcement(task, "refund")
    assert net.verdicts(task) == [f"failed: {reason}"]
    assert net.balances(provider) == [0]


@pytest.mark.parametrize("kind", [50, 52, 53])
def test_three_flags_void_a_payment_and_the_newcomer_is_made_whole(net, kind):
    newcomer, task = paid_task(net)
    target = task if kind == 50 else net.relay.events(kind, tag=("e", task["id"]))[0]
    for _ in range(2):
        net.actor().flag(target["id"])
    net.drain()
    assert (net.verdicts(task["id"]), len(newcomer.tasks())) == ([PASSED], 1)

    net.actor().flag(target["id"])
    net.await_announcement(task["id"], "refund")
    net.complete(newcomer, 2)
    assert net.verdicts(task["id"]) == [PASSED, "failed: hidden"]
    assert net.balances(newcomer) == [9]


def test_one_trusted_keys_flag_hides_as_three_do(net):
    newcomer, task = paid_task(net)
    trusted_key(net).flag(task["id"])
    net.await_announcement(task["id"], "refund")
    assert net.balances(newcomer) == [0]
    net.complete(newcomer, 2)
    assert net.balances(newcomer) == [9]


def test_a_newcomer_that_revokes_its_paid_result_is_never_paid_twice(net):
    newcomer, task = paid_task(net)
    newcomer.revoke(net.relay.events(52, newcomer.id)[0]["id"])
    net.await_announcement(task["id"], "refund")
    net.complete(newcomer, 2)
    newcomer.answer(task, at=ago(-1))
    net.drain()
    assert net.balances(newcomer) == [9]


def test_a_result_nested_as_deep_as_the_relay_can_read_does_not_slip_past_us(net):
    newcomer, thief = net.actor(), net.actor()
    task = net.reserve(newcomer)
    nest = "[" * 978 + "]" * 978
    thief.publish(52, f'{{"task_id": "{task}", "x": {nest}}}', at=ago(5))
    newcomer.result(task, GOOD)
    net.drain()
    assert net.verdicts(task) == ["failed: wrong_payee"]
    assert net.balances(newcomer, thief) == [0, 0]


def test_a_stolen_task_is_voided_though_we_have_no_check_for_its_capability(net):
    newcomer, thief = net.actor(), net.actor()
    task = net.former.request(capability="dropped", tags=[("bootstrap_for", newcomer.id)]).id
    thief.result(task, GOOD)
    net.actor().verdict(task, "passed")
    net.drain()
    assert net.verdicts(task) == ["failed: wrong_payee"]
    assert net.balances(thief) == [0]


def test_an_answer_to_a_dropped_capability_is_replaced_and_its_reward_freed(net):
    newcomer = net.actor()
    task = net.former.request(capability="dropped", tags=[("bootstrap_for", newcomer.id)]).id
    newcomer.result(task, GOOD)
    net.complete(newcomer.join(), 2)
    net.await_announcement(task, "refund")
    assert net.balances(newcomer) == [9]
