"""Applying changed settings to a running process. A bad file changes nothing."""

from collections.abc import Callable
from typing import Any

from attrs import Factory, asdict, define, evolve, field, frozen

from seeds.app.identity import Identity, load_key, policy_of
from seeds.checks.installed import require_installed
from seeds.engine.config import LiveConfig
from seeds.engine.loop import ReconcileLoop
from seeds.errors import Fatal, printable
from seeds.monitoring import logs
from seeds.monitoring.logs import log
from seeds.monitoring.metrics import Metrics
from seeds.settings import NEED_A_RESTART, PARSERS, Settings, effective
from seeds.store.database import Database
from seeds.store.inbox import Inbox


@frozen
class Reload:
    changed: dict[str, tuple[object, object]] = Factory(dict)
    """Each setting's old value and its new one, with secrets masked."""
    needs_restart: list[str] = Factory(list)
    error: str | None = None


@define(eq=False)
class Reloader:
    _load: Callable[[], Settings]
    """Reads the file again, under the variables and flags that the process started with."""
    _identity: Identity
    _config: LiveConfig
    _inbox: Inbox
    _db: Database
    _loop: ReconcileLoop
    _metrics: Metrics
    _answered: list[str] = field(init=False, factory=list)

    def look(self) -> None:
        """For requests from the `reload` command, which reads the answer in the mirror."""
        try:
            requests = self._inbox.reload_requests()
        except Fatal:  # the look for orders reports it
            return
        if any(request not in self._answered for request in requests):
            self._answered = requests
            self._db.remember("reload", {"requests": requests, **asdict(self.reload())})

    def reload(self) -> Reload:
        old = self._config.settings
        try:
            if old.is_piped:
                raise Fatal(f"{old.file} is not a plain file, so it cannot be read again")
            new = self._load()
            differing = [name for name in PARSERS if _value(old, name) != _value(new, name)]
            needs_restart = [name for name in differing if name in NEED_A_RESTART]
            for service in self._identity.keys:  # or the restart that we ask for would fail
                if f"{service}.key_file" in needs_restart:
                    load_key(new, service, create=False)
            for name in needs_restart:
                new = _with_value(new, name, _value(old, name))
            require_installed(new.capabilities)
            policy = policy_of(new, self._identity)
        except Fatal as error:
            log.error("the settings were not reloaded, so nothing has changed", error=str(error))
            self._metrics.reloads.labels("failed").inc()
            return Reload(error=printable(str(error)))
        before, after = effective(old), effective(new)
        changed = {n: (before[n], after[n]) for n in differing if n not in needs_restart}
        self._loop.apply_settings(new, policy)
        log.info("reloaded the settings", changed=list(changed))
        if needs_restart:
            log.warning("some changed settings need a restart", settings=needs_restart)
        if "log_level" in changed:
            logs.set_level(new.log_level)
        self._metrics.reloads.labels("applied").inc()
        return Reload(changed, needs_restart)


def _value(settings: Settings, name: str) -> Any:
    section, _, key = name.rpartition(".")
    return getattr(getattr(settings, section) if section else settings, key)


def _with_value(settings: Settings, name: str, value: Any) -> Settings:
    section, _, key = name.rpartition(".")
    if section:
        key, value = section, evolve(getattr(settings, section), **{key: value})
    return evolve(settings, **{key: value})
