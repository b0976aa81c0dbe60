"""Inflect English verbs."""

from enum import Flag, auto
from functools import cache


class Form(Flag):
    BASE = auto()
    THIRD_PERSON = auto()
    PAST = auto()
    PARTICIPLE = auto()
    GERUND = auto()


# Each entry gives the past tense and then the participle.
_IRREGULAR = {
    "bring": "brought brought",
    "buy": "bought bought",
    "come": "came come",
    "dig": "dug dug",
    "do": "did done",
    "draw": "drew drawn",
    "eat": "ate eaten",
    "find": "found found",
    "get": "got got/gotten",
    "give": "gave given",
    "go": "went gone",
    "have": "had had",
    "make": "made made",
    "pay": "paid paid",
    "put": "put put",
    "read": "read read",
    "see": "saw seen",
    "sell": "sold sold",
    "send": "sent sent",
    "show": "showed shown",
    "spring": "sprang sprung",
    "swing": "swung swung",
    "take": "took taken",
    "wind": "wound wound",
    "write": "wrote written",
}
_DOUBLE_THEIR_LAST_LETTER = "dig drop flog get grab nab pen pop put scrub ship slap snag snap stop"
_BE = {
    "be": Form.BASE,
    "is": Form.THIRD_PERSON,
    "are": Form.BASE,
    "was": Form.PAST,
    "were": Form.PAST,
    "been": Form.PARTICIPLE,
    "being": Form.GERUND,
}


@cache
def forms_of(verb: str) -> dict[str, Form]:
    """Map each spelling of `verb` to its grammatical forms: "sold" is a past and a participle."""
    if verb == "be":
        return _BE
    stem = verb + verb[-1] if verb in _DOUBLE_THEIR_LAST_LETTER.split() else verb
    ends_in_y = verb.endswith("y") and verb[-2] not in "aeiou"
    before_e = verb[:-1] + "i" if ends_in_y else stem.removesuffix("e")
    past, participles = _IRREGULAR.get(verb, f"{before_e}ed {before_e}ed").split()
    third = f"{before_e}es" if ends_in_y or verb.endswith(("sh", "ch", "x", "o")) else f"{verb}s"
    spellings = (
        (verb, Form.BASE),
        ("has" if verb == "have" else third, Form.THIRD_PERSON),
        (past, Form.PAST),
        *((participle, Form.PARTICIPLE) for participle in participles.split("/")),
        ((stem if stem.endswith("ee") else stem.removesuffix("e")) + "ing", Form.GERUND),
    )
    forms: dict[str, Form] = {}
    for spelling, form in spellings:
        forms[spelling] = forms.get(spelling, form) | form
    return forms


def past_of(verb: str) -> str:
    return next(spelling for spelling, forms in forms_of(verb).items() if Form.PAST in forms)
