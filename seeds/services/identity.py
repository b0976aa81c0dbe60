"""Which keys a process signs with, and whose tasks it treats as ours."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from seeds.economy.outcomes import Service
from seeds.economy.policy import Policy
from seeds.errors import SetupError
from seeds.monitoring.logs import log
from seeds.protocol.keys import Key
from seeds.settings import Settings
from seeds.store.folder import StateFolder
from seeds.store.key_files import create_key, read_key, throwaway_key


def key_path(settings: Settings, service: Service) -> Path:
    return settings.of(service).key_file or StateFolder(settings.state_dir).key_file(service)


def former_ids(settings: Settings, service: Service) -> Collection[str]:
    return settings.requester.former_ids if service is Service.REQUESTER else ()


def load_key(settings: Settings, service: Service, *, create: bool) -> Key:
    """Without `create`, a key that does not exist yet is made up and never written."""
    path = key_path(settings, service)
    if settings.of(service).key_file or path.exists() or path.is_symlink():
        return read_key(path)
    return create_key(path) if create else throwaway_key()


def identify(
    settings: Settings, services: Collection[Service], *, create: bool
) -> tuple[Mapping[Service, Key], Policy]:
    keys = {service: load_key(settings, service, create=create) for service in services}
    ids = {service: key.id for service, key in keys.items()}
    requester, verifier = settings.requester, settings.verifier
    trusts_a_guess = Service.REQUESTER not in ids and not verifier.issuers
    if trusts_a_guess:
        # The two may share this folder, and either may start first.
        try:
            ids[Service.REQUESTER] = load_key(settings, Service.REQUESTER, create=create).id
        except SetupError as error:
            raise SetupError(
                f"the verifier has no issuer to trust: set verifier.issuers or --issuer ({error})"
            ) from None
    for service in set(Service) - set(ids):
        with suppress(SetupError):  # the other service's key may well be on another host
            ids[service] = read_key(key_path(settings, service)).id

    issuers = {*requester.former_ids, *filter(None, [ids.get(Service.REQUESTER)])}
    if Service.VERIFIER in services:
        issuers |= set(verifier.issuers)
    if ids.get(Service.VERIFIER) in issuers:
        raise SetupError(
            "the verifier has the same key as the requester or another issuer; "
            "they must differ, or the ledger ignores every verdict"
        )
    if ids.get(Service.VERIFIER) == settings.relay.treasury:
        raise SetupError("the verifier's key is the treasury's, whose verdicts the ledger ignores")
    if trusts_a_guess:
        message = "no --issuer is given, so we trust only the requester's key on this host"
        log.warning(message, issuer=ids[Service.REQUESTER])
    policy = Policy(
        issuers=issuers,
        verifier=ids[Service.VERIFIER] if Service.VERIFIER in services else None,
        treasury=settings.relay.treasury,
        capabilities=list(settings.capabilities),
        strictness=verifier.strictness,
        ignore=requester.ignore,
        reward=requester.reward,
        deadline=requester.deadline,
        grace=requester.grace,
        lookback=requester.lookback,
        max_attempts=requester.max_attempts,
        max_tasks=requester.max_tasks,
        tasks_per_hour=requester.tasks_per_hour,
        tasks_per_day=requester.tasks_per_day,
        max_supply=requester.max_supply,
        overdraft=verifier.overdraft,
        overdraft_with_standing=verifier.overdraft_with_standing,
        trust_votes=verifier.trust_votes,
    )
    return keys, policy
