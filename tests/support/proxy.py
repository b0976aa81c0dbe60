"""A loopback proxy in front of the relay, with faults that a test switches on and off.

with Proxy(relay.url, prefix="/api", auth="user:secret") as proxy:
    fault = proxy.answer(503, method="POST")  # until proxy.heal(), or for `times` requests
    proxy.stream = "ping-only"
"""

import base64
import http.client
import json
import math
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import h11
from attrs import define, field

STREAM_MODES = (
    "live",
    "ends",  # opens, and closes at once
    "hangs",  # open, and silent
    "buffered",  # all is held back, even the headers of a new stream, until it is live again
    "ping-only",  # as the relay treats a reader that it has dropped
    "absent",  # 404
)
HTML_PAGE = b"<html><body><h1>Something went wrong</h1></body></html>"
_STREAM_HEAD = b"HTTP/1.1 %d -\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
_PING = b": ping\n\n"


@define
class Request:
    method: str
    path: str
    """Without the prefix and the query."""
    query: dict
    body: bytes
    at: float = field(factory=time.monotonic)
    status: int | None = None
    size: int = 0
    """Of the answer's body."""

    @property
    def event(self):
        """What a POST publishes, or an empty dict."""
        return json.loads(self.body) if self.method == "POST" else {}


@define
class Reply:
    status: int
    body: bytes
    headers: dict = field(factory=lambda: {"content-type": "application/json"})


@define(eq=False)
class Fault:
    matches: Callable
    act: Callable
    times: float
    hits: list = field(factory=list)


