"""The state folder: where each file lives, who may run in it, and the operator's controls."""

import fcntl
import json
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from attrs import asdict, frozen

from seeds.economy.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.protocol.events import load_json

_REISSUE = "reissue-"
_LOCK_TRIES = 10  # an operator's command holds the lock for an instant, to see if it is free


@frozen
class Occupant:
    """A process that runs a service here."""

    listen: str
    mirror: str


@frozen
class StateFolder:
    path: Path

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot use the state folder {self.path}: {error.strerror}") from None

    def key_file(self, service: Service) -> Path:
        return self.path / f"{service}.key"

    def outbox_file(self, service: Service) -> Path:
        return self.path / f"{service}-outbox.db"

    def lock_file(self, service: Service) -> Path:
        return self.path / f"{service}.lock"

    def mirror_file(self, services: Collection[Service]) -> Path:
        """One per process, so that two processes in one folder never wait on each other."""
        return self.path / ("mirror.db" if Service.REQUESTER in services else "verifier-mirror.db")

    @contextmanager
    def occupy(self, service: Service) -> Iterator[IO[str]]:
        """Hold the service's lock, which the system frees however the process ends."""
        try:
            file = self.lock_file(service).open("a+")
        except OSError as error:
            raise SetupError(f"cannot use the state folder {self.path}: {error.strerror}") from None
        with file:
            for _ in range(_LOCK_TRIES):
                if _try_lock(file, fcntl.LOCK_EX):
                    break
                time.sleep(0.02)
            else:
                raise SetupError(f"the {service} is already running in {self.path}")
            file.truncate(0)
            yield file

    def sign_in(self, lock: IO[str], occupant: Occupant) -> None:
        with self._writing():
            Path(lock.name).write_text(json.dumps(asdict(occupant)))

    def occupant(self, service: Service) -> Occupant | None:
        try:
            with self.lock_file(service).open() as file:
                fields = None if _try_lock(file, fcntl.LOCK_SH) else load_json(file.read())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None
        return Occupant(**fields) if fields else None

    def is_paused(self) -> bool:
        return (self.path / "paused").exists()

    def set_paused(self, paused: bool) -> None:
        with self._writing():
            if paused:
                (self.path / "paused").touch()
            else:
                (self.path / "paused").unlink(missing_ok=True)

    def reissues(self) -> dict[str, int]:
        """For each agent, how many tasks it had when the operator asked for one more.

        The next task changes that number, so a request cannot be served twice.
        """
        names = (path.name.split("-") for path in self.path.glob(f"{_REISSUE}*-*"))
        return dict(sorted((name[1], int(name[2])) for name in names if name[2].isdecimal()))

    def request_reissue(self, agent: str, tasks_so_far: int) -> None:
        with self._writing():
            (self.path / f"{_REISSUE}{agent}-{tasks_so_far}").touch()

    def clear_reissue(self, agent: str, tasks_then: int) -> None:
        with self._writing():
            (self.path / f"{_REISSUE}{agent}-{tasks_then}").unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Fatal(f"cannot write in {self.path}: {error.strerror}") from None


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
