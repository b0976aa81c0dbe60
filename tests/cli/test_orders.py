"""An order holds at once, reaches every host and outlives the state folder."""

import shutil

import pytest

from seeds.cli import orders
from tests.support.agents import Actor
from tests.support.network import GOOD, open_network
from tests.support.proxy import Proxy
from tests.support.services import QUIET, Home
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until

ORDER = 5050


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    with open_network(tmp_path_factory.mktemp("orders")) as net, Proxy(net.relay.url) as proxy:
        net.proxy, net.listed = proxy, net.actor()
        settings = {"relay.url": proxy.url, "requester.ignore": [net.listed.id]}
        yield net.start(settings | {"requester.max_attempts": 1})


@pytest.fixture
def beside(net):
    return Operator(net.home)


@pytest.fixture
def impatient(monkeypatch):
    """For orders that will not reach the log."""
    monkeypatch.setattr(orders, "_ON_THE_LOG_WITHIN", 0)


def verbs(relay):
    return [event["body"]["verb"] for event in relay.events(ORDER)]


def test_orders_hold_while_the_relay_is_down_and_outlive_the_state_folder(
    relay, home, op, impatient, monkeypatch
):
    # A service that has yet to notice the outage looks ready, and a command would wait for it.
    monkeypatch.setattr(orders, "_DECIDED_WITHIN", 0)
    with Proxy(relay.url) as proxy:
        home.configure({"relay.url": proxy.url})
        services = home.start()
        early, late, unwanted, friend = (Actor(relay) for _ in range(4))
        task = early.join().await_task()
        proxy.hang_up()
        for order in (["pause"], ["ignore", unwanted.id], ["approve", friend.id]):
            assert "It holds here now" in op.run(*order).out
        assert services.status()["issuance"]["paused"]
        assert "3 apply here" in op.findings(status=1)["orders"]
        services.kill()
        for agent in (late, unwanted, friend):
            agent.join()
        early.answer(task)
        assert verbs(relay) == []

        proxy.heal()
        services = home.start()
        assert services.logs("issuance is paused")
        wait_until(lambda: relay.balance(early.id) == 9)
        wait_until(lambda: not list(home.state.glob("order-*")))
        assert sorted(verbs(relay)) == ["approve", "ignore", "pause"]

        services.kill()
        keys = {path: path.read_text() for path in home.state.glob("*.key")}
        shutil.rmtree(home.state)
        home.state.mkdir()
        for path, secret in keys.items():
            path.write_text(secret)
        for order in relay.events(ORDER):
            for _ in range(3):
                Actor(relay).flag(order["id"])
        home.start()
        assert [op.reason(agent.id) for agent in (late, unwanted)] == ["paused", "ignored"]
        assert op.ask("explain", friend.id)["place_in_line"] == 1
        op.run("resume")
        late.await_task()
        assert unwanted.tasks() == []


def test_an_order_reaches_a_verifier_on_another_host(relay, home, op, tmp_path):
    requester = home.start("requester")
    unwanted, forgiven = Actor(relay), Actor(relay)
    tasks = [agent.join().await_task() for agent in (unwanted, forgiven)]
    with Home(tmp_path / "elsewhere", relay.url, QUIET) as elsewhere:
        verifier = elsewhere.start("verifier", "--issuer", home.issuer)
        op.run("ignore", unwanted.id, forgiven.id)
        requester.stop()
        assert "is on the log" in op.run("ignore", "--undo", forgiven.id).out
        wait_until(lambda: len(verifier.logs("an order holds")) == 2)
        unwanted.answer(tasks[0])
        forgiven.answer(tasks[1])
        verdicts = [wait_until(lambda task=task: relay.verdicts(task["id"])) for task in tasks]
        assert verdicts == [["failed"], ["passed"]]
        assert "no requester has it" in Operator(elsewhere).run("pause").out
        Operator(elsewhere).run("keys")
        assert "is no issuer" in Operator(elsewhere).run("pause").out
    assert verbs(relay) == ["ignore", "undo_ignore"]


