"""The HTTP server, in this process, against clients that behave and clients that do not."""

import errno
import socket
from collections import Counter
from contextlib import suppress

import httpx
import pytest
import trio
from prometheus_client import CollectorRegistry
from structlog.testing import capture_logs

from seeds.app import endpoints

KNOWN = "ab" * 32
HEALTHZ = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
TEXT = "text/plain; charset=utf-8"


class PagesWithoutGauges(endpoints.Pages):
    def collect(self):
        return ()


class Site:
    def __init__(self, nursery, listener, problems=list):
        def status():
            raise RuntimeError("no status today")

        self.address = listener.getsockname()
        self.streams = []
        explain = {KNOWN: {"reason": "paid"}}.get
        pages = (CollectorRegistry(), status, problems, explain)
        nursery.start_soon(endpoints.serve, listener, PagesWithoutGauges(*pages))

    async def connect(self, data=b""):
        stream = await trio.open_tcp_stream(*self.address)
        self.streams.append(stream)
        await stream.send_all(data)
        return stream

    async def ask(self, data):
        """All that comes back to a client that sends this and no more."""
        async with await self.connect(data) as stream:
            await stream.send_eof()
            return b"".join([chunk async for chunk in stream])


@pytest.fixture
def listener():
    with endpoints.listen("127.0.0.1:0") as listener:
        yield listener


@pytest.fixture
async def site(listener, nursery):
    site = Site(nursery, listener)
    yield site
    for stream in site.streams:
        stream.socket.close()


@pytest.fixture
async def http(site):
    url = "http://{}:{}".format(*site.address)
    async with httpx.AsyncClient(base_url=url, trust_env=False, verify=False) as http:
        yield http


@pytest.mark.parametrize(
    ("method", "path", "status", "kind", "body"),
    [
        ("GET", "/healthz?verbose=1", 200, TEXT, "ok\n"),
        ("HEAD", "/healthz", 200, TEXT, ""),
        ("GET", "/readyz/", 200, TEXT, "ready\n"),
        ("GET", "/metrics", 200, "text/plain; version=0.0.4; charset=utf-8", ""),
        ("GET", f"/explain/{KNOWN.upper()}", 200, "application/json", '{"reason":"paid"}'),
        ("GET", f"/explain/{'0' * 64}", 404, TEXT, "Not Found"),
        ("GET", f"/explain/{KNOWN[:-1]}", 404, TEXT, "Not Found"),
        ("GET", f"/explain/{KNOWN}%0A", 404, TEXT, "Not Found"),
        ("GET", "/%ff", 404, TEXT, "Not Found"),
        ("POST", "/healthz", 405, TEXT, "Method Not Allowed"),
    ],
)
async def test_each_page_answers_and_keeps_the_connection(http, method, path, status, kind, body):
    first, second = [await http.request(method, path) for _ in range(2)]
    assert (first.status_code, first.headers["content-type"], first.text) == (status, kind, body)
    assert first.extensions["network_stream"] is second.extensions["network_stream"]


async def test_openmetrics_is_given_to_those_who_ask(http):
    answer = await http.get("/metrics", headers={"accept": "application/openmetrics-text"})
    assert answer.headers["content-type"].startswith("application/openmetrics-text")
    assert answer.text == "# EOF\n"


async def test_a_page_that_raises_is_a_500_and_a_log_line(http):
    with capture_logs() as lines:
        assert (await http.get("/status")).status_code == 500
    assert [(line["path"], line["error"]) for line in lines] == [
        ("/status", "RuntimeError: no status today")
    ]
    assert (await http.get("/healthz")).is_success


