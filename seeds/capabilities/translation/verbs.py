"""List the French verbs of our own tasks, with their forms, objects and English translations."""

from typing import NamedTuple


class FrenchVerb(NamedTuple):
    participle: str
    future_stem: str
    senses: tuple[str, ...]
    """Lists the English verbs that translate the French one, each with the words that follow it.

    The notation is that of `wordings.py`. `{him}`, `{his}` and `{himself}` agree with the subject.
    """
    objects: tuple[str, ...]


_PROPERTY = ("la voiture", "la maison", "l'appartement", "le bateau", "le piano", "le camion")
_A_GOOD = "a [good|proper]"

BUY = FrenchVerb(
    "acheté",
    "achèter",
    (
        "buy",
        "buy (up|{himself})",
        "purchase",
        "acquire",
        "get [{himself}]",
        "grab [{himself}]",
        "nab",
        "snag",
        "pick [{himself}] up",
        "snap up",
        "scoop up",
        "splash out (on|for)",
        "shell out (on|for)",
        "fork out (on|for)",
        "spring for",
        "make (the|a) purchase of",
    ),
    _PROPERTY,
)
SELL = FrenchVerb(
    "vendu",
    "vendr",
    (
        "sell",
        "sell (off|on)",
        "offload",
        "unload",
        "flog [off]",
        "part with",
        "find (a buyer|buyers) for",
        "make (the|a) sale of",
    ),
    _PROPERTY,
)
BRING = FrenchVerb(
    "apporté",
    "apporter",
    (
        "bring",
        "bring (along|over|round|around|in|by) [with {him}]",
        "bring with {him}",
        "come [along|over|round|by] (with|bearing|carrying|bringing)",
        "turn up (with|bearing|carrying)",
        "show up (with|bearing|carrying)",
        "arrive (with|bearing|carrying)",
        "drop (off|round|by)",
    ),
    ("le gâteau", "les clés", "les photos", "le colis", "les assiettes"),
)

VERBS = (
    BUY,
    SELL,
    BRING,
    FrenchVerb(
        "lavé",
        "laver",
        (
            "wash",
            "wash (up|down|off|out)",
            "clean [off|up]",
            "launder",
            "scrub [down]",
            "do",
            f"give {_A_GOOD} (wash|washing|clean|cleaning|scrub) [down]",
            "put (through|in) the wash",
        ),
        ("la voiture", "les assiettes", "les fenêtres", "les chemises", "les rideaux"),
    ),
    FrenchVerb(
        "réparé",
        "réparer",
        (
            "repair",
            "fix [up]",
            "mend",
            "patch [up]",
            "sort [out]",
            "put right",
            "get (working|running|going) [again]",
            *(
                f"{verb} [the|some|a] (repair|repairs|repair work) (on|to)"
                for verb in ("do", "make")
            ),
            "carry out [the|some|a] (repair|repairs|repair work) (on|to)",
        ),
        ("le vélo", "la voiture", "le toit", "l'ordinateur", "l'horloge", "la porte"),
    ),
    FrenchVerb(
        "peint",
        "peindr",
        (
            "paint",
            "paint up",
            "give (a [fresh|new] (coat|lick) of paint|a paint job|a paint)",
            *(
                f"{verb} (a [fresh|new] (coat|lick) of|some) paint (on|to)"
                for verb in ("put", "slap", "apply")
            ),
            "do the painting (of|on|in)",
        ),
        ("le mur", "la porte", "la cuisine", "le plafond"),
    ),
    FrenchVerb(
        "nettoyé",
        "nettoier",
        (
            "clean",
            "clean (up|out|down)",
            "scrub [down|out|clean]",
            "get clean",
            f"give {_A_GOOD} (clean|cleaning|scrub|scrubbing|cleanup) [up|out|down]",
            "do the cleaning (of|in)",
        ),
        ("la cuisine", "la salle de bains", "le garage", "le four", "l'appartement"),
    ),
    FrenchVerb(
        "lu",
        "lir",
        (
            "read",
            "read (through|over)",
            "go (through|over)",
            "get through",
            "look (through|over)",
            "peruse",
            f"give {_A_GOOD} (read|reading) [through|over]",
            f"have {_A_GOOD} read (of|through|through of)",
        ),
        ("la lettre", "le livre", "le rapport", "le contrat", "l'article"),
    ),
    FrenchVerb(
        "écrit",
        "écrir",
        (
            "write",
            "write (up|out)",
            "pen",
            "compose",
            "author",
            "draft",
            "draw up",
            "put together",
            "do the writing of",
        ),
        ("la lettre", "le rapport", "l'article"),
    ),
    FrenchVerb(
        "envoyé",
        "enverr",
        (
            "send",
            "send (off|out|over|along|in|on|away|through|across|on (its|their) way)",
            "mail [off|out]",
            "post [off|out]",
            "ship [off|out]",
            "dispatch",
            "despatch",
            "fire off",
            "get (off|out|in the (post|mail))",
            "put in the (post|mail)",
            "pop in the (post|mail)",
            "drop in the (post|mail)",
        ),
        ("la lettre", "le colis", "la facture", "les photos", "le contrat"),
    ),
    FrenchVerb(
        "signé",
        "signer",
        (
            "sign",
            "sign (off [on]|{his} name (to|on))",
            "ink",
            "put ({his} (signature|signatures|name|names)|pen to paper|a signature) (on|to)",
            "add {his} (signature|signatures) to",
            "affix {his} (signature|signatures) to",
        ),
        ("le contrat", "la lettre"),
    ),
    FrenchVerb(
        "visité",
        "visiter",
        (
            "visit",
            "tour [round|around]",
            "pay a visit [to]",
            "make a (visit|trip) to",
            "take (a (tour|look) (of|round|around)|a trip to|in)",
            "have a (tour (of|round|around)|look (round|around))",
            "do a tour of",
            "go (to [see]|round|around|on a (tour (of|round|around)|(visit|trip) to))",
            "go for a (look (round|around)|visit to|tour of)",
            "look (round|around)",
            "check out",
            "see",
            "explore",
            "stop (by|in at)",
            "drop (by|in at|in on|into)",
            "swing by",
        ),
        ("le musée", "le château", "l'église", "l'usine"),
    ),
    FrenchVerb(
        "mangé",
        "manger",
        (
            "eat",
            "eat up",
            "have",
            "consume",
            "devour",
            "polish off",
            "tuck (into|in to)",
            "dig (into|in to)",
            "gobble [up|down]",
            "wolf [down]",
            "scoff [down]",
            "scarf [down]",
            "munch [on]",
            "chow down on",
            "dine on",
            "put away",
        ),
        ("le gâteau", "la soupe", "le fromage"),
    ),
)
