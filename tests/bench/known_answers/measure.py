"""Run the known-answer check on a labelled sample. Needs no model.

    python -m tests.bench.known_answers.measure tests/bench/known_answers/held_out.tsv

A sample is tab-separated, under the header `french`, `english`, `label`. A label is `correct` or
`wrong`.
"""

import argparse
import csv
from math import sqrt
from pathlib import Path
from random import Random
from string import ascii_lowercase
from typing import NamedTuple

from seeds.capabilities import Result, Task
from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN

CAPABILITY = "transform.text.demo"
CORRECT, WRONG = "correct translations", "wrong translations"
Z_95 = 1.96

Attempt = tuple[str, str]


class Row(NamedTuple):
    french: str
    english: str
    label: str


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        lines = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = [Row(*(line[name] for name in Row._fields)) for line in lines]
    if any(row.label not in ("correct", "wrong") for row in rows):
        raise SystemExit("Label every row `correct` or `wrong` before measuring.")
    return rows


def passes(french: str, answer: str) -> bool:
    task = Task({"text": french, "lang": "fr"}, created_at=0)
    result = Result({"text": answer}, created_at=0)
    return BUILT_IN[CAPABILITY].check(task, result, "known-answer").passed


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    centre = (passed + Z_95**2 / 2) / (total + Z_95**2)
    spread = Z_95 * sqrt(passed * (total - passed) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def gibberish(french: str, rng: Random) -> str:
    """Random letters in the phrase's own shape, so that the structural check cannot catch it."""
    return " ".join("".join(rng.choices(ascii_lowercase, k=len(word))) for word in french.split())


def plain_rendering(french: str) -> str:
    try:
        return str(right_answer(CAPABILITY, {"text": french}, 0)["text"])
    except ValueError:
        raise SystemExit(f"The phrasebook does not hold this phrase: {french}") from None


def groups(rows: list[Row]) -> dict[str, list[Attempt]]:
    rng = Random(0)
    phrases = list(dict.fromkeys(row.french for row in rows))
    next_answers = map(plain_rendering, phrases[1:] + phrases[:1])
    return {
        CORRECT: [(row.french, row.english) for row in rows if row.label == "correct"],
        WRONG: [(row.french, row.english) for row in rows if row.label == "wrong"],
        "upper-cased echoes": [(french, french.upper()) for french in phrases],
        "gibberish": [(french, gibberish(french, rng)) for french in phrases],
        "other tasks' answers": list(zip(phrases, next_answers, strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the known-answer check on a sample.")
    parser.add_argument("sample", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the misjudged answers too")
    arguments = parser.parse_args()
    for name, attempts in groups(read(arguments.sample)).items():
        if not attempts:
            continue
        verdicts = [passes(*attempt) for attempt in attempts]
        passed, total = sum(verdicts), len(verdicts)
        low, high = wilson_interval(passed, total)
        rate = f"{passed / total:.1%}, 95% Wilson interval {low:.1%} to {high:.1%}"
        print(f"{name}: {passed} of {total} pass ({rate})")
        for (french, answer), verdict in zip(attempts, verdicts, strict=True):
            if arguments.misses and verdict != (name == CORRECT):
                print(f"    {french} -> {answer}")


if __name__ == "__main__":
    main()
