"""Making sure that a command acts only on the relay that it was given."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from seeds.domain.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.settings import Settings, without_password
from seeds.store.database import Database, is_current
from seeds.store.folder import LockHolder, StateFolder
from seeds.store.landmarks import Landmarks, landmarks


def running_mirrors(settings: Settings, holders: Iterable[LockHolder]) -> list[Path]:
    """Return the mirrors of the running services, unless they are old or on another relay.

    A command that was given no relay acts on theirs.
    """
    files = [settings.state_dir / holder.mirror for holder in holders]
    if not all(map(is_current, files)):
        raise Fatal(f"the services in {settings.state_dir} are of an older release; restart them")
    for file in files if "relay.url" in settings.origins else ():
        with closing(Database(file)) as db:
            address = db.recall("settings")["relay.url"]
            if address == without_password(settings.relay.url):
                continue
            known = landmarks(db)._replace(address=address)
        if not (known.oldest and _is_confirmed(settings, known)):
            raise _cannot_tell(settings, known)
    return files


def check_stopped(settings: Settings) -> None:
    """Refuse a relay other than the one that the stopped services in the folder last used."""
    folder = StateFolder(settings.state_dir)
    for service in Service:
        known = None
        with suppress(Fatal), closing(Database(folder.mirror_file([service]))) as db:
            known = landmarks(db) if db.format else None  # Damage must not prevent a pause.
        if known and known.oldest and not _is_confirmed(settings, known):
            is_new = known.address != without_password(settings.relay.url)
            if is_new and "relay.url" in settings.origins:
                raise _cannot_tell(settings, known)


def _is_confirmed(settings: Settings, known: Landmarks) -> bool:
    from seeds.commands import direct_orders  # It imports the HTTP client, which is slow.

    return direct_orders.confirm_relay(settings, known)


def _cannot_tell(settings: Settings, known: Landmarks) -> SetupError:
    return SetupError(
        f"{settings.state_dir} is used with the relay at {known.address}, and we cannot confirm "
        f"that {without_password(settings.relay.url)} is the same one. Correct relay.url"
    )
