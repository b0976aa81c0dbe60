"""The list of jobs, each beside the answer that was judged.

The mirror keeps no content, so inputs and answers are fetched from the relay. They wait in a
scratch database until their rows are written, as a long list of them would not fit in memory.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from seeds.capabilities.builtin import read_answer
from seeds.core.domain.ledger import own_verdicts
from seeds.core.engine.settlements import Settlements
from seeds.core.metrics import Metrics
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.store.checks import Checks
from seeds.core.store.database import Database
from seeds.core.store.folder import scratch_folder
from seeds.core.store.mirror import ReadView
from seeds.errors import Fatal
from seeds.jobs.board import JobBoard, Standing
from seeds.jobs.file import Cells, JobsFile, pack, unpack
from seeds.jobs.loader import offered_jobs
from seeds.jobs.states import FAILED, JobState, Offer, OfferState
from seeds.protocol.bodies import base_capability
from seeds.protocol.events import MAX_BACKDATING, InvalidEvent, Kind, check_id
from seeds.protocol.reading import content_fields, result_output, task_input
from seeds.settings.table import Settings

_WORTH_PAGING = 200
_AUTHORS_PER_QUERY = 50
_ROWS_PER_BATCH = 100
_LATEST = 2**53
_SCHEMA = "CREATE TABLE batches (rows BLOB);\nCREATE TABLE contents (id TEXT PRIMARY KEY, content)"
# These lead our columns in a workbook, because a review needs them beside the operator's own.
_FIRST = ("state", "answer", "reason", "result_id")


class JobRow(NamedTuple):
    job: str
    capability: str
    input: Any
    """Holds the job's text, or its whole input if that has other fields."""
    state: str
    task_id: str | None
    agent_id: str | None
    name: str | None
    answer: Any
    score: float | None
    cost: int
    """Gives what has been paid for the job, the treasury's fee included."""
    reward: int
    reason: str
    result_id: str | None


class Listing:
    """Holds the chosen jobs, with all that their rows need, so the mirror may then be closed."""

    def __init__(self, file: JobsFile, scratch: Database) -> None:
        self.counts = Counter[str]()
        """Counts all the jobs by state, whether or not they were chosen."""
        self.paid = self.longest_id = 0
        self._file, self._scratch = file, scratch
        self._signers: set[str] = set()
        self._since = _LATEST

    def choose(self, view: ReadView, checks: Checks, is_chosen: Callable[[Standing], bool]) -> None:
        """Count every job, and keep for listing those for which `is_chosen` is true.

        `checks` holds the results of the Verifier's checks, which say why an answer failed.
        """
        chosen = self._chosen(view, checks, is_chosen)
        view.mirror.db.run("PRAGMA mmap_size = 0")  # Mapped pages would count as our memory.
        self._signers |= view.snapshot.policy.issuers
        with self._scratch.transaction():
            while batch := list(islice(chosen, _ROWS_PER_BATCH)):
                self._scratch.run("INSERT INTO batches VALUES (?)", (pack(batch),))

    def _chosen(
        self, view: ReadView, checks: Checks, is_chosen: Callable[[Standing], bool]
    ) -> Iterator[tuple[Any, ...]]:
        for standing, cells in _standings(self._file, view):
            name, finding, verdict = None, "", None
            self.counts[standing.state] += 1
            self.paid += standing.cost
            if not is_chosen(standing):
                continue
            self.longest_id = max(self.longest_id, len(standing.id))
            if offer := standing.offer:
                name = agent.name if (agent := view.mirror.agents.get(offer.agent)) else ""
                finding, verdict = _finding(offer, view, checks)
                wanted = [(id_,) for id_ in (offer.task, offer.result, verdict) if id_]
                self._scratch.run_many("INSERT OR IGNORE INTO contents (id) VALUES (?)", wanted)
                self._signers.add(offer.agent)
                self._since = min(self._since, offer.issued_at - MAX_BACKDATING)
            yield tuple(standing), cells, name, finding, verdict

    async def fetch(self, settings: Settings) -> None:
        """Fetch the chosen jobs' tasks and answers: in pages if there are many, and else singly."""
        db, lacking = self._scratch, "SELECT id FROM contents WHERE content IS NULL"

        def keep(raws: list[Any]) -> list[Any]:
            for raw in raws:
                if isinstance(raw, dict) and db.one(f"{lacking} AND id = ?", (str(raw.get("id")),)):
                    with suppress(InvalidEvent):  # The mirror has checked the signature of this id.
                        content = check_id(raw).content
                        db.run("UPDATE contents SET content = ? WHERE id = ?", (content, raw["id"]))
            return []

        since, is_long = self._since, db.one(f"{lacking} LIMIT 1 OFFSET {_WORTH_PAGING}")
        agents = sorted(self._signers) if is_long else []
        try:
            async with aclosing(RelayClient(settings.relay, Metrics())) as client:
                for start in range(0, len(agents), _AUTHORS_PER_QUERY):
                    authors, until = agents[start : start + _AUTHORS_PER_QUERY], _LATEST
                    while until >= since:
                        query = Query([Kind.TASK, Kind.RESULT], since, until, authors)
                        page = await client.page(query, PAGE, keep=keep)
                        until = min(page.oldest, until - 1) if page.length == PAGE else since - 1
                for (event_id,) in db.run(lacking):
                    keep([await client.event(event_id)])
        except RelayError as error:
            raise Fatal(f"cannot fetch the answers from the relay: {error}") from None

    def __iter__(self) -> Iterator[tuple[JobRow, Cells]]:
        """Yield each chosen job's row, with the cells that it has in the jobs file."""
        for (batch,) in self._scratch.scan("SELECT rows FROM batches ORDER BY rowid"):
            for standing, cells, *more in unpack(batch):
                yield self._row(Standing._make(standing), *more), cells

    def _row(self, standing: Standing, name: str, finding: str, verdict: str | None) -> JobRow:
        job_id, job, state, offer, _, reason, cost, _ = standing
        given = json.loads(job.input_json) if job else None
        if offer is None:
            assert job is not None
            unanswered = (None, None, None, None, None, cost, job.reward, reason, None)
            return JobRow(job_id, job.capability, _text(given), state.value, *unanswered)
        reasons = (content_fields(self._content(verdict)) or {}).get("reasons", [finding])
        notes, answer = [*reasons, reason], None
        # A job that waits again will be offered as its row now stands.
        terms = job if job and state in (JobState.WAITING, JobState.GIVEN_UP) else offer
        if task := self._content(offer.task):
            # An answer belongs with the input that was asked, whatever the row says now.
            in_file, given = given, task_input(task)
            if job and (in_file, job.capability) != (given, offer.capability):
                advice = "" if terms is job else "Give the row a new id to have it done."
                notes += ["Its row has changed since.", advice]
        if job and job.reward != offer.reward and state is JobState.REVIEW:
            notes.append(f"It was offered at {offer.reward:,} credits, which accept would pay.")
        if result := self._content(offer.result):
            answer = _answer(offer.capability, given, result)
        return JobRow(
            *(job_id, terms.capability, _text(given), state.value, offer.task, offer.agent, name),
            *(answer, offer.score, cost, terms.reward, " ".join(filter(None, notes)), offer.result),
        )

    def _content(self, event_id: str | None) -> str:
        sql = "SELECT content FROM contents WHERE id = ? AND content NOT NULL"
        return row[0] if event_id and (row := self._scratch.one(sql, (event_id,))) else ""

    def save_workbook(self, path: Path) -> None:
        """Write an .xlsx with the jobs file's columns, followed by the fields of `JobRow`."""
        from seeds.jobs.workbook import write_sheet

        own, ours = self._file.columns, [*dict.fromkeys([*_FIRST, *JobRow._fields])]
        header, taken = [*own.values()], {name.strip().lower() for name in own.values()}
        for name in ours:
            while name in taken:  # The operator's column keeps its name.
                name = f"anp2_{name}"
            header.append(name)
        rows = ([*map(cells.get, own), *(getattr(r, name) for name in ours)] for r, cells in self)
        write_sheet(path, header, rows)


