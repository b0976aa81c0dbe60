"""Tell the answer from what an agent says about the job: "Task completed", a refusal, an error.

Such remarks may share a string with the answer. `attempts` picks freely among the clauses of that
string, which is safe only where the right answer is known. For any other translation,
`without_remarks` cuts only what cannot be a part of the translation.
"""

import re
from collections.abc import Callable, Iterator

from seeds.capabilities.reading.leaves import Label, Leaf, key_words, label_of
from seeds.capabilities.words import fold, sentences_of, word_set, words_of

SENTENCE_WORDS = 4
# The model reads a longer sentence alone, and so notices one that the source lacks.
SHORT_CHARS = 12
MAX_CHARS = 1_000
MAX_CLAUSES = 16
MAX_PIECES = 12
MAX_LABEL_WORDS = 3

TextTest = Callable[[str], bool]

_STATUSES = word_set(
    "ok okay yes no sure true false none null success successful succeeded done complete completed "
    "finished ready passed accepted received"
)
_LANGUAGES = word_set("en eng english anglais fr fra fre french francais auto us uk gb")
_IDENTIFIER = re.compile(r"[\d_/@]|\w\.\w|[a-fA-F]{16}")
_JOB = re.compile(
    r"\b(?:translat|traduc|summar[iy]|prettif|formatt|process(?:ed|ing)\b|echo|upper ?cas|"
    r"placeholder|(?:english|french|json|tasks?|demo|results?|answer|output|means)\b|"
    r"hope \w+ helps|let me know|anything else|here you (?:go|are))"
)
_CHAT = word_set(
    "i here hope help please thanks thank welcome certainly course happy glad "
    "note meaning literally phrase sentence text word words tense verb noun formal informal "
    "register gender feminine masculine confidence confident model rule dictionary generated "
    "source original language successfully"
)
_GREETING = re.compile(
    r"\A(?:sure|ok|okay|yes|hello|hi|alright)\W{1,4}(?=here|the |in english|translation)", re.I
)
_CLAUSE_BREAK = re.compile(r"""[\n|;()\[\]{}]|(?<=[.!?])["”»'*]{0,2}\s|</?\w{1,20}>|', (?=')""")
# The words of a lead-in are captured, so that they stay and mark their clause as a remark.
_PIECE_BREAK = re.compile(
    r"""["“”«»→=]|->|\s[-–—]\s|(?<!\w)['‘]|['’](?!\w)|(?<=:)"""
    r"|\b((?:translation|answer) (?:is|would be)|translates (?:to|as)|means|in english)\b",
    re.I,
)
_TALK = r"translat|\benglish\b|\bhere you (?:go|are)|\bhere(?: is|['’]s) \w+ (?:result|answer)"
_ASSENT = r"(?:sure|certainly|of course|ok|okay|absolutely)\b"
_LEAD_IN = re.compile(
    rf"(?:{_ASSENT}[^\n!.:]{{0,30}}[!.]\s+)?[^:.!?\n]{{0,60}}?(?:{_TALK})[^:.\n]{{0,40}}?"
    r"""(?::\**|\bis(?= ["“]))\s+""",
    re.I,
)
_QUOTED = re.compile(r"""(?:["“«]|\*++)\s*+([^"“”«»*]++)(?:["”»]|\*++)(.*)""", re.S)
_TALKS = re.compile(rf"{_TALK}|\bfrench\b|hope \w+ helps|let me know", re.I)
# A source with one of these words may be talking about translation itself, or may sign off.
_SOURCE_TALKS = re.compile(r"tradu|anglais|fran[cç]|\bvoi[cl][iaà]|savoir", re.I)
# A colon, an early dash or a symbol that plain prose does without may set a remark apart.
_MARK = re.compile(
    r"""(?<!\d):|\A[-–—]|\A['‘«"“](?=.*['’»"”]\.?\Z)|\A[\w ]{0,15} [-–—] """
    r"""|[^\w\s.,;:!?'"‘’“”«»…/%€$£&°+\-–—]"""
)

# A refusal comes straight to the point. Further in, such words are part of the answer.
OPENING_CHARS = 160

_ERROR_KEYS = word_set("error errors err exception refusal")
_STATUS_KEYS = word_set("status state result outcome ok success")
_FAILED = word_set("error failed failure fail unsupported rejected refused declined timeout")
_NO_ERROR = ("", "none", "null", "no", "false", "ok")

