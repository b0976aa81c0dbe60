"""Reading the operator's jobs file, which is a workbook, CSV or JSON Lines.

It takes two steps. `JobsFile.read` checks the file by itself. `JobsFile.rows` then matches it with
the jobs that the log knows, so that none is bought again under another id.
"""

import csv
import hashlib
import io
import json
import pickle
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

from seeds.errors import SetupError
from seeds.jobs.states import Job
from seeds.protocol.events import compact
from seeds.settings.table import Settings

MAX_JOBS = 200_000
MAX_FILE_BYTES = 32 << 20
MAX_INPUT_BYTES = 60_000  # The rest of a task must also fit in the relay's 64 KB.
_MAX_NAME = 100
_COLUMNS = ("text", "id", "capability", "reward")
_INPUT = "input."
_LINES_ABOVE_THE_HEADER = 20
_ROWS_PER_BATCH = 100
_ONE_COLUMN = "\x1f"  # With one column there is no separator, and a comma is part of the text.
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]{1,3})?")
# A spreadsheet drops the leading or trailing zeros of such a number, as in 007 and 12.50.
_PADDED = re.compile(r"[-+]?(0[0-9]+|[0-9]*[.,][0-9]*0)")
_ROUNDED = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+")
_NO_VALUE = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL)!|NAME\?|UNCALCULATED)")
_KEEP_AS_TEXT = "Format the column as text, and put the ids back"
_AS_JSON = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode

Cells = Mapping[Any, Any]
"""Holds a row's cells by the keys of `JobsFile.columns`."""


class Row(NamedTuple):
    job: Job
    cells: Cells


def read_jobs(settings: Settings) -> Iterator[Job]:
    """Yield the file's jobs, without consulting the log. A bad file raises `SetupError`."""
    file = JobsFile(settings)
    list(file.read())
    return (row.job for row in file.rows({}))


