"""Reading the operator's jobs file, which is CSV as a spreadsheet saves it, or JSON Lines."""

import csv
import hashlib
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from seeds.errors import SetupError
from seeds.jobs.states import Job
from seeds.protocol.events import compact
from seeds.settings import Settings

MAX_JOBS = 200_000
MAX_FILE_BYTES = 32 << 20
MAX_INPUT_BYTES = 60_000  # The rest of a task must also fit in the relay's 64 KB.
_MAX_NAME = 100
_COLUMNS = ("text", "id", "capability", "reward")
_LINES_ABOVE_THE_HEADER = 20
_ONE_COLUMN = "\x1f"  # With one column there is no separator, and a comma is part of the text.

_Row = tuple[int, Mapping[str, object]]


def read_jobs(settings: Settings) -> Iterator[Job]:
    """Yield the file's jobs one by one, so that a caller can do other work between them."""
    path, lines = settings.requester.jobs, dict[str, int]()
    if path is None:
        return
    text = _text_of(path)
    for number, row in (_json_rows if re.match(r"\s*[{[]", text) else _csv_rows)(text, path):
        try:
            job = _job(row, settings)
        except ValueError as error:
            raise _bad_line(path, number, str(error)) from None
        if job.id in lines:
            what = f"the id {job.id!r}" if _is_given(row.get("id")) else "the job"
            raise _bad_line(path, number, f"it repeats {what} of line {lines[job.id]}")
        if len(lines) == MAX_JOBS:
            raise SetupError(f"the jobs file {path} has more than {MAX_JOBS:,} jobs")
        lines[job.id] = number
        yield job


def _text_of(path: Path) -> str:
    try:
        if not path.is_file() and path.exists():  # A pipe would block, and is empty at a reload.
            raise SetupError(f"the jobs file {path} is not a plain file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SetupError(f"the jobs file {path} is larger than {MAX_FILE_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"cannot read the jobs file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"the jobs file {path} is not UTF-8; save it as CSV UTF-8") from None


def _json_rows(text: str, path: Path) -> Iterator[_Row]:
    for number, line in enumerate(io.StringIO(text), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise _bad_line(path, number, "it is not one whole JSON object")
        if not row.keys() <= {*_COLUMNS, "input"}:
            row = dict(zip(_column_names([*row], path, number), row.values(), strict=True))
        yield number, row


def _csv_rows(text: str, path: Path) -> Iterator[_Row]:
    if not text.strip():
        return
    lines = io.StringIO(text)
    header_at, separator, header = _find_header(lines, path)
    names = _column_names(header, path, header_at)
    # An unclosed quote would otherwise swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_at + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise _bad_line(path, number, "it has more cells than the header; quote its text")
            if any(cell.strip() for cell in cells) and cells != header:
                yield number, dict(zip(names, cells, strict=False))
            number = header_at + reader.line_num + 1
    except csv.Error as error:
        raise _bad_line(path, number, f"it is not valid CSV ({error})") from None


def _find_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """Read up to the line that names the column `text`, which also shows the separator."""
    for number, line in enumerate(islice(lines, _LINES_ABOVE_THE_HEADER), 1):
        for separator in (_ONE_COLUMN, *",;\t|"):
            cells = next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True), [])
            if "text" in (cell.strip().lower() for cell in cells):
                return number, separator, cells
    raise SetupError(f"the jobs file {path} has no header with a column named text")


def _column_names(header: list[str], path: Path, number: int) -> list[str]:
    """Ignore the operator's own columns, but refuse one that looks like a slip for one of ours."""
    names = [cell.strip().lower() for cell in header]
    for name in names:
        if name in _COLUMNS and names.count(name) > 1:
            raise _bad_line(path, number, f"it names the column {name} twice")
        lacking = [column for column in _COLUMNS if column not in names]
        if close := get_close_matches(name, lacking, n=1, cutoff=0.8):
            raise _bad_line(
                path, number, f"the column {name!r} is unknown; did you mean {close[0]}?"
            )
    return names


def _job(row: Mapping[str, object], settings: Settings) -> Job:
    text, task_input = row.get("text"), row.get("input")
    if isinstance(task_input, dict) and _is_given(text):
        raise ValueError("it has both text and input")
    if not isinstance(task_input, dict):
        if not isinstance(text, str) or not text.strip():
            raise ValueError("it has no text")
        # Programs differ in how they save accents and spaces, and that must not make a new job.
        task_input = {"text": unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))}
    try:
        input_json = json.dumps(task_input, separators=(",", ":"), allow_nan=False)
    except (ValueError, RecursionError):
        raise ValueError("its input has a number or a nesting that JSON cannot hold") from None
    if len(input_json) > MAX_INPUT_BYTES:
        raise ValueError(f"its input is over {MAX_INPUT_BYTES:,} bytes as JSON")
    capability = _name(row, "capability") or settings.capabilities[0]
    job_id = _name(row, "id") or _digest(capability, task_input)
    return Job(job_id, capability, input_json, _reward(row.get("reward"), settings))


def _digest(capability: str, task_input: object) -> str:
    """Name a job by what it asks for, so that a new reward or position leaves it the same job."""
    content = json.dumps([capability, task_input], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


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


def _bad_line(path: Path, number: int, why: str) -> SetupError:
    return SetupError(f"line {number} of the jobs file {path}: {why}")
