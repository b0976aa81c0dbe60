"""Watches the relay's `heartbeat.md`, where its operator announces changes."""

import hashlib

import trio

from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.store.database import Database
from seeds.protocol.events import Operation
from seeds.settings import without_password

_UNCHANGED = 304


async def watch(
    url: str, client: RelayClient, db: Database, metrics: Metrics, every: float
) -> None:
    while True:
        etag, digest = db.recall("heartbeat", ["", ""])
        headers = {"if-none-match": etag} if etag else {}
        try:
            answer = await client.request(
                Operation.POLL, "GET", url, expected=[_UNCHANGED], headers=headers
            )
        except RelayError as error:
            log.warning("cannot read the heartbeat file", error=str(error))
        else:
            if answer.status != _UNCHANGED:
                latest = hashlib.sha256(answer.body).hexdigest()
                if digest and latest != digest:
                    metrics.heartbeat_changes.inc()
                    place = without_password(url)
                    log.warning("the heartbeat file has changed; read it", url=place)
                etag = answer.headers.get("etag", "")
                db.remember("heartbeat", [etag if etag.isascii() else "", latest])
        await trio.sleep(every)
