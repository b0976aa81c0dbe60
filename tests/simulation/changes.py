"""What an operator does to a running network: new settings, new keys and orders."""

import math
import tempfile
from contextlib import closing
from pathlib import Path

import trio
from attrs import evolve

from seeds.app.identity import Identity, outbox_owner, policy_of
from seeds.cli.rotate import Leak, handover
from seeds.core.domain import messages
from seeds.core.domain.policy import Service
from seeds.core.store.events import Need
from seeds.core.store.outbox import Outbox
from seeds.protocol.events import Key, verify
from seeds.protocol.reading import KINDS_READ
from tests.simulation.cast import Honest
from tests.simulation.jobs import write_jobs
from tests.simulation.oracle import amount, job_of, offered_to
from tests.simulation.traders import KeyThief, Outcast
from tests.support.desk import Desk


def change(world, section, **values):
    part = evolve(getattr(world.settings, section), **values)
    world.configure(evolve(world.settings, **{section: part}))


def restart_all(world, lose_state=False):
    down_for = world.rng.choice([1, 30, world.pace.span / 50])
    for host in world.hosts:
        host.kill(down_for, lose_state=lose_state or world.rng.random() < 0.3, politely=True)


async def _apply(world):
    if world.rng.random() < 0.5:
        restart_all(world)
        for agent in world.agents.values():
            if isinstance(agent, Outcast):
                world.later(0.5, agent.scavenge)
    else:
        for host in world.hosts:
            await host.reload()
        world.disturb(0)


