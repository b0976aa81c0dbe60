"""Two processes, on a real API server with the shipped Role, and on the real relay."""

import json
from contextlib import ExitStack

import pytest

from tests.app.standby.replicas import Replica, roles, standby_cluster
from tests.bench.logs import ISSUER, VERIFIER
from tests.deploy.cluster import LEASE, NAMESPACE, STANDBY, succeed
from tests.support.agents import Actor
from tests.support.proxy import Proxy
from tests.support.relay import Relay
from tests.support.services import QUIET
from tests.support.waiting import wait_until

pytestmark = pytest.mark.deploy_check
SHORT_LEASE = 6


@pytest.fixture(scope="module")
def cluster_and_token(tmp_path_factory):
    with standby_cluster(tmp_path_factory.mktemp("cluster")) as both:
        yield both


@pytest.fixture
def cluster(cluster_and_token):
    cluster_and_token[0].set_lease({})
    return cluster_and_token[0]


@pytest.fixture
def replica(tmp_path, cluster, cluster_and_token):
    """Each has a proxy of its own, which records what it sends to the relay."""
    with ExitStack() as stack:

        def start(name, relay, settings=QUIET, lease=None, token=cluster_and_token[1]):
            proxy = stack.enter_context(Proxy(relay.url))
            made = Replica(tmp_path / name, cluster, token, proxy.url, settings, lease)
            made.proxy = proxy
            return stack.enter_context(made).start()

        yield start


@pytest.fixture
def pair(replica):
    return lambda *args, **options: roles([replica(name, *args, **options) for name in "ab"])


def kinds_sent(replica):
    return [request.event["kind"] for request in replica.proxy.seen("POST", "/events")]


def reason(replica, agent):
    return replica.process.get(f"/explain/{agent.id}").json().get("reason")


def assert_paid_once(relay, *newcomers):
    for newcomer in newcomers:
        (task,) = newcomer.tasks()
        assert wait_until(lambda task=task: relay.verdicts(task["id"])) == ["passed"]
        assert relay.balance(newcomer.id) == 9


def test_the_standby_answers_and_publishes_nothing_until_sigterm_hands_over(pair, relay, cluster):
    leader, standby = pair(relay)
    paid, waiting = Actor(relay), Actor(relay)
    paid.earn()
    task = waiting.join().await_task()
    wait_until(lambda: reason(standby, paid) == "paid", "the standby's answer")
    assert json.loads(standby.cli("explain", paid.id, "--json").stdout)["reason"] == "paid"
    doctor = standby.cli("doctor")
    assert (doctor.returncode, "as a standby" in doctor.stdout) == (0, True), doctor.stdout
    assert [r.process.metric("leader") for r in (leader, standby)] == [1, 0]
    assert standby.process.status()["standby"]["holder"] == cluster.holder()
    assert kinds_sent(standby) == []

    holder = cluster.holder()
    assert leader.process.stop() == 0
    assert cluster.holder() != holder  # released, not left to expire
    waiting.answer(task)
    later = Actor(relay)
    later.earn()
    assert_paid_once(relay, paid, waiting, later)
    assert standby.process.metric("duplicate_instance") == 0
    assert [len(relay.events(0, key.id)) for key in (ISSUER, VERIFIER)] == [1, 1]


def test_a_leader_frozen_past_its_lease_publishes_nothing_when_it_wakes(pair, relay):
    leader, standby = pair(relay, lease=SHORT_LEASE)
    # It is frozen with a signed task to send again, and with sign-ups waiting in its stream.
    refusals = leader.proxy.answer(503, kind=50)
    signed_for = Actor(relay).join()
    wait_until(lambda: len(refusals.hits) >= 3, "a task that is being resent")
    leader.freeze()
    unseen = Actor(relay).join()
    tasks = {newcomer: newcomer.await_task() for newcomer in (signed_for, unseen)}
    leader.proxy.heal()
    before = kinds_sent(leader)

    leader.wake()
    for newcomer, task in tasks.items():
        newcomer.answer(task)
    assert roles([leader, standby]) == (standby, leader)
    wait_until(lambda: reason(leader, signed_for) == reason(leader, unseen) == "paid")
    assert kinds_sent(leader) == before

    standby.process.stop()  # and that task is not sent in its next term either
    Actor(relay).earn()
    wait_until(lambda: leader.process.metric("outbox_events") == 0, "the task to be dropped")
    assert_paid_once(relay, signed_for, unseen)


