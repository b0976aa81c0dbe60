"""Judge the translation of a text that is not in the phrasebook, with the language model.

A translation passes if it is English and each part matches its part of the source. It fails if it
is an echo, another language or another subject. Whatever lies between is left to the buyer.
The thresholds are set on the tuning half of the data that `tests.bench.translations` reads.
"""

from collections.abc import Mapping, Sequence

from seeds.capabilities import findings
from seeds.capabilities.alignment import Passage, align, parts_of
from seeds.capabilities.interface import Assessment
from seeds.capabilities.model import Model, Similarity, require
from seeds.capabilities.reading import prose
from seeds.capabilities.reading.answer import Expectation
from seeds.capabilities.reading.labels import key_words
from seeds.capabilities.translation import guards
from seeds.capabilities.words import letters_of, words_of

FAIL_BELOW = 0.4
PASS_FROM = 0.6
MIN_COVERAGE = 0.56
MIN_LENGTH_RATIO = 0.5
MAX_LENGTH_RATIO = 1.7
LENGTH_ALLOWANCE = 10
OTHER_LANGUAGE_ODDS = 0.05
SAME_LANGUAGE_ODDS = 0.25
# Neither the language identifier nor the model can be trusted to reject fewer words than this.
MIN_WORDS_TO_REJECT = 3
MAX_COPIED_SHARE = 0.5

_ECHO = "The text is the input again. Send its translation into English."
_NOT_ENGLISH = "The text is not English. Send the translation in English."
_UNRELATED = "The text does not say what the input says. Send its translation into English."
_NOTHING_TO_TRANSLATE = "The text is the input again, which may need no translating."


def assess(
    source: str, guesses: Sequence[str], expected: Expectation, model: Model | None
) -> Assessment:
    """Judge each guess. The result is sure only if all of them pass, or all of them fail."""
    first, *others = (_assess_guess(source, guess, expected, require(model)) for guess in guesses)
    if all((other.passed, other.sure) == (first.passed, first.sure) for other in others):
        return first
    return Assessment.unsure("The output holds several answers, and they are not all alike.")


def plain_echo(task_input: object, source: str, answer: str) -> Assessment | None:
    """Fail the echo of a sentence that its buyer says is French, which takes no model."""
    declared = task_input.get("lang") if isinstance(task_input, Mapping) else None
    is_prose = sum(word.isalpha() and word.islower() for word in source.split()) > 1
    if _names(declared, "fr") and is_prose and letters_of(answer) == letters_of(source):
        return findings.failed(_ECHO)
    return None


def asks_for_another_language(task_input: object) -> bool:
    """Tell whether the input names a target other than English, as `"target_lang": "de"` does."""
    return isinstance(task_input, Mapping) and any(
        isinstance(value, str)
        and not {"to", "target", "tgt", "dst"}.isdisjoint(key_words(str(key)))
        and not (_names(value, "en") or _names(value, "anglais"))
        for key, value in task_input.items()
    )


def _names(value: object, language: str) -> bool:
    return isinstance(value, str) and value.strip().lower().startswith(language)


def _assess_guess(source: str, guess: str, expected: Expectation, model: Model) -> Assessment:
    """Judge the guess as it stands, and if that does not pass, without the remarks around it."""
    # A quoted source matches itself, so it must not count towards the translation beside it.
    text = guess.replace(source, "\n") if len(words_of(source)) > 1 else guess
    as_sent = _assess_text(source, text, model)
    if as_sent.passed:
        return as_sent
    bare = " ".join(prose.attempts(text, expected))
    if not bare or letters_of(bare) == letters_of(text):
        return as_sent
    return max(as_sent, _assess_text(source, bare, model), key=_merit)


def _merit(assessment: Assessment) -> tuple[bool, bool]:
    return assessment.passed, not assessment.sure


def _assess_text(source: str, text: str, model: Model) -> Assessment:
    given, sent = words_of(source), words_of(text)
    if set(given).issuperset(sent):
        if _is_surely_not(source, "en", model):
            return findings.failed(_ECHO)
        return Assessment.unsure(_NOTHING_TO_TRANSLATE)
    if _is_surely_not(text, "en", model) and not _is_english(source, text, model):
        return findings.failed(_NOT_ENGLISH)

    pairs = align(parts_of(source), parts_of(text), model)
    scores = [model.compare(*pair) for pair in pairs]
    sizes = [len(" ".join(french)) for french, _ in pairs]
    overall = sum(s.overall * size for s, size in zip(scores, sizes, strict=True)) / sum(sizes)
    if overall < FAIL_BELOW and max(len(given), len(sent)) >= MIN_WORDS_TO_REJECT:
        return findings.failed(_UNRELATED)
    if not _may_be(source, "fr", model):
        return Assessment.unsure("The input may not be French, which is all that we can check.")
    for (french, english), score in zip(pairs, scores, strict=True):
        if doubt := _doubt(french, english, score, model):
            return Assessment.unsure(doubt)
    reason = "A language model finds that the translation says what the input says."
    return Assessment(passed=True, score=round(min(overall, 1.0), 2), reasons=(reason,))


def _doubt(french: Passage, english: Passage, score: Similarity, model: Model) -> str | None:
    """Return why a part of the translation may be wrong, or None if it matches its source."""
    given, sent = " ".join(french), " ".join(english)
    if not all(_is_english(given, part, model) for part in english):
        return "Some of the text may not be English."
    if len(sent) < MIN_LENGTH_RATIO * len(given):
        return "The translation may leave something out."
    if len(sent) > MAX_LENGTH_RATIO * len(given) + LENGTH_ALLOWANCE:
        return "The translation may add something."
    if score.overall < PASS_FROM or score.coverage < MIN_COVERAGE:
        return "The translation may not say all that the input says, or may say more."
    if guards.changes_negation(given, sent):
        return "The translation may add or drop a negation."
    if guards.changes_figures(given, sent):
        return "The translation's figures may differ from the input's."
    return None


def _is_english(given: str, sent: str, model: Model) -> bool:
    """Tell whether the text is English, perhaps but for a name or a dish that it carries over."""
    if _copies(given, sent):
        return False
    known = set(words_of(given))
    own = " ".join(word for word in sent.split() if not known.issuperset(words_of(word)))
    return _may_be(sent, "en", model) or (bool(own) and model.language_odds(own, "en") == 1)


def _copies(given: str, sent: str) -> bool:
    """Tell whether most of the translation's words, names aside, are the source's own."""
    words = words_of(" ".join(word for word in sent.split() if not word.istitle()))
    known = set(words_of(given))
    copied = sum(word in known and word.isalpha() for word in words)
    return copied >= MIN_WORDS_TO_REJECT and copied > MAX_COPIED_SHARE * len(words)


def _may_be(text: str, language: str, model: Model) -> bool:
    return model.language_odds(text, language) >= SAME_LANGUAGE_ODDS


def _is_surely_not(text: str, language: str, model: Model) -> bool:
    """Tell whether the text is in another language. Names belong to none, so they do not count."""
    words = text.split()
    ordinary = words_of(" ".join(word for word in words if not word.istitle() or word is words[0]))
    is_long_enough = sum(not word.isdigit() for word in ordinary) >= MIN_WORDS_TO_REJECT
    return is_long_enough and model.language_odds(text, language) < OTHER_LANGUAGE_ODDS