ODD_REQUESTS = {
    "h2c": (HEALTHZ[:-2] + b"Upgrade: h2c\r\nHTTP2-Settings: x\r\n\r\n" + HEALTHZ, [200]),
    "websocket": (HEALTHZ[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n", [200]),
    "http/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", [404]),
    "http/1.0": (b"GET /healthz HTTP/1.0\r\n\r\n" + HEALTHZ, [200]),
    "tls": (b"\x16\x03\x01\x02\x00\x01", [400]),
    "connect": (b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n", [404]),
    "no host": (b"HEAD /healthz HTTP/1.1\r\n\r\n", [400]),
    "cut short": (HEALTHZ[:-5], [400]),
    "nothing": (b"", []),
    "endless head": (HEALTHZ[:-2] + b"a: b\r\n" * 10_000, [431]),
    "a body": (
        b"POST /healthz HTTP/1.1\r\nHost: x\r\nContent-Length: 99999\r\n\r\n" + bytes(99999),
        [405],
    ),
    "bad chunk": (HEALTHZ[:-2] + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", [200]),
    "expect": (HEALTHZ[:-2] + b"Content-Length: 1\r\nExpect: 100-continue\r\n\r\n", [200]),
    "pipelined": (HEALTHZ * 3, [200]),
}


@pytest.mark.parametrize(("data", "statuses"), ODD_REQUESTS.values(), ids=ODD_REQUESTS)
async def test_an_odd_request_is_answered_and_troubles_nobody(site, data, statuses):
    with capture_logs() as lines:
        answers = (await site.ask(data)).split(b"HTTP/1.1 ")[1:]
        assert [int(answer[:3]) for answer in answers] == statuses
        assert (await site.ask(HEALTHZ)).endswith(b"ok\n")
    assert lines == []


async def test_a_client_that_resets_troubles_nobody(site):
    with capture_logs() as lines:
        stream = await site.connect(HEALTHZ * 50)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1" + bytes(7))
        await stream.aclose()
        assert (await site.ask(HEALTHZ)).endswith(b"ok\n")
    assert lines == []


@pytest.mark.parametrize("data", [b"", HEALTHZ[:9], HEALTHZ, b"junk\r\n\r\n"])
async def test_waiting_clients_give_way_to_one_that_asks(site, data):
    with trio.fail_after(endpoints.PATIENCE):  # so it is not their time running out
        waiting = [await site.connect(data) for _ in range(endpoints.MAX_CONNECTIONS + 5)]
        assert (await site.ask(HEALTHZ)).endswith(b"ok\n")
        async for _ in waiting[0]:
            pass


async def test_a_drip_does_not_buy_more_time(site, mock_clock):
    mock_clock.autojump_threshold = 0.005
    stream = await site.connect()
    with suppress(trio.BrokenResourceError):
        for byte in HEALTHZ:
            await stream.send_all(bytes([byte]))
            await trio.sleep(1)
    assert endpoints.PATIENCE <= trio.current_time() <= endpoints.PATIENCE + 3


async def test_running_out_of_descriptors_only_delays_an_answer(
    listener, nursery, mock_clock, monkeypatch
):
    accept, errors = trio.SocketListener.accept, [OSError(errno.EMFILE, "Too many open files")]

    async def accept_at_last(self):
        if errors:
            raise errors.pop()
        return await accept(self)

    mock_clock.autojump_threshold = 0.02
    monkeypatch.setattr(trio.SocketListener, "accept", accept_at_last)
    assert (await Site(nursery, listener).ask(HEALTHZ)).endswith(b"ok\n")


async def test_a_flood_takes_a_fifth_of_the_loop_and_others_are_still_served(
    listener, nursery, mock_clock
):
    spent = Counter()

    def costly():
        mock_clock.jump(0.1)
        spent["seconds"] += 0.1
        return []

    async def keep_asking(stream):
        with suppress(trio.ClosedResourceError):
            while True:
                await stream.send_all(HEALTHZ.replace(b"healthz", b"readyz"))
                await stream.receive_some()

    mock_clock.autojump_threshold = 0.002
    site = Site(nursery, listener, costly)
    floods = [await site.connect() for _ in range(4)]
    for stream in floods:
        nursery.start_soon(keep_asking, stream)
    await trio.sleep(10)
    assert spent["seconds"] / trio.current_time() == pytest.approx(endpoints.LOOP_SHARE, abs=0.03)
    floods += [await site.connect() for _ in range(20)]  # ahead of us in the backlog
    assert (await site.ask(HEALTHZ)).endswith(b"ok\n")
    assert spent["seconds"] < 5
    for stream in floods:
        await stream.aclose()
