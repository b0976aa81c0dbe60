"""Single scenes on the virtual clock, with default settings and the stock relay's limits."""

from itertools import pairwise

import pytest
import trio
from attrs import evolve

from seeds.core.domain.policy import Service
from seeds.core.relay.timing import Cadence
from seeds.settings.table import Settings
from tests.simulation import batch, floods
from tests.simulation.audit import audit_jobs_done
from tests.simulation.careless import Looper, SampleLoop
from tests.simulation.cast import DAY, HOUR, Agent, Honest, Sybil
from tests.simulation.changes import change, new_issuer_key, rotation
from tests.simulation.fake_relay import tag_values
from tests.simulation.hosts import Host
from tests.simulation.jobs import Departed, Hoarder, Worker, review_jobs, write_jobs
from tests.simulation.oracle import body, job_of, reserved_for
from tests.simulation.traders import Grudge, a_phrase, buy
from tests.simulation.world import REAL, REPLICAS, STRETCHED, play


def served(world):
    return list(filter(None, map(reserved_for, world.oracle.published(world.issuers, 50))))


def start(world, layout="one process", **limits):
    world.configure(Settings())
    change(world, "requester", keepalive=False, **limits)
    world.start(world.settings, layout)
    return world.hosts[0]


@pytest.mark.parametrize("limit", [{"tasks_per_hour": 0}, {"max_supply": 5}, {"reward": 20}])
@pytest.mark.parametrize("restarts", [True, False])
def test_an_unsent_task_is_admitted_again_under_new_settings(limit, restarts):
    async def script(world):
        host = start(world)
        await trio.sleep(5)
        world.enter(Sybil, None)
        await trio.sleep(0.001)
        world.relay.troubles["frozen"] += 1
        await trio.sleep(5)
        (unsent,) = host.node.publishers["requester"].outbox.entries
        change(world, "requester", **limit)
        host.kill(1) if restarts else await host.reload()
        world.relay.troubles.clear()
        await trio.sleep(60)
        assert unsent not in world.relay.log
        assert host.node.status().services["requester"].outbox == 0

    play(script)


@pytest.mark.parametrize(
    ("section", "values"),
    [("verifier", {"overdraft": 7}), ("requester", {"lookback": DAY, "reserve": 0})],
)
def test_no_setting_and_no_second_declaration_moves_a_place_in_line(section, values):
    async def script(world):
        host, line = start(world, tasks_per_hour=0), await floods.sign_up(world, 4, per_second=0.2)
        await line[0].live()
        await trio.sleep(5)
        change(world, section, **values)
        host.kill(1)
        await trio.sleep(10)
        for budget in (1, 2, 3, 4):  # Two requests sent together could pass each other on the way.
            change(world, "requester", tasks_per_hour=budget)
            await host.reload()
            await trio.sleep(5)
        assert served(world) == [agent.id for agent in line]

    play(script)


@pytest.mark.parametrize(
    ("relay_step", "host_step"),
    [(-HOUR, 0), (HOUR, 0), (0, -HOUR), (0, HOUR), (HOUR, HOUR), (-HOUR, -HOUR)],
    ids=["relay back", "relay on", "host back", "host on", "suspend", "both back"],
)
def test_no_step_of_a_clock_stalls_a_beat_or_a_retry_or_misdates_an_event(relay_step, host_step):
    async def script(world):
        def note(wire, address):
            event = publish(wire, address)
            sent.append((trio.current_time(), event, event.created_at - relay.now()))
            return event

        host, relay, sent = start(world), world.relay, []
        await trio.sleep(5)
        early = world.enter(Sybil, 1)
        await trio.sleep(0.001)
        relay.troubles["frozen"] += 1
        await trio.sleep(10)
        relay.step(relay_step)
        host.clock_error += host_step - relay_step
        await trio.sleep(0 if host_step else 4)  # only a sweep can tell of the relay's step
        publish, relay.publish = relay.publish, note
        relay.troubles.clear()
        late = world.enter(Honest)
        await trio.sleep(400)

        assert [world.oracle.balance(agent.id) for agent in (early, late)] == [9, 9]
        assert max(abs(error) for _, _, error in sent) < 30
        for key in world.issuers | world.verifiers:
            beats = [time for time, event, _ in sent if (event.kind, event.agent_id) == (11, key)]
            assert len(beats) >= 3
            assert max(later - earlier for earlier, later in pairwise(beats)) < 125

    play(script)


