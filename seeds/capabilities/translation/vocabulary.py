"""List the French nouns, times and places of our own tasks, with the English that we accept.

The English is written as patterns such as `(the|that) [front] door`, which `wordings.py` explains.
"""

from typing import NamedTuple


class Subject(NamedTuple):
    english: str
    pronoun: str


class Person(NamedTuple):
    """Holds one grammatical person: its form of "avoir", its future ending and its subjects."""

    avoir: str
    future_ending: str
    subjects: dict[str, Subject]


class Position(NamedTuple):
    relation: str
    landmark: str


def _the(nouns: str) -> str:
    return f"(the|that) ({nouns})"


def _the_or_some(nouns: str) -> str:
    """Return the accepted English for nouns that may drop their article: "he brought photos"."""
    return f"(the|that|those) ({nouns})|{nouns}"


def _owned(owner: str, nouns: str) -> str:
    owners = "mine" if owner == "my" else f"{owner}s"
    return f"{owner} ({nouns})|(that|those) ({nouns}) of {owners}"


def _elder(pronoun: str, nouns: str) -> Subject:
    """Build the `Subject` for an older relative, for whom "my" is optional in English.

    For example, both "my mother" and "mother" are accepted.
    """
    return Subject(f"{_owned('my', nouns)}|{nouns}", pronoun)


_NEIGHBOUR = "[next door] (neighbor|neighbour) [next door]"
_NEIGHBOURS = "[next door] (neighbors|neighbours) [next door]"
_FRIENDS = "friends|pals|mates|buddies|chums"
_COLLEAGUES = "[work] colleagues|coworkers|co workers|workmates|work mates|fellow workers"

PERSONS = (
    Person("avons", "ons", {"nous": Subject("we|us", "we")}),
    Person(
        "a",
        "a",
        {
            "il": Subject("he|him", "he"),
            "elle": Subject("she|her", "she"),
            "mon frère": Subject(_owned("my", "brother|bro"), "he"),
            "ma sœur": Subject(_owned("my", "sister|sis"), "she"),
            "mon père": _elder("he", "father|dad|daddy|papa|pa|pop|pops|old man"),
            "ma mère": _elder("she", "mother|mom|mum|mommy|mummy|mama|mam|ma"),
            "mon oncle": _elder("he", "uncle"),
            "ma tante": _elder("she", "aunt|auntie|aunty"),
            "mon fils": Subject(_owned("my", "son|boy|lad"), "he"),
            "mon grand-père": _elder(
                "he", "grandfather|grand (father|dad|pa)|grandpa|granddad|grandad|gramps|granddaddy"
            ),
            "ma grand-mère": _elder(
                "she", "grandmother|grand (mother|ma)|grandma|granny|grannie|gran|nan|nana|grandmom"
            ),
            "notre voisin": Subject(_owned("our", _NEIGHBOUR), "he|she"),
            "votre cousine": Subject(_owned("your", "[female|girl] cousin [female]"), "she"),
            "le médecin": Subject("the (doctor|physician|doc|gp|medic)", "he|she"),
        },
    ),
    Person(
        "ont",
        "ont",
        {
            "ils": Subject("they|them", "they"),
            "mes parents": _elder(
                "they", "parents|folks|(mom|mum|mother) and [my] (dad|father)|dad and (mom|mum)"
            ),
            "mes amis": Subject(f"{_owned('my', _FRIENDS)}|({_FRIENDS}) of mine", "they"),
            "nos voisins": Subject(_owned("our", _NEIGHBOURS), "they"),
            "vos collègues": Subject(
                f"{_owned('your', _COLLEAGUES)}|the people you work with", "they"
            ),
            "les étudiants": Subject("the students|students", "they"),
        },
    ),
)

OBJECTS = {
    "l'appartement": _the("apartment|flat"),
    "l'article": _the("article|piece"),
    "l'église": _the("church"),
    "l'horloge": _the("clock"),
    "l'ordinateur": _the("computer|pc"),
    "l'usine": _the("factory|[manufacturing] plant|works|mill"),
    "la cuisine": _the("kitchen"),
    "la facture": _the("invoice|bill"),
    "la lettre": _the("letter"),
    "la maison": _the("house|home"),
    "la porte": _the("door"),
    "la salle de bains": _the("bathroom|washroom"),
    "la soupe": _the_or_some("soup"),
    "la voiture": _the("car|automobile|auto|motor|motorcar|motor car|vehicle"),
    "le bateau": _the("boat|ship|vessel"),
    "le camion": _the("truck|lorry"),
    "le château": _the("castle|chateau"),
    "le colis": _the("parcel|package|packet"),
    "le contrat": _the("contract|agreement"),
    "le four": _the("oven"),
    "le fromage": _the_or_some("cheese"),
    "le garage": _the("garage"),
    "le gâteau": _the_or_some("cake|gateau"),
    "le livre": _the("book"),
    "le mur": _the("wall"),
    "le musée": _the("museum"),
    "le piano": _the("piano"),
    "le plafond": _the("ceiling"),
    "le rapport": _the("report"),
    "le toit": _the("roof"),
    "le vélo": _the("bicycle|bike|cycle|pushbike|push bike"),
    "les assiettes": f"{_the_or_some('plates|dishes')}|the washing up",
    "les chemises": _the_or_some("shirts"),
    "les clés": _the_or_some("keys"),
    "les fenêtres": _the_or_some("windows"),
    "les photos": _the_or_some("photos|pictures|photographs|pics|snaps|snapshots"),
    "les rideaux": _the_or_some("curtains|drapes"),
}


