"""Open the state that an operator's command reads, and find the ids that the operator means.

If the services are running, a command reads their mirrors, and goes by the keys and settings that
they run with. With none running, it brings a throwaway copy up to date. Either way it writes
nothing in the state folder.

`list_rows` carries out the commands that list rows from that state, such as `agents`.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from seeds.cli import options
from seeds.cli.printing import Rows, print_csv, print_json
from seeds.cli.processes import Processes, running, running_mirrors
from seeds.core.domain.decisions import PendingEvent, Snapshot
from seeds.core.domain.orders import standing
from seeds.core.domain.policy import Service
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder, scratch_folder
from seeds.core.store.mirror import Mirror, Period, ReadView, last_run, not_ready
from seeds.core.store.order_book import Inbox
from seeds.core.store.outbox import load_entries
from seeds.errors import Fatal, SetupError
from seeds.protocol.events import Event, InvalidEvent, verify
from seeds.requester import reports
from seeds.requester.reports import AgentRow
from seeds.settings.table import Settings
from seeds.terminal import note
from seeds.wording import some

_CANDIDATES_SHOWN = 5
_SURELY_AN_ID = 8
# Listing commands read most pages once, which is a quarter faster with memory mapping.
_MAPPED_BYTES = 1 << 30


class SeveralAgents(SetupError):
    def __init__(self, agents: list[AgentRow]) -> None:
        ids = [agent.id for agent in agents]
        super().__init__(f"{len(agents)} agents have that name; give an id: {some(ids)}")
        self.agents = agents


class View:
    """Holds the mirrors that a command reads: one, or two if the services run apart."""

    def __init__(
        self, settings: Settings, files: Sequence[Path], skew: float, notes: tuple[str, ...]
    ) -> None:
        self.settings = settings
        self.folder = StateFolder(settings.state_dir)
        self.files = files
        self.notes = notes
        self._skew = skew
        self._read_views: list[ReadView] = []
        self.reopen()

    @property
    def is_copy(self) -> bool:
        return self.files[0].parent != self.folder.path

    def of(self, service: Service) -> ReadView:
        """Return the state of `service`, or the other service's if `service` has no mirror here."""
        own = (read_view for read_view in self._read_views if service in read_view.services)
        return next(own, self._read_views[0])

    def reopen(self) -> None:
        """Read the mirrors afresh. Between calls, the view sees nothing that the services write."""
        self.close()
        self._read_views.extend(self._read_view(Database(file)) for file in self.files)

    def refresh(self) -> None:
        """Read the mirrors afresh, after bringing any copy up to date with the relay."""
        if self.is_copy:
            from seeds.cli import offline

            self.close()
            self._skew, self.notes = offline.update(self.settings, self.files)
        self.reopen()

    def close(self) -> None:
        while self._read_views:
            self._read_views.pop().mirror.close()

    def resolve(self, word: str, *, agents_only: bool = False) -> str:
        """Return the full id that `word` means, which is an id, a unique prefix or a name.

        A full id is returned without a look at the log. With `agents_only`, a prefix matches no
        event. Raise `SetupError` if `word` is blank or has several matches (`SeveralAgents` for a
        shared name), and `Fatal` if it has none.
        """
        word, view = word.strip(), self.of(Service.REQUESTER)
        if is_full_id(word):
            return word.lower()
        if not word:
            raise SetupError("give an id, the start of one, or an agent's name")
        ids = []
        if re.fullmatch(r"[0-9a-fA-F]+", word):
            ids = reports.agent_ids_starting(view, word.lower(), _CANDIDATES_SHOWN)
            if not agents_only:
                ids += view.mirror.events.ids_starting(word.lower(), _CANDIDATES_SHOWN)
        # A stranger can take the start of another's id as its name, so that id comes first.
        named = [] if ids and len(word) >= _SURELY_AN_ID else reports.named(view, word)
        if len(named) > 1:
            raise SeveralAgents(named)
        # On a long log, a name such as Ada starts many ids.
        matches = sorted({*(agent.id for agent in named), *(() if named and ids[1:] else ids)})
        if len(matches) == 1:
            return matches[0]
        if named:
            shown = some(matches)
            raise SetupError(f"{word} is a name, and also starts an id; give one of {shown}")
        if matches:
            shown = ", ".join(match[: len(word) + 8] for match in matches[:_CANDIDATES_SHOWN])
            raise SetupError(f"more than one id starts with {word}, such as {shown}")
        what = "no agent" if agents_only else "nothing"
        raise Fatal(f"{what} on the log has the name {_quoted(word)}, or an id that starts so")

    def _read_view(self, db: Database) -> ReadView:
        db.run(f"PRAGMA mmap_size = {_MAPPED_BYTES}")
        db.run("BEGIN")
        run = last_run(db)
        if run is None:
            raise db.damaged("it names no policy")
        (policy, services), mirror = run, Mirror(db)
        given = [*mirror.orders.in_force(policy), *Inbox(self.folder).orders().values()]
        unconfirmed = [] if self.is_copy else self._unconfirmed(mirror, services)
        since = db.recall("verifier_since") or math.inf
        snapshot = Snapshot(policy, standing(given), unconfirmed, since)
        now, per_minute = time.time() - self._skew, db.recall("settings")["relay.events_per_minute"]
        return ReadView(mirror, services, snapshot, now, per_minute, self.notes)

    def _unconfirmed(self, mirror: Mirror, services: frozenset[Service]) -> list[PendingEvent]:
        entries = []
        for service in services:
            with closing(Database(self.folder.outbox_file(service))) as db:
                entries += load_entries(db)
        return [entry.pending for entry in entries if not mirror.events.has(entry.event.id)]


