"""The checks of `doctor` that use the network.

They cover the relay, any proxy or cache before it, the clocks, the standby's Lease, and whether the
Verifier trusts the TaskRequester's key.
"""

import time
from collections.abc import Collection
from contextlib import aclosing, closing, suppress
from functools import partial

import trio

from seeds.app.identity import identify, key_path, policy_of
from seeds.app.lease import LeaseError
from seeds.app.problems import Check
from seeds.app.wiring import open_lease
from seeds.cli.processes import running
from seeds.core.domain.policy import Service
from seeds.core.metrics import Metrics
from seeds.core.relay.client import CACHE_FIX, Health, Query, RelayClient
from seeds.core.relay.responses import RelayError, Response
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder
from seeds.core.store.key_files import read_key, throwaway_key
from seeds.core.store.mirror import last_run
from seeds.errors import Fatal
from seeds.protocol.events import MAX_POSTDATING, Cause, Draft, Kind, Operation, load_json
from seeds.settings.table import Settings
from seeds.wording import some

_TOLERABLE_SKEW = 10
_STREAM_OPENS_WITHIN = 5
_A_PAGE = "events?kinds=50&limit=1&as_of=9999999999"  # Without as_of, a long log is slow.
_JSON = {"content-type": "application/json"}
_RELAY_FIXES = {
    Cause.FORBIDDEN: "Set ANP2_BASIC_AUTH to USER:PASSWORD.",
    Cause.BAD_RESPONSE: "Correct relay.url. Behind a proxy it usually ends in /api.",
}


async def checks(settings: Settings) -> list[Check]:
    found = [await _lease(settings)] if settings.standby.lease else []
    async with aclosing(RelayClient(settings.relay, Metrics())) as client:
        try:
            health = await client.health()
            found.append(Check("relay", "ok", f"{client.url} has {health.events} events"))
            skew = time.time() - health.time
            if (cache := await _cache(client, health)).result == "fail":
                return [*found, cache]  # Stale answers would mislead the remaining checks.
            found += [_clock(skew), cache, await _stream(client)]
            found.append(await _dry_run_endpoint(client, health.time))
            found.append(await _trust(settings, client, health.time))
        except RelayError as error:
            fix = error.fix or _RELAY_FIXES.get(error.cause, "Look at the relay's own log.")
            found.append(Check("relay", "fail", f"{client.url}: {error.found}", fix))
    return found


def _clock(skew: float) -> Check:
    if abs(skew) <= _TOLERABLE_SKEW:
        return Check("clock", "ok", f"within {_TOLERABLE_SKEW} s of the relay's")
    found = f"{abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the relay's"
    return Check("clock", "fail", found, "Turn on NTP on both hosts. We use the relay's time.")


async def _cache(client: RelayClient, health: Health) -> Check:
    """Check that no cache answers for the relay, by making the same plain requests twice.

    The requests are made as a newcomer would make them, because our own reads bypass most caches.
    """

    def field(answer: Response, name: str) -> object:
        fields = load_json(answer.body)
        return fields.get(name) if isinstance(fields, dict) else None

    async def plainly(path: str, *expected: int) -> Response:
        return await client.request(Operation.POLL, "GET", path, expected=expected)

    paths = ("health", "stats", _A_PAGE)
    first = [await plainly(path) for path in paths]
    with trio.move_on_after(1.1):  # The relay's clock must tick between the two rounds.
        while (await client.health()).time == field(first[0], "time"):
            await trio.sleep(0.1)
    second = [await plainly(path) for path in paths]
    counted = field(second[1], "total_events")
    is_stale = (
        field(first[0], "time") == field(second[0], "time"),
        isinstance(counted, int) and counted < health.events,
        # The relay refuses this query, so only a cache that ignores queries answers it.
        (await plainly("events?limit=none", 400, 422)).status == 200,
    )
    stale = [
        f"/{path.partition('?')[0]}"
        for path, answer, is_old in zip(paths, second, is_stale, strict=True)
        if is_old or _admits_to_caching(answer)
    ]
    if stale:
        found = f"a cache answers {', '.join(stale)}, so newcomers see their tasks late"
        return Check("cache", "fail", found, CACHE_FIX)
    return Check("cache", "ok", "the relay's answers are fresh")


