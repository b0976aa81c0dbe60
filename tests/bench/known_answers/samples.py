"""The benchmark's data files: a French phrase, a model's translation and a label on each line."""

import csv
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    french: str
    english: str
    label: str


def committed() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.tsv"))


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Row(**fields) for fields in csv.DictReader(file, delimiter="\t")]


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([Row._fields, *rows])
