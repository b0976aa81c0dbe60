"""All but a bootstrap has three outcomes. These are the ones that take no model."""

import json
from random import Random

import pytest

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.translation import guards, phrasebook
from tests.capabilities.checking import NOW, STRICTNESSES, check, outcome

TRANSLATION = "transform.text.demo"
GREETING = "bonjour les amis"
LETTER = "Ma sœur n'enverra pas la lettre la semaine prochaine."

REFUSALS = [
    "[error: not supported]",
    "[sorry, I only know a few short phrases]",
    f"[no translation for: {GREETING}]",
    f"[untranslated] {GREETING}",
    "[demo translator: phrase too hard, apologies]",
    "Error: upstream timed out",
    "ERROR 500",
    "ValueError: bad input",
    "Traceback (most recent call last):",
    "I'm sorry, but I can't help with that.",
    "I cannot translate this text.",
    "Unable to process the request.",
    "As an AI model, I have no way to do so.",
    "I don't have the ability to translate French.",
    "Failed to connect to the model",
    "Sorry, that is beyond me.",
    {"refusal": "That is against my policy"},
    "Translation unavailable",
    "Unsupported language",
    "Rate limit reached for this model. Please try again in 20s.",
    "<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>",
    "504 Gateway Time-out",
    "You exceeded your current quota.",
    "Rate limit exceeded. Please try again.",
    "Désolé, je ne peux pas traduire cela.",
    {"error": "the dictionary lacks this phrase"},
    {"error": {"code": 500, "message": "the dictionary lacks this phrase"}},
    {"error": "not supported", "text": GREETING},
    {"status": "error", "message": "the dictionary lacks this phrase"},
    {"ok": False, "text": "the dictionary lacks this phrase"},
    {"isError": True, "content": [{"type": "text", "text": "the dictionary lacks this phrase"}]},
    json.dumps({"error": "the dictionary lacks this phrase"}, indent=2),
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_refusal_fails_a_bootstrap_and_passes_nothing_else(name):
    inputs = [BUILT_IN[name].make_task(Random(1)), {"text": GREETING}, {"text": "It is so."}, {}]
    for task_input in inputs:
        for refusal in REFUSALS:
            assert outcome(check(name, task_input, refusal)) == "fail", refusal
            assert not check(name, task_input, refusal, bought=True).passed, refusal


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize("kind", ["bought", "strict"])
def test_the_grammar_judges_our_phrases_under_either_strictness(kind, strictness):
    rng = Random(1)
    for french in (phrasebook.compose(rng) for _ in range(50)):
        answers = (phrasebook.translate(french), french.upper(), "The cat sleeps on the mat.")
        found = [check(TRANSLATION, french, a, strictness, **{kind: True}) for a in answers]
        assert list(map(outcome, found)) == ["pass", "fail", "fail"]


@pytest.mark.parametrize(
    ("task_input", "output", "expected"),
    [
        ({"text": GREETING}, "hello friends", "model"),
        ({"phrase": GREETING, "to": "en"}, "hello friends", "model"),
        ({"text": GREETING, "lang": "fr"}, "BONJOUR, LES AMIS !", "fail"),
        ({"text": GREETING}, {"ok": False, "text": "hello friends"}, "fail"),
        ({"text": GREETING}, "", "fail"),
        ({"text": GREETING, "target_lang": "de"}, "hallo Freunde", "unsure"),
        ({"text": "3.14 + 42"}, "3.14 + 42", "unsure"),
        ({}, "anything at all", "unsure"),
        ({"text": "mot " * 3000}, "word " * 3000, "unsure"),
        ({"text": "Bonjour le monde !"}, "Hello, world!", "pass"),
        ({"text": "bonjour tout le monde"}, "Hi everybody", "pass"),
        ({"text": "bonjour tout le monde"}, "hello tout le monde", "fail"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_model_is_asked_only_when_nothing_else_can_tell(task_input, output, expected):
    assert outcome(check(TRANSLATION, task_input, output, bought=True)) == expected


@pytest.mark.parametrize(
    ("french", "english"),
    [
        ("Nous n'appuyons pas cette réforme.", "We do not support this reform."),
        ("Nous ne fournirons pas de serviettes.", "We will not provide towels."),
    ],
)
def test_a_negative_sentence_is_no_refusal(french, english):
    assert outcome(check(TRANSLATION, french, english)) == "pass"
    assert outcome(check(TRANSLATION, french, english, bought=True)) == "model"


@pytest.mark.parametrize(
    "apostrophe", ["&#39;", "&#x27;", "&apos;", "&rsquo;", "&amp;#39;", "\\'", "\\u0027", "'\u200b"]
)
def test_an_escaped_apostrophe_is_an_apostrophe(apostrophe):
    answer = f"&quot;My sister won{apostrophe}t send the&nbsp;letter next week.&quot;"
    assert check(TRANSLATION, LETTER, answer, "known-answer").known_correct
    assert not check(TRANSLATION, LETTER, answer.replace("sister", "son"), "known-answer").passed


@pytest.mark.parametrize(
    ("french", "english", "changed"),
    [
        ("Il vient.", "He is not coming.", True),
        ("Il ne vient pas.", "He is coming.", True),
        ("Il ne sait pas si elle vient.", "He doesn't know if she isn't coming.", True),
        ("Il ne viendra plus jamais.", "He will never come again.", False),
        ("Personne n'est venu.", "Nobody came.", False),
        ("Il n'a que deux ans.", "He is only two.", False),
        ("Elle a fait un pas.", "She took a step.", False),
        ("Ce n'est pas possible.", "That is impossible.", False),
    ],
)
def test_a_changed_negation_is_seen(french, english, changed):
    assert guards.changes_negation(french, english) is changed


@pytest.mark.parametrize(
    ("french", "english", "changed"),
    [
        ("4 300,50 euros", "4,300.50 euros", False),
        ("quatre-vingt-douze ans", "ninety-two years", False),
        ("trois mille mètres", "3,000 metres", False),
        ("à 15 h", "at 3 p.m.", False),
        ("300 km", "300 km (190 miles)", False),
        ("dix pour cent", "10%", False),
        ("12 000 places", "85,000 seats", True),
        ("un chat", "two cats", True),
        ("deux millions", "two billion", True),
        ("né en 1984", "born long ago", True),
    ],
)
def test_a_changed_figure_is_seen(french, english, changed):
    assert guards.changes_figures(french, english) is changed


@pytest.mark.parametrize("task_input", [{"text": "{size: 1}"}, {"data": {"size": 1}}])
def test_repaired_json_is_left_to_the_buyer_if_it_holds_the_data(task_input):
    name = "format.json.prettify"
    assert check(name, task_input, "{}").passed
    assert outcome(check(name, task_input, "{}", bought=True)) == "fail"
    assert outcome(check(name, task_input, '{\n  "size": 1\n}', bought=True)) == "unsure"


def test_a_time_cannot_be_from_before_its_task():
    stale = {"iso": "2027-01-15T07:00:00Z", "epoch": NOW - 3600}
    assert outcome(check("util.time.now", {}, stale, sent_at=NOW - 3600, strict=True)) == "fail"
    present = {"iso": "2027-01-15T08:00:00Z", "epoch": NOW}
    assert check("util.time.now", {}, present, bought=True).passed


def test_an_assessment_cannot_pass_while_unsure():
    with pytest.raises(ValueError, match="cannot pass"):
        Assessment(True, 1.0, (), sure=False)
