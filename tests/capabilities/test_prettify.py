import json
from random import Random

import pytest

from seeds.capabilities.builtin import BUILT_IN
from tests.capabilities.checking import STRICTNESSES, check

CAPABILITY = "format.json.prettify"
TASK = {"text": '{"b":{"d":1.0,"c":true},"a":"é"}'}
PRETTY = '{\n  "a": "é",\n  "b": {\n    "c": true,\n    "d": 1.0\n  }\n}'
DOCUMENT = json.loads(TASK["text"])


@pytest.mark.parametrize(
    "output",
    [
        {"pretty": PRETTY},
        {"pretty": PRETTY + "\n"},
        {"pretty": PRETTY.replace("é", "\\u00e9")},
        {"pretty": PRETTY.replace("\n", "\r\n")},
        {"pretty": PRETTY.replace("1.0", "1")},
        {"result": {"pretty": PRETTY}},
        {"text": PRETTY},
        PRETTY,
    ],
)
def test_right_layouts_are_known_correct(output):
    assessment = check(CAPABILITY, TASK, output)
    assert (assessment.passed, assessment.known_correct) == (True, True)


@pytest.mark.parametrize(
    ("pretty", "advice"),
    [
        (json.dumps(DOCUMENT, indent=2), "Sort"),
        (json.dumps(DOCUMENT, indent=4, sort_keys=True), "2 spaces"),
        (json.dumps(DOCUMENT, sort_keys=True), "2 spaces"),
        (PRETTY.replace("true", "1"), "Keep each value"),
        (PRETTY.replace("é", "e"), "data differs"),
        (PRETTY.replace('  "a"', '  "a": 0,\n  "a"'), "each once"),
        (PRETTY[:-1], "not valid JSON"),
        (DOCUMENT, "as a string"),
    ],
)
def test_wrong_layouts_fail_with_advice(pretty, advice):
    assessment = check(CAPABILITY, TASK, {"pretty": pretty})
    assert not assessment.passed
    assert advice in assessment.reasons[0]


def test_our_tasks_always_need_sorting():
    rng = Random(1)
    for task in (BUILT_IN[CAPABILITY].make_task(rng) for _ in range(100)):
        assert not check(CAPABILITY, task, json.dumps(json.loads(task["text"]), indent=2)).passed


@pytest.mark.parametrize("strictness", STRICTNESSES)
@pytest.mark.parametrize("task_input", [{"text": "{a: 1}"}, {"text": "[NaN]"}, {}])
def test_without_json_in_the_task_only_the_layout_counts(task_input, strictness):
    tidy = check(CAPABILITY, task_input, PRETTY, strictness)
    assert (tidy.passed, tidy.known_correct) == (True, False)
    assert not check(CAPABILITY, task_input, TASK["text"], strictness).passed


@pytest.mark.parametrize(("depth", "passed"), [(16, True), (17, False)])
def test_nesting_is_limited(depth, passed):
    text = "[" * depth + "]" * depth
    pretty = json.dumps(json.loads(text), indent=2)
    assert check(CAPABILITY, {"text": text}, pretty).passed is passed


@pytest.mark.parametrize(
    ("number", "sent", "passed"),
    [
        ("1042.123456789012345678", "1042.123456789012345678", True),
        ("1042.123456789012345678", "1042.1234567890124", False),
        ("9007199254740993", "9007199254740992", False),
        ("1e-400", "0.0", False),
        ("1e400", "1E+400", True),
        ("1.50", "1.5", True),
        ("1", "true", False),
        ("1", "1e99999999999999999999", False),
    ],
)
def test_a_number_keeps_its_exact_value(number, sent, passed):
    assessment = check(CAPABILITY, {"text": f"[{number}]"}, f"[\n  {sent}\n]", bought=True)
    assert (assessment.passed, assessment.sure) == (passed, True)


@pytest.mark.parametrize(
    ("keys", "passed"),
    [
        (["9", "10", "11"], True),
        (["10", "11", "9"], True),
        (["11", "10", "9"], False),
        (["9", "10", "-1", "01", "a"], True),
        (["a", "9", "10"], False),
        (["😀", "ﬁ"], True),
        (["ﬁ", "😀"], True),
    ],
)
def test_keys_may_be_sorted_as_javascript_sorts_them(keys, passed):
    document = {"x": {key: [len(key)] * len(key) for key in keys}}
    pretty = json.dumps(document, indent=2)
    assert check(CAPABILITY, {"text": json.dumps(document)}, {"pretty": pretty}).passed is passed
