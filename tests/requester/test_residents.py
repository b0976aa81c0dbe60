"""Slow newcomers beside careless bots, on the real relay."""

import pytest

from seeds.capabilities.builtin import BUILT_IN
from tests.support.agents import DEMO, Actor
from tests.support.residents import Resident
from tests.support.services import Home
from tests.support.waiting import wait_until


def answer_after_every_resident(newcomers, residents, number):
    """As slow as it takes: each resident polls before any newcomer answers."""
    tasks = [newcomer.await_task(number) for newcomer in newcomers]
    for resident in residents:
        resident.poll()
    for newcomer, task in zip(newcomers, tasks, strict=True):
        newcomer.answer(task, at=task["created_at"] + 60)
    return tasks


@pytest.mark.parametrize(
    ("sorts", "capabilities", "settings"),
    [
        (["sample loop"] * 3 + ["translator"], [DEMO] * 5, {}),
        (["sample loop", "provider"], list(BUILT_IN), {"capabilities": list(BUILT_IN)}),
    ],
    ids=["translation", "every capability"],
)
def test_each_is_paid_for_its_second_task_and_told_of_it(
    stock_relay, tmp_path, sorts, capabilities, settings
):
    relay = stock_relay
    with Home(tmp_path, relay.url, settings) as home:
        home.start()
        residents = [Resident(relay, sort) for sort in sorts]
        newcomers = [Actor(relay).join(capability) for capability in capabilities]
        first = answer_after_every_resident(newcomers, residents, 1)
        second = answer_after_every_resident(newcomers, residents, 2)
        wait_until(lambda: all(relay.verdicts(task["id"]) for task in first + second))

        for newcomer, capability, task in zip(newcomers, capabilities, second, strict=True):
            assert (relay.balance(newcomer.id), len(newcomer.tasks())) == (9, 2)
            assert not any(task["id"] in resident.answered for resident in residents)
            by_topic = relay.http.get("/events", params={"kinds": 50, "t": capability}).json()
            assert task["id"] in [found["id"] for found in by_topic]
        assert [relay.verdicts(task["id"]) for task in first] == [["failed"]] * len(first)
        assert not relay.events(7)


def test_a_robbed_newcomer_is_told_its_new_task_and_a_looper_gets_one_it_can_see(relay, home):
    home.start()
    resident, looper, bystander = Resident(relay), Resident(relay), Actor(relay)
    looper.join().await_task()
    resident.poll()
    quiet = looper.await_task(2)
    (notice,) = wait_until(lambda: relay.events(2, tag=("p", looper.id)))
    assert ["hint", "task_stolen"] in notice["tags"]
    assert quiet["id"] in notice["content"]

    bystander.join().await_task()
    looper.poll()
    assert quiet["id"] not in looper.answered
    full = looper.await_task(3)
    looper.poll()
    wait_until(lambda: relay.verdicts(full["id"]) == ["passed"])

    looper.answer(quiet)
    wait_until(lambda: relay.verdicts(quiet["id"]) == ["failed"])
    assert relay.balance(looper.id) == 9


def test_an_answer_by_reply_or_under_a_wrong_task_id_is_hinted(relay, home):
    home.start()
    slips = {"answered_by_reply": (2, "Hello"), "wrong_task_id": (52, {"task_id": "task-1"})}
    for cause, (kind, content) in slips.items():
        newcomer = Actor(relay).join()
        task = newcomer.await_task()
        newcomer.publish(kind, content, [("e", task["id"], "root")])
        (hint,) = wait_until(lambda n=newcomer: relay.events(2, home.issuer, ("p", n.id)))
        assert ["hint", cause] in hint["tags"]
        assert f'"task_id":"{task["id"]}"' in hint["content"]
