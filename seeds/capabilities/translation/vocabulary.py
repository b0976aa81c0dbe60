"""The phrasebook's words: French, and every accepted English rendering, separated by `|`.

English is in lower case, with no punctuation or contractions. The first rendering is the plainest.
"""

from typing import NamedTuple


class Person(NamedTuple):
    """Subjects that conjugate alike."""

    avoir: str
    future_ending: str
    have: str
    be: str
    subjects: dict[str, str]


class Verb(NamedTuple):
    """Each English synonym is written `base/past/participle/gerund`."""

    participle: str
    future_stem: str
    english: str
    objects: tuple[str, ...] = ()


PERSONS = (
    Person("avons", "ons", "have", "are", {"nous": "we"}),
    Person(
        "a",
        "a",
        "has",
        "is",
        {
            "il": "he",
            "elle": "she",
            "mon frère": "my brother",
            "ma sœur": "my sister",
            "mon père": "my father|my dad",
            "ma mère": "my mother|my mom|my mum",
            "mon oncle": "my uncle",
            "ma tante": "my aunt|my auntie",
            "mon fils": "my son",
            "mon grand-père": "my grandfather|my grand father|my grandpa|my granddad|my grandad",
            "ma grand-mère": "my grandmother|my grand mother|my grandma|my granny",
            "notre voisin": "our neighbor|our neighbour",
            "votre cousine": "your cousin",
            "le médecin": "the doctor|the physician",
        },
    ),
    Person(
        "ont",
        "ont",
        "have",
        "are",
        {
            "ils": "they",
            "mes parents": "my parents",
            "mes amis": "my friends",
            "nos voisins": "our neighbors|our neighbours",
            "vos collègues": "your colleagues|your coworkers|your co workers",
            "les étudiants": "the students|students",
        },
    ),
)

OBJECTS = {
    "l'appartement": "the apartment|the flat",
    "l'article": "the article",
    "l'église": "the church",
    "l'horloge": "the clock",
    "l'ordinateur": "the computer|the pc",
    "l'usine": "the factory|the plant",
    "la cuisine": "the kitchen",
    "la facture": "the invoice|the bill",
    "la lettre": "the letter",
    "la maison": "the house|the home",
    "la porte": "the door",
    "la salle de bains": "the bathroom",
    "la soupe": "the soup|soup",
    "la voiture": "the car|the automobile",
    "le bateau": "the boat|the ship",
    "le camion": "the truck|the lorry",
    "le château": "the castle|the chateau|the château",
    "le colis": "the parcel|the package",
    "le contrat": "the contract|the agreement",
    "le four": "the oven",
    "le fromage": "the cheese|cheese",
    "le garage": "the garage",
    "le gâteau": "the cake|cake",
    "le livre": "the book",
    "le mur": "the wall",
    "le musée": "the museum",
    "le piano": "the piano",
    "le plafond": "the ceiling",
    "le rapport": "the report",
    "le toit": "the roof",
    "le vélo": "the bicycle|the bike",
    "les assiettes": "the plates|the dishes|plates|dishes",
    "les chemises": "the shirts|shirts",
    "les clés": "the keys|keys",
    "les fenêtres": "the windows|windows",
    "les photos": "the photos|the pictures|the photographs|photos|pictures|photographs",
    "les rideaux": "the curtains|the drapes|curtains|drapes",
}

_PROPERTY = ("la voiture", "la maison", "l'appartement", "le bateau", "le piano", "le camion")

BUY = Verb(
    "acheté",
    "achèter",
    "buy/bought/bought/buying|purchase/purchased/purchased/purchasing",
    _PROPERTY,
)
SELL = Verb("vendu", "vendr", "sell/sold/sold/selling", _PROPERTY)
BRING = Verb(
    "apporté",
    "apporter",
    "bring/brought/brought/bringing",
    ("le gâteau", "les clés", "les photos", "le colis", "les assiettes"),
)

