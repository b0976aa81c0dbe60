"""Apply changed settings and a changed jobs file to a running process.

A file with an error in it changes nothing. The jobs file's first load is done here too.
"""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import trio
from attrs import Factory, asdict, define, evolve, field, frozen

from seeds.app.identity import Identity, load_key, policy_of
from seeds.capabilities.plugins import require_installed
from seeds.core import logs
from seeds.core.domain.policy import Service
from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.store.database import Database
from seeds.core.store.order_book import Inbox
from seeds.errors import Fatal, SetupError, printable
from seeds.jobs.loader import JobsLoader, read_in_turns
from seeds.settings.loading import no_settings_in
from seeds.settings.table import NEED_A_RESTART, PARSERS, Settings, effective


@frozen
class Reload:
    changed: dict[str, tuple[object, object]] = Factory(dict)
    """This has each setting's old value and its new one, with secrets masked."""
    needs_restart: list[str] = Factory(list)
    error: str | None = None
    jobs: dict[str, Any] | None = None
    """This sums up the jobs file, if one was loaded."""


@define(eq=False)
class Reloader:
    _load: Callable[[], Settings]
    """Reads the settings file again, with the variables and flags that the process started with."""
    _identity: Identity
    _engine: Engine
    _jobs: JobsLoader
    _inbox: Inbox
    _one_at_a_time: trio.Lock = field(init=False, factory=trio.Lock)
    _answered: list[str] = field(init=False, factory=list)
    has_started: bool = field(init=False, default=False)
    """This says whether the first load of the jobs has ended, well or badly."""

    async def look(self) -> None:
        """Reload if the `reload` command has left a new request in the state folder.

        The outcome is saved in the mirror, where the command reads it.
        """
        try:
            requests = self._inbox.reload_requests()
        except Fatal:  # The reader of orders meets the same error, and reports it.
            return
        if any(request not in self._answered for request in requests):
            self._answered = requests
            outcome = asdict(await self.reload())
            self._engine.mirror.db.remember("reload", {"requests": requests, **outcome})

    async def load_jobs(self) -> None:
        """Load the jobs file at the start. A bad one raises the reload alert, and stops only jobs.

        This waits for the mirror to catch up, because the file's ids are checked against the log.
        """
        await self._engine.loop.wait_until_live()
        async with self._one_at_a_time:
            try:
                if not self._jobs.is_current:  # A reload may have come first.
                    await self._load_jobs(self._engine.config.settings)
            except SetupError as error:
                log.error("no job is offered until the jobs file is mended", error=str(error))
                self._engine.metrics.reloads.labels("failed").inc()
            self.has_started = True
            self._engine.loop.wake(work_available=True)

    async def reload(self) -> Reload:
        async with self._one_at_a_time:
            return await self._reload()

    async def _load_jobs(self, settings: Settings, is_early: bool = False) -> dict[str, Any] | None:
        """Load the jobs file into the mirror, and return a summary of what changed.

        With `is_early`, only check the file and return None, as `load_jobs` will store it later. A
        process without the TaskRequester also returns None.

        A bad file raises `SetupError`. If no jobs are loaded, the error is also saved in the
        mirror, so that `status` can show it.
        """
        if Service.REQUESTER not in self._identity.keys:
            return None
        try:
            file = await read_in_turns(settings)
            if is_early:
                return None
            summary = await self._jobs.store(file)
        except SetupError as error:
            if not self._jobs.is_current:  # Otherwise the jobs that were loaded go on.
                self._engine.mirror.db.remember("jobs_file_error", printable(str(error)))
            raise
        self._engine.mirror.db.remember("jobs_file_error", None)
        if file.path:
            log.info("loaded the jobs file", **summary)
        return summary

    async def _reload(self) -> Reload:
        old = self._engine.config.settings
        try:
            if old.is_piped:
                raise Fatal(f"{old.file} is not a plain file, so it cannot be read again")
            new = self._load()
            if old.file_has_settings and not new.file_has_settings:
                raise Fatal(no_settings_in(old.file))
            differing = [name for name in PARSERS if old.get(name) != new.get(name)]
            needs_restart = [name for name in differing if name in NEED_A_RESTART]
            # A new key file is tried now, or the restart that we ask for could fail.
            for service in self._identity.keys:
                if f"{service}.key_file" in needs_restart:
                    load_key(new, service, create=False)
            for name in needs_restart:
                new = _with_value(new, name, old.get(name))
            require_installed(new.capabilities)
            policy = policy_of(new, self._identity)
            is_early = not (self.has_started or self._engine.loop.live)
            jobs = await self._load_jobs(new, is_early)
        except Fatal as error:
            log.error("the settings were not reloaded, so nothing has changed", error=str(error))
            self._engine.metrics.reloads.labels("failed").inc()
            return Reload(error=printable(str(error)))
        before, after = effective(old), effective(new)
        changed = {n: (before[n], after[n]) for n in differing if n not in needs_restart}
        if jobs and (jobs["added"] or jobs["changed"] or jobs["removed"]):
            changed["jobs"] = (jobs["total"] - jobs["added"] + jobs["removed"], jobs["total"])
        self._engine.loop.apply_settings(new, policy)
        log.info("reloaded the settings", changed=list(changed))
        if needs_restart:
            log.warning("some changed settings need a restart", settings=needs_restart)
        if "log_level" in changed:
            logs.set_level(new.log_level)
        self._engine.metrics.reloads.labels("applied").inc()
        return Reload(changed, needs_restart, jobs=jobs if new.requester.jobs else None)


def refuse_an_emptied_file(settings: Settings, mirror: Path) -> None:
    """Raise `SetupError` if the settings file has been emptied since the last run.

    A reload refuses such a file too. Here it is allowed if it changes no setting from the last run,
    apart from those that a variable or a flag gives.
    """
    if settings.file is None or settings.file_has_settings:
        return
    last: dict[str, object] = {}
    # A first start has no mirror, and a damaged one is reported when the services open it.
    with suppress(Fatal), closing(Database(mirror)) as db:
        if db.format and db.recall("file"):
            given_elsewhere = {*db.recall("overridden", ()), *settings.origins}
            last = {n: v for n, v in db.recall("settings", {}).items() if n not in given_elsewhere}
    now = json.loads(json.dumps(effective(settings)))
    if any(value != now.get(name, value) for name, value in last.items()):
        raise SetupError(no_settings_in(settings.file))


def _with_value(settings: Settings, name: str, value: Any) -> Settings:
    section, _, key = name.rpartition(".")
    if section:
        key, value = section, evolve(getattr(settings, section), **{key: value})
    return evolve(settings, **{key: value})
