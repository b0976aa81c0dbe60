"""Decides which keys a process signs with, and whose tasks and verdicts it treats as ours."""

from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from seeds import VERSION
from seeds.core.domain.orders import RETIRE
from seeds.core.domain.policy import Policy, Service
from seeds.core.logs import log
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder
from seeds.core.store.key_files import create_key, read_key, throwaway_key
from seeds.core.store.mirror import last_run
from seeds.errors import Fatal, SetupError
from seeds.protocol.bodies import Order
from seeds.protocol.events import InvalidEvent, Key, Kind, verify
from seeds.protocol.reading import read
from seeds.settings.table import Settings

if TYPE_CHECKING:
    from seeds.core.relay.client import RelayClient

_NO_ISSUER = "the verifier has no issuer to trust: set verifier.issuers or --issuer"


@frozen
class Identity:
    keys: Mapping[Service, Key]
    """Holds the key of each service that this process runs."""
    ids: Mapping[Service, str]
    """Holds the public id of each service that runs here, or whose key file is on this host."""


def key_path(settings: Settings, service: Service) -> Path:
    return settings.of(service).key_file or StateFolder(settings.state_dir).key_file(service)


def has_key(settings: Settings, service: Service) -> bool:
    """Say whether the service has a key file in the state folder, or the settings name one.

    A file that the settings name is not looked for, so it counts even if it is missing.
    """
    named = settings.of(service).key_file
    return bool(named) or StateFolder(settings.state_dir).has(key_path(settings, service))


def load_key(settings: Settings, service: Service, *, create: bool) -> Key:
    """Read the service's key, or make one if it has none.

    A new key is saved only with `create`, and is otherwise a throwaway. Raise `SetupError` if the
    state folder was used with a key that is now missing and is not in `former_ids`.
    """
    if has_key(settings, service):
        return read_key(key_path(settings, service))
    _refuse_if_lost(settings, service)
    return create_key(key_path(settings, service)) if create else throwaway_key()


def identify(settings: Settings, services: Collection[Service], *, create: bool) -> Identity:
    keys = {service: load_key(settings, service, create=create) for service in services}
    ids = {service: key.id for service, key in keys.items()}
    trusts_a_guess = Service.REQUESTER not in ids and not settings.verifier.issuers
    if trusts_a_guess:
        # The two may share this folder, and either may start first.
        try:
            ids[Service.REQUESTER] = load_key(settings, Service.REQUESTER, create=create).id
        except SetupError as error:
            raise SetupError(f"{_NO_ISSUER} ({error})") from None
    for service in set(Service) - set(ids):
        with suppress(SetupError):  # The other service's key may be on another host.
            ids[service] = read_key(key_path(settings, service)).id
    identity = Identity(keys, ids)
    policy_of(settings, identity)
    if trusts_a_guess:
        message = "no --issuer is given, so we trust only the requester's key on this host"
        log.warning(message, issuer=ids[Service.REQUESTER])
    return identity


def policy_of(settings: Settings, identity: Identity) -> Policy:
    """Build the `Policy` that the rules read, from the settings and the keys' ids.

    Raise `SetupError` if the keys are such that the relay's ledger would ignore our verdicts.
    """
    requester, verifier, ids = settings.requester, settings.verifier, identity.ids
    judges = Service.VERIFIER in identity.keys
    issuers = {*requester.former_ids, *filter(None, [ids.get(Service.REQUESTER)])}
    issuers |= set(verifier.issuers if judges else ())
    if Service.REQUESTER not in ids and not verifier.issuers:
        raise SetupError(_NO_ISSUER)
    if ids.get(Service.VERIFIER) in issuers:
        raise SetupError(
            "the verifier has the same key as the requester or another issuer; "
            "they must differ, or the ledger ignores every verdict"
        )
    if issuers & set(verifier.former_ids):
        raise SetupError("verifier.former_ids lists an issuer, whose verdicts the ledger ignores")
    if ids.get(Service.VERIFIER) == settings.relay.treasury:
        raise SetupError("the verifier's key is the treasury's, whose verdicts the ledger ignores")
    apart = {*requester.verifiers, *filter(None, [ids.get(Service.VERIFIER)])}
    rules = settings.rules()
    if not requester.hints:
        rules["hints_per_hour"] = 0
    return Policy(
        issuers=issuers,
        requester=ids[Service.REQUESTER] if Service.REQUESTER in identity.keys else None,
        verifier=ids[Service.VERIFIER] if judges else None,
        former_verifiers={*verifier.former_ids, *(() if judges else apart)},
        treasury=settings.relay.treasury,
        capabilities=settings.capabilities,
        has_jobs=Service.REQUESTER in identity.keys and requester.jobs is not None,
        release=VERSION,
        **rules,
    )


def _refuse_if_lost(settings: Settings, service: Service) -> None:
    """Raise `SetupError` if the state folder was used with a key that is now missing.

    A new key would pay the same newcomers again.
    """
    lost = _last_ids(StateFolder(settings.state_dir), service) - {*settings.of(service).former_ids}
    if lost:
        raise SetupError(
            f"{key_path(settings, service)} is missing, and this state folder was used with "
            f"the key {min(lost)}. Restore the file; or, to go on with a new key, list that id in "
            f"{service}.former_ids"
        )


def _last_ids(folder: StateFolder, service: Service) -> set[str]:
    if owner := outbox_owner(folder.outbox_file(service)):
        return {owner}
    for file in filter(folder.has, (folder.mirror_file([other]) for other in Service)):
        with closing(Database(file)) as db:
            policy, services = last_run(db) or (None, ())
        if policy and service in services:
            is_requester = service is Service.REQUESTER
            return {*policy.present_issuers} if is_requester else {policy.verifier or ""}
    return set()


def outbox_owner(outbox: Path) -> str | None:
    """Return the id of the key that last used this outbox, or None if no key has."""
    if not StateFolder(outbox.parent).has(outbox):
        return None
    with closing(Database(outbox)) as db:
        owner: str | None = db.recall("owner") if db.format else None
    return owner


async def retired_owners(
    outbox: Path, key: str, former_ids: Collection[str], client: "RelayClient"
) -> set[str]:
    """Return the id of the key that last used this outbox, as a set of one, if that key is ours.

    It is ours if it is `key`, is in `former_ids`, or the log says that `key` has replaced it.
    Otherwise the set is empty. A standby's folder, or one whose key is in a Kubernetes Secret,
    learns of a change of keys in this way.
    """
    # The HTTP client is slow to import, and most commands that use this module need none.
    from seeds.core.relay.client import PAGE, Query
    from seeds.core.relay.responses import RelayError

    owner, query = outbox_owner(outbox), Query([Kind.ORDER], 0, 2**53, [key])
    retired = {key, *former_ids}
    while owner and owner not in retired:
        try:
            page = await client.page(query, PAGE)
        except RelayError as error:
            raise Fatal(
                f"{outbox} belongs to another key, {owner}, and the relay cannot tell us whether "
                f"ours has replaced it: {error}"
            ) from None
        for raw in page.rest:
            with suppress(InvalidEvent):
                order = read(verify(raw)).body
                if isinstance(order, Order) and order.verb in RETIRE.values():
                    retired.update(order.ids[:1])
        if page.length < PAGE:
            break
        query = evolve(query, until=min(page.oldest, query.until - 1))
    return retired & {owner}