@pytest.mark.slow
def test_a_newcomer_that_loops_among_three_others_is_paid_within_the_hour_nine_times_in_ten():
    assert sum(map(looper_is_paid, range(20))) >= 18


def looper_is_paid(seed):
    async def script(world):
        world.start(Settings())
        for _ in range(3):
            world.enter(SampleLoop, period=15, stays=DAY)
        await trio.sleep(world.rng.uniform(20, 40))
        looper = world.enter(Looper, period=15, stays=DAY)
        with trio.move_on_after(HOUR):
            while not world.oracle.balance(looper.id):
                await trio.sleep(15)
        return world.oracle.balance(looper.id) == 9

    return play(script, seed, evolve(REAL, cadence=Cadence(sweep=60, inbox=DAY)))


@pytest.mark.slow
@pytest.mark.parametrize("name", floods.ONE_ADDRESS_FLOODS)
def test_nothing_that_one_address_posts_delays_a_newcomer_by_five_seconds(name):
    waits = floods.waits_under(floods.ONE_ADDRESS_FLOODS[name](keys=80))
    assert max(waits.for_task, waits.for_verdict) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("flood", [floods.after_a_burst(320, None), floods.inside_a_burst(200, 1)])
def test_a_burst_holds_up_a_newcomer_only_without_the_reserve(flood):
    waits = floods.waits_under(flood)
    assert max(waits.for_task, waits.for_verdict) <= 5
    assert floods.waits_under(flood, reserve=0, gives_up_after=30).for_task > 30


@pytest.mark.slow
def test_a_crowd_learns_the_bits_from_one_profile_and_is_served_in_the_end():
    async def script(world):
        host = start(world, tasks_per_hour=50)
        crowd = await floods.sign_up(world, 60)
        await trio.sleep(400)
        waiting = host.node.explain(crowd[-1].id)
        assert (waiting["reason"], waiting["place_in_line"]) == (
            "in_crowd",
            60 - len(served(world)),
        )
        bits = body(world.oracle.published(world.issuers, 0)[-1])["suggested_pow_bits"]
        assert bits == waiting["bits_to_pass"] == world.relay.bits + 1
        assert not world.oracle.published(world.issuers, 2)

        crowd[-2].extra_bits = 1
        await crowd[-2].live()
        host.order("approve", [crowd[-3].id])
        await trio.sleep(5)
        assert set(served(world)[-2:]) == {crowd[-2].id, crowd[-3].id}

        expected_at = host.node.explain(crowd[-1].id)["expected_at"]
        await trio.sleep(2 * HOUR)
        assert sorted(served(world)) == sorted(agent.id for agent in crowd)
        assert crowd[-1].task.created_at == pytest.approx(expected_at, abs=60)
        assert "suggested_pow_bits" not in body(world.oracle.published(world.issuers, 0)[-1])

    play(script, pace=floods.PACE)


def test_two_replicas_at_the_real_cadence_pay_each_newcomer_once_through_failovers():
    async def script(world):
        start(world, REPLICAS)
        newcomers = []
        for politely in (True, False) * 3:
            newcomers += [world.enter(Honest) for _ in range(3)]
            await trio.sleep(world.rng.uniform(3, 4))
            next(host for host in world.hosts if host.leads).kill(10, politely=politely)
            await trio.sleep(3 if politely else 20)
            assert sum(host.leads for host in world.hosts) == 1
            await trio.sleep(10)
        await trio.sleep(30)
        assert sorted(served(world)) == sorted(agent.id for agent in newcomers)
        paid = world.oracle.published(world.verifiers, 54)
        assert sorted(tag_values(event, "p")[0] for event in paid) == sorted(served(world))

    play(script, pace=REAL)


def start_with_jobs(world, count):
    world.later(0, review_jobs, world)
    return start(world, jobs=write_jobs(world, count))


