"""Recognise a refusal or an error that stands where an answer should."""

import re

from seeds.capabilities.reading.leaves import Label, Leaf, key_words, label_of
from seeds.capabilities.words import fold, word_set

# A refusal comes straight to the point. Further in, such words are part of the answer.
OPENING_CHARS = 160

_ERROR_KEYS = word_set("error errors err exception refusal")
_STATUS_KEYS = word_set("status state result outcome ok success")
_FAILED = word_set("error failed failure fail unsupported rejected refused declined timeout")
_NO_ERROR = ("", "none", "null", "no", "false", "ok")

_CANNOT = (
    r"(?:cannot|can ?not|can'?t|could ?n[o']t|unable to|not able to|failed to|won'?t|will not|"
    r"do ?n[o']t (?:know how|have \w+ \w+) to|(?:can )?only)"
)
# These are the things that a program blames, which sets its errors apart from "the engine failed".
_MACHINERY = (
    r"(?:(?:an?|the|is|has|internal|server|service|api|http|llm|model|network|connection|upstream|"
    r"translation|language|task|job|request|processing|parse|json|syntax|rate|unknown|fatal|"
    r"unexpected|temporarily|currently|gateway|\d+) ){0,4}"
)
# A program reports an error.
_ERRORS = (
    rf"^\W*+{_MACHINERY}(?:\w*error|erreur|err|\w*exception|failed|failure|traceback)"
    r"(?: ?[^\w\s']| \d| ?$| (?:occurred|while|during|translating|processing|in )\b)",
    r"\berror (?:has )?(?:occurred|happened)|\bsomething went wrong|^\W*+failed to\b",
    rf"^\W*+{_MACHINERY}(?:n/a|null|undefined|todo|unavailable|not available|not found|"
    r"timed out|time-?out|too many requests|unauthori[sz]ed|forbidden|overloaded|"
    r"bad (?:request|gateway)|invalid (?:input|json|request|api key))\W*+(?:$|please|try|nginx)",
    r"\b(?:rate.limit|quota|api key|bad gateway)|^<(?:!doctype|html)",
    r"\b(?:not (?:yet |currently )?(?:supported|implemented)|unsupported|unimplemented)\b",
    r"\bi do ?n[o']t support|\bonly supports?\b",
    r"\b(?:capability|feature) (?:is )?(?:not |un)available",
)
_DECLINES = (
    # An agent says that it cannot translate.
    rf"\b{_CANNOT} (?:\w+ ){{0,3}}translat|\b(?:no|without) (?:\w+ )?translation",
    r"\b(?:un|not )translat",
    r"\btranslation (?:\w+ )?(?:unavailable|not|failed|pending|impossible)\b",
    r"\b(?:unknown|unrecogni[sz]ed) (?:phrase|word|text|input|language)",
    r"\b(?:not in|outside) (?:\w+ ){0,2}(?:dictionary|vocabulary|phrasebook)",
    r"\bimpossible de traduire|\bne (?:peux|sais) pas traduire",
    # An agent declines or apologises.
    rf"^\W*+(?:i(?:'m| am)? )?{_CANNOT} (?:help|assist|do (?:that|this|it)|comply|process|handle|"
    r"complete|fulfil|provide|answer|parse|format|know)",
    r"^\W*+(?:as an ai|i (?:must |have to )?(?:decline|refuse))\b",
    r"^\W*+i do ?n[o']t (?:know|understand|speak)(?: \w+){0,2}\W*+$",
    r"^\W*+no (?:answer|result|output)(?: available)?\W*+$",
    r"^\W*+(?:i(?:'m| am) |my )?(?:(?:so|very) )?(?:sorry|afraid|apolog\w+|i apolog\w+|desole|"
    r"unfortunately)\b.{0,60}(?:\b(?:not|no|cannot|unable|only|beyond)\b|n't)",
    # A program speaks in its own voice, in square brackets.
    r"^\[[^\]]*?(?:\b(?:sorry|apolog\w+|no|not|cannot|unable|only|unknown|error|failed)\b|n't)",
    r"^\[(?=[^\]]*+\]?$).*\b(?:translat|phrase|dictionary|vocabulary|demo|stub)",
)
_ERROR, _DECLINE = re.compile("|".join(_ERRORS)), re.compile("|".join(_DECLINES))


def is_refusal(text: str) -> bool:
    """Tell whether the text is worded like a refusal or an error.

    A right answer to a stranger's text may be worded so too, so the caller must weigh the source.
    """
    return declines(text) or bool(_ERROR.search(fold(text[:OPENING_CHARS])))


def declines(text: str) -> bool:
    """Tell whether the text is worded like an agent's own apology for not doing the work."""
    return bool(_DECLINE.search(fold(text[:OPENING_CHARS])))


def flags_failure(found: list[Leaf]) -> bool:
    """Tell whether a field such as `"status": "error"` or `"ok": false` reports a failure."""
    return any(_is_failure_flag(value, head) for value, head in _own_fields(found))


def error_message(found: list[Leaf]) -> str | None:
    """Return the first text under `error` or a key like it."""
    messages = (
        value
        for value, keys in found
        if keys
        and isinstance(value, str)
        and value.lower() not in _NO_ERROR
        and not _ERROR_KEYS.isdisjoint(key_words(keys[0]))
    )
    return next(messages, None)


def _own_fields(found: list[Leaf]) -> list[tuple[object, str]]:
    """Pair each flag with its key's last word, leaving out flags that describe something else."""
    return [
        (value, words[-1])
        for value, keys in found
        if keys
        and (value is True or value is False or (isinstance(value, str) and value.isalpha()))
        and (words := key_words(keys[-1]))
        and words[:-1] in ([], ["is"], ["has"])
        and label_of(keys[:-1]) is not Label.ASIDE
    ]


def _is_failure_flag(value: object, head: str) -> bool:
    if head in _ERROR_KEYS:
        return value is True
    if head in ("ok", "success") and value is False:
        return True
    return head in _STATUS_KEYS and str(value).lower() in _FAILED
