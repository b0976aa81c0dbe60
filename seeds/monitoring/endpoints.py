"""Read-only HTTP endpoints. They share the services' loop, so an answer proves that it turns."""

import logging
import socket
from collections.abc import Callable
from typing import Any, cast

from attrs import asdict
from hypercorn import Config
from hypercorn.trio import serve as serve_asgi
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from seeds.errors import SetupError
from seeds.monitoring.status import Status

_LARGEST_JSON_NUMBER = 10**300


def listen(address: str) -> socket.socket:
    """Bound before anything else starts, so that a busy port is one clear line."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(port)), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SetupError(f"cannot listen on {address}: {cause}; choose another --listen") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def as_json(status: Status) -> dict[str, Any]:
    def bounded(_owner: object, _field: object, value: object) -> object:
        if type(value) is not int:
            return value
        return max(-_LARGEST_JSON_NUMBER, min(value, _LARGEST_JSON_NUMBER))

    return asdict(status, value_serializer=bounded)


async def serve(
    listener: socket.socket,
    registry: CollectorRegistry,
    status: Callable[[], Status],
    problems: Callable[[], list[str]],
) -> None:
    async def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"content-type": content_type})

    async def healthz(_request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_request: Request) -> Response:
        found = problems()
        return PlainTextResponse("\n".join(found or ["ready"]) + "\n", 503 if found else 200)

    async def status_page(_request: Request) -> Response:
        return JSONResponse(as_json(status()))

    pages = {"/metrics": metrics, "/healthz": healthz, "/readyz": readyz, "/status": status_page}
    app = Starlette(routes=[Route(path, page) for path, page in pages.items()])
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.errorlog = logging.getLogger(__name__)  # keeps its banner out of our logs
    await serve_asgi(cast(Any, app), config)
