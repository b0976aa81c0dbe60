"""Opens the HTTP client for the relay, with its proxy and certificates, and explains its errors.

We choose the proxy ourselves. httpx would send loopback traffic through it, ignore address ranges
in NO_PROXY, and fail on variables that do not concern the relay.
"""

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

from seeds.core.relay.responses import Dropped, RelayError
from seeds.errors import SetupError, printable
from seeds.protocol.events import Cause
from seeds.settings.loading import set_variables
from seeds.settings.table import RelaySettings
from seeds.settings.values import without_password

CONNECT_TIMEOUT = 8  # This is less than a request's, so a silent host is told from a slow relay.
_KEEPALIVE = 4  # The relay hangs up after 5 s.
_DEFAULT_PORTS = {"http": 80, "https": 443}
_FIX = "Start the relay, or correct relay.url."


def open_client(
    settings: RelaySettings,
    environ: Mapping[str, str],
    transport: httpx.AsyncBaseTransport | None = None,
) -> httpx.AsyncClient:
    """Return an HTTP client for the relay.

    Raise `SetupError` if a URL in the settings, or a proxy or certificate variable, is unusable.
    """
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


def request_failure(error: Exception, route: str = "the relay", fix: str = _FIX) -> RelayError:
    """Describe an error of httpx or a timeout in one line, with the library's own cause."""
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return RelayError(Cause.UNREACHABLE, f"cannot connect to {route}: {_cause(error)}", fix=fix)
    if isinstance(error, trio.TooSlowError | httpx.TimeoutException):
        return RelayError(Cause.NO_ANSWER, "no answer in time")
    return Dropped(Cause.BAD_RESPONSE, f"the connection broke: {_cause(error)}")


def proxy_variable(url: httpx.URL, variables: Mapping[str, str]) -> str | None:
    """Return the variable that names the proxy for `url`, or None if it is reached directly."""
    exempt = variables.get("no_proxy") or variables.get("NO_PROXY", "")
    if _is_this_host(url.host) or any(_covers(e, url) for e in exempt.replace(",", " ").split()):
        return None
    names = (f"{url.scheme}_proxy", f"{url.scheme}_proxy".upper(), "all_proxy", "ALL_PROXY")
    return next((name for name in names if name in variables), None)


def _is_this_host(host: str) -> bool:
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is an address too.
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
    """Holds the connections to one server. Its errors name the setting and the proxy to check."""

    def __init__(self, url: httpx.URL, setting: str, variables: Mapping[str, str]) -> None:
        self._setting = setting
        self._name, self._fix = ("the relay", _FIX) if setting == "relay.url" else (setting, "")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It trusts nobody until `_trust`.
        proxy = None
        if variable := proxy_variable(url, variables):
            address = _parse_proxy(variables[variable], variable)
            proxy = httpx.Proxy(address, ssl_context=context if address.scheme == "https" else None)
            self._name += f" through the proxy in {variable}"
            self._fix = f"Check {setting} and {variable}, or list the host in NO_PROXY."
        if url.scheme == "https" or (proxy and proxy.ssl_context):
            _trust(context, variables)
        limits = httpx.Limits(keepalive_expiry=_KEEPALIVE)
        self._pool = httpx.AsyncHTTPTransport(context, proxy=proxy, limits=limits)

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._pool.handle_async_request(request)
        except httpx.TransportError as error:
            raise request_failure(error, self._name, self._fix) from None
        if response.has_redirect_location:
            await response.aclose()
            found = f"redirected to {_destination(request, response)}"
            fix = f"Redirects are not followed. Set {self._setting} to match it."
            raise RelayError(Cause.BAD_RESPONSE, found, response.status_code, fix=fix)
        return response


def _cause(error: Exception) -> str:
    """Return the system's or TLS's message for the error, or else the name of the error's class.

    The HTTP libraries' own messages may quote a header or an answer, and so a password.
    """
    if isinstance(error, httpx.ProxyError):
        return f"HTTP {str(error).partition(' ')[0]}"
    found = next((e for e in _causes(error) if isinstance(e, OSError) and e.errno), None)
    if found is None:
        return type(error).__name__
    if isinstance(found, ssl.SSLError | socket.gaierror):
        return str(found.strerror)
    return os.strerror(found.errno or 0).lower()  # trio adds the address, which may be a proxy's.


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error and those that it wraps, since httpx, httpcore and trio each add a layer."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[-1]
        else:
            error = error.__cause__ or error.__context__


def _destination(request: httpx.Request, response: httpx.Response) -> str:
    """Return where a redirect leads, without its query, in which there may be a token."""
    place = response.headers.get("location", "")
    with suppress(ValueError):
        place = place and urljoin(str(request.url), place)
    return printable(without_password(re.split("[?#]", place)[0])[:200]) or "nowhere"
