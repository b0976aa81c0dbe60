"""Filter a translation with the language model, when the French is none of our known phrases.

The model is no judge: it passes most translations that have one wrong word. So a pass says only
that nothing wrong was found. A copy of the French, a refusal, another language or another subject
fails, and whatever lies between is left to whoever pays for the task. The thresholds are set on the
tuning half of the data that `tests.bench.translations` reads.
"""

import re

from seeds.capabilities import Assessment, findings
from seeds.capabilities.model import Model, Passage, Similarity, align, parts_of, require
from seeds.capabilities.reading.leaves import Leaf, key_words, leaves
from seeds.capabilities.reading.remarks import declines, is_refusal, may_hold_remark
from seeds.capabilities.translation import guards
from seeds.capabilities.words import fold, letters_of, unescape, unwrap, words_of

FAIL_BELOW = 0.4
SHORT_FAIL_BELOW = 0.2
PASS_FROM = 0.6
MIN_COVERAGE = 0.56
MIN_LENGTH_RATIO = 0.5
MAX_LENGTH_RATIO = 1.7
LENGTH_ALLOWANCE = 10
OTHER_LANGUAGE_ODDS = 0.05
SAME_LANGUAGE_ODDS = 0.25
# Neither the language identifier nor the model can be trusted to reject fewer words than this.
MIN_WORDS_TO_REJECT = 5
SHORT_TEXT_WORDS = 10

_FRENCH = "(?:fr|fra|fre|french|francais)(?: fr| ca| be| ch)?"
_ENGLISH = "(?:en|eng|english|anglais)(?: us| gb| uk)?"
_DIRECTION = re.compile(
    rf"(?:translate )?(?:from )?(?P<source>{_FRENCH})? ?(?:(?:to |into )?(?P<target>{_ENGLISH}))?"
)
# This finds a word that only French uses, and the ordinary word that follows.
_FRENCH_PHRASE = re.compile(
    r"\b(?:(?i:le|la|les|une?|des?|du|aux?|et|est|dans|avec|je|il|elle|nous|vous|ne|pas|que|qui|"
    r"ce|cette|mon|mes|votre|vos)\s|(?i:[cdjln]|qu)['’])(?=([a-zà-ÿœ]{2,}))"
)
_ENGLISH_WORD = re.compile(r"\b(?:the|and|of|to|is|are|with|for|in|we|you|it|my|our|your)\b", re.I)
# A right translation of a text with one of these words may read like a refusal.
_SOURCE_DECLINES = re.compile(
    r"tradu|desol|navr|excus|pardon|regret|helas|malheur|crain|peur|inconnu|declin|seul|\bia\b|\["
    r"|echec|echou|erreur|incapa|unique|\brat[ei]"
)

_ECHO = "The text is the input again. Send its translation into English."
_NOT_ENGLISH = "The text is not English. Send the translation in English."
_UNRELATED = "The text does not say what the input says. Send its translation into English."


def asks_for_more(task_input: object, source: str) -> bool:
    """Tell whether a task's input holds more than the text to translate and the two languages.

    An example is a field such as `"tone": "formal"`. Such a field may be a second text or an
    instruction, and no check of ours reads either.
    """
    fields = (leaf for leaf in leaves(task_input, lambda _: True) if leaf.value not in (None, ""))
    return not all(_is_source_or_language(leaf, source) for leaf in fields)


def assess(source: str, text: str, model: Model | None) -> Assessment:
    """Judge `text` as a translation of `source`, and ask the model only if simpler tests cannot.

    Raise `ModelNeeded` if the model must be asked and `model` is None.
    """
    source, text = unwrap(source), unwrap(text)
    if letters_of(text) == letters_of(source):
        return _assess_echo(source, model)
    may_decline = guards.is_negative(source) or _SOURCE_DECLINES.search(fold(source))
    if declines(text) and _is_plainly_french(source) and not may_decline:
        return findings.refused()
    return _assess_with_model(source, text, require(model))


def _is_source_or_language(leaf: Leaf, source: str) -> bool:
    if not isinstance(leaf.value, str) or unescape(leaf.value.strip()) == source:
        return isinstance(leaf.value, str)
    named = _DIRECTION.fullmatch(" ".join(words_of(leaf.value)))
    key = {word for each in leaf.keys for word in key_words(each)}
    if key & {"to", "into", "target", "tgt", "dst", "dest", "output"}:
        return bool(named and named["target"])
    if key & {"from", "source", "src"}:
        return bool(named and named["source"])
    return bool(named and (named["target"] or (named["source"] and "translate" not in named[0])))