def _admits_to_caching(answer: Response) -> bool:
    headers = answer.headers
    is_hit = any("cache" in name and "hit" in value.lower() for name, value in headers.items())
    return is_hit or headers.get("age", "0") != "0"


async def _stream(client: RelayClient) -> Check:
    found = f"it did not open in {_STREAM_OPENS_WITHIN} s"
    with trio.move_on_after(_STREAM_OPENS_WITHIN) as scope:
        try:
            async with client.stream():
                found = ""
                scope.cancel()
                await trio.lowlevel.checkpoint()
        except RelayError as error:
            found = str(error)
    fix = "Let the proxy pass /stream unbuffered. Until then, reactions take a second."
    return Check("stream", "fail", found, fix) if found else Check("stream", "ok", "it opens")


async def _lease(settings: Settings) -> Check:
    try:
        async with open_lease(settings.standby) as api:
            holder = (await api.read()).holder
    except (Fatal, LeaseError) as error:
        return Check("lease", "fail", str(error), "See SeedsNoLeader in the runbook.")
    if holder is None:
        return Check("lease", "warn", "nobody holds it", "Start a replica, and let it catch up.")
    return Check("lease", "ok", f"{holder} holds it")


async def _dry_run_endpoint(client: RelayClient, now: int) -> Check:
    name, event = "dry-run endpoint", throwaway_key().sign(Draft(1, 'é\u2028"'), now)
    post = partial(client.request, Operation.LOOKUP, "POST", expected=(404, 405), headers=_JSON)
    answer = await post("events/dry-run", content=event.to_wire())
    if answer.status != 200:
        return Check(name, "skip", "this relay has none, and the services do not need it")
    fields = load_json(answer.body)
    if isinstance(fields, dict) and fields.get("id_matches") and fields.get("signature_valid"):
        return Check(name, "ok", "the relay agrees with our ids and signatures")
    fix = "Check that the proxy leaves request bodies alone, and the relay's version."
    return Check(name, "fail", "the relay disagrees with our id or signature", fix)


async def _trust(settings: Settings, client: RelayClient, now: int) -> Check:
    """Check that the Verifier trusts our TaskRequester's key, and that a trusted key has published.

    The relay is asked only about those keys, so a stranger's events are never read. The check is
    skipped if the TaskRequester runs here without the Verifier.
    """
    folder = StateFolder(settings.state_dir)
    try:
        if holder := folder.lock_holder(Service.VERIFIER):
            with closing(Database(folder.path / holder.mirror)) as db:
                trusted = run[0].issuers if (run := last_run(db)) else frozenset()
        elif folder.lock_holder(Service.REQUESTER):
            return Check("issuer", "skip", "the Verifier is not running here; run doctor beside it")
        else:
            identity = identify(settings, [Service.VERIFIER], create=False)
            trusted = policy_of(settings, identity).issuers
    except Fatal:
        return Check("issuer", "skip", "the keys and the state must be mended first")

    async def has_published(keys: Collection[str]) -> bool:
        query = Query([Kind.PROFILE, Kind.TASK], 0, now + MAX_POSTDATING, sorted(keys))
        return bool(keys) and (await client.page(query, 1)).length > 0

    ours = _requester_here(settings)
    if ours and ours not in trusted and await has_published([ours]):
        found = f"the Verifier does not trust {ours}, which is the requester's key on this host"
        return Check("issuer", "fail", found, "List it in verifier.issuers, or verifier --issuer.")
    if await has_published(trusted):
        return Check("issuer", "ok", f"the Verifier trusts {some(sorted(trusted))}")
    if not settings.verifier.issuers and not holder:
        return Check("issuer", "skip", "the requester has published nothing yet")
    found = f"no issuer that the Verifier trusts has published here: {some(sorted(trusted))}"
    fix = "Start the requester, or compare verifier.issuers with what keys prints on its host."
    return Check("issuer", "warn", found, fix)


def _requester_here(settings: Settings) -> str | None:
    """Return the id of the TaskRequester that runs in the state folder, or whose key is here.

    Return None if none is running and its key cannot be read.
    """
    with suppress(Fatal):
        for status in filter(None, running(StateFolder(settings.state_dir)).values()):
            if service := status["services"].get(Service.REQUESTER):
                return str(service["id"])
        return read_key(key_path(settings, Service.REQUESTER)).id
    return None
