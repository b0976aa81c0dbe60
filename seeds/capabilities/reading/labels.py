"""Read what a key, or a label before a colon, says about the text under it.

A key is read as a noun phrase: `translated_text` is a text and `textLanguage` is a language.
A key that says nothing is no obstacle, because the text is then judged by its own looks.
"""

import re
from enum import IntEnum
from functools import lru_cache

from seeds.capabilities.words import word_set

MAX_KEY_CHARS = 60

_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Label(IntEnum):
    ASIDE = 0
    """Marks a text that is about the answer or is the question: `model`, `note`, `source_text`."""
    UNKNOWN = 1
    HOLDER = 2
    """Marks whatever was sent: `text`, `result`, or no key at all."""
    ANSWER = 3
    """Marks the work itself: `translation`, `english`, `summary`."""


_WORK = word_set(
    "answer translation translated english en target summary summarized summarised pretty "
    "prettified formatted"
)
_HOLDERS = word_set("text result content output response reply value")
_QUESTION = word_set("source src original input prompt query request question french fr")
_SECOND_VERSIONS = word_set("literal literally back reverse gloss")
_DESCRIPTIONS = word_set(
    "lang language locale pair direction from model engine provider agent author translator name "
    "version method mode backend tool type kind role format encoding mime status state ok success "
    "code reason confidence score quality note nb comment remark explanation reasoning rationale "
    "thinking thought analysis breakdown description detail info warning error err exception "
    "disclaimer caveat hint tip context tone register style tense grammar vocabulary glossary "
    "meta metadata usage debug log trace id uuid hash signature sig nonce url cap capability "
    "runtime latency duration elapsed at by deadline tag keyword topic title user system "
    "instruction refusal"
)


def label_of(keys: tuple[str, ...]) -> Label:
    """Label a value by its innermost key, unless it lies inside an aside, which makes it one."""
    labels = [_label(key[-MAX_KEY_CHARS:]) for key in keys] or [Label.HOLDER]
    if Label.ASIDE in labels:
        return Label.ASIDE
    return max(labels) if labels[-1] is Label.HOLDER else labels[-1]


def key_words(key: str) -> list[str]:
    return [word.lower() for word in _KEY_WORD.findall(key[-MAX_KEY_CHARS:])]


@lru_cache(maxsize=512)
def _label(key: str) -> Label:
    words = key_words(key)
    if not words:
        return Label.UNKNOWN
    head = {words[-1], words[-1].removesuffix("s")}
    if head & _DESCRIPTIONS or _SECOND_VERSIONS.intersection(words):
        return Label.ASIDE
    if head & _WORK or (head & _HOLDERS and _WORK.intersection(words)):
        return Label.ANSWER
    if _QUESTION.intersection(words) and not _WORK.intersection(words):
        return Label.ASIDE
    return Label.HOLDER if head & _HOLDERS else Label.UNKNOWN