VERBS = (
    BUY,
    SELL,
    BRING,
    Verb(
        "lavé",
        "laver",
        "wash/washed/washed/washing|clean/cleaned/cleaned/cleaning",
        ("la voiture", "les assiettes", "les fenêtres", "les chemises", "les rideaux"),
    ),
    Verb(
        "réparé",
        "réparer",
        "repair/repaired/repaired/repairing|fix/fixed/fixed/fixing|mend/mended/mended/mending",
        ("le vélo", "la voiture", "le toit", "l'ordinateur", "l'horloge", "la porte"),
    ),
    Verb(
        "peint",
        "peindr",
        "paint/painted/painted/painting",
        ("le mur", "la porte", "la cuisine", "le plafond"),
    ),
    Verb(
        "nettoyé",
        "nettoier",
        "clean/cleaned/cleaned/cleaning|clean up/cleaned up/cleaned up/cleaning up",
        ("la cuisine", "la salle de bains", "le garage", "le four", "l'appartement"),
    ),
    Verb(
        "lu",
        "lir",
        "read/read/read/reading",
        ("la lettre", "le livre", "le rapport", "le contrat", "l'article"),
    ),
    Verb("écrit", "écrir", "write/wrote/written/writing", ("la lettre", "le rapport", "l'article")),
    Verb(
        "envoyé",
        "enverr",
        "send/sent/sent/sending|mail/mailed/mailed/mailing",
        ("la lettre", "le colis", "la facture", "les photos", "le contrat"),
    ),
    Verb("signé", "signer", "sign/signed/signed/signing", ("le contrat", "la lettre")),
    Verb(
        "visité",
        "visiter",
        "visit/visited/visited/visiting|tour/toured/toured/touring",
        ("le musée", "le château", "l'église", "l'usine"),
    ),
    Verb(
        "mangé",
        "manger",
        "eat/ate/eaten/eating|have/had/had/having",
        ("le gâteau", "la soupe", "le fromage"),
    ),
)

PAST_TIMES = {
    "hier": "yesterday",
    "hier matin": "yesterday morning",
    "hier soir": "last night|yesterday evening|last evening|yesterday night",
    "ce matin": "this morning",
    "lundi dernier": "last monday|on monday|monday|this past monday",
    "samedi dernier": "last saturday|on saturday|saturday|this past saturday",
    "la semaine dernière": "last week|this past week",
    "le mois dernier": "last month|this past month",
}

FUTURE_TIMES = {
    "demain": "tomorrow",
    "demain matin": "tomorrow morning",
    "ce soir": "this evening|tonight",
    "cet après-midi": "this afternoon",
    "mardi prochain": "next tuesday|on tuesday|tuesday|this tuesday|this coming tuesday",
    "vendredi prochain": "next friday|on friday|friday|this friday|this coming friday",
    "la semaine prochaine": "next week|the next week|this coming week",
    "le mois prochain": "next month|the next month|this coming month",
}

# "Neuf" is left out because it also means "new".
NUMBERS = {
    "deux": "two|2",
    "trois": "three|3",
    "quatre": "four|4",
    "cinq": "five|5",
    "six": "six|6",
    "sept": "seven|7",
    "huit": "eight|8",
    "dix": "ten|10",
    "douze": "twelve|12|a dozen",
    "quinze": "fifteen|15",
    "vingt": "twenty|20",
}

COUNTABLES = {
    "assiettes": "plates|dishes",
    "bougies": "candles",
    "bouteilles": "bottles",
    "chapeaux": "hats",
    "citrons": "lemons",
    "couteaux": "knives",
    "crayons": "pencils|crayons",
    "cuillères": "spoons",
    "œufs": "eggs",
    "pommes": "apples",
    "stylos": "pens",
    "tasses": "cups|mugs",
    "timbres": "stamps|postage stamps",
    "tomates": "tomatoes",
}

BELONGINGS = {
    "le parapluie": "the umbrella",
    "le ballon rouge": "the red ball|the red balloon",
    "la chemise blanche": "the white shirt",
    "la petite lampe": "the small lamp|the little lamp",
    "le vieux dictionnaire": "the old dictionary",
    "mon passeport": "my passport",
    "mon téléphone": "my phone|my telephone|my cell phone|my cellphone|my mobile phone",
    "ton manteau": "your coat|your overcoat",
    "ta montre": "your watch|your wristwatch",
    "votre chapeau": "your hat",
}

PLACES = {
    "sur la table": "on the table|on top of the table",
    "sur la chaise": "on the chair",
    "sur l'étagère": "on the shelf",
    "sur le canapé": "on the sofa|on the couch",
    "sous la table": "under the table|underneath the table|beneath the table|below the table",
    "sous le lit": "under the bed|underneath the bed|beneath the bed|below the bed",
    "dans la boîte": "in the box|inside the box",
    "dans la cuisine": "in the kitchen",
    "dans la voiture": "in the car|inside the car",
    "dans le panier": "in the basket|inside the basket",
    "dans le sac": "in the bag|inside the bag",
    "dans le tiroir": "in the drawer|inside the drawer",
    "derrière la porte": "behind the door",
    "près de la fenêtre": (
        "near the window|by the window|next to the window|close to the window|beside the window"
    ),
}
