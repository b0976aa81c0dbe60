"""The way to the relay: the HTTP client for this host, and in words why a request did not arrive.

httpx is not left to read the environment. It fails on variables that do not concern the relay,
and has one switch for proxies and certificates alike.
"""

import errno
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import urljoin
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import certifi
import httpx
import trio

from seeds.errors import SetupError, printable
from seeds.protocol.requests import Cause
from seeds.settings import RelaySettings, set_variables, without_password

CONNECT_TIMEOUT = 8  # less than a request's, so that a silent host is told from a slow relay
_KEEPALIVE = 4  # the relay hangs up at 5 s
_DEFAULT_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_GATEWAY_CAUSES = {
    403: Cause.FORBIDDEN,
    502: Cause.SERVER_ERROR,
    503: Cause.UNAVAILABLE,
    504: Cause.NO_ANSWER,
}
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
# How nginx, Go's servers and Apache answer plain HTTP on a TLS port.
_WANTS_TLS = re.compile(rb"to HTTPS port|to an HTTPS server|to an SSL-enabled server")

_WRONG_NAME = ("is for another name", "Use its name in {url}, or reissue it for this one.")
_BAD_CERTIFICATES = {  # by OpenSSL's verification code
    9: ("is not valid yet", "Check this host's clock, and the certificate's dates."),
    10: ("has expired", "Renew it, or correct this host's clock."),
    62: _WRONG_NAME,
    64: _WRONG_NAME,
}
_UNTRUSTED = (
    "is not trusted ({why})",
    "Put its authority's certificate in SSL_CERT_FILE, and have the server send its whole chain.",
)
_NO_ROUTE = "Check the network and any firewall, or correct {url}."
_TOO_MANY_FILES = "Raise the limit on open files."
_SOCKET_FIXES = {
    errno.ECONNREFUSED: "Start {peer}, or correct {url}.",
    errno.EMFILE: _TOO_MANY_FILES,
    errno.ENFILE: _TOO_MANY_FILES,
}


class Failure(httpx.TransportError):
    """Why a request failed, and what would mend it. Neither holds a secret."""

    def __init__(self, cause: Cause, detail: str, fix: str, status: int = 0) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail
        self.fix = fix
        self.status = status


class Broken(Failure):
    """The connection broke, as a kept one may, so a second try is worth making."""


def open_client(
    settings: RelaySettings,
    environ: Mapping[str, str],
    transport: httpx.AsyncBaseTransport | None = None,
) -> httpx.AsyncClient:
    """Raises `SetupError` if a URL, or a variable that it needs, is unusable."""
    variables = set_variables(environ)
    base = _parse(settings.url, "relay.url")
    mounts = {}
    if settings.heartbeat_url and transport is None:
        other = _parse(settings.heartbeat_url, "relay.heartbeat_url")
        if _origin(other) != _origin(base):
            mounts[_origin(other)] = _Route(other, "relay.heartbeat_url", variables)
    user, _, password = (settings.basic_auth or "").partition(":")
    return httpx.AsyncClient(
        base_url=base,
        auth=(user, password) if settings.basic_auth else None,
        headers={"user-agent": "anp2-seeds", "accept-encoding": "identity"},
        # The caller's cancel scope limits the rest, and also stops a slow drip.
        timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
        transport=transport or _Route(base, "relay.url", variables),
        mounts=mounts,
        trust_env=False,
    )


