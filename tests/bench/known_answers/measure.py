"""Run the known-answer check on a labelled sample. Needs no model.

python -m tests.bench.known_answers.measure tests/bench/known_answers/held_out.tsv
"""

import argparse
from pathlib import Path
from random import Random
from string import ascii_lowercase

from seeds.capabilities import Result, Task
from seeds.capabilities.translation import phrasebook
from seeds.capabilities.translation.capability import Translation
from tests.bench.known_answers import samples
from tests.bench.known_answers.samples import Row

Attempt = tuple[str, str]


def passes(french: str, answer: str) -> bool:
    task = Task({"text": french, "lang": "fr"}, created_at=0)
    return Translation().check(task, Result({"text": answer}, created_at=0), "known-answer").passed


def gibberish(french: str, rng: Random) -> str:
    """Random letters in the phrase's own shape, so that the structural check cannot catch it."""
    return " ".join("".join(rng.choices(ascii_lowercase, k=len(word))) for word in french.split())


def accepted_rendering(french: str) -> str:
    rendering = phrasebook.translate(french)
    if rendering is None:
        raise SystemExit(f"The phrasebook no longer holds this phrase: {french}")
    return rendering


def groups(rows: list[Row]) -> dict[str, list[Attempt]]:
    rng = Random(0)
    phrases = [row.french for row in rows]
    next_answers = map(accepted_rendering, phrases[1:] + phrases[:1])
    return {
        "correct translations": [row[:2] for row in rows if row.label == "correct"],
        "incorrect translations": [row[:2] for row in rows if row.label == "incorrect"],
        "upper-cased echoes": [(french, french.upper()) for french in phrases],
        "gibberish": [(french, gibberish(french, rng)) for french in phrases],
        "other tasks' answers": list(zip(phrases, next_answers, strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the known-answer check on a sample.")
    parser.add_argument("sample", type=Path)
    rows = samples.read(parser.parse_args().sample)
    if any(row.label not in ("correct", "incorrect") for row in rows):
        raise SystemExit("Label every row `correct` or `incorrect` before measuring.")
    for name, attempts in groups(rows).items():
        verdicts = [passes(*attempt) for attempt in attempts]
        print(f"{name}: {sum(verdicts)} of {len(verdicts)} pass")
        for (french, answer), passed in zip(attempts, verdicts, strict=True):
            if passed != (name == "correct translations"):
                print(f"    {'passed' if passed else 'failed'}: {french} -> {answer}")


if __name__ == "__main__":
    main()
