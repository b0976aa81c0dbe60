"""A command wakes the service, so an idle one seldom looks in its state folder."""

import sys

import pytest
import trio

from seeds.core.store.folder import StateFolder
from seeds.core.store.order_book import Inbox
from seeds.protocol.bodies import Order
from seeds.settings.table import Settings
from tests.simulation.world import REAL, play


@pytest.mark.skipif(sys.platform != "linux", reason="other systems poll")
def test_an_idle_process_seldom_looks_for_orders_yet_takes_one_up_at_once(monkeypatch):
    looks, order_files = [], Inbox.order_files
    monkeypatch.setattr(Inbox, "order_files", lambda self: looks.append(1) or order_files(self))

    async def script(world):
        world.start(Settings())
        await trio.sleep(5)
        looks.clear()
        await trio.sleep(60)
        assert len(looks) <= 21
        (host,) = world.hosts
        inbox = Inbox(StateFolder(host.folder))
        for number, verb in enumerate(["pause", "resume"] * 2):
            inbox.leave_order(Order(str(number), world.relay.now(), verb))
            await trio.sleep(0.01)
            assert host.node.reader.config.orders.paused == (verb == "pause")
        request = inbox.request_reload()
        await trio.sleep(0.01)
        assert host.node.reader.mirror.db.recall("reload")["requests"] == [request]

    play(script, pace=REAL)
