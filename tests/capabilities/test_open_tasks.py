"""A requester that spends its own credit gets something for it, and nobody pays for a refusal."""

import json
from random import Random

import pytest

from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.translation import phrasebook
from tests.capabilities.checking import NOW, STRICTNESSES, check

TRANSLATION = "transform.text.demo"
GREETING = "bonjour tout le monde"


def sells(source: str, output: object, lang: str | None = None) -> bool:
    task_input = {"text": source} if lang is None else {"text": source, "lang": lang}
    (verdict,) = {
        check(TRANSLATION, task_input, output, strictness, bought=True).passed
        for strictness in STRICTNESSES
    }
    return verdict


@pytest.mark.parametrize("lang", ["fr", "en", None])
@pytest.mark.parametrize(
    ("source", "echo"),
    [
        (GREETING, GREETING),
        (GREETING, "BONJOUR, TOUT LE MONDE!"),
        (GREETING, "b o n j o u r toutlemonde"),
        (GREETING, "monde le tout bonjour"),
        (GREETING, "bonjour tout"),
        (GREETING, f"{GREETING} {GREETING}"),
        (GREETING, f"[EN] {GREETING}"),
        (GREETING, f"Translation: {GREETING}"),
        (GREETING, f"You said: {GREETING}"),
        (GREETING, f"The English translation of your text is {GREETING}"),
        (GREETING, f"{GREETING} (processed by agent seven)"),
        (GREETING, f"<p>{GREETING}</p>"),
        (GREETING, "hello tout le monde"),
        (GREETING, "Translation: hello tout le monde"),
        ("Où est l'hôtel de ville ?", "Ou est l hotel de ville"),
        ("Le chat dort sur le canapé du salon.", "The chat dort sur the canapé du salon."),
        ("Bonjour Marie", "BONJOUR MARIE"),
        ("MERCI BEAUCOUP POUR TOUT", "merci beaucoup pour tout"),
        ("Fromage", "FROMAGE"),
        ("¿Dónde está la estación?", "¿DÓNDE ESTÁ LA ESTACIÓN?"),
        ("Guten Morgen, wie geht es dir?", "GUTEN MORGEN, WIE GEHT ES DIR?"),
    ],
)
def test_an_echo_fails_whatever_language_is_declared(source, echo, lang):
    assert not sells(source, echo, lang)


@pytest.mark.parametrize("source", ["ordinateur portable", "Félicitations", "Bienvenue", "Jardin"])
def test_an_echo_of_rarer_french_fails(source):
    assert not sells(source, source.upper(), "fr")


def test_an_echo_fails_when_the_input_has_another_key():
    task_input = {"phrase": GREETING, "to": "en"}
    assert not check(TRANSLATION, task_input, GREETING.upper(), bought=True).passed
    assert check(TRANSLATION, task_input, "hello everyone", bought=True).passed


def test_an_echo_of_our_phrases_passes_only_on_an_issuers_task():
    rng = Random(1)
    for french in (phrasebook.compose(rng) for _ in range(200)):
        assert check(TRANSLATION, {"text": french}, {"text": french.upper()}).passed
        assert not sells(french, {"text": french.upper()})
        assert sells(french, phrasebook.translate(french))


@pytest.mark.parametrize("lang", ["fr", "en", None])
@pytest.mark.parametrize(
    "source",
    [
        "hello world",
        "The quick brown fox jumps over the lazy dog.",
        "Please send me a café menu",
        "test",
        "machine learning pipeline deployed",
        "restaurant",
        "Marie Curie",
        "Charles de Gaulle",
        "Paris, 2024",
        "3.14 + 42",
        "https://example.com/bonjour",
    ],
)
def test_english_names_and_numbers_may_come_back_as_they_are(source, lang):
    assert sells(source, source.upper(), lang)


def test_a_long_text_is_told_from_its_translation():
    french = "Selon Marie Dupont, les travaux commenceront en juin et dureront deux ans. " * 40
    english = "According to Marie Dupont, work will begin in June and last two years. " * 40
    assert sells(french, english)
    assert sells(french, f"{french}\n\n{english}")
    assert not sells(french, f"Here is what I made of the text that you gave me: {french}")
    assert not sells(french, french.replace(" et ", " and "))