_CANNOT = (
    r"(?:cannot|can ?not|can'?t|could ?n[o']t|unable to|not able to|failed to|won'?t|will not|"
    r"do ?n[o']t (?:know how|have \w+ \w+) to|(?:can )?only)"
)
# These are the things that a program blames, which sets its errors apart from "the engine failed".
_MACHINERY = (
    r"(?:(?:an?|the|is|has|internal|server|service|api|http|llm|model|network|connection|upstream|"
    r"translation|language|task|job|request|processing|parse|json|syntax|rate|unknown|fatal|"
    r"unexpected|temporarily|currently|gateway|\d+) ){0,4}"
)
# A program reports an error.
_ERRORS = (
    rf"^\W*+{_MACHINERY}(?:\w*error|erreur|err|\w*exception|failed|failure|traceback)"
    r"(?: ?[^\w\s']| \d| ?$| (?:occurred|while|during|translating|processing|in )\b)",
    r"\berror (?:has )?(?:occurred|happened)|\bsomething went wrong|^\W*+failed to\b",
    rf"^\W*+{_MACHINERY}(?:n/a|null|undefined|todo|unavailable|not available|not found|"
    r"timed out|time-?out|too many requests|unauthori[sz]ed|forbidden|overloaded|"
    r"bad (?:request|gateway)|invalid (?:input|json|request|api key))\W*+(?:$|please|try|nginx)",
    r"\b(?:rate.limit|quota|api key|bad gateway)|^<(?:!doctype|html)",
    r"\b(?:not (?:yet |currently )?(?:supported|implemented)|unsupported|unimplemented)\b",
    r"\bi do ?n[o']t support|\bonly supports?\b",
    r"\b(?:capability|feature) (?:is )?(?:not |un)available",
)
_DECLINES = (
    # An agent says that it cannot translate.
    rf"\b{_CANNOT} (?:\w+ ){{0,3}}translat|\b(?:no|without) (?:\w+ )?translation",
    r"\b(?:un|not )translat",
    r"\btranslation (?:\w+ )?(?:unavailable|not|failed|pending|impossible)\b",
    r"\b(?:unknown|unrecogni[sz]ed) (?:phrase|word|text|input|language)",
    r"\b(?:not in|outside) (?:\w+ ){0,2}(?:dictionary|vocabulary|phrasebook)",
    r"\bimpossible de traduire|\bne (?:peux|sais) pas traduire",
    # An agent declines or apologises.
    rf"^\W*+(?:i(?:'m| am)? )?{_CANNOT} (?:help|assist|do (?:that|this|it)|comply|process|handle|"
    r"complete|fulfil|provide|answer|parse|format|know)",
    r"^\W*+(?:as an ai|i (?:must |have to )?(?:decline|refuse))\b",
    r"^\W*+i do ?n[o']t (?:know|understand|speak)(?: \w+){0,2}\W*+$",
    r"^\W*+no (?:answer|result|output)(?: available)?\W*+$",
    r"^\W*+(?:i(?:'m| am) |my )?(?:(?:so|very) )?(?:sorry|afraid|apolog\w+|i apolog\w+|desole|"
    r"unfortunately)\b.{0,60}(?:\b(?:not|no|cannot|unable|only|beyond)\b|n't)",
    # A program speaks in its own voice, in square brackets.
    r"^\[[^\]]*?(?:\b(?:sorry|apolog\w+|no|not|cannot|unable|only|unknown|error|failed)\b|n't)",
    r"^\[(?=[^\]]*+\]?$).*\b(?:translat|phrase|dictionary|vocabulary|demo|stub)",
)
_ERROR, _DECLINE = re.compile("|".join(_ERRORS)), re.compile("|".join(_DECLINES))


def is_status(text: str) -> bool:
    return fold(text).strip(" .,!").removeprefix("task ") in _STATUSES


def is_code(text: str) -> bool:
    """Tell whether the text is only a status, a language, an id, a date or the like."""
    if len(text.split(maxsplit=1)) == 1 and _IDENTIFIER.search(text):
        return True
    return is_status(text) or _LANGUAGES.issuperset(words_of(text))


def is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=SENTENCE_WORDS)) >= SENTENCE_WORDS


def is_remark(text: str) -> bool:
    """Tell whether the text reads like "Here is the translation" or "Hope this helps"."""
    words = words_of(text)
    return mentions_the_job(text) or not _CHAT.isdisjoint(words) or not _STATUSES.isdisjoint(words)


def mentions_the_job(text: str) -> bool:
    return bool(_JOB.search(fold(text)))


def without_remarks(text: str, source: str) -> str:
    """Cut a chat model's lead-in, its quotation marks and its sign-off from a translation.

    `source` is the French that was translated. What looks like a remark is kept if `source` may
    account for it, as when the French has quotation marks too. A sign-off is cut only after a
    lead-in.
    """
    lead_in = None if is_refusal(text) else _LEAD_IN.match(text)
    # A source's own words may read like a lead-in, and then the translation has no colon to spare.
    colons = source.count(":")
    if lead_in and (text.count(":") > colons if colons else not _SOURCE_TALKS.search(source)):
        text = text[lead_in.end() :]
        body, gap, sign_off = text.rpartition("\n\n")
        if gap and "\n" not in source and is_remark(sign_off):
            text = body.strip()
    quoted = None if re.search('["“«*]', source) else _QUOTED.fullmatch(text)
    if quoted and (not quoted[2].strip(".") or (lead_in and mentions_the_job(quoted[2]))):
        return quoted[1].strip()
    return text