def _assess_echo(source: str, model: Model | None) -> Assessment:
    """Judge an answer that only repeats `source`, which fails if the source is French.

    Otherwise the finding is unsure, as a name, a borrowed word or English may need no translating.
    Raise `ModelNeeded` if only the model can tell the language and `model` is None.
    """
    if _is_plainly_french(source):
        return findings.failed(_ECHO)
    # A name may hold a short word in lower case, as "Charles de Gaulle" does.
    if any(len(w) > 3 and fold(w) not in guards.LOANWORDS for w in guards.plain_words(source)):
        odds = require(model).language_odds
        if odds(source, "fr") >= SAME_LANGUAGE_ODDS and odds(source, "en") < OTHER_LANGUAGE_ODDS:
            return findings.filtered(_ECHO)
    return Assessment.unsure("The text is the input again, which may need no translating.")


def _assess_with_model(source: str, text: str, model: Model) -> Assessment:
    pairs = align(parts_of(source), parts_of(text), model)
    scores = [model.compare(*pair) for pair in pairs]
    sizes = [len(" ".join(french)) for french, _ in pairs]
    overall = sum(s.overall * size for s, size in zip(scores, sizes, strict=True)) / sum(sizes)
    # "Not found" is a right answer to "Page introuvable", though the model finds the two unalike.
    is_error = overall < SHORT_FAIL_BELOW and is_refusal(text) and not guards.is_negative(source)
    if is_error or (overall < FAIL_BELOW and declines(text)):
        return findings.filtered(*findings.refused().reasons)
    if not _is_plainly_french(source) and model.language_odds(source, "fr") < SAME_LANGUAGE_ODDS:
        return Assessment.unsure("The input may not be French, which is all that we can check.")
    if _is_another_language(source, text, model):
        return findings.filtered(_NOT_ENGLISH)
    length = max(len(source.split()), len(text.split()))
    floor = FAIL_BELOW if length >= SHORT_TEXT_WORDS else SHORT_FAIL_BELOW
    if length >= MIN_WORDS_TO_REJECT and overall < floor:
        return findings.filtered(_UNRELATED)
    if may_hold_remark(text, source):
        return Assessment.unsure("The text may hold a remark beside the translation.")
    for (french, english), score in zip(pairs, scores, strict=True):
        if doubt := _doubt(french, english, score, model):
            return Assessment.unsure(doubt)
    reason = "A language model found nothing wrong with the translation."
    return Assessment(True, round(min(overall, 1.0), 2), (reason,), by_model=True)


def _doubt(french: Passage, english: Passage, score: Similarity, model: Model) -> str | None:
    """Return why a part of the translation may be wrong, or None if nothing speaks against it."""
    given, sent = " ".join(french), " ".join(english)
    is_english = all(_is_english(given, part, model) for part in english)
    if not is_english or any(guards.leaves_french(given, part, model) for part in english):
        return "Some of the text may not be English."
    if len(sent) < MIN_LENGTH_RATIO * len(given):
        return "The translation may leave something out."
    if len(sent) > MAX_LENGTH_RATIO * len(given) + LENGTH_ALLOWANCE:
        return "The translation may add something."
    if score.overall < PASS_FROM or score.coverage < MIN_COVERAGE:
        return "The translation may not say all that the input says, or may say more."
    if guards.changes_negation(given, sent):
        return "The translation may add or drop a negation."
    if guards.changes_what_carries_over(given, sent, model):
        return (
            "A figure, unit, date, name, placeholder, tag or address may differ from the input's."
        )
    return None


def _is_plainly_french(text: str) -> bool:
    """Tell without the model whether `text` is French prose, unlike the name "Tour de France"."""
    is_phrase = any(fold(word) not in guards.LOANWORDS for word in _FRENCH_PHRASE.findall(text))
    return is_phrase and not _ENGLISH_WORD.search(text)


def _is_english(given: str, sent: str, model: Model) -> bool:
    """Tell whether the translation, `sent`, is in English.

    A name or a dish that it keeps from the French source, `given`, does not count against it.
    """
    own = " ".join(_own_words(given, sent))
    may_be = model.language_odds(sent, "en") >= SAME_LANGUAGE_ODDS
    return may_be or (bool(own) and model.language_odds(own, "en") == 1)


def _is_another_language(given: str, sent: str, model: Model) -> bool:
    """Tell whether `sent` is clearly in a language other than English.

    That takes several words that are not copied from the source, `given`.
    """
    is_long_enough = len(_own_words(given, sent)) >= MIN_WORDS_TO_REJECT
    is_unlikely = model.language_odds(sent, "en") < OTHER_LANGUAGE_ODDS
    return is_long_enough and is_unlikely and not _is_english(given, sent, model)


def _own_words(given: str, sent: str) -> list[str]:
    known = set(words_of(given))
    return [word for word in sent.split() if not known.issuperset(words_of(word))]
