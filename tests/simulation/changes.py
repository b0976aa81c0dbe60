"""What an operator does to a running network: new settings, new keys and orders."""

import math

import trio
from attrs import evolve

from seeds.domain.outcomes import Service
from tests.simulation.cast import Honest


def change(world, section, **values):
    part = evolve(getattr(world.settings, section), **values)
    world.configure(evolve(world.settings, **{section: part}))


def restart_all(world, lose_state=False):
    down_for = world.rng.choice([1, 30, world.pace.span / 50])
    for host in world.hosts:
        host.kill(down_for, lose_state=lose_state or world.rng.random() < 0.3, politely=True)


def _apply(world):
    if world.rng.random() < 0.5:
        restart_all(world)
    else:
        for host in world.hosts:
            host.reload()
        world.disturb(0)


async def other_strictness(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
    is_loose = world.settings.verifier.strictness == "structural"
    change(world, "verifier", strictness="known-answer" if is_loose else "structural")
    _apply(world)


async def other_limits(world):
    rng = world.rng
    await trio.sleep(rng.choice([0, 60, world.pace.span / 20]))
    change(world, "verifier", overdraft=rng.choice([0, 20, 50, 200]))
    per_hour, reserve = rng.choice([0, 1, 5, 300]), rng.choice([0, 0.5])
    change(world, "requester", tasks_per_hour=per_hour, reserve=reserve)
    _apply(world)


async def new_verifier_key(world):
    await trio.sleep(world.rng.choice([0, 60, world.pace.span / 20]))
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


def _beside_a_requester(world):
    return world.rng.choice([host for host in world.hosts if Service.REQUESTER in host.services])


async def pause(world):
    if world.terms.paused[0] == math.inf:
        host, seconds = _beside_a_requester(world), world.rng.choice([5, world.pace.span / 20])
        # Another replica hears of it only through the relay.
        is_heard = len(world.hosts) == 1 or (world.is_calm() and host.leads)
        starts = world.relay.now() + (1 if is_heard else seconds)
        world.terms.paused = (starts, world.relay.now() + seconds)
        world.disturb(seconds)
        host.order("pause")
        try:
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


CHANGES = [*[other_strictness] * 3, other_limits, new_verifier_key, new_issuer_key, pause, ignore]
