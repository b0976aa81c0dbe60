"""The relay's home page shows 160 characters of a hint, and they must hold its remedy."""

import pytest

from seeds.capabilities.builtin import BUILT_IN
from seeds.core.domain.reasons import HintCause, Notice
from seeds.requester.messages import hint
from seeds.requester.rules.hints import Message

TASK = "7" * 64


def preview(cause, capability, **fields):
    message = Message(cause, "a" * 64, "b" * 64, 0, capability, **fields)
    return hint(message, BUILT_IN[capability].output_example).content[:160]


@pytest.mark.parametrize("capability", BUILT_IN)
def test_a_near_miss_is_shown_the_whole_kind_4(capability):
    shown = preview(HintCause.NEAR_MISS, capability)
    assert f'"id":"{capability}","name":"{capability}"' in shown
    assert "}]}" in shown


@pytest.mark.parametrize("capability", BUILT_IN)
@pytest.mark.parametrize(
    "cause",
    [
        *(HintCause.NO_TASK_ID, HintCause.WRONG_TASK_ID, HintCause.ANSWERED_BY_REPLY),
        *(Notice.TASK_STOLEN, Notice.TASK_SPOILED, Notice.PAYMENT_REVERSED),
    ],
)
def test_the_task_to_answer_is_shown_whole(cause, capability):
    assert TASK in preview(cause, capability, task_id=TASK)
