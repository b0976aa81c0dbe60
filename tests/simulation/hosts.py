"""One process of the real services, which can be killed and started again."""

import math
from itertools import count

import trio
from attrs import evolve

from seeds.app.lease import Conflict, Lease, LeaseError
from seeds.app.wiring import Environment, open_node
from seeds.core.store.folder import StateFolder
from seeds.core.store.order_book import Inbox
from seeds.protocol.bodies import Order
from seeds.settings.table import StandbySettings


class Cluster:
    """An API server with one Lease."""

    def __init__(self):
        self.lease, self._versions = Lease(None, 0, None), count()

    def write(self, last_read, holder, duration):
        if last_read.version != self.lease.version:
            raise Conflict
        self.lease = Lease(holder, duration, str(next(self._versions)))
        return self.lease


class Link:
    """One host's way to the cluster."""

    def __init__(self, cluster, latency):
        self._cluster, self._latency = cluster, latency
        self.cuts = 0

    async def read(self):
        return await self._ask(lambda: self._cluster.lease)

    async def write(self, last_read, holder, duration):
        return await self._ask(lambda: self._cluster.write(last_read, holder, duration))

    async def _ask(self, request):
        await self._travel()
        answer = request()
        await self._travel()
        return answer

    async def _travel(self):
        await trio.sleep(self._latency())
        if self.cuts:
            raise LeaseError("no route")


class Host:
    def __init__(self, world, services, folder, cluster=None, secrets=None):
        self._world, self.services, self.folder = world, services, folder
        self._secrets = secrets or world.secrets
        folder.mkdir()
        self.link = cluster and Link(cluster, world.latency)
        self.node = None
        self.clock_error = 0
        self._scope = trio.CancelScope()
        self._down_until = -math.inf
        self._loses_state = self._was_killed = False

    @property
    def leads(self):
        return self.node is not None and self.node.reader.term.is_held

    def kill(self, down_for, *, lose_state=False, politely=False):
        """It stops at its next `await`. Only a polite stop gives the Lease back."""
        self._down_until = max(self._down_until, trio.current_time() + down_for)
        self._loses_state |= lose_state
        self._world.disturb(down_for)
        if self.link and self.node and not politely and not self._was_killed:
            self._was_killed, self.link.cuts = True, self.link.cuts + 1
        self._scope.cancel()

    async def reload(self):
        if self.node:
            assert (await self.node.reloader.reload()).error is None

    def order(self, verb, agents=()):
        order = Order(self._world.rng.randbytes(8).hex(), self._world.relay.now(), verb, [*agents])
        Inbox(StateFolder(self.folder)).leave_order(order)
        if self.node:
            self.node.reader.orders.look()

    async def run(self):
        world = self._world
        while True:
            for service in self.services:
                (self.folder / f"{service}.key").write_text(self._secrets[service].hex())
            seed, lease = world.rng.getrandbits(32), world.pace.lease
            environment = Environment(
                world.relay, self._wall, world.pace.cadence, seed, self.link, lease
            )
            with trio.CancelScope() as self._scope:
                async with open_node(
                    self._load, self.services, environment=environment
                ) as self.node:
                    self.node.status()  # a scrape may come before the relay's first answer
                    await self.node.run()
            self.node = None
            if self._was_killed:
                self._was_killed, self.link.cuts = False, self.link.cuts - 1
            while trio.current_time() < self._down_until:
                await trio.sleep_until(self._down_until)
            if self._loses_state:
                self._loses_state = False
                for path in self.folder.glob("*.db*"):
                    path.unlink()

    def _load(self):
        standby = StandbySettings(lease="seeds" if self.link else None)
        return evolve(self._world.settings, state_dir=self.folder, standby=standby)

    def _wall(self):
        return self._world.relay.now() + self.clock_error
