"""Keep-alive tasks can be done with a dictionary of twenty phrases."""

from random import Random

import pytest

from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN, everyday_task
from seeds.capabilities.translation.phrasebook import EVERYDAY_PHRASES
from tests.capabilities.checking import NOW, STRICTNESSES, check

CAPABILITY = "transform.text.demo"
DICTIONARY = {
    "bonjour": "hello",
    "bonsoir": "good evening",
    "salut": "hi",
    "au revoir": "goodbye",
    "merci": "thank you",
    "merci beaucoup": "thank you very much",
    "de rien": "you're welcome",
    "bonne nuit": "good night",
    "bonne chance": "good luck",
    "mon ami": "my friend",
    "oui": "yes",
    "non": "no",
    "il pleut": "it is raining",
    "il neige": "it is snowing",
    "il fait beau": "it is sunny",
    "je vais bien": "i am fine",
    "je ne comprends pas": "i don't understand",
    "comment allez-vous": "how are you",
    "excusez-moi": "excuse me",
    "d'accord": "okay",
}


def test_every_phrase_is_issued_in_plain_ascii():
    rng = Random(1)
    issued = {everyday_task(CAPABILITY, rng)["text"] for _ in range(1000)}
    assert issued == set(EVERYDAY_PHRASES)
    assert all(phrase.isascii() for phrase in EVERYDAY_PHRASES)


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize("french", EVERYDAY_PHRASES)
def test_a_small_dictionary_and_the_right_answer_both_pass(french, strictness):
    task_input = {"text": french, "lang": "fr"}
    text = " ".join(DICTIONARY[part] for part in french.split(", "))
    for output in (
        {"text": text, "src_lang": "fr", "dst_lang": "en", "model": "rule-based"},
        text.replace("'", ""),
        right_answer(CAPABILITY, task_input, NOW),
    ):
        assert check(CAPABILITY, task_input, output, strictness).known_correct


@pytest.mark.parametrize(
    ("french", "english", "passed"),
    [
        ("Bonjour !", "Good morning!", True),
        ("bonjour", "Hello / Good morning", True),
        ("d'accord", {"status": "ok", "text": "OK"}, True),
        ("excusez-moi", "I'm sorry.", True),
        ("il fait beau", "The weather's lovely.", True),
        ("merci, au revoir", "Thanks, and goodbye!", True),
        ("bonjour, comment allez-vous", "Translation: Hello! How are you?", True),
        ("bonjour", "BONJOUR", False),
        ("bonjour", "good night", False),
        ("bonjour", "hello, my friend", False),
        ("bonjour, mon ami", "hello", False),
        ("oui", "yes no", False),
        ("oui", {"a": "yes", "b": "no"}, False),
        ("non, merci", "yes, thank you", False),
        ("il pleut", "it is snowing", False),
        ("il pleut", "it isn't raining", False),
        ("je ne comprends pas", "I understand", False),
    ],
)
def test_the_meaning_decides_under_known_answer(french, english, passed):
    assert check(CAPABILITY, {"text": french}, english, "known-answer").passed is passed


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {CAPABILITY}))
def test_the_other_capabilities_issue_their_usual_tasks(name):
    assert everyday_task(name, Random(1)) == BUILT_IN[name].make_task(Random(1))