class JobsFile:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.requester.jobs
        self.columns: dict[Any, str] = {}
        """Gives each column's heading, by its position or, in JSON Lines, by its key."""
        self.used: dict[Any, str] = {}
        """Maps the key of each column that we read to its standard name, such as `reward`."""
        self.lines: dict[str, int] = {}
        """Maps each job's id, before it is matched with the log, to its line number in the file."""
        self._settings = settings
        self._batches: list[bytes] = []

    def read(self) -> Iterator[None]:
        """Read and check the file, and keep its rows for `rows`. A bad file raises `SetupError`.

        This yields often, so that a caller can do other work. Nothing is read until it is iterated.
        """
        rows, size = self._numbered_rows(), 0
        while batch := list(islice(rows, _ROWS_PER_BATCH)):
            parsed = [self._parse(number, cells) for number, cells in batch if cells]
            self._batches.append(pack(parsed))
            # JSON takes up to six bytes for one. Only a workbook, which shares texts, can get here.
            if (size := size + sum(len(row[0][2]) for row in parsed)) > 7 * MAX_FILE_BYTES:
                raise self._bad(f"has more than {MAX_FILE_BYTES >> 20} MiB of text")
            yield

    def rows(self, offered: Mapping[str, str]) -> Iterator[Row]:
        """Return the file's rows. `offered` maps the id of each job on the log to its capability.

        A file whose ids a spreadsheet has rewritten is refused at once, before any row is given.
        """
        lost = {n: old for old in offered.keys() - self.lines.keys() for n in _as_numbers(old)}
        for new, number in self.lines.items() if lost else ():
            if new not in offered and _NUMBER.fullmatch(new) and (old := lost.get(_number(new))):
                why = f"the id {new!r} is the earlier job {old!r}, rewritten as a number"
                raise self._bad(f"{why}. {_KEEP_AS_TEXT}, or give a new job another id", number)
        return self._matched(offered)

    def _matched(self, offered: Mapping[str, str]) -> Iterator[Row]:
        """Yield the rows, each matched with any job that the log already has for it.

        A row that names no capability gets the one under which its job was last offered. If it has
        no id either, it keeps the id that it was offered with, even though the default capability,
        from which such an id is derived, has since changed.
        """
        former = sorted({*offered.values()} - {self._settings.capabilities[0]})
        for batch in self._batches:
            for fields, has_id, has_capability, cells in unpack(batch):
                job_id, capability, input_json, reward = fields
                if not (has_id or has_capability or job_id in offered):
                    ids = (_digest(name, json.loads(input_json)) for name in former)
                    job_id = next((i for i in ids if i in offered and i not in self.lines), job_id)
                capability = capability if has_capability else offered.get(job_id, capability)
                yield Row(Job(job_id, capability, input_json, reward), cells)

    def _parse(self, number: int, cells: Cells) -> tuple[Any, ...]:
        row = {name: cells[key] for key, name in self.used.items() if key in cells}
        try:
            job = _job(row, self._settings)
        except ValueError as error:
            raise self._bad(str(error), number) from None
        has_id = _is_given(row.get("id"))
        if job.id in self.lines:
            what = f"the id {job.id!r}" if has_id else "the job"
            raise self._bad(f"it repeats {what} of line {self.lines[job.id]}", number)
        if len(self.lines) == MAX_JOBS:
            raise self._bad(f"has more than {MAX_JOBS:,} jobs")
        self.lines[job.id] = number
        return tuple(job), has_id, _is_given(row.get("capability")), cells

    def _numbered_rows(self) -> Iterator[tuple[int, Cells]]:
        """Yield the line and the cells of each row under the header. A blank row has no cells."""
        if self.path is None:
            return
        try:
            # A pipe would block, and is empty at a reload.
            if not self.path.is_file() and self.path.exists():
                raise self._bad("is not a plain file")
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise self._bad(f"is larger than {MAX_FILE_BYTES >> 20} MiB")
            data = self.path.read_bytes()
            lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
            if data.startswith(b"PK\3\4") or self.path.suffix.lower() == ".xlsx":
                yield from self._sheet_rows(data)
            elif re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]]|$)", data):
                yield from self._json_rows(lines)
            else:
                yield from self._csv_rows(lines)
        except OSError as error:
            raise SetupError(f"cannot read the jobs file {self.path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise self._bad("is not UTF-8; save it as CSV UTF-8, or as .xlsx") from None

    def _json_rows(self, lines: Iterable[str]) -> Iterator[tuple[int, Cells]]:
        for number, line in enumerate(lines, 1):
            try:
                row = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise self._bad("it is not one whole JSON object", number)
            self._add_columns((key, key) for key in row)
            yield number, row

    def _csv_rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Cells]]:
        csv.field_size_limit(MAX_FILE_BYTES)
        top = list(islice(lines, 2 * _LINES_ABOVE_THE_HEADER))
        # The line that names the column `text` also shows the separator.
        tries = ((n, s) for n in range(_LINES_ABOVE_THE_HEADER) for s in (_ONE_COLUMN, *",;\t|"))
        for above, separator in tries:
            reader = csv.reader(top[above:], delimiter=separator, skipinitialspace=True)
            if _is_header(header := next(reader, [])):
                break
        else:
            raise self._bad("has no header with a column named text")
        above += reader.line_num
        after_text = self._use_header(header, above) + 1
        # An unclosed quote would otherwise swallow the rows below it.
        rest, number = chain(top[above:], lines), above + 1
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                # A separator in the text shifts the later cells, even if the last ones are empty.
                if len(cells) > len(header) and any(map(_is_given, cells[after_text:])):
                    raise self._bad("it has more cells than the header; quote its text", number)
                yield number, _cells(cells, header)
                number = above + reader.line_num + 1
        except csv.Error as error:
            raise self._bad(f"it is not valid CSV ({error})", number) from None

    def _sheet_rows(self, data: bytes) -> Iterator[tuple[int, Cells]]:
        from seeds.jobs.workbook import read_sheet

        rows = read_sheet(data, MAX_FILE_BYTES)
        try:
            top = (row for row in islice(rows, _LINES_ABOVE_THE_HEADER) if _is_header(row.cells))
            number, header, _ = next(top, (0, [], []))
            if not header:
                raise ValueError("has no header with a column named text on its first sheet")
            self._use_header(header, number)
            for number, row, merged in rows:
                cells = _cells(row, header)
                if cells and (names := [self.used[key] for key in merged if key in self.used]):
                    raise self._bad(f"its {names[0]} is in a merged cell; unmerge it", number)
                self._add_columns((key, "") for key in cells)
                yield number, cells
        except ValueError as error:
            raise self._bad(str(error)) from None

    def _use_header(self, header: Sequence[object], number: int) -> int:
        """Record the header's column names, and return the index of the column `text`.

        `number` is the header's line, for the error that is raised if a column that we read is
        named twice.
        """
        self._add_columns(enumerate(map(str, header)))
        names = list(self.used.values())
        if twice := [name for name in names if names.count(name) > 1]:
            raise self._bad(f"it names the column {twice[0]} twice", number)
        return int([*self.used][names.index("text")])

    def _add_columns(self, headings: Iterable[tuple[Any, str]]) -> None:
        """Record each column that has not been seen yet, and which field of a job it fills, if any.

        A column named `input` holds the task's whole input, and is recognised only in JSON Lines.
        """
        for key, heading in (each for each in headings if each[0] not in self.columns):
            self.columns[key], name = heading, heading.strip().lower()
            if name in _COLUMNS or (isinstance(key, str) and name == "input"):
                self.used[key] = name
            elif name.startswith(_INPUT) and name != _INPUT:
                # A field keeps its case, as in toLang, unless the whole heading is in capitals.
                field = name if heading.isupper() or heading.istitle() else heading.strip()
                self.used[key] = _INPUT + field[len(_INPUT) :]

    def _bad(self, why: str, line: int = 0) -> SetupError:
        file = f"the jobs file {self.path}"
        return SetupError(f"line {line} of {file}: {why}" if line else f"{file} {why}")


