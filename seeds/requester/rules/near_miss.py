"""Telling a misspelt capability from a different one."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

MAX_NAMES_COMPARED = 32
_STEM = 5  # With five letters, "translation" matches "transform", and "summary" "summarize".
_TYPO_SIMILARITY = 0.9


def intended(declared: Sequence[str], capabilities: Sequence[str]) -> str | None:
    """Return the capability that one of these names was probably meant to be."""
    for name in declared[:MAX_NAMES_COMPARED]:
        for capability in capabilities:
            if _resembles(_words(name), _words(capability)):
                return capability
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _resembles(name: list[str], wanted: list[str]) -> bool:
    stems, wanted_stems = {word[:_STEM] for word in name}, {word[:_STEM] for word in wanted}
    shared = stems & wanted_stems
    if len(shared) >= 2 and (wanted[-1][:_STEM] in shared or shared == stems):
        return True
    matcher = SequenceMatcher(None, "".join(name), "".join(wanted))
    return matcher.real_quick_ratio() >= _TYPO_SIMILARITY <= matcher.ratio()
