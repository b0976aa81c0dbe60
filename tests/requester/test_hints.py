"""Replies that tell an agent what it got wrong. Following one to the letter must earn credit."""

import json

import pytest

from tests.support.agents import DEMO
from tests.support.network import GOOD, HOUR, ago
from tests.support.waiting import wait_until

MARKER = "zzqq"


def causes(net, agent):
    return [dict(tag[:2] for tag in hint["tags"])["hint"] for hint in net.hints(agent)]


def await_hint(net, agent):
    (hint,) = wait_until(lambda: net.hints(agent), "a hint")
    return hint


def suggested_content(hint):
    return json.JSONDecoder().raw_decode(hint["content"].partition("with content ")[2])[0]


def slip_in_every_way(net):
    """One agent for each cause. All that they write holds `MARKER`."""
    agents = {c: net.actor() for c in ("near_miss", "no_profile", "no_task_id", "not_your_task")}
    agents["no_task_id"].join().await_task()
    repeat_slips(net, agents)
    return agents


def repeat_slips(net, agents, at=None):
    agents["near_miss"].profile(MARKER, at)
    agents["near_miss"].declare(f"{DEMO}.{MARKER}", at)
    agents["no_profile"].publish(4, {"capabilities": [MARKER, DEMO]}, at=at)
    tags = [("e", agents["no_task_id"].tasks()[0]["id"], "root"), ("t", MARKER)]
    agents["no_task_id"].publish(52, {"output": MARKER}, tags, at)
    agents["not_your_task"].result(net.reserve(net.actor(), at=ago(60)), MARKER, at)


@pytest.mark.parametrize("declared", [f"{DEMO}.v1", "Text Transform Demo", "transform_text_demo"])
def test_a_near_miss_is_told_the_declaration_that_earns_a_task(net, declared):
    agent = net.actor()
    agent.profile()
    declaration = agent.declare(declared, at=ago(1))
    hint = await_hint(net, agent)
    assert hint["tags"][0] == ["e", declaration.id, "root"]
    agent.publish(4, suggested_content(hint))
    net.complete(agent, 1)
    assert causes(net, agent) == ["near_miss"]
    assert net.balances(agent) == [9]


@pytest.mark.slow
def test_a_declaration_with_no_profile_is_told_to_add_one_unless_one_follows(net):
    prompt, agent = net.actor(), net.actor()
    prompt.declare()
    prompt.profile()
    agent.declare()
    agent.publish(0, suggested_content(await_hint(net, agent)))
    net.complete(agent, 1)
    assert (causes(net, agent), causes(net, prompt)) == (["no_profile"], [])
    assert net.balances(agent) == [9]


@pytest.mark.parametrize("tagged", [True, False])
def test_a_result_with_no_task_id_is_told_the_exact_result_to_send(net, tagged):
    agent = net.actor().join()
    task = agent.await_task()
    output = {"text": task["body"]["input"]["text"]}
    agent.publish(52, {"output": output}, [("e", task["id"])] if tagged else [])
    agent.publish(52, suggested_content(await_hint(net, agent)) | {"output": output})
    net.await_announcement(task["id"], "release")
    assert causes(net, agent) == ["no_task_id"]
    assert net.balances(agent) == [9]


def test_answering_anothers_task_is_told_how_to_get_ones_own(net):
    agent = net.actor()
    agent.profile()
    agent.result(net.reserve(net.actor()), GOOD)
    agent.publish(4, suggested_content(await_hint(net, agent)))
    net.complete(agent, 1)
    assert causes(net, agent) == ["not_your_task"]
    assert net.balances(agent) == [9]


def test_an_agent_that_does_nothing_wrong_hears_nothing(net):
    honest, other_trade, open_provider = net.actor(), net.actor().join("paint.fence"), net.actor()
    honest.earn()
    open_provider.result(net.reserve(net.actor(), issuer=net.actor()), GOOD)
    net.drain()
    assert net.hints(honest) == net.hints(other_trade) == net.hints(open_provider) == []


def test_old_slips_get_no_hint(net):
    misspelt, intruder, at = net.actor(), net.actor(), ago(HOUR + 60)
    misspelt.join(f"{DEMO}.v1", at=at)
    intruder.result(net.reserve(net.actor(), at=at), GOOD, at=at)
    net.drain()
    assert net.hints(misspelt) == net.hints(intruder) == []


@pytest.mark.slow
def test_each_hint_goes_once_even_after_losing_state_and_quotes_no_stranger(fresh):
    agents = slip_in_every_way(fresh.start())
    for cause, agent in agents.items():
        hint = await_hint(fresh, agent)
        assert MARKER not in hint["content"] + hint["tags_json"]
        wait_until(lambda cause=cause: fresh.services.metric("hints_total", reason=cause) == 1)

    repeat_slips(fresh, agents, at=ago(-1))
    fresh.drain()
    fresh.lose_state()
    fresh.start()
    slowest = fresh.actor()  # no cause waits longer than a missing profile
    slowest.declare(at=ago(-2))
    await_hint(fresh, slowest)
    fresh.drain()
    assert {cause: causes(fresh, agent) for cause, agent in agents.items()} == {
        cause: [cause] for cause in agents
    }


def test_hints_are_capped_per_hour_from_the_log_and_never_hold_up_a_task(fresh):
    def slip_and_onboard():
        for _ in range(4):
            fresh.actor().join(f"{DEMO}.v1")
        wait_until(lambda: len(fresh.relay.events(2)) >= 2)
        for _ in range(3):
            fresh.complete(fresh.actor().join(), 1)
        return len(fresh.relay.events(2))

    fresh.start({"requester.hints_per_hour": 2})
    assert slip_and_onboard() == 2
    fresh.lose_state()
    fresh.start()
    assert slip_and_onboard() == 2


@pytest.mark.slow
def test_hints_can_be_switched_off_and_those_still_owed_go_out_after_a_restart(fresh):
    agents = slip_in_every_way(fresh.start({"requester.hints": False}))
    for _ in range(3):
        fresh.complete(fresh.actor().join(), 1)
    assert fresh.relay.events(2) == []

    fresh.services.stop()
    fresh.start({"requester.hints": True})
    wait_until(lambda: all(map(fresh.hints, agents.values())), "a hint for each cause")
