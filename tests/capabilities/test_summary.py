from itertools import pairwise
from random import Random

import pytest

from seeds.capabilities.summary import Summary, first_and_last_sentence
from tests.capabilities.checking import check, outcome

CAPABILITY = "summarize.text.simple"
FIRST = "A storm flooded 240 homes in Corwen when the river burst its banks overnight."
LAST = "Work on a higher flood barrier is due to start in June."
STORY = (
    f"{FIRST} Firefighters used small boats to carry residents to a nearby sports hall. "
    f"Nobody was hurt, although several roads remain blocked by mud and fallen trees. {LAST}"
)


@pytest.mark.parametrize(
    "output",
    [
        {"summary": f"{FIRST} {LAST}"},
        {"summary": "Flooding hit 240 Corwen homes, nobody was injured, and a barrier is planned."},
        {"result": {"summary": FIRST}},
        {"text": FIRST},
        FIRST,
    ],
)
def test_a_summary_passes_but_is_never_known_correct(output):
    assessment = check(CAPABILITY, {"text": STORY}, output)
    assert (assessment.passed, assessment.known_correct) == (True, False)


@pytest.mark.parametrize(
    ("summary", "advice"),
    [
        (STORY, "too long"),
        (STORY.upper(), "too long"),
        (STORY.removesuffix(" in June."), "too long"),
        ("asdf qwer zxcv", "too little in common"),
        ("The bakery in the square has started to sell rye bread.", "too little in common"),
        ("storm storm storm storm", "too little in common"),
        ("...", "too little in common"),
        ("", "no text"),
    ],
)
def test_a_poor_summary_fails_with_advice(summary, advice):
    assessment = check(CAPABILITY, {"text": STORY}, {"summary": summary})
    assert not assessment.passed
    assert advice in assessment.reasons[0]


@pytest.mark.parametrize(
    "text", ["hello world", "It is so.", "One. Two. Three.", f"{FIRST} {LAST}", "今日は晴れです。"]
)
def test_first_and_last_sentence_of_a_strangers_short_text_passes(text):
    assert check(CAPABILITY, {"text": text}, first_and_last_sentence(text)).passed


def test_our_paragraphs_reject_an_echo_and_another_paragraphs_summary():
    rng = Random(1)
    for text, other in pairwise(Summary().make_task(rng)["text"] for _ in range(200)):
        assert not check(CAPABILITY, {"text": text}, text).passed
        if text.split()[-4:-1] != other.split()[-4:-1]:  # The ending tells the stories apart.
            assert not check(CAPABILITY, {"text": text}, first_and_last_sentence(other)).passed


BRIDGE = (
    "The new bridge carried 12,000 cars on its first day. Dr. Lund says that 4,300 cyclists "
    "crossed it too. The old ferry will stop running in May. Its crew have been offered other work."
)
CHINESE = (
    "昨天夜里一场暴雨袭击了这座城市，河水淹没了许多房屋。消防员用小船把居民送到附近的体育馆。"
    "没有人受伤，但是几条道路仍然无法通行。市政府计划在明年修建一道更高的防洪堤。"
)
HINDI = (
    "कल रात शहर में भारी बारिश हुई और नदी का पानी कई घरों में घुस गया। दमकल कर्मियों ने लोगों को "
    "नावों से बाहर निकाला। कोई घायल नहीं हुआ। सरकार अगले साल नया बांध बनाएगी।"
)


@pytest.mark.parametrize(
    ("text", "summary", "bootstrap", "purchase"),
    [
        (STORY, f"{FIRST} {LAST}", "pass", "unsure"),
        (STORY, f"Summary:\n- {FIRST}\n- {LAST}", "pass", "unsure"),
        (STORY, f"{FIRST} {FIRST}", "pass", "unsure"),
        (STORY, "A storm flooded 240 homes in Corwen, but nobody was hurt.", "pass", "unsure"),
        (STORY, "barrier homes storm boats river mud Corwen", "pass", "unsure"),
        (STORY, FIRST.replace("flooded", "never flooded"), "pass", "unsure"),
        (STORY, STORY.upper(), "fail", "fail"),
        (STORY, "The bakery in the square has started to sell rye bread.", "fail", "model"),
        ("The river rose.", "The river rose.", "pass", "unsure"),
        (
            "The river rose. It rained. We left.",
            "THE RIVER ROSE. IT RAINED. WE LEFT",
            "pass",
            "fail",
        ),
        (BRIDGE, "Dr. Lund says that 4300 cyclists crossed it too.", "pass", "unsure"),
        (BRIDGE, "The bridge carried 12,000 cars and some 4,000 cyclists.", "pass", "unsure"),
        (BRIDGE, "The old ferry will stop running within 24 months.", "pass", "unsure"),
        (CHINESE, "消防员用小船把居民送到附近的体育馆。", "pass", "unsure"),
        (CHINESE, "暴雨袭击城市，淹没许多房屋，没有人受伤。", "pass", "unsure"),
        (CHINESE, CHINESE, "fail", "fail"),
        (HINDI, "दमकल कर्मियों ने लोगों को नावों से बाहर निकाला।", "pass", "unsure"),
        (HINDI, "मेरी बहन को आम और केले खाना बहुत पसंद है।", "fail", "model"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_only_a_bootstrap_passes_a_summary(text, summary, bootstrap, purchase):
    found = [check(CAPABILITY, text, {"summary": summary}, bought=each) for each in (False, True)]
    assert list(map(outcome, found)) == [bootstrap, purchase]
