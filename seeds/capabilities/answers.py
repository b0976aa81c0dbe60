"""Answer the built-in capabilities' own tasks correctly, for the agents of `probe` and `demo`."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from seeds.capabilities.current_time import CurrentTime
from seeds.capabilities.prettify import Prettify, prettify
from seeds.capabilities.reading.answer import source_text
from seeds.capabilities.summary import Summary, first_and_last_sentence
from seeds.capabilities.translation.capability import Translation
from seeds.capabilities.translation.phrasebook import translate

_TEXT_SOLVERS: Mapping[str, tuple[str, Callable[[str], str | None]]] = {
    Translation.name: ("text", translate),
    Prettify.name: ("pretty", prettify),
    Summary.name: ("summary", first_and_last_sentence),
}


def right_answer(capability: str, task_input: Mapping[str, object], now: int) -> dict[str, object]:
    """Return an output that passes every check, or raise ValueError if none is known."""
    if capability == CurrentTime.name:
        return {"iso": datetime.fromtimestamp(now, UTC).isoformat(), "epoch": now}
    source = source_text(task_input)
    if source and capability in _TEXT_SOLVERS:
        key, solve = _TEXT_SOLVERS[capability]
        if answer := solve(source):
            return {key: answer}
    raise ValueError(f"No answer is known for this {capability} task.")