def test_a_leader_cut_off_from_the_api_server_stops_and_comes_back_as_the_standby(pair, relay):
    leader, standby = pair(relay, lease=SHORT_LEASE)
    Actor(relay).earn()
    leader.link.is_cut = True
    wait_until(lambda: not leader.process.status()["leader"], "the end of its term")
    before, during, after = kinds_sent(leader), Actor(relay), Actor(relay)
    during.earn()
    assert "did not answer" in leader.process.status()["standby"]["problem"]

    leader.link.is_cut = False
    assert roles([leader, standby]) == (standby, leader)
    after.earn()
    assert_paid_once(relay, during, after)
    assert kinds_sent(leader) == before


def test_orders_given_beside_either_replica_outlive_both_pods(pair, relay):
    leader, standby = pair(relay, lease=SHORT_LEASE)
    by_leader, by_standby, honest = (Actor(relay) for _ in range(3))
    orders = [(leader, "ignore", by_leader.id), (standby, "ignore", by_standby.id)]
    for beside, *order in [*orders, (standby, "pause")]:
        assert "The order is on the log" in beside.cli(*order).stdout
    wait_until(lambda: leader.process.status()["issuance"]["paused"], "the standby's order")
    assert set(kinds_sent(standby)) == {5050}

    for killed in (leader, standby):
        killed.replace()
    for agent in (by_leader, by_standby, honest):
        agent.join()
    leader, standby = roles([leader, standby])
    wait_until(lambda: reason(leader, honest) == "paused", "the pause to hold")
    assert standby.cli("resume").returncode == 0
    honest.await_task()
    assert (reason(leader, by_leader), reason(leader, by_standby)) == ("ignored", "ignored")
    assert len(relay.events(50)) == 1


def test_a_new_leader_leaves_room_in_the_stock_rate_window(pair, tmp_path):
    # The newcomers share our address here, so only the limit for each key is kept.
    with Relay(tmp_path / "relay", {"RATE_LIMIT_MAX_PER_IP": 10**6}) as relay:
        waiting = [Actor(bits=0) for _ in range(90)]
        relay.load(event for agent in waiting for event in (agent.profile(), agent.declare()))
        leader, standby = pair(relay, {"requester.keepalive": False, "requester.reserve": 0})
        wait_until(lambda: len(relay.events(50)) >= 30, "the leader's burst")
        leader.process.stop()
        # With an empty window, it would send as large a burst, and more than the relay allows.
        wait_until(lambda: 50 in kinds_sent(standby), "the new leader's first task")
        on_the_log = sum(len(relay.events(kind, ISSUER.id)) for kind in (0, 4, 50))
        assert standby.process.metric("quota_used_events", service="requester") >= on_the_log
        wait_until(lambda: kinds_sent(standby).count(50) >= 4, "more tasks")
        assert 429 not in {r.status for side in (leader, standby) for r in side.proxy.seen("POST")}


def test_a_denied_role_is_one_line_and_no_token_until_it_is_mended(replica, relay, cluster):
    succeed(cluster.kubectl("create", "serviceaccount", "reader"))
    token = cluster.token_of("reader")
    denied = replica("a", relay, token=token)

    def problems(count):
        lines = denied.process.logs("the lease is in trouble")
        return len(lines) >= count and [line["problem"] for line in lines]

    wait_until(lambda: problems(1), "the first line")
    doctor = denied.cli("doctor")
    assert (doctor.returncode, "no Role lets us get" in doctor.stdout) == (1, True), doctor.stdout

    succeed(cluster.kubectl("create", "role", "reader", "--verb=get", "--resource=leases"))
    whom = f"--serviceaccount={NAMESPACE}:reader"
    succeed(cluster.kubectl("create", "rolebinding", "reader", "--role=reader", whom))
    wait_until(lambda: problems(2), "the second line")
    assert kinds_sent(denied) == []
    succeed(cluster.kubectl("create", "rolebinding", "mended", "--role=anp2-seeds", whom))
    wait_until(denied.leads, "it to lead")
    lease = f"the Lease {NAMESPACE}/{LEASE} (HTTP 403)"
    expected = [f"cannot use the lease: no Role lets us {v} {lease}" for v in ("get", "update")]
    assert problems(2) == expected
    for output in (denied.process.output, doctor.stdout + doctor.stderr):
        assert token not in output
        assert "Traceback" not in output


def test_a_deleted_lease_stops_the_leader_until_it_is_applied_again(replica, relay, cluster):
    alone = replica("a", relay, lease=SHORT_LEASE)
    wait_until(alone.leads, "it to lead")
    succeed(cluster.kubectl("delete", "lease", LEASE))
    wait_until(lambda: "does not exist" in str(alone.process.status()["standby"]["problem"]))
    assert not alone.leads()
    succeed(cluster.kubectl("apply", "-k", STANDBY))
    Actor(relay).earn()
    assert alone.process.status()["standby"]["problem"] is None
