"""All but a bootstrap has three outcomes. These are the ones that take no model."""

import json
from random import Random
from types import SimpleNamespace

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
    ("french", "right", "wrong"),
    [
        ("4 300,50 euros", "€4,300.50", "€430,050"),
        ("quatre-vingt-douze ans", "ninety-two years", "ninety-two months"),
        ("trois mille mètres", "3,000 metres", "3,000 miles"),
        ("à 15 h", "at 3 p.m.", "at 3 a.m."),
        ("à 18h30", "at 18:30", "at 18:45"),
        ("dix pour cent", "10%", "10"),
        ("12 000 places", "12,000 seats", "85,000 seats"),
        ("un chat", "a cat", "two cats"),
        ("deux millions d'euros", "€2 million", "€2 billion"),
        ("né en 1984", "born in 1984", "born long ago"),
        ("il a vingt ans", "he is twenty", "he is thirty"),
        ("85 euros", "85 euros", "85 dollars"),
        ("10 € ou 12 $", "€10 or $12", "$10 or €12"),
        ("payable en euros", "payable in euros", "payable in dollars"),
        ("deux fois par jour", "twice a day", "twice a week"),
        ("50 mg", "50 milligrams", "50 g"),
        ("500 Go", "500 GB", "500 MB"),
        ("-5 °C", "minus 5 degrees C", "5 °C"),
        ("-5 °C", "-5°C", "-5°F"),
        ("< 5 kg", "< 5 kg", "> 5 kg"),
        ("mais le mardi", "but on Tuesdays", "but on Thursdays"),
        ("lun. et mer.", "Mon and Wed", "Tue and Thu"),
        ("le 3 mai", "on May 3rd", "on March 3rd"),
        ("bonjour {prenom}", "hello {prenom}", "hello {firstname}"),
        ("bonjour {{ nom }}", "hello {{ nom }}", "hello"),
        ("bonjour [nom]", "hello [nom]", "hello [name]"),
        ("bonjour %NOM%", "hello %NOM%", "hello %NAME%"),
        ("bonjour :nom", "hello :nom", "hello :name"),
        ("%s sur %s", "%s of %s", "%s of %d"),
        ("<b>fragile</b>", "<b>fragile</b>", "<i>fragile</i>"),
        ("**fragile**", "**fragile**", "fragile"),
        (
            "voir https://a.example/aide.",
            "see https://a.example/aide.",
            "see https://a.example/help",
        ),
        ("voir /aide/retours", "see /aide/retours", "see /help/returns"),
        ("ventes@a.example", "ventes@a.example", "sales@a.example"),
        ("au 12 rue des Lilas", "at 12 rue des Lilas", "at 12 Lilac Street"),
        ("vol AF1234", "flight AF1234", "flight BA1234"),
    ],
)
def test_what_must_carry_over_does(french, right, wrong):
    # Only a name needs the model, and these texts hold none.
    model = SimpleNamespace(is_name=lambda _: False)
    assert not guards.changes_what_carries_over(french, right, model)
    assert guards.changes_what_carries_over(french, wrong, model)


@pytest.mark.parametrize("text", [GREETING, "Bonjour"])
@pytest.mark.parametrize(
    "fields",
    [
        {"instruction": "Translate into German"},
        {"instruction": "Translate into French"},
        {"instruction": "Translate into English, in the style of a pirate"},
        {"target": "fr"},
        {"source_lang": "en"},
        {"lang": "de"},
        {"text2": "à demain"},
        {"options": {"formal": True}},
        {"max_words": 1},
    ],
    ids=str,
)
def test_any_other_field_leaves_the_answer_to_the_payer(text, fields):
    answers = ("Hello", "Hallo Freunde", text, "")
    found = [check(TRANSLATION, {"text": text, **fields}, each, strict=True) for each in answers]
    assert list(map(outcome, found)) == ["unsure", "unsure", "unsure", "fail"]


def test_one_of_a_list_of_texts_is_left_to_the_payer():
    found = check(TRANSLATION, {"texts": ["Bonjour", "Oui"]}, "Hello", bought=True)
    assert outcome(found) == "unsure"


@pytest.mark.parametrize(
    "fields",
    [
        {"lang": "fr-FR", "target_lang": "en-GB"},
        {"from": "Français", "to": "anglais"},
        {"languages": {"source": "French", "target": "English"}},
        {"pair": "fr→en"},
        {"instruction": "Translate from French into English."},
        {"instruction": "", "note": None},
    ],
    ids=str,
)
def test_a_field_may_name_french_and_english(fields):
    assert check(TRANSLATION, {"text": "Bonjour", **fields}, "Hello", bought=True).known_correct


@pytest.mark.parametrize("source", ["Ajouter au panier", "Mon compte", "Où est l'hôtel ?"])
def test_plain_junk_fails_without_the_model(source):
    for junk in (source, source.upper(), "", "...", "I cannot translate this.", REFUSALS[1]):
        found = check(TRANSLATION, {"text": source}, junk, bought=True)
        assert (outcome(found), found.by_model) == ("fail", False), junk


@pytest.mark.parametrize(
    "source", ["Menu", "Charles de Gaulle", "Crème brûlée", "Pain au chocolat"]
)
def test_an_echo_that_may_be_right_is_left_to_the_payer(source):
    found = check(TRANSLATION, {"text": source, "lang": "fr"}, source, bought=True)
    assert outcome(found) == "unsure"


def test_our_phrase_may_be_wrapped_over_lines():
    french = "Ma sœur n'enverra\npas la lettre\ndemain."
    english = "My sister won't\nsend the\nletter tomorrow."
    assert check(TRANSLATION, french, english, bought=True).known_correct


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


@pytest.mark.parametrize(
    ("capability", "output"),
    [
        ("format.json.prettify", {"pretty": '{\n  "a": 1\n}'}),
        ("format.json.prettify", {"pretty": '{\n    "a": 1\n}'}),
        ("util.time.now", {"iso": "2027-01-15T08:00:00Z", "epoch": NOW}),
    ],
)
def test_an_instruction_leaves_json_and_the_time_to_the_payer(capability, output):
    asked = {"text": '{"a":1}', "instruction": "Do it my way."}
    assert outcome(check(capability, asked, output, bought=True)) == "unsure"
    assert outcome(check(capability, asked | {"instruction": ""}, output, bought=True)) != "unsure"


@pytest.mark.parametrize("french", ["Bonjour {},", "Bonjour {} !", "Bonjour,", "<Bonjour>"])
def test_a_stock_phrase_with_symbols_that_must_carry_over_is_not_known(french):
    assert outcome(check(TRANSLATION, {"text": french}, {"text": "Hello"}, bought=True)) == "model"


def test_an_opening_that_the_source_accounts_for_is_not_cut_as_a_lead_in():
    asked = {"text": "Pour nos clients anglophones : la livraison est gratuite."}
    english = "For our English-speaking customers: delivery is free."
    for sent in (english, f"Here is the translation: {english}"):
        assert BUILT_IN[TRANSLATION].read(asked, {"text": sent}) == english