async def other_strictness(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    is_loose = world.settings.verifier.strictness == "structural"
    change(world, "verifier", strictness="known-answer" if is_loose else "structural")
    await _apply(world)


async def other_limits(world):
    rng = world.rng
    await trio.sleep(rng.choice([0, 60, world.pace.span / 20]))
    change(world, "verifier", overdraft=rng.choice([0, 20, 50, 200]))
    per_hour, reserve = rng.choice([0, 1, 5, 300]), rng.choice([0, 0.5])
    change(world, "requester", tasks_per_hour=per_hour, reserve=reserve)
    await _apply(world)


async def other_jobs(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    if world.settings.requester.jobs:
        write_jobs(world, add=world.rng.randint(0, 4), remove=world.rng.randint(0, 1))
        await _apply(world)


async def new_verifier_key(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    if Service.VERIFIER in world.leaks:  # Listing a leaked key by hand would trust it again.
        return
    lists_the_old = world.rng.random() < 0.5
    restart_all(world, lose_state=not lists_the_old)
    await trio.sleep(0.5)  # until its last requests have landed
    change(world, "verifier", former_ids=tuple(sorted(world.verifiers)) if lists_the_old else ())
    if not lists_the_old:
        world.verifiers.clear()
    world.secrets[Service.VERIFIER] = world.rng.randbytes(32)
    world.verifiers.add(world.id_of(Service.VERIFIER))
    if not lists_the_old:
        world.terms.note_unrelated_verifier()


async def new_issuer_key(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    restart_all(world)
    change(world, "requester", former_ids=tuple(sorted(world.issuers)))
    world.secrets[Service.REQUESTER] = world.rng.randbytes(32)
    world.issuers.add(world.id_of(Service.REQUESTER))
    change(world, "verifier", issuers=tuple(sorted(world.issuers)))


async def leak(world):
    await rotation(world, leaked=True)


async def rotation(world, leaked=False, service=None):
    """Stop the services and do what `rotate` does. No setting changes."""
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    restart_all(world)
    await trio.sleep(0.5)  # The last requests of the old key land meanwhile.
    service, secret = service or world.rng.choice([*Service]), world.rng.randbytes(32)
    if any(world.relay.troubles.values()):  # The command would fail, and change nothing.
        return
    new, old_id, now = Key(secret), world.id_of(service), world.relay.now()
    if leaked:
        thief = KeyThief(world, world.secrets[service])
        await thief.offer_a_fortune()
    orders = _handover(world, service, new, now, leaked)
    signed = [new.sign(messages.order(order), int(now)) for order in orders]
    (world.issuers if service is Service.REQUESTER else world.verifiers).add(new.id)
    for event in signed:
        world.relay.publish(event.to_wire(), "the operator")
    world.relay.in_every_backup |= {event.id for event in signed}
    world.secrets[service] = secret
    world.retired.add(old_id)
    for host in world.hosts:
        outbox = host.folder / f"{service}-outbox.db"
        if service in host.services and outbox_owner(outbox) == old_id:
            Outbox(outbox, new.id, [old_id]).close()
    if leaked:
        world.leaks.add(service)
        _disown_doubtful_tasks(world, world.retired if service is Service.REQUESTER else ())
        await thief.misbehave()


def _disown_doubtful_tasks(world, keys):
    """Of a leaked key's tasks, only those count that have paid, or that offer a usual reward."""
    oracle, rewards = world.oracle, {j: row["reward"] for j, row in world.terms.jobs.items()}
    for task in oracle.published(keys, 50):
        usual = rewards.get(job_of(task), 0) if job_of(task) else world.settings.requester.reward
        if not (oracle.threads[task.id].pays or (offered_to(task) and amount(task) <= usual)):
            oracle.disowned.add(task.id)
    oracle.reread()


def _handover(world, service, new, now, leaked):
    keys = {each: Key(world.secrets[each]) for each in Service}
    policy = policy_of(world.settings, Identity(keys, {s: key.id for s, key in keys.items()}))
    log = {e.id: verify(e.model_dump()) for e in world.relay.log.values() if e.kind in KINDS_READ}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Desk(Path(folder, "mirror.db"), policy, now)) as desk,
    ):
        desk.loop.suspend()
        desk.ingester.store([*log.values()], 0)
        while wanted := desk.mirror.wanted.first(Need.BEFORE_DECIDING):
            desk.ingester.store_wanted(wanted, log[wanted])
        doubt = Leak.under(world.settings) if leaked and service is Service.REQUESTER else None
        return [*handover(desk.mirror, desk.config.policy, service, keys[service], new, now, doubt)]


def _beside_a_requester(world):
    return world.rng.choice([host for host in world.hosts if Service.REQUESTER in host.services])


async def pause(world):
    if world.terms.paused[0] == math.inf:
        host, seconds = _beside_a_requester(world), world.rng.choice([5, world.pace.span / 20])
        # Another replica hears of it only through the relay.
        is_heard = not host.link or (world.is_calm() and host.leads)
        starts = world.relay.now() + (1 if is_heard else seconds)
        world.terms.paused = (starts, world.relay.now() + seconds)
        world.disturb(seconds)
        host.order("pause")
        try:
            world.later(2, other_jobs, world)
            await trio.sleep(seconds)
        finally:
            host.order("resume")


async def ignore(world):
    await trio.sleep(world.rng.choice([0, 10, 600]))
    if agents := [a.id for a in world.agents.values() if isinstance(a, Honest)]:
        agent = world.rng.choice(agents)
        world.terms.ignored.setdefault(agent, world.relay.now())
        _beside_a_requester(world).order("ignore", [agent])
        world.disturb(0)


async def outcast(world):
    agent = world.enter(Outcast)
    world.terms.ignored[agent.id] = world.relay.now()
    _beside_a_requester(world).order("ignore", [agent.id])
    world.disturb(0)
    for delay in (5, world.pace.span / 10):
        await trio.sleep(delay)
        await agent.sell()
    await other_limits(world)


CHANGES = [
    *[other_strictness] * 3,
    other_limits,
    new_verifier_key,
    new_issuer_key,
    rotation,
    *[leak] * 2,
    other_jobs,
    pause,
    ignore,
    *[outcast] * 2,
]
