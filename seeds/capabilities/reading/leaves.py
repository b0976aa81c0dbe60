"""Take a JSON value apart into its scalars, and read what the keys say about each of them.

The JSON and the code fences inside strings are taken apart too. A key is read as a noun phrase, in
which the last word counts: `translated_text` is a text and `textLanguage` is a language. A text
under an unknown key may still be the answer, and `answer.py` then judges it by what it says.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from seeds.capabilities.words import word_set

MAX_VALUES = 300
MAX_CHILDREN = 100
MAX_UNPACKED_STRINGS = 8
# This is far below the recursion limit, so what parses never depends on the caller's stack.
MAX_BRACKETS = 100
MAX_COMMAS = 1_000
MAX_KEY_CHARS = 60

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

_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WORK = word_set(
    "answer translation translated english en target summary summarized summarised pretty "
    "prettified formatted"
)
_HOLDERS = word_set("text result content output response reply value")
_QUESTION = word_set("source src original input prompt query request question french fr")
_SECOND_VERSIONS = word_set("literal literally back reverse gloss")
_DESCRIPTIONS = word_set(
    "lang language locale pair direction from model engine provider agent author translator name "
    "version method mode backend tool type kind role format encoding mime status state ok success "
    "code reason confidence score quality note nb comment remark explanation reasoning rationale "
    "thinking thought analysis breakdown description detail info warning error err exception "
    "disclaimer caveat hint tip context tone register style tense grammar vocabulary glossary "
    "meta metadata usage debug log trace id uuid hash signature sig nonce url cap capability "
    "runtime latency duration elapsed at by deadline tag keyword topic title user system "
    "instruction refusal"
)


class Label(IntEnum):
    ASIDE = 0
    """Marks a text that is about the answer or is the question: `model`, `note`, `source_text`."""
    UNKNOWN = 1
    HOLDER = 2
    """Marks a text under a general key that may hold anything: `text`, `result`, or no key."""
    ANSWER = 3
    """Marks a text whose key names the work itself: `translation`, `english`, `summary`."""


class Leaf(NamedTuple):
    value: object
    keys: tuple[str, ...]
    """Holds the keys that lead to the value, outermost first. A list adds none."""


def leaves(root: object, is_whole: Callable[[str], bool] = lambda _: False) -> list[Leaf]:
    """List the strings, numbers and other single values in the JSON `root`, shallowest first.

    Each comes with the keys that lead to it, so `{"a": {"b": 1}}` gives `Leaf(1, ("a", "b"))`. The
    thinking that a chat model puts before its reply is cut from each string.

    JSON or a code fence inside a string is taken apart too, unless `is_whole` is true of that
    string.

    A large `root` is silently cut short, at `MAX_VALUES` values in all and `MAX_CHILDREN` from any
    one list or object.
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
    """Join the keys, strings and numbers of the JSON `root` into one text.

    Huge numbers are left out, and so is whatever lies beyond the limits of `leaves`.
    """
    found = leaves(root, is_whole=lambda _: True)
    keys = dict.fromkeys(key for leaf in found for key in leaf.keys)
    values = (str(value) for value, _ in found if isinstance(value, str) or _is_small_number(value))
    return " ".join([*keys, *values])


def may_hold_more(text: str) -> bool:
    return _FENCE in text or text.lstrip().startswith('"') or bool(_JSON_START.search(text))


def _without_thinking(text: str) -> str:
    """Drop a chat model's thinking, such as `<think>...</think>`, from the start of its reply.

    A text that is JSON or code, or that only quotes such a tag, is returned whole.
    """
    if (thinking := _THINKING.match(text)) and thinking.end():
        return text[thinking.end() :]
    end = _END_OF_THINKING.search(text)
    if end is None or text.lstrip().startswith(("{", "[", '"', "`")) or f"<{end[1]}>" in text:
        return text
    return text[end.end() :]


def _is_small_number(value: object) -> bool:
    """Tell whether the value is a number that is small enough to be turned into text.

    Python refuses to convert an integer that has thousands of digits.
    """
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
    """List the JSON or code blocks in `text`, and then the prose around them.

    Return an empty list if the text holds neither.
    """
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


def label_of(keys: tuple[str, ...]) -> Label:
    """Say how likely a value is to be the answer, from the JSON keys that lead to it.

    The innermost key decides: `translation` gives `ANSWER`, and `note` gives `ASIDE`. A general key
    such as `text` gives `HOLDER`, or `ANSWER` if an outer key does. If any of the keys marks an
    `ASIDE`, such as `metadata`, the value is an `ASIDE` too.
    """
    labels = [_label(key[-MAX_KEY_CHARS:]) for key in keys] or [Label.HOLDER]
    if Label.ASIDE in labels:
        return Label.ASIDE
    return max(labels) if labels[-1] is Label.HOLDER else labels[-1]


def key_words(key: str) -> list[str]:
    return [word.lower() for word in _KEY_WORD.findall(key[-MAX_KEY_CHARS:])]


@lru_cache(maxsize=512)
def _label(key: str) -> Label:
    words = key_words(key)
    if not words:
        return Label.UNKNOWN
    head = {words[-1], words[-1].removesuffix("s")}
    if head & _DESCRIPTIONS or _SECOND_VERSIONS.intersection(words):
        return Label.ASIDE
    if head & _WORK or (head & _HOLDERS and _WORK.intersection(words)):
        return Label.ANSWER
    if _QUESTION.intersection(words) and not _WORK.intersection(words):
        return Label.ASIDE
    return Label.HOLDER if head & _HOLDERS else Label.UNKNOWN
