"""What holds for every built-in capability."""

import json
import time
from functools import reduce
from itertools import product
from random import Random

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN, keepalive_capabilities
from tests.capabilities.checking import NOW, STRICTNESSES, check

KEYS = ("text", "translation", "result", "content", "pretty", "summary", "iso", "epoch")
TEXT_CAPABILITIES = ("transform.text.demo", "format.json.prettify", "summarize.text.simple")

ODD_VALUES = (
    None,
    float("nan"),
    float("inf"),
    10**5000,
    "\ud800",
    "\0",
    '"\\ud800"',
    "[1e999]",
    "9" * 5000,
    "[" * 900 + "]" * 900,
    "[" * 3900,
    '{"a":' * 6000,
    "x" * 65_000,
    reduce(lambda inner, _: {"text": inner}, range(900), "deep"),
    reduce(lambda inner, _: [inner], range(900), []),
)

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=())),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)


def assert_assessed(name: str, task_input: object, output: object) -> None:
    for strictness, bought in zip(STRICTNESSES, (False, True), strict=True):
        assessment = check(name, task_input, output, strictness, bought=bought)
        assert assessment.sure or bought
        reasons = assessment.reasons
        assert reasons
        assert all(reason.isascii() and reason.isprintable() for reason in reasons)


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize("name", BUILT_IN)
def test_the_right_answer_passes_after_a_trip_through_json(name, strictness):
    rng = Random(1)
    for _ in range(300):
        task_input = json.loads(json.dumps(BUILT_IN[name].make_task(rng)))
        output = json.loads(json.dumps(right_answer(name, task_input, NOW)))
        assert output.keys() == BUILT_IN[name].output_example.keys()
        assert check(name, task_input, output, strictness).passed
        # Exactly the capabilities that a keep-alive may ask for are known to be right.
        strict = check(name, task_input, output, strictness, strict=True)
        assert (strict.passed, strict.by_model) == (name in keepalive_capabilities([name]), False)


def test_a_keepalive_asks_for_a_plugin_but_never_for_a_summary():
    names = ["count.text.words", "summarize.text.simple", "util.time.now"]
    assert keepalive_capabilities(names) == ["count.text.words", "util.time.now"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_output_example_is_not_an_answer(name):
    capability = BUILT_IN[name]
    task_input = capability.make_task(Random(1))
    assert not check(name, task_input, capability.output_example, "known-answer").passed


@pytest.mark.parametrize("name", TEXT_CAPABILITIES)
def test_an_oversized_task_is_refused(name):
    assessment = check(name, {"text": "word " * 10_000}, "word")
    assert not assessment.passed
    assert "task's text is too long" in assessment.reasons[0]


@pytest.mark.parametrize("name", ["transform.text.demo", "format.json.prettify", "no.such.thing"])
@pytest.mark.parametrize("text", ["hello world", "[" * 20 + "]" * 20, "[" * 3000], ids=len)
def test_right_answer_refuses_to_guess(name, text):
    with pytest.raises(ValueError, match="No answer is known"):
        right_answer(name, {"text": text}, NOW)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.slow
def test_odd_values_are_assessed(name):
    values = [*ODD_VALUES, *(dict.fromkeys(KEYS, value) for value in ODD_VALUES)]
    for task_input, output in product([BUILT_IN[name].make_task(Random(1)), *values], values):
        assert_assessed(name, task_input, output)


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_repetitive_text_makes_a_check_slow(name):
    units = ("a", "é ", " ", "[", '{"', "```\n", "a. ", "'s ", "[a] ", "go and ", "\u0301\u0316")
    for unit, size in product(units, (190, 990, 3_900, 15_900, 64_000)):
        text = unit * (size // len(unit))
        output = [f"{text}{index}" for index in range(64_000 // size)]
        for task_input in (BUILT_IN[name].make_task(Random(1)), {"text": f"le {text[:3_900]}"}):
            costs = []
            for _ in range(2):
                started = time.process_time()
                check(name, task_input, output, "known-answer", bought=True)
                costs.append(time.process_time() - started)
            # Ten times the usual worst, and a fraction of what a quadratic step would take.
            assert min(costs) < 0.08, (unit, size)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(task_input=json_values, output=json_values)
def test_any_json_is_assessed(task_input, output):
    for name, capability in BUILT_IN.items():
        assert_assessed(name, task_input, output)
        assert_assessed(name, capability.make_task(Random(1)), output)
