"""Find the attempts in a short text that also holds labels, remarks or the question again."""

import re
from collections.abc import Iterator

from seeds.capabilities.reading import remarks
from seeds.capabilities.reading.answer import Expectation
from seeds.capabilities.reading.labels import Label, label_of

MAX_CHARS = 1_000
MAX_CLAUSES = 16
MAX_PIECES = 12
MAX_LABEL_WORDS = 3

_GREETING = re.compile(
    r"\A(?:sure|ok|okay|yes|hello|hi|alright)\W{1,4}(?=here|the |in english|translation)", re.I
)
_CLAUSE_BREAK = re.compile(r"""[\n|;()\[\]{}]|(?<=[.!?])["”»'*]{0,2}\s|</?\w{1,20}>|', (?=')""")
# The words of a lead-in are captured, so that they stay and mark their clause as a remark.
_PIECE_BREAK = re.compile(
    r"""["“”«»→=]|->|\s[-–—]\s|(?<!\w)['‘]|['’](?!\w)|(?<=:)"""
    r"|\b((?:translation|answer) (?:is|would be)|translates (?:to|as)|means|in english)\b",
    re.I,
)


def attempts(text: str, expected: Expectation) -> list[str]:
    """List the statements that may be the answer. A long text is returned whole."""
    if len(text) > MAX_CHARS:
        return [text]
    clauses = filter(str.strip, _CLAUSE_BREAK.split(_GREETING.sub("", text)))
    split = [_pieces(clause) for clause in clauses if not _is_aside(clause)]
    if len(split) > MAX_CLAUSES or any(len(pieces) > MAX_PIECES for pieces in split):
        return [text]
    return [found for pieces in split for found in _attempts(pieces, expected)]


def _is_aside(clause: str) -> bool:
    """Tell whether the clause is like "Note: ...", as opposed to "Translated from French: ..."."""
    label, colon, _ = clause.partition(":")
    if not colon or len(label.split()) > MAX_LABEL_WORDS or "transl" in label.lower():
        return False
    return label_of((label,)) is Label.ASIDE


def _pieces(clause: str) -> list[str]:
    pieces = (piece.strip(" \t\r,*_") for piece in _PIECE_BREAK.split(clause) if piece)
    return [piece for piece in pieces if piece.strip(".:")]


def _attempts(pieces: list[str], expected: Expectation) -> Iterator[str]:
    # A remark may quote a word or two without offering them as the answer.
    in_remark = any(map(remarks.is_remark, pieces))
    for piece in pieces:
        if expected.is_source(piece):
            continue
        if expected.resembles_answer(piece) or _is_statement(piece, in_remark):
            yield piece


def _is_statement(piece: str, in_remark: bool) -> bool:
    if piece.endswith(":") or remarks.is_code(piece) or remarks.is_remark(piece):
        return False
    return not in_remark or remarks.is_sentence(piece)