def may_hold_remark(text: str, source: str) -> bool:
    """Tell whether a translation has a label, a note or a sign-off that its source lacks.

    `text` is the translation, and `source` is the French. This is a guess from words and
    punctuation, so it may be true of a right translation.
    """
    if _TALKS.search(text) and not _SOURCE_TALKS.search(source):
        return True
    # A label has no full stop, so a sign-off such as "Enjoy!" runs on from it.
    if text.endswith("!") and not source.endswith((".", "!", "?", "…")):
        return True
    sentences, clauses = sentences_of(text), re.split(r"[,.!?] ", source)
    has_extra_sentence = len(sentences) > len(sentences_of(source)) and any(
        mentions_the_job(sentences[end]) or len(sentences[end]) < SHORT_CHARS <= len(clauses[end])
        for end in (0, -1)
    )
    assents = bool(re.match(f"{_ASSENT},", text, re.I)) and len(clauses[0]) >= SHORT_CHARS
    return has_extra_sentence or assents or len(_MARK.findall(text)) > len(_MARK.findall(source))


def attempts(text: str, is_source: TextTest, resembles_answer: TextTest) -> list[str]:
    """Split `text` into clauses, and list those that may be the answer.

    A piece that `is_source` accepts only quotes the task's text, and is left out. So is a remark,
    unless `resembles_answer` accepts it. A text that is too long or has too many clauses is
    returned whole.
    """
    if len(text) > MAX_CHARS:
        return [text]
    clauses = filter(str.strip, _CLAUSE_BREAK.split(_GREETING.sub("", text)))
    split = [_pieces(clause) for clause in clauses if not _is_aside(clause)]
    if len(split) > MAX_CLAUSES or any(len(pieces) > MAX_PIECES for pieces in split):
        return [text]
    return [found for pieces in split for found in _attempts(pieces, is_source, resembles_answer)]


def _is_aside(clause: str) -> bool:
    """Tell whether the clause opens with a label that marks a comment, as "Note: ..." does.

    A label such as "Translated from French: ..." introduces the answer, and does not count.
    """
    label, colon, _ = clause.partition(":")
    if not colon or len(label.split()) > MAX_LABEL_WORDS or "transl" in label.lower():
        return False
    return label_of((label,)) is Label.ASIDE


def _pieces(clause: str) -> list[str]:
    pieces = (piece.strip(" \t\r,*_") for piece in _PIECE_BREAK.split(clause) if piece)
    return [piece for piece in pieces if piece.strip(".:")]


def _attempts(pieces: list[str], is_source: TextTest, resembles_answer: TextTest) -> Iterator[str]:
    # A remark may quote a word or two without offering them as the answer.
    in_remark = any(map(is_remark, pieces))
    for piece in pieces:
        if is_source(piece):
            continue
        if resembles_answer(piece) or _is_statement(piece, in_remark):
            yield piece


def _is_statement(piece: str, in_remark: bool) -> bool:
    if piece.endswith(":") or is_code(piece) or is_remark(piece):
        return False
    return not in_remark or is_sentence(piece)


def is_refusal(text: str) -> bool:
    """Tell whether the text is worded like a refusal or an error.

    A right translation may be worded so too, as "Not found" is for "Page introuvable". So the
    caller must also look at the text that was to be translated.
    """
    return declines(text) or bool(_ERROR.search(fold(text[:OPENING_CHARS])))


def declines(text: str) -> bool:
    """Tell whether the text is worded like an agent's own apology for not doing the work."""
    return bool(_DECLINE.search(fold(text[:OPENING_CHARS])))


def flags_failure(found: list[Leaf]) -> bool:
    """Tell whether a field such as `"status": "error"` or `"ok": false` reports a failure."""
    return any(_is_failure_flag(value, head) for value, head in _own_fields(found))


def error_message(found: list[Leaf]) -> str | None:
    """Return the first text under `error` or a key like it, or None if no error is reported."""
    messages = (
        value
        for value, keys in found
        if keys
        and isinstance(value, str)
        and value.lower() not in _NO_ERROR
        and not _ERROR_KEYS.isdisjoint(key_words(keys[0]))
    )
    return next(messages, None)


def _own_fields(found: list[Leaf]) -> list[tuple[object, str]]:
    """List the result's values that may say whether the work succeeded, such as `"ok": false`.

    Each is a boolean or a single word, and is paired with the last word of its key. One that
    describes something else, such as `cache_status`, is left out.
    """
    return [
        (value, words[-1])
        for value, keys in found
        if keys
        and (value is True or value is False or (isinstance(value, str) and value.isalpha()))
        and (words := key_words(keys[-1]))
        and words[:-1] in ([], ["is"], ["has"])
        and label_of(keys[:-1]) is not Label.ASIDE
    ]


def _is_failure_flag(value: object, head: str) -> bool:
    if head in _ERROR_KEYS:
        return value is True
    if head in ("ok", "success") and value is False:
        return True
    return head in _STATUS_KEYS and str(value).lower() in _FAILED