class Proxy:
    def __init__(self, relay_url, prefix="", auth=None):
        """`auth` is "user:password"."""
        self.relay_address = urlsplit(relay_url).hostname, urlsplit(relay_url).port
        self.prefix = prefix
        self.credentials = auth and "Basic " + base64.b64encode(auth.encode()).decode()
        self.requests = []
        self.stream = "live"
        """One of STREAM_MODES. It applies to open streams too."""
        self.streams = {}
        """For each open stream, the bytes waiting to be injected."""
        self.closed = threading.Event()
        self._faults = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{prefix}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def intercept(self, act, *, method=None, path=None, kind=None, when=None, times=math.inf):
        """`act(request)` gives the Reply, or None to hang up. The newest matching fault wins."""

        def matches(request):
            return (
                method in (None, request.method)
                and path in (None, request.path)
                and kind in (None, request.event.get("kind"))
                and (when is None or when(request))
            )

        fault = Fault(matches, act, times)
        with self._lock:
            self._faults.insert(0, fault)
        return fault

    def answer(self, status, body=None, headers=None, **which):
        """Answer in the relay's place. `body` is bytes, or a value to send as JSON."""
        is_raw = isinstance(body, bytes)
        content = body if is_raw else json.dumps(body or {"detail": "fault"}).encode()
        content_type = {"content-type": "text/html" if is_raw else "application/json"}
        reply = Reply(status, content, content_type | (headers or {}))
        return self.intercept(lambda _: reply, **which)

    def hang_up(self, **which):
        """The relay never sees the request."""
        return self.intercept(lambda _: None, **which)

    def lose_reply(self, **which):
        """The relay stores the event, and the sender sees a broken connection."""

        def forward_and_hang_up(request):
            self.forward(request)

        return self.intercept(forward_and_hang_up, method="POST", **which)

    def refuse(self, text, status=400, **which):
        """Refuse every event that holds `text`, such as an event's or a newcomer's id."""
        return self.answer(status, method="POST", when=lambda r: text.encode() in r.body, **which)

    def inject(self, raw):
        """Send these bytes down every open stream, between two frames."""
        assert self.streams, "no stream is open"
        for waiting in list(self.streams.values()):
            waiting.append(raw)

    def heal(self, fault=None):
        """End one fault, or all of them and the stream's."""
        with self._lock:
            self._faults = [other for other in self._faults if fault and other is not fault]
        if fault is None:
            self.stream = "live"

    def seen(self, method=None, path=None):
        return [r for r in self.requests if method in (None, r.method) and path in (None, r.path)]

    def forward(self, request):
        """The relay's own answer, or a 502 page if it gives none."""
        query = urlencode(request.query)
        with closing(http.client.HTTPConnection(*self.relay_address, timeout=120)) as relay:
            try:
                headers = {"content-type": "application/json"}
                relay.request(request.method, f"{request.path}?{query}", request.body, headers)
                response = relay.getresponse()
                return Reply(response.status, response.read())
            except (OSError, http.client.HTTPException):
                return Reply(502, HTML_PAGE, {"content-type": "text/html"})

    def fault_for(self, request):
        with self._lock:
            for fault in self._faults:
                if len(fault.hits) < fault.times and fault.matches(request):
                    fault.hits.append(request)
                    return fault
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the services get killed in mid-request
            super().handle()

    def do_GET(self):
        proxy, url = self.server.proxy, urlsplit(self.path)
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length or proxy.closed.is_set():
            self.close_connection = True
            return
        path = url.path.removeprefix(proxy.prefix)
        request = Request(self.command, path, dict(parse_qsl(url.query)), body)
        proxy.requests.append(request)
        if proxy.credentials and self.headers.get("authorization") != proxy.credentials:
            reply = Reply(401, HTML_PAGE, {"www-authenticate": "Basic"})
        elif not url.path.startswith(proxy.prefix + "/"):
            reply = Reply(404, HTML_PAGE, {"content-type": "text/html"})
        elif fault := proxy.fault_for(request):
            reply = fault.act(request)
        elif path != "/stream":
            reply = proxy.forward(request)
        elif proxy.stream == "absent":
            reply = Reply(404, b'{"detail": "Not Found"}')
        else:
            reply = self._relay_stream(proxy)
        self._send(request, reply)

    do_POST = do_GET

    def _send(self, request, reply):
        if reply is None:
            self.close_connection = True
            return
        request.status, request.size = reply.status, len(reply.body)
        self.send_response(reply.status)
        for name, value in (reply.headers | {"content-length": len(reply.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def _relay_stream(self, proxy):
        try:
            with socket.create_connection(proxy.relay_address) as relay:
                self._pump(proxy, relay)
        except ConnectionRefusedError:
            return Reply(502, HTML_PAGE, {"content-type": "text/html"})
        finally:
            proxy.streams.pop(self, None)
        return None

    def _pump(self, proxy, relay):
        held, unread, injected, pinged_at = b"", b"", [], time.monotonic()
        for part in self._parts(proxy, relay):
            mode = proxy.stream
            assert mode in STREAM_MODES, mode
            if isinstance(part, h11.Response):
                held += _STREAM_HEAD % part.status_code
                proxy.streams[self] = injected
            elif isinstance(part, h11.Data):
                frames, end, unread = (unread + part.data).rpartition(b"\n\n")
                if mode in ("live", "buffered"):
                    held += frames + end
            if mode == "ping-only" and time.monotonic() - pinged_at > 0.5:
                held, pinged_at = held + _PING, time.monotonic()
            while injected:
                held += injected.pop(0)
            if held and mode != "buffered":
                self.wfile.write(held)
                held = b""
            if mode in ("ends", "absent"):
                return

    def _parts(self, proxy, relay):
        """The relay's answer as it comes, and None at each lull, until either side hangs up."""
        parser, has_begun = h11.Connection(h11.CLIENT), False
        request = h11.Request(method="GET", target="/stream", headers=[("host", "relay")])
        relay.sendall(parser.send(request))
        while not proxy.closed.is_set():
            readable, _, _ = select.select([relay, self.connection], [], [], 0.02)
            if self.connection in readable:
                return
            if readable:
                if not (chunk := relay.recv(1 << 16)):
                    return
                parser.receive_data(chunk)
                while isinstance(part := parser.next_event(), h11.Response | h11.Data):
                    has_begun = True
                    yield part
            elif has_begun:
                yield None