def test_a_farm_that_accepts_a_job_and_sits_on_it_keeps_it_only_once_from_an_agent_that_delivers():
    async def script(world):
        world.later(0, review_jobs, world, 0)
        host = start(world, jobs=write_jobs(world, 1))
        world.enter(Worker)
        await trio.sleep(2 * HOUR)
        for _ in range(15):
            world.enter(Hoarder)
        await trio.sleep(60)
        first = {*world.terms.jobs}
        write_jobs(world, 1)
        await host.reload()
        await trio.sleep(2 * HOUR)
        audit_jobs_done(world)
        lapsed, paid = world.oracle.offers_of(min(world.terms.jobs.keys() - first))
        assert (lapsed.pays, paid.pays) == (False, True)

    play(script, pace=STRETCHED)


def test_a_job_that_an_earlier_key_offered_moves_on_when_it_lapses():
    async def script(world):
        start_with_jobs(world, 1)
        world.enter(Departed)
        await trio.sleep(60)
        await rotation(world, service=Service.REQUESTER)
        world.enter(Worker)
        await trio.sleep(3 * HOUR)
        audit_jobs_done(world)
        first, *_, last = (t for t in world.oracle.published(world.issuers, 50) if job_of(t))
        assert last.created_at > first.created_at + HOUR

    play(script, pace=STRETCHED)


@pytest.mark.slow
def test_a_batch_among_stock_agents_takes_few_offers_a_job():
    offers, paid = batch.offers_per_job(0)
    assert (offers <= 1.3, paid) == (True, 1), offers


def test_the_cap_on_hints_outlives_a_rotation_beside_a_former_key():
    async def script(world):
        start(world, hints_per_hour=1)
        await trio.sleep(60)
        await new_issuer_key(world)
        for _ in range(2):
            await trio.sleep(60)
            await floods.slip(world)
            await trio.sleep(60)
            await rotation(world, service=Service.REQUESTER)
        assert world.seen["hint:near_miss"] == 1

    play(script, pace=floods.PACE)


def test_a_month_old_payment_that_a_stranger_disputes_and_lets_go_ends_up_paid_once():
    async def script(world):
        start(world)
        newcomer = world.enter(Honest)
        await Grudge(world).live(after=31 * DAY)
        await trio.sleep(HOUR)
        assert world.seen["verdict:disputed"] == 1
        assert world.oracle.balance(newcomer.id) == 9
        await world.settle()

    play(script, pace=STRETCHED)


def test_a_newcomer_outwaits_the_lookback_in_our_line():
    async def script(world):
        host = start(world, tasks_per_hour=0, lookback=DAY)
        newcomer = world.enter(Honest)
        await trio.sleep(2 * DAY)
        host.kill(1, lose_state=True)
        await trio.sleep(DAY)
        change(world, "requester", tasks_per_hour=1)
        await host.reload()
        await trio.sleep(60)
        assert world.oracle.balance(newcomer.id) == 9

    play(script, pace=STRETCHED)


def test_a_second_copy_publishes_nothing_and_a_poser_stops_no_service_that_has_run():
    async def script(world):
        host, poser, puppet = start(world), Agent(world), Agent(world)
        newcomers = [world.enter(Honest)]
        await trio.sleep(60)
        task = await buy(poser, *a_phrase(world.rng), 10, [("bootstrap_for", puppet.id)])
        await puppet.answer(task)
        await (friend := Agent(world)).send(53, {"task_id": task.id, "verdict": "passed"})
        secrets = {service: world.rng.randbytes(32) for service in Service}
        copy = Host(world, [*Service], host.folder.with_name("copy"), secrets=secrets)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(copy.run)
            await trio.sleep(60)
            host.kill(1, lose_state=True)
            newcomers.append(world.enter(Honest))
            await trio.sleep(120)
            assert "our key is new to this log" in copy.node.problems()[0]
            nursery.cancel_scope.cancel()
        assert [world.oracle.balance(agent.id) for agent in (*newcomers, puppet)] == [9, 9, 9]
        authors = {event.agent_id for event in world.relay.log.values()}
        assert authors - {poser.id, puppet.id, friend.id} == {
            *world.agents,
            *world.issuers,
            *world.verifiers,
        }

    play(script)
