"""Tell whether an English sentence says that someone did, or will do, something.

The subject, verb, object and time become the symbols S, V, O and T. An emphatic word order, such as
the cleft "it was he who sold it", is then rewritten as the plain one. What is left must be a plain
clause, so a word that is not accounted for fails the sentence.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from seeds.capabilities.translation.inflection import Form, forms_of, past_of
from seeds.capabilities.translation.tenses import Tense, VerbGroup, readings_of
from seeds.capabilities.translation.verbs import FrenchVerb
from seeds.capabilities.translation.vocabulary import Subject
from seeds.capabilities.translation.wordings import mark, plainest, says, without, without_negation

MAX_HELPERS = 8

_BE = "(?:is|are|was|were|will be|(?:is|are) going to be)"
_WHO = "(?:who|that|which)"
_ONE = "the (?:ones?|person|people|things?|items?)"
_DAY = "the (?:day|morning|afternoon|evening|night|week|month|time)(?: when| that| on which)?"
_LEAD = "(?:as for|as to|as regards|regarding|speaking of|when it comes to)"

_SPLIT_TIME = re.compile(r"\b(yesterday|tomorrow) (.+) in the (morning|evening)\b")
_FAILED_TO = re.compile(r"\bfailed to\b")

# These are applied in order, and each turns a marked construction into a plainer one.
# The comments among them give examples of what they match.
_REWRITES = tuple(
    (re.compile(pattern), plainer)
    for pattern, plainer in (
        (rf"{_LEAD} ([SOT])", r"\1"),
        # My son, he sold it. He sold it, my son did. My son sold it, he did.
        (r"^((?:T )?S(?: T)?) (?:HE|S)\b", r"\1"),
        (r"^((?:T )?)HE( .*V .*) S(?: did| will)?$", r"\1S\2"),
        (r" HE (?:did|will)$", ""),
        # It was yesterday that... Tomorrow is the day... Last week saw him...
        (rf"^it {_BE} T(?: that| when)?|^T {_BE} (?:when|{_DAY})", ""),
        (rf"^(?:when|{_DAY}) (.+) {_BE} T$", r"\1"),
        (r"^T ((?:\w+ )*(?:saw|sees?)) S", r"S \1 HAPPEN"),
        (r"\bT\b", ""),
        # Selling it is what he did. What he did was sell it.
        (rf"^V O {_BE} (?:what|something|the thing)(?: that)? (S .+)", r"\1 is V O"),
        (rf"^(?:what|{_ONE}|one thing)(?: that)? (S .*\b(?:do|did|done|doing) .*V O)$", r"\1"),
        # He will be the one to sell it. It was he who... The car is what...
        (rf"^S ({_BE}) {_ONE} to ", r"S \1 THE_ONE to "),
        (rf"^(?:S ({_BE}) {_ONE}|it ({_BE}) S) V", r"S \1\2 V"),
        (rf"^it (?:will be|is going to be) S {_WHO} V", "S WILL V"),
        (rf"^(?:it|there) {_BE} (S|O|by S)(?: {_WHO})?", r"\1"),
        (rf"^([SO]) (?:that )?{_BE} (?:what|who|something|{_ONE})(?: {_WHO})?", r"\1"),
        (rf"^(?:what|who|{_ONE}|one thing)(?: {_WHO})? (.+) {_BE} ([SO])$", r"\2 \1"),
        # The car, he sold it. He got it sold.
        (r"^O (S .*)\b(?:it|them)\b", r"\1O"),
        (r"^O (?:it|they) (.+ by S)$", r"O \1"),
        (r"^O S (.*V)$", r"S \1 O"),
        (r"\b(get|gets|getting|got|gotten) O V$", r"\1 DONE V O"),
        (r"^by S (O .+)", r"\1 by S"),
    )
)
_ACTIVE = re.compile(r"S ((?:\w+ )*)V O")
_PASSIVE = re.compile(r"O ((?:\w+ )*)V by S")
_RECEIVING = re.compile(r"O ((?:\w+ )*)V from S")

_PRONOUNS = {
    "he": {"him": "him", "his": "his", "himself": "himself"},
    "she": {"him": "her", "his": "her", "himself": "herself"},
    "we": {"him": "us", "his": "our", "himself": "ourselves"},
    "they": {"him": "them", "his": "their", "himself": "themselves"},
    "he|she": {"him": "(him|her)", "his": "(his|her)", "himself": "(himself|herself)"},
}


class _Clause(NamedTuple):
    symbols: str
    forms: Form
    receiving: bool
    """True if the object comes first, as in "the car got a wash from him"."""


class Statement(NamedTuple):
    subject: Subject
    verb: FrenchVerb
    thing: str
    tense: Tense
    negated: bool
    time: str | None = None

    def rendering(self) -> str:
        verb = self.verb.senses[0]
        if self.tense is Tense.FUTURE:
            verb = f"will not {verb}" if self.negated else f"will {verb}"
        else:
            verb = f"did not {verb}" if self.negated else past_of(verb)
        parts = (self.subject.english, verb, self.thing, self.time)
        return " ".join(plainest(part) for part in parts if part)

    def parts_found(self, words: str) -> list[bool]:
        spellings = set(words.split())
        has_verb = any(not spellings.isdisjoint(forms_of(head)) for head, _ in self._senses())
        nouns = (self.subject.english, self.thing, self.time)
        return [has_verb, *(says(words, wording) for wording in nouns if wording)]

    def is_said_by(self, words: str) -> bool:
        words, negations = without_negation(_FAILED_TO.sub("did not", words))
        negations += words.split().count("never")
        words = mark(mark(words, "never", ""), self.thing, "O")
        if self.time:
            words = mark(_SPLIT_TIME.sub(r"\1 \3 \2", words), self.time, "T")
        counts = (negations, words.count("O"), words.count("T"))
        if counts != (self.negated, 1, bool(self.time)):
            return False
        return any(map(self._fits, self._clauses(words)))

    def _senses(self) -> Iterator[tuple[str, str]]:
        """Yield each English verb for the French one, with the words that must follow the verb.

        For "pick up", the pair is `("pick", "up")`.
        """
        for sense in self.verb.senses:
            head, _, tail = sense.partition(" ")
            yield head, tail.format_map(_PRONOUNS[self.subject.pronoun])

    def _clauses(self, words: str) -> Iterator[_Clause]:
        """Yield `words` with the verb replaced by V, once for each place where the verb may be.

        For the verb "pick up", both "he picked up O" and "he picked O up" become "he V O". The
        letter O has already replaced the object.
        """
        split = words.split()
        for head, tail in self._senses():
            for verb in (head, "get", "receive") if head in ("give", "pay") else (head,):
                forms = forms_of(verb)
                # Try the last two matches, since "have", "do" and "get" also help other verbs.
                for index in [index for index, word in enumerate(split) if word in forms][-2:]:
                    after = without(" ".join(split[index + 1 :]), tail)
                    if after is not None:
                        symbols = " ".join([*split[:index], "V", after])
                        yield _Clause(symbols, forms[split[index]], receiving=verb != head)

    def _fits(self, clause: _Clause) -> bool:
        symbols = _plain(self._mark_subject(clause.symbols))
        shapes = (
            ((_RECEIVING, False),) if clause.receiving else ((_ACTIVE, False), (_PASSIVE, True))
        )
        for shape, passive in shapes:
            found = shape.fullmatch(symbols)
            if found and found[1].count(" ") <= MAX_HELPERS:
                group = VerbGroup(found[1].strip(), clause.forms)
                return self._has_tense(group, passive, subject_first=shape is _ACTIVE)
        return False

    def _mark_subject(self, words: str) -> str:
        return mark(mark(words, self.subject.english, "S"), self.subject.pronoun, "HE")

    def _has_tense(self, group: VerbGroup, passive: bool, subject_first: bool) -> bool:
        # With a time to come, the present is a timetable's future: "we sign it tomorrow".
        is_scheduled = self.tense is Tense.FUTURE and self.time
        tenses = (self.tense, Tense.PRESENT) if is_scheduled else (self.tense,)
        plurals = (self.subject.pronoun in ("we", "they"),) if subject_first else (True, False)
        return any(
            tense in tenses and is_passive == passive
            for plural in plurals
            for tense, is_passive in readings_of(group, plural)
        )


def _plain(symbols: str) -> str:
    symbols = " ".join(symbols.split())
    for pattern, plainer in _REWRITES:
        symbols = " ".join(pattern.sub(plainer, symbols, count=1).split())
    return symbols
