"""Reads an event's content as JSON, however deeply it is nested.

Where `json` gives up depends on the caller's stack and on the Python version. If we gave up before
the relay does, a stranger's result could be the ledger's payee and yet be invisible to us.
"""

import json
import re
from typing import Any

_LAYER = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<opens>[\[{])|(?P<closes>[\]}])', re.S)


def content_fields(text: str) -> dict[str, Any] | None:
    """Return the JSON object in the text, or None if it holds anything else."""
    try:
        try:
            value = json.loads(text)
        except RecursionError:
            value = _top_layer(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _top_layer(text: str) -> Any:
    """Parse deeply nested JSON in layers, replacing each valid inner layer with `[]`."""
    layers, depth, start = [""], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token.lastgroup == "opens":
            depth += 1
            if depth % _LAYER == 0:
                layers[-1] += text[start : token.start()]
                layers.append("")
                start = token.start()
        elif token.lastgroup == "closes":
            if depth == 0:
                raise ValueError("a bracket closes nothing")
            if depth % _LAYER == 0:
                json.loads(layers.pop() + text[start : token.end()])
                layers[-1] += "[]"
                start = token.end()
            depth -= 1
    if depth:
        raise ValueError("a bracket is never closed")
    return json.loads(layers[0] + text[start:])