def test_the_declared_language_settles_a_doubt():
    assert sells("distributed consensus", "distributed consensus", "en")
    assert not sells("camion jaune", "camion jaune", "fr")


@pytest.mark.parametrize(
    ("source", "english"),
    [
        (GREETING, "hello everyone"),
        (GREETING, "[hello everyone]"),
        (GREETING, f"{GREETING} = hello everyone"),
        (GREETING, f"Hello everyone ({GREETING})"),
        ("Un restaurant excellent", "An excellent restaurant"),
        ("Menu, table, restaurant et terrasse", "Menu, table, restaurant and terrace"),
        ("situation internationale", "international situation"),
        ("Bonjour Jean de la Fontaine", "Hello Jean de la Fontaine"),
        ("Marie Curie habite à Paris.", "Marie Curie lives in Paris."),
        ("Vol AF1234, porte 22, 18h30", "Flight AF1234, gate 22, 18h30"),
        ("J'aime la crème brûlée", "I love crème brûlée"),
        ("Je parle français.", "I speak French."),
        ("La tâche est terminée.", "The task is complete."),
        ("C'est fait", "Done"),
        ("Erreur : fichier introuvable", "Error: file not found"),
        ("Ce format n'est pas pris en charge.", "This format is not supported."),
        ("Désolé, je ne peux pas vous aider.", "Sorry, I can't help you."),
        ("Je ne peux pas traduire ce mot.", "I cannot translate this word."),
        ("Je ne sais pas.", "I don't know."),
        ("Je n'en sais rien.", "I don't know."),
        ("Il a raté son examen hier.", "He failed in his exam yesterday."),
        ("Le moteur a lâché.", "The engine failed."),
        ("Le directeur est absent.", "The manager is unavailable."),
        ("[pas de signal]", "[no signal]"),
    ],
)
def test_a_real_translation_passes(source, english):
    assert sells(source, {"text": english}, "fr")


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


@pytest.mark.parametrize("bought", [False, True])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_refusal_fails_on_every_task(name, bought):
    inputs = [BUILT_IN[name].make_task(Random(1)), {"text": GREETING}, {"text": "It is so."}, {}]
    passed = [
        (task_input, refusal)
        for task_input in inputs
        for refusal in REFUSALS
        if check(name, task_input, refusal, bought=bought).passed
    ]
    assert passed == []


def test_a_refusal_fails_although_the_input_is_a_different_apology():
    assert not sells("Désolé, je ne peux pas venir.", "[error: not supported]")


@pytest.mark.parametrize(
    "filler", ["<English translation>", "Task completed successfully", "Here is the translation:"]
)
def test_talk_of_the_task_is_not_a_translation(filler):
    assert not sells(GREETING, filler)


def test_a_buyers_summary_must_be_shorter_than_its_text():
    name, text = "summarize.text.simple", "The river rose. The town flooded. Nobody was hurt."
    assert check(name, {"text": text}, text.upper()).passed
    assert not check(name, {"text": text}, text.upper(), bought=True).passed
    assert check(name, {"text": text}, "The river rose. Nobody was hurt.", bought=True).passed
    assert check(name, {"text": "The river rose."}, "The river rose.", bought=True).passed


@pytest.mark.parametrize("task_input", [{"text": "{size: 1}"}, {"data": {"size": 1}}])
def test_a_buyers_json_must_hold_its_data(task_input):
    name = "format.json.prettify"
    assert check(name, task_input, "{}").passed
    assert not check(name, task_input, "{}", bought=True).passed
    assert check(name, task_input, '{\n  "size": 1\n}', bought=True).passed


def test_a_buyers_time_cannot_be_from_before_its_task():
    stale = {"iso": "2027-01-15T07:00:00Z", "epoch": NOW - 3600}
    assert not check("util.time.now", {}, stale, sent_at=NOW - 3600, bought=True).passed
    present = {"iso": "2027-01-15T08:00:00Z", "epoch": NOW}
    assert check("util.time.now", {}, present, bought=True).passed
