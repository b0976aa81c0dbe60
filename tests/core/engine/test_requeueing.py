"""What a lookup, a reload or a lost log sets moving."""

from contextlib import closing

import pytest
from attrs import evolve

from seeds.app.explain import explain
from seeds.core.domain import messages
from seeds.core.domain.lanes import Lane
from seeds.core.store.events import Need
from seeds.core.store.work_items import ItemType
from seeds.protocol.bodies import Order
from seeds.settings.table import Settings
from tests.bench import logs
from tests.bench.logs import ISSUER, VERIFIER
from tests.bench.piles import GOOD
from tests.support.agents import Actor
from tests.support.builders import NOW, policy
from tests.support.desk import Desk

RULES = policy(issuers=[ISSUER.id], verifier=VERIFIER.id)
FORMER = Actor(bits=0)
WITH_FORMER = evolve(RULES, issuers=[ISSUER.id, FORMER.id])
PAUSE = FORMER.key.sign(messages.order(Order("pause", NOW, "pause")), NOW)


@pytest.fixture
def desk(tmp_path):
    with closing(Desk(tmp_path / "mirror.db", RULES, NOW)) as desk:
        yield desk


def signed_up(desk, bits=0):
    agent = Actor(bits=bits)
    desk.take([agent.profile(at=NOW), agent.declare(at=NOW)])
    return agent


def answered(desk, issuer, agent, output=GOOD):
    task = issuer.request(100, tags=[("bootstrap_for", agent.id)], at=NOW)
    desk.take([task, agent.result(task.id, output, NOW)])
    return task.id


def reason_of(desk, task_id):
    return desk.mirror.items.get(ItemType.TASK, task_id).reason


def test_every_task_that_waits_on_one_missing_result_goes_on_once_the_relay_denies_it(desk):
    tasks, missing = [answered(desk, ISSUER, signed_up(desk)) for _ in range(3)], "ab" * 32
    passes = ({"verdict": "passed", "task_id": task} for task in tasks)
    desk.take([FORMER.publish(53, said, [("e", missing, "result")], NOW) for said in passes])
    assert {reason_of(desk, task) for task in tasks} == {"fetching"}
    desk.ingester.store_wanted(desk.mirror.wanted.first(Need.IN_TIME), None)
    desk.take([])
    assert "fetching" not in {reason_of(desk, task) for task in tasks}
    assert desk.mirror.wanted.first(Need.IN_TIME) is None


@pytest.mark.parametrize(("verifier_since", "reason"), [(-60, "check_failed"), (30, "paid")])
def test_a_new_issuers_payments_stand_if_they_are_older_than_our_verifier(
    desk, verifier_since, reason
):
    desk.clock.now = lambda: NOW + 5
    task = answered(desk, FORMER, signed_up(desk), output="")
    desk.take([Actor().verdict(task, "passed", NOW + 5)])
    desk.clock.now = lambda: NOW + 60
    desk.ingester.store([VERIFIER.profile(at=NOW + verifier_since)], arrived_after=0)
    desk.config.forget_verifier_since()
    desk.loop.apply_settings(Settings(), WITH_FORMER)
    desk.take([])
    assert reason_of(desk, task) == reason


def test_nothing_is_decided_for_a_new_issuer_until_its_orders_are_read(desk):
    desk.take([PAUSE])
    desk.loop.apply_settings(Settings(), WITH_FORMER)
    assert not desk.loop.live
    desk.ingester.store_wanted(desk.mirror.wanted.first(Need.BEFORE_DECIDING), PAUSE)
    assert desk.config.orders.paused


@pytest.mark.parametrize(("rules", "resent"), [(WITH_FORMER, 1), (RULES, 0)])
def test_a_lost_log_gets_again_only_the_orders_of_present_issuers(desk, rules, resent):
    desk.loop.apply_settings(Settings(), WITH_FORMER)
    desk.take([PAUSE])
    desk.loop.apply_settings(Settings(), rules)
    desk.ingester.forget_the_log()
    assert len(desk.mirror.orders.unsent()) == resent


@pytest.mark.parametrize("change", [{"grace": 7}, {"treasury": "another"}])
async def test_payments_resume_with_a_whole_ledger_and_before_a_rescan_has_ended(desk, change):
    desk.take(logs.history(60))
    desk.loop.apply_settings(Settings(), evolve(RULES, **change))
    desk.loop.suspend()
    await desk.loop.resume(desk.loop.suspensions)
    assert desk.loop.live
    assert desk.mirror.items.undecided() == 20
    assert desk.mirror.ledger.supply(RULES.issuers) == 100


def test_explain_puts_a_repeat_before_the_first_tasks_that_it_outworks(desk):
    strong, weak = signed_up(desk, bits=6), signed_up(desk, bits=2)
    repeat = signed_up(desk, bits=4)
    desk.take([VERIFIER.verdict(answered(desk, ISSUER, repeat, output=""), "failed", NOW)])
    assert desk.mirror.items.get(ItemType.AGENT, repeat.id).lane == Lane.REPEAT
    line = [explain(desk.view(), agent.id).as_json() for agent in (strong, repeat, weak)]
    assert [found["place_in_line"] for found in line] == [1, 2, 3]
