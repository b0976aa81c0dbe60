"""What an operator's command looks at.

Beside running services it reads their own mirrors, under their own policy. With none running, it
brings a throwaway copy up to date. Either way it writes nothing in the state folder.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from seeds.economy.orders import standing
from seeds.economy.outcomes import Service
from seeds.economy.snapshot import Purpose, Snapshot
from seeds.errors import Fatal, SetupError
from seeds.operations.processes import running
from seeds.queries import lists
from seeds.queries.lists import AgentRow
from seeds.queries.viewpoint import Viewpoint, not_ready
from seeds.settings import Settings
from seeds.store.database import FORMAT_VERSION, Database
from seeds.store.folder import StateFolder, scratch_folder
from seeds.store.inbox import Inbox
from seeds.store.mirror import Mirror, last_run
from seeds.store.outbox import load_entries

_CANDIDATES_SHOWN = 5


class SeveralAgents(SetupError):
    def __init__(self, agents: list[AgentRow]) -> None:
        super().__init__(f"{len(agents)} agents have that name, or such an id; give one's id")
        self.agents = agents


class View:
    def __init__(
        self, settings: Settings, files: Sequence[Path], skew: float, notes: tuple[str, ...]
    ) -> None:
        self.settings = settings
        self.folder = StateFolder(settings.state_dir)
        self.files = files
        self.notes = notes
        self._skew = skew
        self._viewpoints: list[Viewpoint] = []
        self.reopen()

    @property
    def is_copy(self) -> bool:
        return self.files[0].parent != self.folder.path

    def of(self, service: Service) -> Viewpoint:
        """That service's state, or else the other's."""
        own = (viewpoint for viewpoint in self._viewpoints if service in viewpoint.services)
        return next(own, self._viewpoints[0])

    def reopen(self) -> None:
        """Each viewpoint is fixed until then, whatever the services write."""
        self.close()
        for file in self.files:
            self._viewpoints.append(self._viewpoint(Database(file)))

    def close(self) -> None:
        while self._viewpoints:
            self._viewpoints.pop().mirror.close()

    def resolve(self, word: str) -> str:
        """An id, from any unique prefix of it, or from an agent's name."""
        word, view = word.strip(), self.of(Service.REQUESTER)
        if re.fullmatch(r"[0-9a-fA-F]{64}", word):
            return word.lower()
        if not word:
            raise SetupError("give an id, the start of one, or an agent's name")
        ids = []
        if re.fullmatch(r"[0-9a-fA-F]+", word):
            ids = view.mirror.agents.ids_starting(word.lower(), _CANDIDATES_SHOWN)
            ids += view.mirror.events.ids_starting(word.lower(), _CANDIDATES_SHOWN)
        # A stranger can take the start of another's id as its name, so the id comes first.
        named = [] if len(ids) == 1 and len(word) >= 8 else lists.named(view, word)
        matches = sorted({*ids, *(agent.id for agent in named)})
        if len(matches) == 1:
            return matches[0]
        if named:
            raise SeveralAgents(named)
        if matches:
            shown = ", ".join(match[: len(word) + 8] for match in matches[:_CANDIDATES_SHOWN])
            raise SetupError(f"more than one id starts with {word}, such as {shown}")
        raise Fatal(f"nothing on the log has the name {word[:200]!r}, or an id that starts so")

    def _viewpoint(self, db: Database) -> Viewpoint:
        db.run("BEGIN")
        run = last_run(db)
        if run is None:
            raise db.damaged("it names no policy")
        (policy, services), mirror = run, Mirror(db)
        given = [*mirror.orders.given_by(policy.issuers), *Inbox(self.folder).orders().values()]
        unconfirmed = [] if self.is_copy else self._unconfirmed(mirror, services)
        since = db.recall("in_office_since") or math.inf
        snapshot = Snapshot(policy, standing(given), unconfirmed, since)
        per_minute = db.recall("settings")["relay.events_per_minute"]
        return Viewpoint(
            mirror, services, snapshot, time.time() - self._skew, per_minute, self.notes
        )

    def _unconfirmed(self, mirror: Mirror, services: frozenset[Service]) -> list[Purpose]:
        entries = []
        for service in services:
            with closing(Database(self.folder.outbox_file(service))) as db:
                entries += load_entries(db)
        return [entry.purpose for entry in entries if not mirror.events.has(entry.event.id)]


def beside_services(settings: Settings) -> View | None:
    """None unless a service of this release is running in the state folder."""
    folder = StateFolder(settings.state_dir)
    processes = running(folder)
    files = [folder.path / holder.mirror for holder in processes]
    if not files or not all(map(is_current, files)):
        return None
    statuses = list(filter(None, processes.values()))
    notes = not_ready(dict.fromkeys(p for status in statuses for p in status["problems"]))
    return View(settings, files, statuses[0]["relay"]["clock_skew"] if statuses else 0, notes)


@contextmanager
def open_view(settings: Settings) -> Iterator[View]:
    with ExitStack() as stack:
        view = beside_services(settings)
        if view is None:
            from seeds.operations import copies  # it brings in all of the services

            scratch = Path(stack.enter_context(scratch_folder()))
            view = View(settings, *copies.make(settings, scratch))
        yield stack.enter_context(closing(view))


def is_current(file: Path) -> bool:
    with closing(Database(file)) as db:
        return db.format == FORMAT_VERSION