def _when(times: str) -> str:
    return f"[just|back|come|on|during|in the course of|sometime|some time|at some point] ({times})"


def _part_of(day: str, part: str) -> str:
    return f"{day} [in the|during the] {part}|in the {part} {day}|the {part} of {day}"


def _last(day: str) -> str:
    return _when(
        f"last {day}|this (past|last) {day}|[the] {day} [last|just gone|just past|[of] last week]"
    )


def _next(day: str) -> str:
    return _when(f"next {day}|(this [coming|next]|the coming) {day}|{day} [next|[of] next week]")


def _last_span(span: str) -> str:
    within = f"[in|over] (this past|the past|this last) {span}"
    return _when(f"last {span}|{within}|[in] the {span} just (gone|past)")


def _next_span(span: str) -> str:
    within = f"[in|over] (this coming|the coming|this next|the upcoming) {span}"
    return _when(f"next {span}|the next {span}|{within}|[in] the {span} (ahead|to come)")


PAST_TIMES = {
    "hier": _when("yesterday"),
    "hier matin": _when(_part_of("yesterday", "morning")),
    "hier soir": _when(f"last (night|evening)|{_part_of('yesterday', '(evening|night)')}"),
    "ce matin": _when(f"[earlier] this morning|{_part_of('today', 'morning')}"),
    "lundi dernier": _last("monday"),
    "samedi dernier": _last("saturday"),
    "la semaine dernière": _last_span("week"),
    "le mois dernier": _last_span("month"),
}

FUTURE_TIMES = {
    "demain": _when("tomorrow"),
    "demain matin": _when(
        f"{_part_of('tomorrow', 'morning')}|first thing tomorrow [morning]|in the morning"
    ),
    "ce soir": _when(f"[later] (this evening|tonight)|{_part_of('today', 'evening')}"),
    "cet après-midi": _when(f"[later] this afternoon|{_part_of('today', 'afternoon')}"),
    "mardi prochain": _next("tuesday"),
    "vendredi prochain": _next("friday"),
    "la semaine prochaine": _next_span("week"),
    "le mois prochain": _next_span("month"),
}

# "Neuf" is left out because it also means "new".
NUMBERS = {
    "deux": "two|2|a couple [of]|a pair of",
    "trois": "three|3|a trio of",
    "quatre": "four|4",
    "cinq": "five|5",
    "six": "six|6|half a dozen|a half dozen",
    "sept": "seven|7",
    "huit": "eight|8",
    "dix": "ten|10",
    "douze": "twelve|12|(a|one) dozen",
    "quinze": "fifteen|15",
    "vingt": "twenty|20|a score of",
}

COUNTABLES = {
    "assiettes": "plates|dishes",
    "bougies": "candles",
    "bouteilles": "bottles",
    "chapeaux": "hats",
    "citrons": "lemons",
    "couteaux": "knives",
    "crayons": "pencils",
    "cuillères": "spoons",
    "œufs": "eggs",
    "pommes": "apples",
    "stylos": "pens|ballpoints|biros",
    "tasses": "cups|mugs|teacups",
    "timbres": "[postage] stamps",
    "tomates": "tomatoes",
}

BELONGINGS = {
    "le parapluie": _the("umbrella|brolly"),
    "le ballon rouge": _the("red (ball|balloon)"),
    "la chemise blanche": _the("white shirt"),
    "la petite lampe": _the("(small|little) lamp"),
    "le vieux dictionnaire": _the("old dictionary"),
    "mon passeport": _owned("my", "passport"),
    "mon téléphone": _owned("my", "phone|telephone|cellphone|(cell|mobile) [phone]"),
    "ton manteau": _owned("your", "coat|overcoat"),
    "ta montre": _owned("your", "[wrist] watch|wristwatch"),
    "votre chapeau": _owned("your", "hat"),
}

ON = "on|on top [of]|upon|atop"
INSIDE = "in|inside [of]|within"
_UNDER = "under|underneath|beneath|below"
_NEAR = "near [to]|by|next to|close (to|by)|beside|nearby"

PLACES = {
    "sur la table": Position(ON, "the (table|tabletop)"),
    "sur la chaise": Position(ON, "the chair"),
    "sur l'étagère": Position(ON, "the (shelf|bookshelf)"),
    "sur le canapé": Position(ON, "the (sofa|couch|settee)"),
    "sous la table": Position(_UNDER, "the table"),
    "sous le lit": Position(_UNDER, "the bed"),
    "dans la boîte": Position(INSIDE, "the box"),
    "dans la cuisine": Position(INSIDE, "the kitchen"),
    "dans la voiture": Position(INSIDE, "the car"),
    "dans le panier": Position(INSIDE, "the basket"),
    "dans le sac": Position(INSIDE, "the (bag|sack)"),
    "dans le tiroir": Position(INSIDE, "the drawer"),
    "derrière la porte": Position("behind|in back of", "the door"),
    "près de la fenêtre": Position(_NEAR, "the window"),
}