def test_an_ignored_agent_keeps_its_pay_and_earns_no_more(net, beside):
    agent = net.actor()
    agent.earn()
    beside.run("ignore", "-", stdin=f"\ufeff{agent.id}\r\n\ufeff{agent.id}\r\n")
    listed = beside.ask("agents", "--ignored")
    assert (agent.id, "paid") in [(row["id"], row["reason"]) for row in listed]
    assert all(row["ignored"] for row in listed)
    assert "The operator ignores it" in beside.run("explain", agent.id).out
    away = invoke("payments", "--relay", net.relay.url, "--state-dir", net.home.folder / "typo")
    assert "It has no requester's key" in "".join(away[1:])
    another = net.former.request()
    agent.result(another.id, GOOD)
    assert wait_until(lambda: net.verdicts(another.id)) == ["failed: ignored"]
    assert net.balances(agent) == [9]


def test_a_strangers_order_counts_for_nothing(net):
    order = {"id": "x", "at": 2**33, "verb": "pause", "agents": [], "tasks": 0}
    net.actor().publish(ORDER, order, [("s", "anp2.seeds.order.v1")])
    assert net.actor().join().await_task()


def test_many_ids_are_split_into_events_that_the_relay_takes(net, beside):
    ids = [f"{number:064x}" for number in range(4000)]
    done = beside.run("approve", "-", stdin="\ufeff" + "\r\n".join(ids).upper())
    assert "4,000 agents" in done.out
    assert "Not yet seen on the log" in done.out

    def published():
        return {agent for order in net.relay.events(ORDER) for agent in order["body"]["agents"]}

    wait_until(lambda: published() >= {*ids})
    assert not net.services.status()["services"]["requester"]["duplicate_instance"]


def test_an_order_that_the_relay_refuses_holds_up_no_other(net, beside, impatient):
    refused, other = net.actor().id, net.actor().id
    fault = net.proxy.refuse(refused)
    assert "It holds here now" in beside.run("ignore", refused).out
    beside.run("approve", other)
    wait_until(lambda: any(other in order["content"] for order in net.relay.events(ORDER)))
    net.proxy.heal(fault)
    wait_until(lambda: refused in net.relay.events(ORDER)[-1]["content"])


def test_what_is_not_an_agent_orders_nothing(net, beside):
    task = net.actor().join().await_task()
    before, secret = verbs(net.relay), (net.home.state / "verifier.key").read_text()
    assert "line 1" in beside.run("ignore", "-", stdin=beside.run("agents").out, status=2).err
    assert "no agent" in beside.run("ignore", task["id"][:20], status=1).err
    assert "no order is made" in beside.run("ignore", "-", stdin="").out
    for word, status in ((secret, 2), (secret.upper(), 2), (f"0x{secret}", 1)):
        assert secret[:16] not in beside.run("approve", word, status=status).err.lower()
    assert secret[:16] not in beside.run("explain", secret, status=1).err
    assert verbs(net.relay) == before


def test_an_order_that_cannot_help_says_so(net, beside):
    assert "Still listed in requester.ignore" in beside.run("ignore", "--undo", net.listed.id).out
    assert "an approval does not undo" in beside.run("approve", net.listed.id).out


def test_reissue_gives_exactly_one_more_task_and_never_a_second_payment(net, beside):
    unlucky = net.actor().join()
    unlucky.await_task()
    wait_until(lambda: beside.reason(unlucky.id) == "awaiting_result")
    assert "awaiting_result" in beside.run("reissue", unlucky.id, status=1).err
    for number in (1, 2):
        unlucky.result(unlucky.await_task(number)["id"], "")
        wait_until(lambda: beside.reason(unlucky.id) == "out_of_attempts")
        assert len(unlucky.tasks()) == number
        beside.run("reissue", unlucky.id[:12])
    net.complete(unlucky, 3)
    wait_until(lambda: beside.reason(unlucky.id) == "paid")
    assert "(paid)" in beside.run("reissue", unlucky.id, status=1).err


def test_junk_among_the_orders_is_named_and_stops_nothing(net, beside):
    (junk := net.home.state / "order-junk").write_text("{")
    beside.run("approve", net.actor().id)
    assert "order-junk has no order" in beside.findings()["state"]
    junk.unlink()
