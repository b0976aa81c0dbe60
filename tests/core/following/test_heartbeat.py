"""Watching the relay's heartbeat.md."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trio

from seeds.app.wiring import Environment, open_node
from seeds.core.domain.policy import Service
from seeds.core.relay.timing import Cadence
from seeds.settings.loading import load
from tests.support.agents import Actor
from tests.support.waiting import wait_until


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        status, etag, text = self.server.page
        if etag and self.headers["if-none-match"] == etag:
            status, text = 304, b""
        self.send_response(status)
        self.send_header("content-length", str(len(text)))
        if etag:
            self.send_header("etag", etag)
        self.end_headers()
        self.wfile.write(text)
        self.server.visits.append((status, self.headers))

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with HTTPServer(("127.0.0.1", 0), Page) as server:
        server.page, server.visits = (200, '"1"', b"All is well."), []
        server.url = f"http://127.0.0.1:{server.server_port}/heartbeat.md"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_only_a_change_of_text_is_counted_and_an_etag_saves_the_download(home, site):
    home.configure({"relay.heartbeat_url": site.url})
    environment = Environment(cadence=Cadence(heartbeat=0.01))
    steps = [
        # The page, then the status of a repeat visit and the changes counted so far.
        ((200, '"1"', b"All is well."), 304, 0),
        ((200, '"2"', b"All is well."), 304, 0),
        ((200, '"3"', b"New rules."), 304, 1),
        ((500, "", b"Oops."), 500, 1),
        ((200, "", b"New rules."), 200, 1),
        ((200, "", b"Newer rules."), 200, 2),
    ]
    seen = []
    async with (
        open_node(
            lambda: load(home.config, {}, {}), [Service.VERIFIER], environment=environment
        ) as node,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(node.run)
        for page, _, _ in steps:
            site.page, site.visits = page, []
            await trio.to_thread.run_sync(wait_until, lambda: len(site.visits) >= 3)
            changes = node.reader.metrics.registry.get_sample_value(
                "anp2_seeds_heartbeat_changes_total"
            )
            seen.append((page, site.visits[-1][0], changes))
        nursery.cancel_scope.cancel()
    assert seen == steps


def test_a_change_while_we_were_down_is_logged_and_no_password_is_sent(relay, home, site):
    home.configure({"relay.heartbeat_url": site.url, "relay.basic_auth": "seeds:secret"})
    first = home.start()
    wait_until(lambda: site.visits)
    Actor(relay).earn()
    first.stop()

    site.page = (200, '"2"', b"New rules.")
    second = home.start()
    (warning,) = wait_until(lambda: second.logs("the heartbeat file has changed"))
    assert warning["url"] == site.url
    assert second.metric("heartbeat_changes_total") == 1
    assert [headers["if-none-match"] for _, headers in site.visits] == [None, '"1"']
    assert [headers["authorization"] for _, headers in site.visits] == [None, None]