def pack(rows: list[Any]) -> bytes:
    """Compress a batch of rows. As objects, those of a large file would fill our memory."""
    return zlib.compress(pickle.dumps(rows), 1)


def unpack(batch: bytes) -> Any:
    return pickle.loads(zlib.decompress(batch))


def _is_header(cells: Sequence[object]) -> bool:
    return any(str(cell).strip().lower() == "text" for cell in cells)


def _cells(row: Sequence[object], header: Sequence[object]) -> Cells:
    """Return the filled cells by position. A row that only repeats the header gives no cells."""
    return {} if row == header else {n: cell for n, cell in enumerate(row) if _is_given(cell)}


def _job(given: Mapping[str, Any], settings: Settings) -> Job:
    if isinstance(getattr(given.get("id"), "value", None), date):
        raise ValueError(f"a spreadsheet has made a date of its id. {_KEEP_AS_TEXT}")
    # A workbook's number counts as the text that it shows, as it would in a CSV of the sheet.
    row = {name: str(v) if isinstance(v, tuple) else v for name, v in given.items()}
    for name, value in row.items():
        if isinstance(value, str) and _NO_VALUE.fullmatch(value):
            raise ValueError(f"its {name} is a formula with no result ({value}); recalculate it")
        if name != "reward" and getattr(given[name], "shows_extra_text", False):
            raise ValueError(f"its {name} holds {value}, but its format shows more; make it text")
        # A missing id is derived from the input, so a rewritten number would buy the job again.
        if name.startswith(_INPUT) and _PADDED.fullmatch(str(value)) and not row.get("id"):
            raise ValueError(f"it needs an id, as a spreadsheet may rewrite its {name} ({value})")
    text, task_input = row.get("text"), row.get("input")
    if isinstance(task_input, dict) and _is_given(text):
        raise ValueError("it has both text and input")
    if not isinstance(task_input, dict):
        if not isinstance(text, str) or not text.strip():
            raise ValueError("it has no text")
        task_input = {"text": _tidied(text)}
    for name, value in row.items():
        if name.startswith(_INPUT) and _is_given(value):
            if (field := name.removeprefix(_INPUT)) in task_input:
                raise ValueError(f"it gives {name} twice")
            task_input = task_input | {field: _tidied(value) if isinstance(value, str) else value}
    try:
        input_json = _AS_JSON(task_input)
    except (ValueError, RecursionError):
        raise ValueError("its input has a number or a nesting that JSON cannot hold") from None
    if len(input_json) > MAX_INPUT_BYTES:
        raise ValueError(f"its input is over {MAX_INPUT_BYTES:,} bytes as JSON")
    capability = _name(row, "capability") or settings.capabilities[0]
    job_id = _name(row, "id") or _digest(capability, task_input)
    if _ROUNDED.fullmatch(job_id):
        raise ValueError(f"a spreadsheet has rounded its id to {job_id}. {_KEEP_AS_TEXT}")
    return Job(job_id, capability, input_json, _reward(row.get("reward"), settings))


def _tidied(text: str) -> str:
    """Normalise accents and spaces, so that saving the file in another program makes no new job."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def _digest(capability: str, task_input: object) -> str:
    """Derive a job's id from its capability and input, so a new reward or row keeps the id."""
    content = json.dumps([capability, task_input], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _number(job_id: str) -> Decimal:
    return Decimal(job_id.replace(",", "."))


def _as_numbers(job_id: str) -> list[Decimal]:
    """Return what a spreadsheet may make of an id. It cuts or rounds a number to 15 digits.

    The list is empty if the id does not look like a number.
    """
    ways = (ROUND_DOWN, ROUND_HALF_UP) if _NUMBER.fullmatch(job_id) else ()
    return [Context(15, way).create_decimal(_number(job_id)) for way in ways]


def _name(row: Mapping[str, object], column: str) -> str:
    value = row.get(column)
    name = "" if value is None else value.strip() if isinstance(value, str) else compact(value)
    if len(name) > _MAX_NAME or not name.isprintable():
        raise ValueError(f"its {column} must be one line of up to {_MAX_NAME} characters")
    return name


def _reward(value: object, settings: Settings) -> int:
    if not _is_given(value):
        return settings.requester.reward
    # A spreadsheet may add decimals. "1,000" and "1.000" mean different things in different places.
    whole = re.fullmatch(r"\+?([0-9]{1,12})([.,]00?)?", str(value).strip())
    if not whole or not int(whole[1]):
        raise ValueError("its reward must be a whole number of credits, at least 1, such as 1000")
    return int(whole[1])


def _is_given(value: object) -> bool:
    return value is not None and bool(str(value).strip())
