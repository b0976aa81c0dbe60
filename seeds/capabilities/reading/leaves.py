"""Take a JSON value apart, down through the JSON and code fences inside its strings."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

MAX_VALUES = 300
MAX_CHILDREN = 100
MAX_UNPACKED_STRINGS = 8
# This is far below the recursion limit, so what parses never depends on the caller's stack.
MAX_BRACKETS = 100
MAX_COMMAS = 1_000

_FENCE = "```"
_FENCE_LANGUAGE = re.compile(r"\A[\w+-]{0,20}+[ \r]{0,4}\n(?=\s*+\S)")
_JSON_START = re.compile(r'\{\s{0,40}+"|\[\s{0,40}+["{]')
# In a chat or a list of content blocks, these mark the parts that are not the reply.
_OTHER_VOICES = ("user", "system", "thinking", "reasoning", "error")
_THINKING_TAG = r"(?:\w{1,12}:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_OPEN, _CLOSE = r"(?:[<\[◁]|&lt;)", r"(?:[>\]▷]|&gt;)"
# A model that runs out of tokens leaves its thinking unclosed, and gives no answer.
_THINKING = re.compile(
    rf"(?:[\s\ufeff]*+{_OPEN}({_THINKING_TAG}){_CLOSE}.*?(?:{_OPEN}/\1{_CLOSE}|\Z))*", re.I | re.S
)
# Some chat templates put the opening tag in the prompt, and some runtimes mark only the end.
_END_OF_THINKING = re.compile(
    rf"</({_THINKING_TAG})>|<\|channel\|>final<\|message\|>|\.\.\.done thinking\."
)


class Leaf(NamedTuple):
    value: object
    keys: tuple[str, ...]
    """Holds the keys that lead to the value, outermost first. A list adds none."""


def leaves(root: object, is_whole: Callable[[str], bool] = lambda _: False) -> list[Leaf]:
    """List the scalars, shallowest first, without the thinking that a model puts before its reply.

    A string for which `is_whole` is true is not taken apart.
    """
    found: list[Leaf] = []
    queue = deque([Leaf(root, ())])
    room, unpacks = MAX_VALUES, MAX_UNPACKED_STRINGS
    while queue:
        leaf = queue.popleft()
        if isinstance(leaf.value, str):
            leaf = Leaf(_without_thinking(leaf.value), leaf.keys)
        children = _children(leaf)
        if unpacks and isinstance(leaf.value, str) and may_hold_more(leaf.value):
            unpacks -= 1
            if not is_whole(leaf.value) and (parts := _unpack(leaf.value.strip())):
                children = (Leaf(part, leaf.keys) for part in parts)
        if children is None:
            found.append(leaf)
        else:
            taken = list(islice(children, min(room, MAX_CHILDREN)))
            room -= len(taken)
            queue += taken
    return found


def all_text(root: object) -> str:
    """Join every key, string and number into one text."""
    found = leaves(root, is_whole=lambda _: True)
    keys = dict.fromkeys(key for leaf in found for key in leaf.keys)
    values = (str(value) for value, _ in found if isinstance(value, str) or _is_small_number(value))
    return " ".join([*keys, *values])


def may_hold_more(text: str) -> bool:
    return _FENCE in text or text.lstrip().startswith('"') or bool(_JSON_START.search(text))


def _without_thinking(text: str) -> str:
    """Drop a model's thinking from the start of its reply. Data and quoted tags stay whole."""
    if (thinking := _THINKING.match(text)) and thinking.end():
        return text[thinking.end() :]
    end = _END_OF_THINKING.search(text)
    if end is None or text.lstrip().startswith(("{", "[", '"', "`")) or f"<{end[1]}>" in text:
        return text
    return text[end.end() :]


def _is_small_number(value: object) -> bool:
    """Tell whether it is a number that can be printed. Python refuses thousands of digits."""
    return isinstance(value, int | float) and abs(value) < 2**64


def _children(leaf: Leaf) -> Iterable[Leaf] | None:
    value, keys = leaf
    if isinstance(value, Mapping):
        kinds = (value.get("role"), value.get("type"))
        voices = tuple(voice for voice in _OTHER_VOICES if voice in kinds)
        return (Leaf(child, (*keys, *voices, str(key))) for key, child in value.items())
    if isinstance(value, list | tuple):
        return (Leaf(child, keys) for child in value)
    return None


def _unpack(text: str) -> list[object]:
    """List the JSON or code in the string, then the prose around it. Plain text gives nothing."""
    if text.startswith(("{", "[", '"')) and (parsed := _parse(text)):
        return parsed
    if _FENCE in text:
        parts = text.split(_FENCE, MAX_CHILDREN)
        blocks = [_FENCE_LANGUAGE.sub("", block) for block in parts[1::2]]
        return [*blocks, *parts[::2]]
    if opening := _JSON_START.search(text):
        start, end = opening.start(), max(text.rfind("}"), text.rfind("]")) + 1
        if parsed := _parse(text[start:end]):
            return [*parsed, text[:start], text[end:]]
    return []


def _parse(text: str) -> list[object]:
    if text.count("[") + text.count("{") > MAX_BRACKETS or text.count(",") > MAX_COMMAS:
        return []
    try:
        return [json.loads(text, strict=False)]
    except ValueError:
        return []
