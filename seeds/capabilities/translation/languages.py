"""Guess whether words are English, from the commonest words of each language and from spelling."""

import re
from collections.abc import Collection

from seeds.capabilities.words import word_set

# Neither list holds a word that is common on the other side too, such as "a", "on" or "table".
ENGLISH = word_set(
    "the of and to is it you that he for are with his they i at be this have from or one had by "
    "not what all were we when your can said there use each which she how their if up other about "
    "out many then them these some her would make like him into time has look two more write go "
    "see number way could people my than first been call who its now find down day did get made "
    "may over new take only little work know year live back give most very after our just "
    "name good say great where help much before right too any same tell does set three well also "
    "small end put home read large add even here must big high such why ask men need house again "
    "off us should world hello hi hey thanks thank please yes bye goodbye sorry welcome morning "
    "night today friend everyone love nice fine cat dog sun red blue green black white old life "
    "food book city open close start run send test ping check sample example text data user "
    "file server network payment task done cold hot rain apple tree fox quick lazy "
    "translate sentence never next last free child mother father left found got went came"
)
FOREIGN = word_set(
    # French
    "le la les un une des du de au aux et est sont je tu il elle nous vous ils elles ne pas que "
    "qui quoi quel quelle ce cet cette ces mon ma mes ta tes sa ses notre votre nos vos leur dans "
    "sur sous avec sans pour par chez mais ou où donc très tres bien tout tous toute toutes suis "
    "es sommes êtes était ai avez avons ont fait va vais moi toi lui en se te l j qu c n y oui "
    "non bonjour bonsoir salut merci revoir monde ami amie amis bon bonne nuit jour matin soir "
    "hier demain beaucoup rien comment pourquoi quand ici plaît aime veux peux petit petite belle "
    "chat chien maison voiture livre pomme fromage eau vin homme femme enfant rouge blanc vert "
    "bleu bienvenue amour soleil vie ville rue gare école deux trois jardin fleur arbre mer ciel "
    "lune liberté santé bonheur famille travail argent cuisine fenêtre porte oiseau poisson lait "
    "erreur désolé voilà voici ça maintenant toujours "
    # Spanish, Italian, Portuguese, German and Dutch
    "el los las una uno del por para con como muy pero está esta hola gracias adios buenos buenas "
    "mundo amigo di che per sono ciao grazie buongiorno não um uma olá obrigado der das und ist "
    "ich nicht ein eine mit zu auf wie guten danke bitte hallo welt het een ik niet"
)
SHARED = word_set(
    "table restaurant menu taxi train bus piano radio photo message question information station "
    "service code animal fruit orange ok"
)
# These also join the parts of a name: "Charles de Gaulle", "Le Havre".
PARTICLES = word_set("le la les de du des l d el los las del di da van von der en sur et y")

_ENGLISH_SPELLING = re.compile(
    r"(?:ing|ly|ed|ness|ful|less|ship|ty|ry|cy|gy|ic|ics|al|ous|um)$|th|sh|w|ee|oo|ght|ck|ea[^u]"
)
_FOREIGN_SPELLING = re.compile(
    r"[^\x00-\x7f]|(?:eaux?|eu[rx]s?|euses?|oi[rs]e?|ez|iques?|aux|aires?|ung|[aio]|os)$|sch[^o]"
)
_COMMON_WORD_WEIGHT = 3
MAX_SPELLINGS_READ = 100


def english_lead(words: Collection[str]) -> int:
    """Above zero for English, and below for another language. The words keep their accents."""
    lead = 0
    for word in list(dict.fromkeys(words))[:MAX_SPELLINGS_READ]:
        if word in ENGLISH:
            lead += _COMMON_WORD_WEIGHT
        elif word in FOREIGN:
            lead -= _COMMON_WORD_WEIGHT
        elif _FOREIGN_SPELLING.search(word):
            lead -= 1
        elif _ENGLISH_SPELLING.search(word):
            lead += 1
    return lead
