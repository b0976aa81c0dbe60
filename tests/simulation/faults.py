"""What goes wrong. Each fault tells the world for how long it disturbs the services."""

import httpx
import trio

from tests.simulation.cast import DAY, HOUR


async def kill(world):
    down_for = world.rng.choice([1, 20, world.pace.span / 100, world.pace.span / 10])
    how = {"lose_state": world.rng.random() < 0.4, "politely": world.rng.random() < 0.3}
    world.rng.choice(world.hosts).kill(down_for, **how)


async def lost_cluster(world):
    hosts = [host for host in world.hosts if host.link and world.rng.random() < 0.7]
    seconds = world.pace.lease * world.rng.choice([0.3, 0.8, 2])
    world.disturb(seconds if hosts else 0)
    for host in hosts:
        host.link.cuts += 1
    try:
        await trio.sleep(seconds)
    finally:
        for host in hosts:
            host.link.cuts -= 1


async def kill_before_the_reply(world):
    async def strike():
        for host in world.hosts:
            host.kill(world.rng.uniform(1, 5), lose_state=world.rng.random() < 0.4)

    world.relay.on_post.append(strike)


async def wrong_clock(world):
    host = world.rng.choice(world.hosts)
    host.clock_error = world.rng.choice([-1, 1]) * world.rng.choice([20, 400, 7 * HOUR, 9 * DAY])
    host.kill(1)


async def lost_replies(world):
    async def lose():
        world.disturb(60)
        if world.rng.random() < 0.5:
            raise httpx.ReadError("the connection was reset")
        await trio.sleep_forever()

    world.relay.on_post += [lose] * world.rng.randint(1, 4)
    if world.rng.random() < 0.5:  # or the echo would make up for the reply
        await deaf_stream(world)


async def deaf_stream(world):
    for feed in world.relay.feeds:
        feed.deaf = True


async def no_stream(world):
    world.relay.hang_up()
    await _trouble(world, "no_stream", world.rng.uniform(1, 90))


async def outage(world):
    world.relay.hang_up()
    await _trouble(world, "down", world.rng.choice([0.3, 5, 40, 200]))


async def freeze(world):
    await _trouble(world, "frozen", world.rng.choice([2, 40, 40, 700]))


async def crowded_address(world):
    await _trouble(world, "crowded", world.rng.choice([5, 61, 700]))


async def restore_from_backup(world):
    relay = world.relay
    backup = dict(relay.log)
    await trio.sleep(world.rng.choice([5, 30, world.pace.span / 50]))
    relay.hang_up()
    await _trouble(world, "down", world.rng.uniform(2, 30))
    # Two restores may overlap, and a backup cannot bring back what the other has lost.
    kept = backup.keys() | relay.in_every_backup
    relay.log = {id_: event for id_, event in relay.log.items() if id_ in kept}
    world.oracle.reread()
    world.terms.note_restore()


async def raised_work(world):
    world.relay.bits += 1
    world.disturb(0)


async def lost_model(world):
    world.terms.model_outages += 1
    world.terms.model_was_lost = True
    try:
        await trio.sleep(world.rng.choice([30, world.pace.span / 50]))
    finally:
        world.terms.model_outages -= 1
        world.disturb(0)


async def _trouble(world, name, seconds):
    world.disturb(seconds)
    world.relay.troubles[name] += 1
    await trio.sleep(seconds)
    world.relay.troubles[name] -= 1


FAULTS = [
    *(kill, kill, kill_before_the_reply, wrong_clock, lost_replies, deaf_stream, no_stream),
    *(outage, freeze, crowded_address, restore_from_backup, raised_work, lost_cluster),
    lost_model,
]