@contextmanager
def open_listing(settings: Settings) -> Iterator[Listing]:
    file = JobsFile(settings)
    list(file.read())
    with scratch_folder() as folder, closing(Database(Path(folder, "jobs.db"), _SCHEMA)) as scratch:
        yield Listing(file, scratch)


def _standings(file: JobsFile, view: ReadView) -> Iterator[tuple[Standing, Cells]]:
    """Yield each job's state with its cells in the jobs file, in the file's order.

    Jobs that were removed from the file while on offer or in review come last, with no cells.
    """
    db, board = view.mirror.db, JobBoard(view.mirror, view.snapshot, view.now)
    offered, removed = offered_jobs(db), {job_id: None for job_id, _, _ in board.index.under_way()}
    # Jobs that were never offered stand alike if their loaded terms match, so one speaks for all.
    terms = dict(db.scan("SELECT id, reward || ' ' || capability FROM jobs"))
    alike: dict[str | None, Any] = {}
    for job, cells in file.rows(offered):
        removed.pop(job.id, None)
        if job.id in offered:
            found: Any = board.standing(job.id, job)
        elif (found := alike.get(key := terms.get(job.id))) is None:
            found = alike[key] = board.standing(job.id, job)
        yield Standing(job.id, job, *found[2:]), cells
    yield from ((standing, {}) for standing in map(board.standing, removed) if standing)


def _finding(offer: Offer, view: ReadView, checks: Checks) -> tuple[str, str | None]:
    """Return a pair that says why an offer's answer failed or awaits review.

    The pair is (the reason, None) if the mirror has the reason, and ("", a verdict's id) if the
    reason must be fetched from that verdict of ours. It is ("", None) if there is nothing to say.
    """
    if offer.result is None or offer.state not in (*FAILED, OfferState.REVIEW):
        return "", None
    policy, word = view.snapshot.policy, view.snapshot.orders.reviews.get(offer.result)
    if offer.state == OfferState.REJECTED:
        return f"You rejected it: {word.reason}" if word and word.reason else "", None
    if (check := checks.of(offer.result)) and not check.passed:
        return " ".join(check.reasons), None
    if offer.state == OfferState.REVIEW:
        return "" if policy.checks(offer.capability) else "No check reads its capability.", None
    task = Settlements(view.mirror).settlement(offer.task, policy)
    verdicts = own_verdicts(task, policy) if task else []
    return "", next((v.id for v in verdicts if v.body.verdict == "failed"), None)


def _text(task_input: Any) -> object:
    is_plain = isinstance(task_input, dict) and task_input.keys() == {"text"}
    return task_input["text"] if is_plain else task_input


def _answer(capability: str, task_input: object, result: str) -> object:
    """Return the answer in a result as a value that JSON can hold, so with `NaN` as a string.

    `result` is the event's content, and is returned as it is if it is nested too deeply to read.
    """
    try:
        answer = read_answer(base_capability(capability), task_input, result_output(result))
        return json.loads(json.dumps(answer), parse_constant=str)
    except RecursionError:
        return result
