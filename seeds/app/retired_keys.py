"""Asking the log whether a new key has replaced the one that a state folder was used with."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from seeds.app.identity import outbox_owner
from seeds.core.domain.orders import RETIRE
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.errors import Fatal
from seeds.protocol.bodies import Order
from seeds.protocol.events import InvalidEvent, Kind, verify
from seeds.protocol.reading import read


async def retired_owners(
    outbox: Path, key: str, former_ids: Collection[str], client: RelayClient
) -> set[str]:
    """Return the key that last used this outbox, if the log says that `key` has replaced it.

    A standby's folder, or one whose key is in a Secret, learns of a rotation in this way.
    """
    owner = outbox_owner(outbox)
    if owner is None or owner == key or owner in former_ids:
        return set()
    try:
        return {owner} & await retired_by(key, client)
    except RelayError as error:
        raise Fatal(
            f"{outbox} belongs to another key, {owner}, and the relay cannot tell us whether "
            f"ours has replaced it: {error}"
        ) from None


async def retired_by(key: str, client: RelayClient) -> set[str]:
    """Return the keys that this key's orders on the log say that it has replaced."""
    query, retired = Query([Kind.ORDER], 0, 2**53, [key]), set[str]()
    while True:
        page = await client.page(query, PAGE)
        retired.update(_retired_in(page.rest))
        if page.length < PAGE:
            return retired
        query = evolve(query, until=min(page.oldest, query.until - 1))


def _retired_in(page: Iterable[object]) -> Iterator[str]:
    for raw in page:
        with suppress(InvalidEvent):
            order = read(verify(raw)).body
            if isinstance(order, Order) and order.verb in RETIRE.values():
                yield from order.ids[:1]
