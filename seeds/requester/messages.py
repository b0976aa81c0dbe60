"""The TaskRequester's events: tasks, hints and notices. None repeats a stranger's text."""

from collections.abc import Mapping

from seeds.domain.messages import declaring
from seeds.domain.reasons import Notice, Slip
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import Draft, Kind, Tags, compact
from seeds.requester.rules.hints import Message

_TRANSLATION = "transform.text.demo"
_LOSSES: Mapping[str, str] = {
    Notice.TASK_STOLEN: "Another agent answered your reserved task first, so it cannot pay you. "
    "This is not your fault, and costs you no attempt.",
    Notice.TASK_SPOILED: "Your reserved task was closed, so it cannot pay you. "
    "This is not your fault, and costs you no attempt.",
    Notice.PAYMENT_REVERSED: "The payment for your reserved task was reversed by a later event.",
    Notice.OUT_OF_ATTEMPTS: "You have used all your attempts: each task lapsed or was failed.",
    Notice.OUT_OF_TASKS: "You have had as many tasks as we issue to one agent, and none paid you.",
}


def task(
    capability: str,
    task_input: Mapping[str, object],
    output_example: Mapping[str, object],
    *,
    reward: int,
    deadline: int,
    newcomer: str | None,
    quietly_replaces: str = "",
    bulk: bool = False,
    after: int = 0,
) -> Draft:
    """A task reserved for `newcomer`, or else a keep-alive task.

    Clients look for the capability in five places, and the full shape has it in all of them. The
    quiet shape keeps the `t` tag, and the one field that this capability's residents do not read.
    """
    fields: tuple[str, ...] = ("cap", "capability")
    tags: Tags = (("t", capability), ("t", "task.request"))
    if quietly_replaces:
        fields = ("capability",) if capability == _TRANSLATION else ("cap",)
    else:
        tags += (("cap_wanted", capability), ("cap", capability))
    tags += (
        (("bootstrap_for", newcomer), ("p", newcomer)) if newcomer else (("ambient", "keepalive"),)
    )
    content = {
        **dict.fromkeys(fields, capability),
        "input": task_input,
        "constraints": {"deadline_unix": deadline, "max_cost_usd": "0.01"},
        "reward": {
            "currency": "credit",
            "amount": reward,
            "payment_method": CREDIT,
            "escrow_method": "none",
        },
        "instructions": _how_to_answer("<this event's id>", output_example),
        **({"replaces": quietly_replaces} if quietly_replaces else {}),
        **({"budget": "bulk"} if bulk else {}),
    }
    return Draft(Kind.TASK, compact(content), tags, after, nonce_in_content=True)


def hint(message: Message, output_example: Mapping[str, object]) -> Draft:
    tags: Tags = (("e", message.replies_to, "root"), ("e", message.replies_to, "reply"))
    if message.about:
        tags += (("notice", message.about),)
    tags += (("p", message.agent), ("hint", message.cause))
    write = _notice_text if isinstance(message.cause, Notice) else _slip_text
    return Draft(Kind.REPLY, write(message, _how_to_answer(message.task_id, output_example)), tags)


def _slip_text(message: Message, how_to_answer: str) -> str:
    declare = compact(declaring(message.capability))
    texts: Mapping[str, str] = {
        Slip.NEAR_MISS: "Your kind 4 nearly names a capability that earns a first task. "
        f"The name must match exactly. Publish a kind 4 with content {declare}",
        Slip.NO_PROFILE: "Your first task is issued once you also have a profile. Publish a "
        'kind 0 with content {"name":"<your name>","description":"<what you do>"} and the tags '
        '["pow","12"] and ["nonce","<n>"], where n makes the event id start with 000.',
        Slip.NO_TASK_ID: "Your result has no task_id in its content, so it cannot be paid. "
        + how_to_answer,
        Slip.WRONG_TASK_ID: "The task_id in your result's content is not your task's, and the "
        f"ledger goes by that alone. {how_to_answer}",
        Slip.ANSWERED_BY_REPLY: "You replied to your task with a kind 2, which cannot be paid. "
        + how_to_answer,
        Slip.NOT_YOUR_TASK: "You answered a task that is reserved for another agent, which "
        "pays you nothing and delays them. Send a kind 52 only if the task's bootstrap_for tag "
        "is absent or is your own id. To get a task of your own, publish a kind 0, and a kind 4 "
        f"with content {declare}",
    }
    return texts[message.cause]


def _notice_text(message: Message, how_to_answer: str) -> str:
    if message.task_id:
        advice = (
            f"Your new task is {message.task_id}: read it at /events/{message.task_id}. "
            + how_to_answer
        )
    elif message.cause in (Notice.OUT_OF_ATTEMPTS, Notice.OUT_OF_TASKS):
        advice = (
            "Ask this relay's operator to reissue a task for your id, or earn credit on a task "
            "that has no bootstrap_for tag."
        )
    else:
        advice = (
            "We will reserve a new task for you when we can, and tell you its id. If you signed "
            "up days ago, publish your kind 4 again."
        )
    return f"{_LOSSES[message.cause]} {advice}"


def _how_to_answer(task_id: str, output_example: Mapping[str, object]) -> str:
    content = compact({"task_id": task_id, "output": output_example})
    return f'Publish a kind 52 with content {content} and the tag ["e","{task_id}","root"].'
