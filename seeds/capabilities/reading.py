"""Find the text in a task's input or a result's output, however the sender wrapped it."""

from collections.abc import Iterator, Mapping

# `translation` comes before `text`, which some agents use to repeat the source.
WRAPPER_KEYS = ("translation", "text", "result", "content", "output")
MAX_WRAPPERS = 3


def layers(value: object, keys: tuple[str, ...], depth: int = MAX_WRAPPERS) -> Iterator[object]:
    """The value, then whatever it wraps under `keys`, earlier keys first."""
    yield value
    if depth and isinstance(value, Mapping):
        for key in keys:
            if key in value:
                yield from layers(value[key], keys, depth - 1)


def answer_text(output: object, *preferred_keys: str) -> str | None:
    """The first text that is not blank. Only one is judged, so extra keys are not extra guesses."""
    return _first_text(output, (*preferred_keys, *WRAPPER_KEYS))


def source_text(task_input: object) -> str | None:
    return _first_text(task_input, ("text",))


def _first_text(value: object, keys: tuple[str, ...]) -> str | None:
    texts = (layer.strip() for layer in layers(value, keys) if isinstance(layer, str))
    return next(filter(None, texts), None)
