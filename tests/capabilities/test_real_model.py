"""What the checks find with the real model."""

import pytest
from hypothesis import given, seed, settings

from seeds.capabilities.builtin import read_answer
from seeds.capabilities.language_model import host
from tests.capabilities.checking import check, outcome
from tests.capabilities.test_open_tasks import GREETING, REFUSALS, TRANSLATION
from tests.capabilities.test_reading import chatty, guesses, sentences, wrappings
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
        ("The train pour Lyon part dans 20 minutes de the gare centrale.", "unsure"),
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
    assert [each for each in wrappings(ENGLISH, FRENCH) if judge(FRENCH, each) != "pass"] == []
    for output in (*wrappings(ENGLISH, FRENCH), *sentences(ENGLISH, FRENCH)):
        is_alone = read_answer(TRANSLATION, FRENCH, output) == ENGLISH
        assert judge(FRENCH, output) == ("pass" if is_alone else "unsure"), output
    echoes = [*wrappings(FRENCH.upper(), FRENCH), *sentences(FRENCH.upper(), FRENCH)]
    assert [output for output in echoes if judge(FRENCH, output) == "pass"] == []


@pytest.mark.parametrize(
    ("french", "english"),
    [
        (FRENCH, ENGLISH),
        ("<p>Sel &amp; poivre</p>", "<p>Salt &amp; pepper</p>"),
        tuple(" ".join(side) for side in zip(*PARAGRAPH[:3], strict=True)),
    ],
    ids=["sentence", "markup", "paragraph"],
)
def test_whenever_a_translation_passes_the_export_is_that_translation(judge, french, english):
    @seed(1)
    @settings(max_examples=50, deadline=None, database=None)
    @given(output=chatty(english))
    def holds(output):
        if judge(french, output) == "pass":
            assert read_answer(TRANSLATION, french, output) == english

    holds()
    output = f'Sure! Here is the translation: "{english}" Let me know if you need more.'
    assert (judge(french, output), read_answer(TRANSLATION, french, output)) == ("pass", english)


@pytest.mark.parametrize(
    ("capability", "source", "answer", "passed"),
    [
        (TRANSLATION, FRENCH, ENGLISH, True),
        (TRANSLATION, PARAGRAPH[0][0], "My aunt grows tomatoes behind her house.", False),
        (TRANSLATION, PARAGRAPH[0][0], "Der Rat hat die Schließung der Brücke beschlossen.", False),
        (TRANSLATION, "Livraison gratuite", "Livraison gratuite", False),
        (TRANSLATION, "Ajouter au panier", "Error: upstream timed out", False),
        (TRANSLATION, "Panier", "I'm sorry, but I can't help with that.", False),
        ("summarize.text.simple", STORY, "The bakery has started to sell rye bread.", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_finding_says_that_it_rests_on_the_model(model, capability, source, answer, passed):
    found = check(capability, {"text": source}, answer, bought=True, model=model)
    assert (found.passed, found.sure, found.by_model) == (passed, True, True)
    assert not found.known_correct
    assert ("found nothing wrong" in found.reasons[0]) is passed


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("Ajouter au panier", "Add to cart"),
        ("Salade de tomates et mozzarella", "Tomato and mozzarella salad"),
        ("Table de massage portable", "Portable massage table"),
        ("Page introuvable", "Not found"),
        ("Erreur", "Error"),
        ("Échec de la lecture du fichier", "Failed to parse the file"),
        ("Add to cart", "Ajouter au panier"),
        ("Sorry, I cannot help you.", "Désolé, je ne peux pas vous aider."),
        ("Please keep your ticket until the end.", "Veuillez garder votre billet jusqu'à la fin."),
        ("Rio de Janeiro flights", "Rio de Janeiro flights"),
    ],
)
def test_a_label_or_an_english_source_is_not_failed(judge, source, answer):
    assert judge(source, answer) != "fail"


@pytest.mark.parametrize(
    ("french", "english", "right", "wrong"),
    [
        ("La chambre coûte 85 euros la nuit.", "The room costs 85 {} a night.", "euros", "dollars"),
        ("Prenez 50 mg chaque matin.", "Take 50 {} every morning.", "mg", "g"),
        ("Le magasin est fermé le mardi.", "The shop is closed on {}.", "Tuesday", "Thursday"),
        (
            "{prenom}, votre commande est prête.",
            "{}, your order is ready.",
            "{prenom}",
            "{firstname}",
        ),
        (
            "Consultez https://a.example/aide pour plus de détails.",
            "See https://a.example/{} for more details.",
            "aide",
            "help",
        ),
        (
            "Marie arrive demain à la gare.",
            "{} arrives at the station tomorrow.",
            "Marie",
            "Sophie",
        ),
        (
            "Pierre arrive demain à la gare.",
            "{} arrives at the station tomorrow.",
            "Pierre",
            "Paul",
        ),
        ("Nous partons pour Londres.", "We are leaving for {}.", "London", "Paris"),
        ("Nous dînons avec M. Dupont.", "We are having dinner with Mr. {}.", "Dupont", "Durand"),
        ("Le pays veut rejoindre l'OTAN.", "The country wants to join {}.", "NATO", "OPEC"),
        ("Oui nous faisons des desserts.", "{} desserts.", "Yes, we make", "Oui we faisons of"),
        ("Le réservoir est vide.", "The {} is empty.", "tank", "réservoir"),
        ("Je joue du saxophone.", "I {} saxophone.", "play the", "joue of"),
        ("Nous pouvons faire une sauce.", "We {} make a sauce.", "can", "pouvons"),
    ],
)
def test_one_changed_detail_stops_a_pass(judge, french, english, right, wrong):
    assert [judge(french, english.format(each)) for each in (right, wrong)] == ["pass", "unsure"]


def test_a_sentence_wrapped_over_lines_is_judged_as_on_one_line(model):
    french = "Le train pour\nLyon part dans vingt minutes\r\nde la gare centrale."
    english = "The train for\nLyon leaves in twenty\nminutes from the main station."
    found = {
        check(TRANSLATION, source, answer, bought=True, model=model)
        for source in (french, " ".join(french.split()))
        for answer in (english, " ".join(english.split()))
    }
    assert [each.passed for each in found] == [True]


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
