"""Orders cost what they change and wait behind newcomers, and passing faults pass."""

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from seeds.cli.view import open_view
from seeds.core.domain import messages
from seeds.core.domain.orders import StandingOrders, Verb, standing
from seeds.core.domain.policy import Service
from seeds.core.engine.reconciler import Reconciler
from seeds.core.store import order_book
from seeds.protocol.bodies import Order
from seeds.settings.loading import load
from seeds.settings.table import RequesterSettings, Settings
from tests.simulation import floods
from tests.simulation.cast import DAY, HOUR, Sybil
from tests.simulation.changes import change
from tests.simulation.fake_relay import FakeRelay, tag_values
from tests.simulation.oracle import body, reserved_for
from tests.simulation.world import REPLICAS, play
from tests.support.agents import Actor
from tests.support.network import ago, write_key

ORDER = 5050


def ids(count, first=0):
    return [f"{number:064x}" for number in range(first, first + count)]


def start(world, layout="one process", **limits):
    world.start(Settings(requester=RequesterSettings(keepalive=False, **limits)), layout)
    return world.hosts[0]


@given(
    st.lists(st.tuples(st.sampled_from([*Verb][:7]), st.sets(st.sampled_from("ab"))), max_size=9),
    st.randoms(),
)
def test_orders_in_any_sequence_give_what_they_give_by_date(steps, random):
    orders = [Order(str(at), at, verb, [*agents], at) for at, (verb, agents) in enumerate(steps)]
    paused, ignored, approved, reissues = False, {}, set(), {}
    for order in orders:
        paused = {Verb.PAUSE: True, Verb.RESUME: False}.get(order.verb, paused)
        for agent in order.ids:
            if order.verb is Verb.IGNORE:
                ignored.setdefault(agent, order.at)
            elif order.verb is Verb.UNDO_IGNORE:
                ignored.pop(agent, None)
            elif order.verb is Verb.APPROVE:
                approved.add(agent)
            elif order.verb is Verb.UNDO_APPROVE:
                approved.discard(agent)
            elif order.verb is Verb.REISSUE:
                reissues[agent] = order.tasks
    found = standing(random.sample(orders * 2, len(orders) * 2))
    assert (found.paused, found.ignored) == (paused, ignored)
    assert (found.approved, found.reissues) == (approved, reissues)


@pytest.mark.slow
def test_a_cold_start_reads_each_order_once(relay, home, monkeypatch):
    issuer = Actor()
    write_key(home.state / "requester.key", issuer)
    orders = [Order(f"i{n}", n, "ignore", ids(900, n * 900)) for n in range(111)]
    orders += [Order(f"r{n}", n, "reissue", ids(1, n), 1) for n in range(1000)]
    relay.load(issuer.key.sign(messages.order(o), ago(DAY + n)) for n, o in enumerate(orders))
    steps = []
    for owner, name in (
        (StandingOrders, "apply"),
        (order_book, "order_of"),
        (Reconciler, "_reconcile"),
    ):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, real=real: steps.append(1) or real(*args))
    with open_view(load(home.config, {}, {})) as view:
        assert len(view.of(Service.REQUESTER).snapshot.orders.ignored) == 99_900
    assert len(steps) <= 3 * len(orders)  # The command itself reads and applies each once more.


@pytest.mark.slow
@pytest.mark.parametrize("given_to", ["the leader", "the standby"])
def test_a_long_order_delays_no_newcomer_and_no_pause(monkeypatch, given_to):
    refusals, handle = [], FakeRelay.handle_async_request

    async def counting(self, request):
        response = await handle(self, request)
        if response.status_code == 429:
            refusals.append(request)
        return response

    monkeypatch.setattr(FakeRelay, "handle_async_request", counting)

    async def script(world):
        start(world, REPLICAS)
        await trio.sleep(10)
        (host,) = (host for host in world.hosts if host.leads == (given_to == "the leader"))
        for part in range(67):
            host.order("ignore", ids(900, part * 900))
        newcomers = []
        for _ in range(8):
            await trio.sleep(5)
            newcomers.append(world.enter(floods.Timed))
        await trio.sleep(1)
        assert max(newcomer.for_task for newcomer in newcomers) < 1
        host.order("pause")
        await trio.sleep(1)
        assert all(host.node.reader.config.orders.paused for host in world.hosts)
        await trio.sleep(180)
        orders = world.oracle.published(world.issuers, ORDER)
        assert len({agent for order in orders for agent in body(order)["agents"]}) == 67 * 900
        assert not refusals

    play(script)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("wrong_for", [600, 2 * HOUR])
def test_tasks_dated_in_the_future_count_from_when_they_were_sent(monkeypatch, wrong_for, restarts):
    # The promises read the budget from the tasks' dates, which are wrong here.
    monkeypatch.setattr("tests.simulation.world.check_event", lambda *_: None)

    async def script(world):
        host = start(world, tasks_per_hour=2, reserve=0)
        await trio.sleep(5)
        world.relay.step(DAY)
        await trio.sleep(120)
        sent_at = trio.current_time()
        for _ in range(2):
            world.enter(Sybil, None)
        await trio.sleep(wrong_for)
        assert len(world.oracle.published(world.issuers, 50)) == 2
        if restarts:
            host.kill(5)
        world.relay.step(-DAY)
        await trio.sleep(120)
        newcomer = world.enter(Sybil, None)
        with trio.fail_after(2 * HOUR):
            while newcomer.id not in map(reserved_for, world.oracle.published(world.issuers, 50)):
                await trio.sleep(10)
        waited = trio.current_time() - sent_at
        assert waited == pytest.approx(max(HOUR, wrong_for + 120), abs=150)

    play(script, pace=floods.PACE)


def test_a_task_dated_in_the_future_does_not_put_off_the_keep_alive_tasks(monkeypatch):
    monkeypatch.setattr("tests.simulation.world.check_event", lambda *_: None)

    async def script(world):
        host = start(world)
        world.relay.step(DAY)
        await trio.sleep(120)
        world.enter(Sybil, None)
        await trio.sleep(120)
        world.relay.step(-DAY)
        change(world, "requester", keepalive=True)
        await trio.sleep(120)
        await host.reload()
        await trio.sleep(3 * HOUR)
        assert not all(map(reserved_for, world.oracle.published(world.issuers, 50)))

    play(script, pace=floods.PACE)


def test_a_reload_that_lowers_max_pow_bits_is_applied_to_the_signer():
    async def script(world):
        host, stock = start(world), world.relay.bits
        await trio.sleep(5)
        proven = []
        for relay_wants, allowed in ((stock + 3, 24), (stock, stock + 1)):
            world.relay.bits = relay_wants
            change(world, "relay", max_pow_bits=allowed)
            await host.reload()
            world.enter(Sybil, None)
            await trio.sleep(30)
            proven += tag_values(world.oracle.published(world.issuers, 50)[-1], "pow")
        assert proven == [str(stock + 3), str(stock + 1)]
        assert host.node.status().services["requester"].pow_bits == stock + 1

    play(script)
