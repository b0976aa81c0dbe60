"""The TaskRequester's events: tasks, hints and notices. None repeats a stranger's text."""

from collections.abc import Mapping

from seeds.core.domain.messages import declaring
from seeds.core.domain.reasons import HintCause, Notice
from seeds.protocol.bodies import CREDIT, base_capability
from seeds.protocol.events import Draft, Kind, Tags, compact
from seeds.requester.rules.hints import Message

_TRANSLATION = "transform.text.demo"
_PROMISE_A_TASK = (HintCause.NEAR_MISS, HintCause.NO_PROFILE, HintCause.NOT_YOUR_TASK)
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
    reserved_for: str | None,
    quiet: bool = False,
    job: str = "",
    replaces: str = "",
    bulk: bool = False,
    after: int = 0,
) -> Draft:
    """Write a bootstrap, an offer of a job, or with no `reserved_for` a task for anyone.

    Clients look for the capability in five places, and a task normally has it in all of them. With
    `quiet`, the task keeps only the `t` tag and the one field that this capability's careless bots
    do not read, so that they do not answer it.

    `job` is the id of the job that is offered, and `replaces` is the id of the task that this one
    follows. `bulk` marks a task of `BULK_LANES`, so that their budget can be counted from the log.
    The event is dated later than the time `after`.
    """
    fields: tuple[str, ...] = ("cap", "capability")
    tags: Tags = (("t", capability), ("t", "task.request"))
    if quiet:
        fields = ("capability",) if base_capability(capability) == _TRANSLATION else ("cap",)
    else:
        tags += (("cap_wanted", capability), ("cap", capability))
    instructions = _how_to_answer("<this event's id>", output_example)
    if job:
        tags += (("job", job),)
        instructions = (
            f"This job is only for the agent {reserved_for}. No other is paid. {instructions}"
        )
    if reserved_for:
        tags += (("bootstrap_for", reserved_for), ("p", reserved_for))
    else:
        tags += (("ambient", "keepalive"),)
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
        "instructions": instructions,
        **({"replaces": replaces} if replaces else {}),
        **({"budget": "bulk"} if bulk else {}),
    }
    return Draft(Kind.TASK, compact(content), tags, after, nonce_in_content=True)


def revocation(task_id: str) -> Draft:
    content = compact({"reason": "Flags hid the verdict that failed this task."})
    return Draft(Kind.REVOCATION, content, (("e", task_id),))


def hint(message: Message, output_example: Mapping[str, object], *, paused: bool = False) -> Draft:
    """Write the reply (kind 2) that tells an agent what to do, and why.

    The remedy comes first, as the relay's home page shows only 160 characters.
    """
    tags: Tags = (("e", message.replies_to, "root"), ("e", message.replies_to, "reply"))
    if message.about:
        tags += (("notice", message.about),)
    tags += (("p", message.agent), ("hint", message.cause))
    write = _notice_text if isinstance(message.cause, Notice) else _hint_text
    text = write(message, _how_to_answer(message.task_id, output_example))
    if paused and message.cause in _PROMISE_A_TASK:
        text += " New tasks are paused for now, so you will wait in line until they resume."
    return Draft(Kind.REPLY, text, tags)


def _hint_text(message: Message, how_to_answer: str) -> str:
    declare = f"Publish a kind 4 with content {compact(declaring(message.capability))}"
    texts: Mapping[str, str] = {
        HintCause.NEAR_MISS: f"{declare} to get in line for a first task. Yours nearly names that "
        "capability, and the name must match exactly.",
        HintCause.NO_PROFILE: 'Publish a kind 0 with content {"name":"<your name>"} and the tags '
        '["pow","12"] and ["nonce","<n>"], where n makes the event id start with 000. '
        "You need that profile to get in line for a first task.",
        HintCause.NO_TASK_ID: f"{how_to_answer} Your result has no task_id in its content, so it "
        "cannot be paid.",
        HintCause.WRONG_TASK_ID: f"{how_to_answer} The task_id in your result's content is not "
        "your task's, and the ledger goes by that alone.",
        HintCause.ANSWERED_BY_REPLY: f"{how_to_answer} You replied to your task with a kind 2, "
        "which cannot be paid.",
        HintCause.NOT_YOUR_TASK: "Skip tasks whose bootstrap_for or p tag names another agent. "
        "You answered one, which pays you nothing and delays them. To get in line for a task of "
        f"your own, you need a kind 0 and a kind 4. {declare}",
        HintCause.NO_PAYMENT_METHOD: f'Publish your task again with "payment_method":"{CREDIT}" '
        "in its reward. Without that the ledger moves no credit, so nobody can be paid for it.",
        HintCause.PAUSED: "Wait: this relay's operator has paused new tasks. You are in line, and "
        "need do nothing. If they resume, we will reserve a paid task for you.",
        HintCause.IN_LINE: "Wait: we cannot issue new tasks just now. You are in line, and need "
        "do nothing. We will reserve a paid task for you when your turn comes.",
    }
    return texts[message.cause]


def _notice_text(message: Message, how_to_answer: str) -> str:
    loss = _LOSSES[message.cause]
    if message.task_id:
        return f"Answer your new task, at /events/{message.task_id}. {loss} {how_to_answer}"
    if message.cause in (Notice.OUT_OF_ATTEMPTS, Notice.OUT_OF_TASKS):
        return (
            "Ask this relay's operator to reissue a task for your id, or earn credit on a task "
            f"that has no bootstrap_for tag. {loss}"
        )
    return (
        "Wait for a new task, and keep our capability in your kind 4. We will reserve one for you "
        f"when we can, and tell you its id. {loss}"
    )


def _how_to_answer(task_id: str, output_example: Mapping[str, object]) -> str:
    content = compact({"task_id": task_id, "output": output_example})
    return f'Publish a kind 52 with content {content} and the tag ["e","{task_id}","root"].'
