"""What the checks find with the real model."""

import pytest

from seeds.capabilities.language_model import host
from tests.capabilities.checking import check, outcome
from tests.capabilities.test_open_tasks import GREETING, REFUSALS, TRANSLATION
from tests.capabilities.test_reading import guesses, sentences, wrappings
from tests.capabilities.test_summary import CHINESE, HINDI, STORY

pytestmark = pytest.mark.slow

FRENCH, ENGLISH = "Où est la gare ?", "Where is the station?"
PARAGRAPH = [
    ("Le conseil a voté la fermeture du pont.", "The council voted to close the bridge."),
    ("Les travaux commenceront en juin.", "Work will begin in June."),
    ("Selon M. Dupont, ils dureront deux ans.", "According to Mr. Dupont, it will last two years."),
    ("Les commerçants craignent de perdre des clients.", "Shopkeepers fear losing customers."),
    ("Un bus gratuit transportera les habitants.", "A free bus will carry residents."),
    ("Les camions devront passer par le nord.", "Lorries will have to go by the north."),
]


@pytest.fixture(scope="module")
def model(model_folder):
    return host.load(model_folder)


@pytest.fixture
def judge(model):
    def judge(source, output, capability=TRANSLATION):
        return outcome(check(capability, {"text": source}, output, bought=True, model=model))

    return judge


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Le phare éclaire la baie depuis 1912.", [-0.1611, 0.0954, 0.2656, 0.0252, 0.2479]),
        ("灯塔照亮了海湾。 ☃\u0378", [0.1128, 0.2539, 0.2258, 0.2661, 0.0714]),
        ("Ｗide  «text», with   spaces…", [0.217, -0.1995, 0.0717, 0.228, 0.0004]),
    ],
)
def test_vectors_start_as_sentence_transformers_computes_them(model_folder, text, start):
    from seeds.capabilities.language_model.encoder import Encoder

    assert list(Encoder(model_folder).encode(text).mean(axis=0)[:5]) == pytest.approx(
        start, abs=2e-3
    )


@pytest.mark.parametrize(
    ("french", "english"),
    [
        ("Nous n'appuyons pas cette réforme.", "We do not support this reform."),
        ("Nous ne fournirons pas de serviettes.", "We will not provide towels."),
        ("Désolé, je ne peux pas vous aider.", "Sorry, I can&#39;t help you."),
        ("Je ne peux pas traduire ce mot.", "I cannot translate this word."),
        ("Ce format n'est pas pris en charge.", "This format is not supported."),
        ("La tâche est terminée.", "The task is complete."),
        ("J'aime la crème brûlée", "I love crème brûlée"),
        ("Un restaurant excellent", "An excellent restaurant"),
        ("Vol AF1234, porte 22, 18h30", "Flight AF1234, gate 22, 18h30"),
        ("LE CHAT DORT SUR LE CANAPÉ.", "The cat is sleeping on the sofa."),
        ("Le chat dort sur le canapé.", "THE CAT IS SLEEPING ON THE SOFA."),
        ("chien", "dog"),
    ],
)
def test_a_right_translation_passes(judge, french, english):
    assert judge(french, english) == "pass"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The train for Lyon leaves in 20 minutes from the main station.", "pass"),
        ("The train for Lyon does not leave in 20 minutes from the main station.", "unsure"),
        ("The train for Lyon leaves in 45 minutes from the main station.", "unsure"),
        ("The train for Lyon leaves", "unsure"),
        (
            "The train for Lyon leaves in 20 minutes from the main station. Buy my watches!",
            "unsure",
        ),
        ("Der Zug nach Lyon fährt in 20 Minuten vom Hauptbahnhof ab.", "fail"),
        ("LE TRAIN POUR LYON PART DANS 20 MINUTES DE LA GARE CENTRALE.", "fail"),
        ("The train pour Lyon part dans 20 minutes de the gare centrale.", "fail"),
        ("qwpo zxmn lkjh asdf ghjk rtyu vbnm", "fail"),
        ("My aunt grows tomatoes behind her house.", "fail"),
    ],
)
def test_each_kind_of_answer_gets_its_outcome(judge, answer, expected):
    assert judge("Le train pour Lyon part dans 20 minutes de la gare centrale.", answer) == expected


def test_refusals_errors_and_filler_fail(judge):
    outputs = [*REFUSALS, "<English translation>", "Task completed successfully"]
    source = "Le boulanger ouvre sa boutique avant le lever du soleil."
    outputs = [output for output in outputs if GREETING not in str(output)]
    assert [output for output in outputs if judge(source, output) != "fail"] == []


@pytest.mark.parametrize("source", ["The dog sleeps by the fire.", "Marie Curie", "restaurant"])
def test_the_echo_of_what_needs_no_translating_is_left_to_the_buyer(judge, source):
    assert judge(source, source.upper()) == "unsure"


def test_a_translation_from_another_language_is_left_to_the_buyer(judge):
    assert (
        judge("Der Hund schläft heute am Feuer.", "The dog sleeps by the fire today.") == "unsure"
    )


def test_the_wrapping_changes_nothing(judge):
    right = [*wrappings(ENGLISH, FRENCH), *sentences(ENGLISH, FRENCH)]
    assert [output for output in right if judge(FRENCH, output) != "pass"] == []
    echoes = [*wrappings(FRENCH.upper(), FRENCH), *sentences(FRENCH.upper(), FRENCH)]
    assert [output for output in echoes if judge(FRENCH, output) == "pass"] == []


def test_several_guesses_do_not_pass(judge):
    outputs = [*guesses(ENGLISH, "My dog likes cheese."), *guesses("My dog likes cheese.", ENGLISH)]
    assert [output for output in outputs if judge(FRENCH, output) == "pass"] == []


def test_a_long_text_is_compared_in_parts(judge):
    french, english = " ".join(pair[0] for pair in PARAGRAPH), [pair[1] for pair in PARAGRAPH]
    joined = f"{english[0][:-1]}, and {english[1].lower()}"
    assert judge(french, " ".join(english)) == "pass"
    assert judge(french, " ".join([joined, *english[2:]])) == "pass"
    assert judge(" ".join([french] * 25), " ".join(english * 25)) == "pass"
    for index in range(len(english)):
        for other in ("My aunt grows tomatoes behind her house.", PARAGRAPH[index][0], ""):
            answer = " ".join([*english[:index], other, *english[index + 1 :]])
            assert judge(french, answer) == "unsure", answer


@pytest.mark.parametrize(
    ("text", "summary", "expected"),
    [
        (STORY, "The bakery in the square has started to sell rye bread.", "fail"),
        (STORY, "Rate limit reached for this model. Please try again later.", "fail"),
        (STORY, "Heavy rain inundated many houses, with no casualties.", "unsure"),
        (CHINESE, "Heavy rain inundated many houses, with no casualties.", "unsure"),
        (HINDI, "मेरी बहन को आम और केले खाना बहुत पसंद है।", "fail"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_summary_of_another_topic_fails(judge, text, summary, expected):
    assert judge(text, summary, "summarize.text.simple") == expected
