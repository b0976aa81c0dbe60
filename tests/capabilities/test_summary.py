from itertools import pairwise
from random import Random

import pytest

from seeds.capabilities.summary import paragraphs
from seeds.capabilities.summary.capability import first_and_last_sentence
from tests.capabilities.checking import check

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
        (FIRST.replace("240", "999"), "figures"),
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
    for text, other in pairwise(paragraphs.compose(rng) for _ in range(200)):
        assert not check(CAPABILITY, {"text": text}, text).passed
        assert not check(CAPABILITY, {"text": text}, first_and_last_sentence(other)).passed
