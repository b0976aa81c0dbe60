"""Reading and writing one sheet of an .xlsx workbook, a row at a time.

Importing openpyxl is slow, so other modules import this one only when they have a workbook.
"""

import gc
import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, time, timedelta
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.escape import unescape

from seeds.errors import Fatal

_MAX_ROWS = 1 << 20
_MAX_CELL = 32_767
_LINE_HEIGHT, _MAX_HEIGHT = 15, 409
_CUT = "… [Cut to fit a cell. jobs --json has it whole.]"
_EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits of a number.
_UNCALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')
# The format writes a character that XML lacks as _xHHHH_, so text of that shape is escaped too.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_WIDTHS = {"text": 50, "input": 50, "answer": 50, "reason": 40, "state": 10, "capability": 30}
_BOLD = Font(name="Calibri", size=11, bold=True)
_WRAPPED, _ONE_LINE = Alignment(vertical="top", wrap_text=True), Alignment(vertical="top")

warnings.filterwarnings("ignore", module="openpyxl")  # It warns of each feature that it skips.


class Value(NamedTuple):
    """Holds a cell that is not text, with its format, so that it is exported as it looked."""

    value: Any
    number_format: str

    @property
    def shows_extra_text(self) -> bool:
        """Say whether this is a number whose format adds a percent sign, a currency or words."""
        # Colours, conditions and padding show no text. A currency is written as [$€].
        shown = re.sub(r"General|\[[^$\]]*\]|[_*].", "", self.number_format.split(";")[0])
        return type(self.value) in (int, float) and bool(shown.strip('0#?,. \\@"'))

    def __str__(self) -> str:
        """Return the text that a CSV of the sheet would have, but with dates in ISO 8601."""
        if isinstance(self.value, date | time | timedelta):
            return str(self.value).removesuffix(" 00:00:00")
        if isinstance(self.value, bool):
            return str(self.value).upper()
        text = f"{self.value:.15g}" if isinstance(self.value, float) else str(self.value)
        return text.zfill(len(self.number_format)) if set(self.number_format) == {"0"} else text


class SheetRow(NamedTuple):
    number: int
    cells: list[str | Value]
    merged: list[int]
    """Lists the positions of the cells that look filled, but are merged with the one above."""


def read_sheet(data: bytes, max_bytes: int) -> Iterator[SheetRow]:
    """Yield each row of the first visible sheet, or raise ValueError with what prevents that."""
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            # A part never gives more than its stated size, so a bomb is refused before it is read.
            if sum(part.file_size for part in archive.infolist()) > max_bytes:
                raise OverflowError
            yield from _rows(data, archive)
    except OverflowError:
        raise ValueError(f"unpacks to more than {max_bytes >> 20} MiB; save it as CSV") from None
    except Exception:  # A damaged workbook makes openpyxl raise errors of every sort.
        raise ValueError("is damaged, or is no .xlsx workbook; save it as one") from None
    # openpyxl holds a workbook's texts in reference cycles, which would pile up over reloads.
    gc.collect()


def _rows(data: bytes, archive: ZipFile) -> Iterator[SheetRow]:
    sheet, merged = _sheet(data, data_only=True), defaultdict(list)
    # In the mode that reads a row at a time, openpyxl does not report merged cells.
    xml = archive.read(sheet._worksheet_path)
    for left, top, bottom in _MERGE.findall(xml):
        if top != bottom:
            merged[int(top) + 1].append(column_index_from_string(left.decode()) - 1)
    # A formula that a program wrote has no result yet, and would pass for an empty cell.
    formulas = _sheet(data, data_only=False).iter_rows() if _UNCALCULATED.search(xml) else ()
    del xml  # It may take 32 MiB.
    pairs = islice(zip_longest(sheet.iter_rows(), formulas, fillvalue=()), _MAX_ROWS)
    for number, (row, typed) in enumerate(pairs, 1):
        cells = [_read(*each) for each in zip_longest(row, typed)]
        yield SheetRow(number, cells, merged.pop(number, []))


def _sheet(data: bytes, data_only: bool) -> Any:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=data_only, keep_links=False)
    sheet: Any = min(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
    return sheet


def _read(cell: Any, typed: Any) -> str | Value:
    if isinstance(cell.value, str):
        return re.sub("\r\n?", "\n", unescape(cell.value))
    if cell.value is not None:
        return Value(cell.value, cell.number_format)
    return "#UNCALCULATED" if typed and typed.data_type == "f" and cell.data_type == "n" else ""


def write_sheet(path: Path, headings: Sequence[str], rows: Iterable[list[Any]]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Jobs")
    sheet.freeze_panes = "A2"
    header = [_written(sheet, name) for name in headings]
    widths = [_WIDTHS.get(name.strip().lower(), 20) for name in headings]
    for number, cell in enumerate(header, 1):
        cell.font, letter = _BOLD, get_column_letter(number)
        sheet.column_dimensions[letter].width = widths[number - 1]
    with closing(sheet):
        sheet.append(header)
        for number, row in enumerate(rows, 2):
            # LibreOffice does not fit a row to its text, and would hide all but the first line.
            lines = max(map(_lines, row, widths))
            sheet.row_dimensions[number].height = min(lines * _LINE_HEIGHT, _MAX_HEIGHT)
            sheet.append([None if v is None or v == "" else _written(sheet, v) for v in row])
            sheet.row_dimensions.clear()
            sheet.auto_filter.ref = f"A1:{letter}{number}"
    try:
        book.save(path)
    except OSError as error:
        raise Fatal(f"cannot write {path}: {error.strerror}") from None


def _is_prose(value: object) -> bool:
    """Say whether a cell's text should wrap, as an object, a list and most strings do.

    Any string that is not purely letters and digits wraps, even a single word with a hyphen. The
    others do not, since a wrapped id would make every row four lines tall.
    """
    return isinstance(value, dict | list) or (isinstance(value, str) and not value.isalnum())


def _lines(value: object, width: int) -> int:
    lines = str(value).split("\n") if _is_prose(value) else [""]
    return sum(len(line) // width + 1 for line in lines)


def _written(sheet: Any, value: Any) -> Any:
    cell = WriteOnlyCell(sheet)
    cell.alignment = _WRAPPED if _is_prose(value) else _ONE_LINE
    if isinstance(value, Value):
        cell.value, cell.number_format = value
    elif isinstance(value, int | float) and abs(value) < _EXACT_BELOW:
        cell.value = value
    else:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        cell.value = text if len(text) <= _MAX_CELL else text[: _MAX_CELL - len(_CUT)] + _CUT
        # The type keeps `=1+1` from being a formula, and the unseen prefix does so after an edit.
        cell.data_type, cell.quotePrefix = "s", text.startswith(("=", "+", "-", "@"))
    return cell
