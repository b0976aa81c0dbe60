from random import Random

import pytest

from seeds.capabilities import Assessment, Strictness
from seeds.capabilities.translation import phrasebook
from seeds.capabilities.translation.grammar import FRAMES
from tests.capabilities.checking import STRICTNESSES, check

CAPABILITY = "transform.text.demo"
SALE = "Mon frère n'a pas vendu la voiture hier soir."
SALE_IN_ENGLISH = "My brother did not sell the car last night."
APPLES = "Il y a trois pommes sur la table."


def judge(french: str, output: object, strictness: Strictness = "known-answer") -> Assessment:
    return check(CAPABILITY, {"text": french, "lang": "fr"}, output, strictness)


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize(
    ("french", "english"),
    [
        (SALE, SALE_IN_ENGLISH),
        (SALE, "MY BROTHER DID NOT SELL THE CAR LAST NIGHT"),
        (SALE, "“My brother didn’t sell the car yesterday evening!”"),
        (SALE, "Last night, my brother didnt sell the automobile."),
        (SALE, f"Translation: {SALE_IN_ENGLISH}"),
        (APPLES, "There are 3 apples on the table."),
        (APPLES, "On the table there are three apples."),
        ("Elle a acheté douze œufs.", "She's purchased a dozen eggs."),
        ("Elle réparera le vélo demain.", "She's going to fix the bike tomorrow."),
        ("Nous écrirons la lettre mardi prochain.", "We'll write the letter on Tuesday."),
        (
            "Ils n'enverront pas le colis demain matin.",
            "They won't send the parcel tomorrow morning",
        ),
        ("Ta montre n'était pas sous le lit.", "Your watch wasn't underneath the bed."),
    ],
)
def test_a_right_translation_is_known_correct(french, english, strictness):
    assessment = judge(french, english, strictness)
    assert (assessment.passed, assessment.score, assessment.known_correct) == (True, 1, True)


@pytest.mark.parametrize(
    ("french", "answer"),
    [
        pytest.param(SALE, "My sister did not sell the car last night.", id="subject"),
        pytest.param(SALE, "Your brother did not sell the car last night.", id="possessive"),
        pytest.param(SALE, "My brother sold the car last night.", id="negation lost"),
        pytest.param(APPLES, "There aren't three apples on the table.", id="negation added"),
        pytest.param(SALE, "My brother did not buy the car last night.", id="verb"),
        pytest.param(SALE, "My brother will not sell the car last night.", id="tense"),
        pytest.param(SALE, "My brother did not sell the boat last night.", id="noun"),
        pytest.param(SALE, "My brother did not sell the cars last night.", id="plural"),
        pytest.param(SALE, "My brother did not sell the car.", id="time left out"),
        pytest.param(SALE, "The car did not sell my brother last night.", id="roles swapped"),
        pytest.param(APPLES, "There are four apples on the table.", id="number"),
        pytest.param(APPLES, "There are three apples under the table.", id="preposition"),
        pytest.param(APPLES, "There are two three four apples eggs on the table.", id="salad"),
        pytest.param(SALE, f"{SALE_IN_ENGLISH} He sold the car last night.", id="two guesses"),
        pytest.param(SALE, SALE.upper(), id="echo"),
        pytest.param(SALE, "<English translation>", id="placeholder"),
        pytest.param(APPLES, "asdfasdf asdf", id="gibberish"),
    ],
)
def test_a_wrong_translation_scores_low_and_passes_only_structurally(french, answer):
    strict, structural = judge(french, answer), judge(french, answer, "structural")
    assert (strict.passed, structural.passed) == (False, True)
    assert strict.score == structural.score <= 0.5
    assert not strict.known_correct
    assert not structural.known_correct


def test_a_near_miss_scores_above_an_echo():
    near_miss = judge(SALE, "My sister did not sell the car last night.")
    assert near_miss.score > judge(SALE, SALE.upper()).score == 0


def test_reasons_give_away_neither_the_answer_nor_the_strangers_text():
    reasons = " ".join(judge(SALE, "Visit my shop for bargains").reasons).lower()
    assert reasons
    assert not any(word in reasons for word in ("brother", "sell", "night", "bargains"))


@pytest.mark.parametrize(
    "output",
    [
        {"text": SALE_IN_ENGLISH},
        {"translation": SALE_IN_ENGLISH, "text": SALE},
        {"result": SALE_IN_ENGLISH, "text": " "},
        {"content": SALE_IN_ENGLISH},
        {"result": {"text": SALE_IN_ENGLISH}},
    ],
)
def test_the_text_is_found_wherever_agents_put_it(output):
    assert judge(SALE, output).known_correct


def test_extra_keys_are_not_extra_guesses():
    assert not judge(SALE, {"text": "My brother sold the car.", "result": SALE_IN_ENGLISH}).passed


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        (None, "no text"),
        ({"text": " \n"}, "no text"),
        ({"text": 42}, "no text"),
        ("ok", "too short"),
        ("word " * 100, "too long for the input"),
        ("word " * 10_000, "too long to check"),
        ("Мой брат не продал машину", "Latin script"),
        ("1234567890 ?! 1234567890", "no words"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_answer_fails_with_advice(output, advice):
    assessment = judge(SALE, output, "structural")
    assert not assessment.passed
    assert advice in assessment.reasons[0]


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize(
    ("task_input", "answer", "passed"),
    [
        ({"text": "hello world", "lang": "en"}, "HELLO WORLD", True),
        ({"text": "Où est la gare ?", "lang": "fr"}, "Where is the station?", True),
        ({"text": "こんにちは世界", "lang": "ja"}, "Hello, world", True),
        ({"text": "2 + 2"}, "2 + 2", True),
        ([], "anything at all", True),
        ({"text": "hello world", "lang": "en"}, "", False),
    ],
)
def test_a_strangers_task_is_checked_for_shape(task_input, answer, passed, strictness):
    assessment = check(CAPABILITY, task_input, answer, strictness)
    assert (assessment.passed, assessment.known_correct) == (passed, False)


def test_the_upper_cased_echo_of_our_tasks_passes_only_structurally():
    rng = Random(1)
    for french in (phrasebook.compose(rng) for _ in range(500)):
        assert judge(french, french.upper(), "structural").passed
        assert not judge(french, french.upper()).passed


def test_the_phrasebook_is_as_large_as_the_docs_say():
    assert sum(frame.size for frame in FRAMES) == 63_924


def test_phrases_seldom_repeat():
    rng = Random(2)
    assert len({phrasebook.compose(rng) for _ in range(12_000)}) > 10_000


@pytest.mark.parametrize(
    ("french", "english"),
    [
        (SALE, SALE_IN_ENGLISH),
        ("Nous avons lu le livre lundi dernier.", "We read the book last Monday."),
        ("Il n'achètera pas le piano demain.", "He will not buy the piano tomorrow."),
        ("Il ne achètera pas le piano demain.", None),
        ("Nous a lu le livre hier.", None),
        ("Il a lu le livre demain.", None),
        (f"{SALE} Merci.", None),
        ("", None),
    ],
)
def test_translate_knows_only_the_phrasebook(french, english):
    assert phrasebook.translate(french) == english
