"""One process of the real services, which can be killed and started again."""

import math

import trio
from attrs import evolve

from seeds.services.node import Surroundings, open_node


class Host:
    def __init__(self, world, services, folder, secrets):
        self._world, self.services, self._folder = world, services, folder
        folder.mkdir()
        for service in services:
            (folder / f"{service}.key").write_text(secrets[service].hex())
        self.node = None
        self.clock_error = 0
        self._scope = trio.CancelScope()
        self._down_until = -math.inf
        self._loses_state = False

    def kill(self, down_for, *, lose_state=False):
        """It stops at its next `await`. Nothing is written to disk on the way out."""
        self._down_until = max(self._down_until, trio.current_time() + down_for)
        self._loses_state |= lose_state
        self._world.disturb(down_for)
        self._scope.cancel()

    async def run(self):
        world = self._world
        settings = evolve(world.settings, state_dir=self._folder)
        while True:
            around = Surroundings(world.relay, self._wall, world.cadence, world.rng.getrandbits(32))
            with trio.CancelScope() as self._scope:
                async with open_node(settings, self.services, around=around) as self.node:
                    self.node.status()  # a scrape may come before the relay's first answer
                    await self.node.run()
            self.node = None
            while trio.current_time() < self._down_until:
                await trio.sleep_until(self._down_until)
            if self._loses_state:
                self._loses_state = False
                for path in self._folder.glob("*.db*"):
                    path.unlink()

    def _wall(self):
        return self._world.relay.now() + self.clock_error
