"""Each way of failing to reach the relay is named in one line. Every server is on loopback."""

import gc
import socket
import ssl
import subprocess
from contextlib import aclosing, suppress
from functools import partial
from itertools import count

import httpx
import pytest
import trio

from seeds.core.metrics import Metrics
from seeds.core.relay import connection
from seeds.core.relay.client import Query, RelayClient, RelayError
from seeds.errors import SetupError
from seeds.protocol.events import Cause, Operation
from seeds.settings.table import RelaySettings
from tests.support.tools import require

FAR = "relay.invalid"
PASSWORD = "hunter2"


class Names(trio.abc.HostnameResolver):
    """Keeps every look-up off the network."""

    async def getaddrinfo(self, host, port, *_, **__):
        if host not in (b"localhost", b"127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    async def getnameinfo(self, *_):
        raise NotImplementedError


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(words):
        command = [require("openssl"), *words.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    (folder / "trusted").mkdir()
    (folder / "names").write_text(f"subjectAltName=DNS:localhost,DNS:{FAR}")
    new = "req -newkey ed25519 -nodes"
    openssl(f"{new} -x509 -subj /CN=authority -keyout ca.key -out trusted/ca.pem")
    openssl(f"{new} -subj /CN=relay -keyout server.key -out request")
    sign = "x509 -req -in request -CA trusted/ca.pem -CAkey ca.key -set_serial 1 -extfile names"
    openssl(f"{sign} -days 1 -out good.pem")
    openssl(f"{sign} -days 0 -out expired.pem")
    openssl("rehash trusted")
    return folder


@pytest.fixture
def trust(certificates):
    return {"SSL_CERT_FILE": str(certificates / "trusted/ca.pem")}


def reply(status, *headers, body=""):
    lines = [f"HTTP/1.1 {status} X", *headers, f"content-length: {len(body)}", "", body]
    return "\r\n".join(lines).encode()


@pytest.fixture
async def server(nursery, certificates):
    """Starts one, and gives its port. An `answer` of None never comes."""
    trio.socket.set_custom_hostname_resolver(Names())

    async def start(answer=b"", certificate=None, tunnel=False, heard=None):
        async def attend(stream):
            async with stream:
                with suppress(trio.BrokenResourceError):
                    await converse(stream)

        async def converse(stream):
            if tunnel:
                await stream.receive_some()
                await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificates / certificate, certificates / "server.key")
                stream = trio.SSLStream(stream, context, server_side=True)
            request = await stream.receive_some()
            if heard is not None:
                heard.append(request)
            if answer is None:
                await trio.sleep_forever()
            await stream.send_all(answer)

        (listener,) = await nursery.start(partial(trio.serve_tcp, attend, 0, host="127.0.0.1"))
        return listener.socket.getsockname()[1]

    return start


@pytest.fixture
def closed():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


async def outcome(url, **environ):
    async with connection.open_client(RelaySettings(url=url), environ) as http:
        try:
            return (await http.get("health")).status_code
        except RelayError as error:
            words = str(error)
    assert PASSWORD not in words
    return words


async def test_our_own_authority_is_trusted_from_a_file_or_a_folder(server, certificates, trust):
    url = f"https://localhost:{await server(reply(200), 'good.pem')}"
    assert await outcome(url, **trust) == 200
    assert await outcome(url, SSL_CERT_DIR=str(certificates / "trusted")) == 200
    words = await outcome(url)
    assert "cannot connect to the relay: [SSL: CERTIFICATE_VERIFY_FAILED]" in words


@pytest.mark.parametrize(
    ("origin", "answer", "certificate", "cause"),
    [
        ("https://localhost", b"", "expired.pem", "certificate has expired"),
        ("https://127.0.0.1", b"", "good.pem", "IP address mismatch"),
        ("https://localhost", reply(400), None, "cannot connect to the relay: [SSL"),
        ("https://localhost", b"", None, "cannot connect to the relay"),
        ("http://localhost", b"", "good.pem", "the connection broke"),
        ("http://localhost", f"{PASSWORD}\r\n\r\n".encode(), None, "RemoteProtocolError"),
        (
            "http://localhost",
            reply(301, f"location: https://me:{PASSWORD}@{FAR}/api?a@b&{PASSWORD}"),
            None,
            f"redirected to https://***@{FAR}/api. Redirects are not followed. Set relay.url",
        ),
        ("http://localhost", reply(302, "location: http://[bad"), None, "redirected"),
        (f"http://{FAR}", b"", None, "Name or service not known"),
    ],
)
async def test_a_failure_gives_its_cause(server, trust, origin, answer, certificate, cause):
    assert cause in await outcome(f"{origin}:{await server(answer, certificate)}", **trust)


async def test_a_refusal_reaches_the_caller_with_its_fix(closed):
    client = RelayClient(RelaySettings(url=f"http://127.0.0.1:{closed}"), Metrics())
    async with aclosing(client):
        with pytest.raises(RelayError) as raised:
            await client.health()
    assert raised.value.cause is Cause.UNREACHABLE
    assert str(raised.value) == (
        "cannot connect to the relay: connection refused. Start the relay, or correct relay.url"
    )


async def between_frames(client, stop):
    async with client.stream() as frames:
        async for frame in frames:
            await stop(frame)


async def between_batches(client, stop):
    await client.page(Query((0,), 0, 10), 500, take=stop)


@pytest.mark.parametrize(
    ("read", "body"),
    [
        (between_frames, "data: 1\n\n" * 3),
        (between_batches, "[" + f'{{"created_at":1,"content":"{"x" * 60_000}"}},' * 36),
    ],
    ids=["stream", "page"],
)
async def test_a_stop_between_two_reads_abandons_no_reader(server, recwarn, read, body):
    taken = []

    async def stop(item):
        taken.append(item)
        scope.cancel()
        await trio.lowlevel.checkpoint()

    unfinished = reply(200, "content-type: text/event-stream", body=body + " ")[:-1]
    client = RelayClient(
        RelaySettings(url=f"http://127.0.0.1:{await server(unfinished)}"), Metrics()
    )
    async with aclosing(client):
        with trio.CancelScope() as scope:
            await read(client, stop)
    gc.collect()
    assert scope.cancelled_caught
    assert len(taken) == 1
    assert [str(w.message) for w in recwarn if "Async generator" in str(w.message)] == []


async def test_a_stop_at_any_step_of_a_request_abandons_no_writer(server, recwarn):
    class Stopper(trio.abc.Instrument):
        def after_task_step(self, task):
            if task is sender and next(steps) == last_step:
                scope.cancel()

    settings = RelaySettings(url=f"http://127.0.0.1:{await server(reply(200, body='{}'))}")
    sender, scope, steps, last_step = trio.lowlevel.current_task(), trio.CancelScope(), count(), -1
    trio.lowlevel.add_instrument(Stopper())
    async with aclosing(RelayClient(settings, Metrics())) as client:
        for last_step in count():  # noqa: B007 (The instrument reads it.)
            # This server may hang up before it has read the body.
            with trio.CancelScope() as scope, suppress(RelayError):
                steps = count()
                await client.request(Operation.PUBLISH, "POST", "events", content=b"{}")
                break
    gc.collect()
    assert last_step > 3
    assert [str(w.message) for w in recwarn if "Async generator" in str(w.message)] == []


async def test_a_silent_host_is_told_from_a_slow_relay(server, trust, mock_clock):
    port = await server(None)
    mock_clock.autojump_threshold = 0.05
    assert "cannot connect to the relay: ConnectTimeout" in await outcome(
        f"https://localhost:{port}", **trust
    )
    async with aclosing(
        RelayClient(RelaySettings(url=f"http://localhost:{port}"), Metrics())
    ) as client:
        with pytest.raises(RelayError, match=r"no answer in time"):
            await client.health()


def proxy(port):
    return f"http://me:{PASSWORD}@127.0.0.1:{port}"


async def test_a_proxy_carries_requests_and_tunnels(server, trust):
    heard = []
    port = await server(reply(200), heard=heard)
    assert await outcome(f"http://{FAR}", HTTP_PROXY=proxy(port).removeprefix("http://")) == 200
    assert heard[0].startswith(f"GET http://{FAR}/health".encode())
    assert b"Proxy-Authorization: Basic" in heard[0]
    port = await server(reply(200), "good.pem", tunnel=True)
    assert await outcome(f"https://{FAR}", ALL_PROXY=proxy(port), **trust) == 200
    port = await server(reply(200), "good.pem")
    assert await outcome(f"http://{FAR}", ALL_PROXY=f"https://localhost:{port}", **trust) == 200


async def test_a_proxy_that_fails_is_named_by_its_variable(server, closed, trust):
    for scheme, port, cause in [
        ("http", closed, "connection refused"),
        ("https", closed, "connection refused"),
        ("https", await server(reply(407)), "HTTP 407"),
        ("https", await server(reply(503)), "HTTP 503"),
    ]:
        words = await outcome(f"{scheme}://{FAR}", ALL_PROXY=proxy(port), **trust)
        assert f"cannot connect to the relay through the proxy in ALL_PROXY: {cause}" in words


@pytest.mark.parametrize(
    ("host", "exempt", "direct"),
    [
        *((host, "", True) for host in ("localhost", "a.localhost.", "127.0.0.2", "127.1")),
        *((host, "", True) for host in ("[::1]", "[::ffff:127.0.0.1]", "0.0.0.0")),
        ("[fd00::5]", "fd00::/8", True),
        ("[fd00::5]", "[fd00::5]:80", True),
        ("192.0.2.7", "a.invalid, 192.0.2.0/24", True),
        ("192.0.2.7", "192.0.2.8", False),
        *((FAR, entry, True) for entry in ("a,*", "INVALID", ".invalid", "*.invalid")),
        *((FAR, entry, True) for entry in (f"{FAR}:80", f"http://{FAR}")),
        *((FAR, entry, False) for entry in ("fd00::/8", "lay.invalid", f"{FAR}:81", "[,\udce9,:")),
    ],
)
def test_which_hosts_are_reached_directly(host, exempt, direct):
    variables = {"http_proxy": "a", "HTTP_PROXY": "b", "ALL_PROXY": "c", "NO_PROXY": exempt}
    chosen = connection.proxy_variable(httpx.URL(f"http://{host}"), variables)
    assert chosen == (None if direct else "http_proxy")


@pytest.mark.parametrize(
    ("variable", "value", "complaint"),
    [
        ("ALL_PROXY", f"socks5://me:{PASSWORD}@127.0.0.1:1", "SOCKS is not supported"),
        ("HTTPS_PROXY", f"http://me:{PASSWORD}/x@127.0.0.1:1", "percent-encoded"),
        ("HTTPS_PROXY", f"http://me:{PASSWORD}", "http or https URL"),
        ("HTTPS_PROXY", "127.0.0.1:99999", "http or https URL"),
        ("HTTPS_PROXY", "http://me:\udce9@127.0.0.1", "http or https URL"),
        ("SSL_CERT_FILE", "/missing/\udce9.pem", "No such file"),
        ("SSL_CERT_FILE", "/", "Is a directory"),
        ("SSL_CERT_FILE", __file__, "PEM"),
        ("SSL_CERT_DIR", __file__, "no folder"),
    ],
)
def test_an_unusable_variable_is_refused_only_if_it_is_needed(variable, value, complaint):
    with pytest.raises(SetupError, match=complaint) as raised:
        connection.open_client(RelaySettings(url=f"https://{FAR}"), {variable: value})
    assert variable in str(raised.value)
    assert PASSWORD not in str(raised.value)
    connection.open_client(RelaySettings(url="http://127.0.0.1:1"), {variable: value})


async def test_the_heartbeat_file_has_a_route_of_its_own(server, trust):
    url = f"https://localhost:{await server(reply(200), 'good.pem')}/heartbeat.md"
    settings = RelaySettings(url="http://127.0.0.1:1", heartbeat_url=url)
    async with connection.open_client(settings, trust) as http:
        assert (await http.get(url)).is_success
