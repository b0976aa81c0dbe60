"""Watches the relay's `heartbeat.md`, where its operator announces changes."""

import hashlib
from functools import partial

import trio

from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.relay.responses import RelayError
from seeds.protocol.events import Operation
from seeds.settings.values import without_password

_UNCHANGED = 304


async def watch(engine: Engine) -> None:
    """Warn whenever the file changes, if the settings give its URL."""
    url, db = engine.config.settings.relay.heartbeat_url, engine.mirror.db
    request = partial(engine.client.request, Operation.POLL, "GET")
    while url:
        etag, digest = db.recall("heartbeat", ["", ""])
        headers = {"if-none-match": etag} if etag else {}
        try:
            answer = await request(url, expected=[_UNCHANGED], headers=headers)
        except RelayError as error:
            log.warning("cannot read the heartbeat file", error=str(error))
        else:
            if answer.status != _UNCHANGED:
                latest = hashlib.sha256(answer.body).hexdigest()
                if digest and latest != digest:
                    engine.metrics.heartbeat_changes.inc()
                    place = without_password(url)
                    log.warning("the heartbeat file has changed; read it", url=place)
                etag = answer.headers.get("etag", "")
                db.remember("heartbeat", [etag if etag.isascii() else "", latest])
        await trio.sleep(engine.cadence.heartbeat)