def diagnose(error: Exception) -> Failure:
    """For any `httpx.HTTPError` or `trio.TooSlowError` that a request ends with."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return _socket_failure(error, "the relay", "relay.url")
    if isinstance(error, trio.TooSlowError | httpx.TimeoutException):
        fix = "See whether the relay, or a proxy on the way, is overloaded or hung."
        return Failure(Cause.NO_ANSWER, "no answer in time", fix)
    return _broken(error, "Look at the log of the relay, and of any proxy on the way.")


def proxy_variable(url: httpx.URL, variables: Mapping[str, str]) -> str | None:
    """The variable that names the proxy for `url`, unless it is reached directly."""
    exempt = variables.get("no_proxy") or variables.get("NO_PROXY", "")
    if _is_this_host(url.host) or any(_covers(e, url) for e in exempt.replace(",", " ").split()):
        return None
    names = (f"{url.scheme}_proxy", f"{url.scheme}_proxy".upper(), "all_proxy", "ALL_PROXY")
    return next((name for name in names if name in variables), None)


def _is_this_host(host: str) -> bool:
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is an address too
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _covers(entry: str, url: httpx.URL) -> bool:
    with suppress(ValueError):
        network = ipaddress.ip_network(entry.strip("[]"), strict=False)
        return ipaddress.ip_address(url.host) in network
    host = f"[{url.host}]" if ":" in url.host else url.host
    place = f"{host}:{url.port or _DEFAULT_PORTS[url.scheme]}"
    name = entry.rpartition("://")[2].removeprefix("*.")
    return bool(proxy_bypass_environment(place, {"no": name}))


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _parse(text: str, name: str, advice: str = "") -> httpx.URL:
    # The library's own complaint may quote a piece of a password.
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        sound = url.host and url.raw_host.decode().encode("idna") and 0 <= (url.port or 0) < 65536
        if sound and url.scheme in _DEFAULT_PORTS:
            return url
    raise SetupError(f"{name} must be an http or https URL{advice}")


def _parse_proxy(text: str, variable: str) -> httpx.URL:
    text = text.strip() if "://" in text else f"http://{text.strip()}"
    # An unescaped / ? or # in the password would make the user's name pass for the host.
    if re.search(r"://.*[/?#].*@", text):
        raise SetupError(f"the password in {variable} must be percent-encoded")
    advice = " (SOCKS is not supported); correct it, or list the host in NO_PROXY"
    return _parse(text, variable, advice)


def _trust(context: ssl.SSLContext, variables: Mapping[str, str]) -> None:
    file, folders = variables.get("SSL_CERT_FILE"), variables.get("SSL_CERT_DIR")
    # OpenSSL opens a folder only when it needs a certificate, and then says nothing of it.
    if folders and not file and not any(os.access(f"{f}/.", os.X_OK) for f in folders.split(":")):
        raise SetupError(f"SSL_CERT_DIR names no folder that can be read: {folders}")
    try:
        context.load_verify_locations(file if file or folders else certifi.where(), folders)
    except ssl.SSLError:
        raise SetupError(f"SSL_CERT_FILE does not hold certificates as PEM: {file}") from None
    except OSError as error:
        raise SetupError(f"cannot read SSL_CERT_FILE {file}: {error.strerror}") from None


class _Route(httpx.AsyncBaseTransport):
    """The connections to one origin. It knows what lies on the way, so it can say what failed."""

    def __init__(self, url: httpx.URL, setting: str, variables: Mapping[str, str]) -> None:
        self._setting = setting
        self._secure = url.scheme == "https"
        self._variable = proxy_variable(url, variables)
        self._has_answered = False
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # cheap, and trusts nobody yet
        self._tls_settings = [setting] if self._secure else []
        proxy = None
        if self._variable:
            address = _parse_proxy(variables[self._variable], self._variable)
            proxy = httpx.Proxy(address, ssl_context=context if address.scheme == "https" else None)
            self._tls_settings += [self._variable] if proxy.ssl_context else []
        if self._tls_settings:
            _trust(context, variables)
        limits = httpx.Limits(keepalive_expiry=_KEEPALIVE)
        self._pool = httpx.AsyncHTTPTransport(context, proxy=proxy, limits=limits)

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._pool.handle_async_request(request)
        except httpx.TransportError as error:
            raise self._failure(error) from None
        self._has_answered = True
        try:
            await self._check(request, response)
        except BaseException:
            await response.aclose()
            raise
        return response

    def _failure(self, error: httpx.TransportError) -> Failure:
        connecting = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        tls = next((e for e in _causes(error) if isinstance(e, ssl.SSLError)), None)
        if isinstance(error, httpx.ProxyError):
            return self._proxy_refusal(int(str(error).partition(" ")[0]))
        # A server that wants a client certificate says so only after the handshake.
        if tls and (connecting or tls.reason == "TLSV13_ALERT_CERTIFICATE_REQUIRED"):
            return _tls_failure(tls, " or ".join(self._tls_settings))
        if connecting and self._variable:
            return _socket_failure(error, "the proxy", self._variable)
        if connecting:
            return _socket_failure(error, "the relay", self._setting)
        if self._has_answered or isinstance(error, httpx.TimeoutException):
            return diagnose(error)
        suspect = self._variable or self._setting
        if suspect in self._tls_settings:
            return diagnose(error)
        fix = f"If that port speaks TLS, start {suspect} with https://. If not, check the port."
        return _broken(error, fix)

    async def _check(self, request: httpx.Request, response: httpx.Response) -> None:
        """Raises if the answer came from something on the way, and not from the relay."""
        status, headers = response.status_code, response.headers
        if status in _REDIRECTS:
            detail = f"redirected to {_destination(request, response)}"
            fix = f"Redirects are not followed. Set {self._setting} to match it."
            raise Failure(Cause.BAD_RESPONSE, detail, fix, status)
        if "json" in headers.get("content-type", "") or "retry-after" in headers:
            return
        if self._variable and not self._secure and status in (407, *_GATEWAY_CAUSES):
            raise self._proxy_refusal(status)
        if status == 502:
            detail = "the server in front of the relay cannot reach it"
            fix = "Start the relay, or correct its address in that server."
            raise Failure(Cause.SERVER_ERROR, detail, fix, status)
        if status == 400 and request.method == "GET" and not self._secure:
            if _WANTS_TLS.search(await anext(response.aiter_raw(), b"")):
                fix = f"Start {self._variable or self._setting} with https://."
                raise _cannot_connect("that port expects TLS", fix)
            raise Failure(Cause.REFUSED, "Bad Request", f"Correct {self._setting}.", status)

    def _proxy_refusal(self, status: int) -> Failure:
        proxy = f"the proxy in {self._variable}"
        if status == 407:
            fix = f"Put the right USER:PASSWORD@ in {self._variable}."
            return _cannot_connect(f"{proxy} wants a password (HTTP 407)", fix)
        fix = "Check that the relay is up and the proxy allows it, or list its host in NO_PROXY."
        if self._secure:
            return _cannot_connect(f"{proxy} refused a tunnel (HTTP {status})", fix)
        # Without a tunnel, the request may have got further, so the cause stays that of the status.
        return Failure(_GATEWAY_CAUSES[status], f"from {proxy} or a server behind it", fix, status)


def _cannot_connect(why: str, fix: str) -> Failure:
    return Failure(Cause.UNREACHABLE, f"cannot connect: {why}", fix)


def _broken(error: Exception, fix: str) -> Broken:
    return Broken(Cause.BAD_RESPONSE, f"the connection broke ({type(error).__name__})", fix)


def _socket_failure(error: Exception, peer: str, url: str) -> Failure:
    found = next((e for e in _causes(error) if isinstance(e, OSError) and e.errno), None)
    if isinstance(error, httpx.ConnectTimeout):
        why, fix = "timed out", _NO_ROUTE
    elif isinstance(found, socket.gaierror):
        why = "DNS did not answer" if found.errno == socket.EAI_AGAIN else "no such host"
        fix = "Correct the host in {url}, or this machine's DNS."
    elif found and found.errno:
        why, fix = os.strerror(found.errno).lower(), _SOCKET_FIXES.get(found.errno, _NO_ROUTE)
    else:
        why, fix = "the connection closed", _NO_ROUTE
    detail = f"cannot connect to {peer}: {why}"
    return Failure(Cause.UNREACHABLE, detail, fix.format(peer=peer, url=url))


def _tls_failure(error: ssl.SSLError, url: str) -> Failure:
    if isinstance(error, ssl.SSLCertVerificationError):
        flaw, fix = _BAD_CERTIFICATES.get(error.verify_code, _UNTRUSTED)
        why = f"the certificate of {url} {flaw.format(why=error.verify_message)}"
        return _cannot_connect(why, fix.format(url=url))
    if error.reason in _NOT_TLS:
        fix = f"Start {url} with http://, or correct its port."
        return _cannot_connect("that port does not speak TLS", fix)
    reason = (error.reason or "the connection closed").lower().replace("_", " ")
    fix = f"Check that {url} names a port with TLS 1.2 or later, and no client certificates."
    return _cannot_connect(f"TLS failed ({reason})", fix)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """httpx, httpcore and trio each wrap the error that says what happened."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            # Of a name's addresses, one that refused says more than one with no route.
            found = list(error.exceptions)
            error = next((e for e in found if isinstance(e, ConnectionRefusedError)), found[0])
        else:
            error = error.__cause__ or error.__context__


def _destination(request: httpx.Request, response: httpx.Response) -> str:
    """Without its query, in which a sign-in page may carry a token."""
    place = response.headers.get("location", "")
    with suppress(ValueError):
        place = place and urljoin(str(request.url), place)
    return printable(without_password(re.split("[?#]", place)[0])[:200]) or "nowhere"
