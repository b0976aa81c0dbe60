"""Recognise a refusal or an error that stands where an answer should."""

import re
from typing import NamedTuple

from seeds.capabilities.reading.labels import Label, key_words, label_of
from seeds.capabilities.reading.leaves import Leaf
from seeds.capabilities.words import fold, word_set

# A refusal comes straight to the point. Further in, such words are part of the answer.
OPENING_CHARS = 160

_ERROR_KEYS = word_set("error errors err exception refusal")
_STATUS_KEYS = word_set("status state result outcome ok success")
_FAILED = word_set("error failed failure fail unsupported rejected refused declined timeout")
_NO_ERROR = ("", "none", "null", "no", "false", "ok")


class _Kind(NamedTuple):
    said: re.Pattern[str]
    """How an agent says it."""
    quoted: tuple[str, ...]
    """Stems that show a task's own text to say it, in English, French or another language."""


def _kind(said: str, quoted: str) -> _Kind:
    return _Kind(re.compile(said), tuple(stem.replace("_", " ") for stem in quoted.split()))


_CANNOT = (
    r"(?:cannot|can ?not|can'?t|could ?n[o']t|unable to|not able to|failed to|won'?t|will not|"
    r"do ?n[o']t (?:know how|have \w+ \w+) to|(?:can )?only)"
)
# What a program blames, as opposed to "the engine failed".
_MACHINERY = (
    r"(?:(?:an?|the|is|has|internal|server|service|api|http|llm|model|network|connection|upstream|"
    r"translation|language|task|job|request|processing|parse|json|syntax|rate|unknown|fatal|"
    r"unexpected|temporarily|currently|\d+) ){0,4}"
)
_KINDS = (
    _kind(
        rf"^\W*+{_MACHINERY}(?:\w*error|erreur|err|\w*exception|failed|failure|traceback)"
        r"(?: ?[^\w\s']| \d| ?$| (?:occurred|while|during|translating|processing|in )\b)"
        r"|\berror (?:has )?(?:occurred|happened)|\bsomething went wrong|^\W*+failed to\b",
        "error erreur erro fehler exception echec echou fail fall wrong probleme mal_ panne rate "
        "ошибк エラー 错误",
    ),
    _kind(
        r"\b(?:not (?:yet |currently )?(?:supported|implemented)|unsupported|unimplemented)\b"
        r"|\b(?:do|does) ?n[o']t support|\bonly supports?\b"
        r"|\b(?:capability|feature) (?:is )?(?:not |un)available",
        "support en_charge compatib implement soport unterstutz reconnu gere souten disponib",
    ),
    _kind(
        rf"\b{_CANNOT} (?:\w+ ){{0,3}}(?:translat|summari|prettif)"
        r"|\b(?:no|without) (?:\w+ )?(?:translation|summary)|\b(?:un|not )translat"
        r"|\b(?:translation|summary) (?:\w+ )?(?:unavailable|not|failed|pending|impossible)\b"
        r"|\b(?:unknown|unrecogni[sz]ed) (?:phrase|word|text|input|language)"
        r"|\b(?:not in|outside) (?:\w+ ){0,2}(?:dictionary|vocabulary|phrasebook)"
        r"|\bimpossible de traduire|\bne (?:peux|sais) pas traduire",
        "transla tradu ubersetz summar resum unknown inconnu reconnu diction vocabul перев 翻",
    ),
    _kind(
        rf"^\W*+(?:(?:i|we)(?:'m|'re| am| are)? )?{_CANNOT} "
        r"(?:help|assist|do (?:that|this)|comply|process|handle|complete|fulfil|provide|answer|"
        r"parse|format|know|do it)|^\W*+(?:as an ai|i (?:must |have to )?(?:decline|refuse))\b"
        r"|^\W*+i do ?n[o']t (?:know|understand|speak)(?: \w+){0,2}\W*+$"
        r"|^\W*+no (?:answer|result|output)(?: available)?\W*+$",
        "cannot can't unable not_ n't only peux peut pouv pourr pu_ sais connais compr arrive "
        "impossible capable mesure refus declin ignore idee seul _ia pued no_se entiendo kann "
        "nicht posso aid parle repon resultat",
    ),
    _kind(
        r"^\W*+(?:i(?:'m| am) |my )?(?:(?:so|very) )?(?:sorry|afraid|apolog\w+|i apolog\w+|desole|"
        r"unfortunately)\b.{0,60}(?:\b(?:not|no|cannot|unable|only|beyond)\b|n't)",
        "sorry afraid apolog unfortunat desol pardon excus regret navre malheureu helas crains "
        "peur dommage siento perdon disculp desculp leid entschuld scus dispiace извин すみません",
    ),
    _kind(
        rf"^\W*+{_MACHINERY}(?:n/a|null|undefined|todo|unavailable|not available|not found|"
        r"timed out|timeout|too many requests|(?:limit|quota) (?:exceeded|reached)|rate limited|"
        r"unauthori[sz]ed|bad request|invalid (?:input|json|request|api key))"
        r"\W*+(?:$|please|try)",
        "n/a nul defin todo a_faire availab disponib found trouv time delai expir temps request "
        "requete demande limit quota autoris authori valid encontr gefunden verfugbar",
    ),
    # Square brackets are how a program speaks in its own voice.
    _kind(
        r"^\[[^\]]*?(?:\b(?:sorry|apolog\w+|no|not|cannot|unable|only|unknown|error|failed)\b|n't)"
        r"|^\[(?=[^\]]*+\]?$).*\b(?:translat|phrase|dictionary|vocabulary|demo|stub)",
        "[",
    ),
)


def is_refusal(answer: str, source: str | None) -> bool:
    """Whether it declines or reports an error, when the task's own text says no such thing."""
    opening = fold(answer[:OPENING_CHARS])
    kinds = [kind for kind in _KINDS if kind.said.search(opening)]
    if not kinds:
        return False
    quoted = fold(source or "")
    return not any(stem in quoted for kind in kinds for stem in kind.quoted)


def flags_failure(found: list[Leaf]) -> bool:
    """Such as `"status": "error"`, `"ok": false` or `"isError": true`."""
    return any(_is_failure_flag(value, head) for value, head in _own_fields(found))


def error_message(found: list[Leaf]) -> str | None:
    """The first text under `error`, or the like."""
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
    """Each value with its key's last word, leaving out those that describe something else."""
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
