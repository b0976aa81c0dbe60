"""Tell a remark about the job, such as "Task completed", from a text that may be the answer."""

import re

from seeds.capabilities.words import fold, word_set, words_of

SENTENCE_WORDS = 4

_STATUSES = word_set(
    "ok okay yes no sure true false none null success successful succeeded done complete completed "
    "finished ready passed accepted received"
)
_LANGUAGES = word_set("en eng english anglais fr fra fre french francais auto us uk gb")
_IDENTIFIER = re.compile(r"[\d_/@]|\w\.\w|[a-fA-F]{16}")
_JOB = re.compile(
    r"\b(?:translat|traduc|summar[iy]|prettif|formatt|process(?:ed|ing)\b|echo|upper ?cas|"
    r"placeholder|(?:english|french|json|tasks?|demo|results?|answer|output|means)\b|"
    r"hope \w+ helps|let me know|anything else|here you (?:go|are))"
)
_CHAT = word_set(
    "i here hope help please thanks thank welcome certainly course happy glad "
    "note meaning literally phrase sentence text word words tense verb noun formal informal "
    "register gender feminine masculine confidence confident model rule dictionary generated "
    "source original language successfully"
)


def is_status(text: str) -> bool:
    return fold(text).strip(" .,!") in _STATUSES


def is_code(text: str) -> bool:
    """Tell whether the text is only a status, a language, an id, a date or the like."""
    if len(text.split(maxsplit=1)) == 1 and _IDENTIFIER.search(text):
        return True
    return is_status(text) or _LANGUAGES.issuperset(words_of(text))


def is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=SENTENCE_WORDS)) >= SENTENCE_WORDS


def is_remark(text: str) -> bool:
    """Tell whether the text reads like "Here is the translation" or "Hope this helps"."""
    words = words_of(text)
    return mentions_the_job(text) or not _CHAT.isdisjoint(words) or not _STATUSES.isdisjoint(words)


def mentions_the_job(text: str) -> bool:
    return bool(_JOB.search(fold(text)))
