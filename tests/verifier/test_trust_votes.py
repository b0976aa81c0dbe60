"""The opt-in kind 6 for a provider whose answer was checked for meaning."""

from seeds.capabilities.answers import right_answer
from tests.support.agents import DEMO
from tests.support.network import ago
from tests.support.waiting import wait_until

PHRASE = {"text": "Il a vendu la voiture hier."}


def voted_for(net):
    return [vote["tags"][0][1] for vote in net.relay.events(6)]


def earn_a_vote(net):
    agent = net.actor()
    agent.earn()
    wait_until(lambda: agent.id in voted_for(net))
    return agent.id


def answer_known_phrase(net, requester, provider):
    reward = {"amount": 10, "payment_method": "anp2_credit"}
    task = requester.publish(50, {"cap": DEMO, "input": PHRASE, "reward": reward}, at=ago(60))
    provider.result(task.id, right_answer(DEMO, PHRASE, 0))
    net.await_announcement(task.id, "release")


def test_no_vote_is_cast_by_default(net):
    for _ in range(3):
        net.complete(net.actor().join(), 1)
    net.drain()
    assert voted_for(net) == []


def test_one_vote_goes_to_each_provider_of_a_known_right_answer_to_an_issuer(fresh):
    fresh.start({"verifier.trust_votes": True, "capabilities": [DEMO, "summarize.text.simple"]})
    echo, summariser, friend, regular = (fresh.actor() for _ in range(4))
    task = echo.join().await_task()
    echo.result(task["id"], task["body"]["input"]["text"].upper())
    summariser.earn("summarize.text.simple")
    answer_known_phrase(fresh, fresh.actor(), friend)
    regular.earn()
    answer_known_phrase(fresh, fresh.former, regular)
    expected = [regular.id, earn_a_vote(fresh)]
    assert voted_for(fresh) == expected
    wait_until(lambda: fresh.services.metric("trust_votes_total") == 2)

    fresh.lose_state()
    expected.append(earn_a_vote(fresh.start()))
    assert voted_for(fresh) == expected

    def trusted():
        agents = fresh.relay.http.get("/trust_graph").json()["agents"]
        return {agent["agent_id"] for agent in agents if agent["weighted_score"] > 0}

    wait_until(lambda: trusted() == {*expected}, "the trust graph")
    assert fresh.balances(echo, summariser, friend, regular) == [9, 9, 9, 18]
