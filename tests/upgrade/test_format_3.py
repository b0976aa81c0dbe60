"""The jobs and payments that release 0.3.0 left when it was killed carry on."""

import json

import pytest
import trio

from seeds.capabilities.answers import right_answer
from seeds.core.store.folder import StateFolder
from seeds.core.store.order_book import Inbox
from seeds.jobs.board import JobBoard
from seeds.protocol.bodies import Order
from tests.simulation.fake_relay import tag_values
from tests.support.agents import DEMO, Actor
from tests.upgrade.test_formats import Old

STATES = {
    **dict.fromkeys(("known", "by the model", "accepted"), "done"),
    **dict.fromkeys(("open", "being taken back"), "offered"),
    "rejected": "waiting",
    "in review": "review",
}


@pytest.fixture(params=["its mirror", "no mirror"])
def old(tmp_path, request):
    old = Old(tmp_path, 3)
    assert old.rows("mirror.db", "PRAGMA user_version") == [(3,)]
    for file in old.state.glob("mirror.db*") if request.param == "no mirror" else ():
        file.unlink()
    return old


def states(node):
    view = node.reader.read_view()
    board = JobBoard(view.mirror, view.snapshot, view.now)
    return {job: board.standing(job).state for job in STATES}


async def send(old, relay, name, kind, content):
    actor = Actor(seed=bytes.fromhex(old.written["seeds"][name]))
    relay.publish(actor.sign(kind, content, at=relay.now()).to_wire(), name)
    await trio.sleep(10)


def verdicts_since(old, relay):
    new = (
        json.loads(e.content) for e in relay.log.values() if e.kind == 53 and e.id not in old.log
    )
    return [(verdict["task_id"], verdict.get("reason")) for verdict in new]


async def test_each_job_is_where_it_was_and_nothing_is_taken_back(old, autojump_clock):
    unsent = [json.loads(e) for (e,) in old.rows("requester-outbox.db", "SELECT event FROM outbox")]
    assert [event["kind"] for event in unsent] == [55]
    async with old.upgraded(jobs=old.folder / "jobs.csv", max_attempts=3) as (relay, node):
        assert states(node) == STATES
        status = node.status()
    assert {e.kind for e in relay.log.values() if e.id not in old.log} <= {0, 4}
    # The leaked key's task of 5,000 credits is still no part of our supply.
    assert (status.problems, status.credit.supply) == ([], 70)


async def test_an_open_job_and_one_in_review_are_still_paid(old, autojump_clock):
    tasks = old.written["tasks"]
    (answer,) = [
        e.id for e in old.log.values() if e.kind == 52 and tasks["in review"] in tag_values(e, "e")
    ]
    Inbox(StateFolder(old.state)).leave_order(Order("word", old.stopped_at + 5, "accept", [answer]))
    async with old.upgraded(jobs=old.folder / "jobs.csv", max_attempts=3) as (relay, node):
        output = right_answer(DEMO, json.loads(old.log[tasks["open"]].content)["input"], 0)
        await send(old, relay, "translator", 52, {"task_id": tasks["open"], "output": output})
        assert states(node) == STATES | {"open": "done", "in review": "done"}
    paid = [(tasks["in review"], "buyer_passed"), (tasks["open"], "check_passed")]
    assert verdicts_since(old, relay) == paid


async def test_what_its_model_passed_stands_against_the_buyer(old, autojump_clock):
    purchase = old.written["tasks"]["purchase"]
    async with old.upgraded() as (relay, node):
        await send(old, relay, "buyer", 53, {"task_id": purchase, "verdict": "failed"})
        assert node.explain(purchase)["reason"] == "paid"
    assert verdicts_since(old, relay) == [(purchase, None)]