def beside_services(settings: Settings, processes: Processes | None = None) -> View | None:
    """Return a view of the services that are running in the state folder, or None if none is.

    The caller must close the view. `processes` saves asking them for their status again. Raise an
    error if `relay.url` is set and cannot be confirmed to be their relay.
    """
    folder = StateFolder(settings.state_dir)
    processes = processes or running(folder)
    if not (files := running_mirrors(settings, processes)):
        return None
    statuses = list(filter(None, processes.values()))
    notes = not_ready(dict.fromkeys(p for status in statuses for p in status["problems"]))
    return View(settings, files, statuses[0]["relay"]["clock_skew"] if statuses else 0, notes)


@contextmanager
def open_view(settings: Settings) -> Iterator[View]:
    with ExitStack() as stack:
        view = beside_services(settings)
        if view is None:
            from seeds.cli import offline  # That module imports both services, which is slow.

            scratch = Path(stack.enter_context(scratch_folder()))
            files = offline.make(settings, scratch)
            view = View(settings, files, *offline.update(settings, files))
        yield stack.enter_context(closing(view))


def list_rows(
    settings: Settings,
    find: Callable[[ReadView, Period], Rows],
    names: Sequence[str],
    show: Callable[[Any], None],
    **flags: Any,
) -> None:
    """Carry out a list command, given the values of its --since, --until, --json and --csv.

    `find` returns the period's rows, whose columns have these `names`. `show` prints the table.
    """
    options.at_most_one(json=flags["as_json"], csv=flags["as_csv"])
    period = options.period(flags["since"], flags["until"])
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        rows = find(state, period(state.now))
    for line in view.notes:
        note(line)
    if flags["as_json"] or flags["as_csv"]:
        (print_json if flags["as_json"] else print_csv)(names, rows)
    else:
        show(rows)


def verified(raws: Sequence[object]) -> Iterator[Event]:
    """Yield the valid events among those that a command has fetched straight from the relay."""
    for raw in raws:
        with suppress(InvalidEvent):
            yield verify(raw)


def is_full_id(word: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{64}", word) is not None


def _quoted(word: str) -> str:
    """Quote the word, and shorten any long run of hex digits, which may be a secret key."""
    return repr(re.sub(r"([0-9a-fA-F]{12})[0-9a-fA-F]{8,}", r"\1…", word)[:200])
