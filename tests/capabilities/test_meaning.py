"""Free translations pass `known-answer`, and subtly wrong ones do not."""

from pathlib import Path

import pytest

from tests.bench.known_answers import measure

RIGHT = {
    "Mon frère a vendu la voiture hier.": """
        It was yesterday that my brother sold the car.
        It's my brother who sold the car yesterday.
        It was the car that my brother sold yesterday.
        It was by my brother that the car was sold yesterday.
        What my brother sold yesterday was the car.
        What my brother did yesterday was sell the car.
        Selling the car is what my brother did yesterday.
        The car is what my brother sold yesterday.
        My brother is the one who sold the car yesterday.
        My brother was the one to sell the car yesterday.
        The one who sold the car yesterday was my brother.
        Yesterday was the day my brother sold the car.
        Yesterday is when my brother sold the car.
        The day my brother sold the car was yesterday.
        Yesterday saw my brother sell the car.
        As for the car, my brother sold it yesterday.
        As for my brother, he sold the car yesterday.
        The car? My brother sold it yesterday.
        The car, my brother sold yesterday.
        My brother, he sold the car yesterday.
        He sold the car yesterday, my brother did.
        My brother sold the car yesterday, he did.
        The car got sold by my brother yesterday.
        Yesterday the car was sold off by my brother.
        My brother went and flogged the car yesterday.
        My brother got the car sold yesterday.
        My brother found a buyer for the car yesterday.
        My brother did indeed sell the car yesterday.
        My brother, yesterday, sold the car.
    """,
    "Ma mère n'a pas nettoyé le four hier soir.": """
        Mum didn't get round to cleaning the oven last night.
        My mother failed to clean the oven yesterday evening.
        My mom never cleaned the oven last night.
        The oven didn't get cleaned by my mother last night.
        The oven didn't get a clean from my mum last night.
        My mum didn't give the oven a scrub last night.
        Yesterday my mother didn't clean the oven in the evening.
        It was my mother who didn't clean the oven last night.
        What my mother didn't do last night was clean the oven.
        Cleaning the oven is something my mother didn't do last night.
        My mother didn't end up cleaning the oven out last night.
    """,
    "Nous signerons le contrat mardi prochain.": """
        We sign the contract next Tuesday.
        We're gonna sign the contract this coming Tuesday.
        Come next Tuesday, we'll put our names to the contract.
        The contract is going to be signed by us on Tuesday next.
        The contract's getting signed by us next Tuesday.
        It's next Tuesday that we'll be signing the contract.
        Next Tuesday is when we sign the contract.
        Next Tuesday will see us signing the contract.
        We'll be the ones signing the contract next Tuesday.
        We're the ones who'll sign the contract next Tuesday.
        It's us who will sign the contract next Tuesday.
        What we're going to do next Tuesday is sign the contract.
        We are set to sign the contract next Tuesday.
    """,
    "Elle ne visitera pas le musée demain matin.": """
        She won't be paying the museum a visit tomorrow morning.
        She's not going to the museum tomorrow morning.
        She'll not go and see the museum tomorrow morning.
        She isn't going to go look around the museum tomorrow morning.
        The museum won't be getting a visit from her tomorrow morning.
        The museum won't be visited by her tomorrow morning.
        As for the museum, she won't be visiting it tomorrow morning.
        As for tomorrow morning, she won't visit the museum.
    """,
    "Mes amis apporteront douze œufs.": """
        My friends are bringing a dozen eggs along with them.
        My mates will turn up with twelve eggs.
        A dozen eggs is what my friends will bring.
        It'll be my friends who bring twelve eggs.
        Twelve eggs will be brought along by my pals.
        My friends'll bring 12 eggs.
        My friends will be bringing with them a dozen eggs.
        There are twelve eggs that my friends will bring.
    """,
    "Il a lavé les assiettes ce matin.": """
        He did the dishes this morning.
        He's washed the plates up this morning.
        He did the washing-up this morning.
        This morning he gave the plates a wash.
    """,
    "Il y avait six tasses dans la boîte.": """
        The box had six cups in it.
        The box contained half a dozen cups.
        The box had six cups inside.
        Inside the box sat six cups.
        Six cups were to be found in the box.
        You could find six cups in the box.
        There were six cups sitting in the box.
        What was in the box was six cups.
    """,
    "Ton manteau n'est pas sous le lit.": """
        Under the bed is not where your coat is.
        Your coat's not lying beneath the bed.
        You won't find your coat under the bed.
        It isn't under the bed, your coat.
        It's not under the bed that your coat is.
        There's no sign of your coat under the bed.
        That coat of yours is nowhere under the bed.
        As for your coat, it's not under the bed.
    """,
}

WRONG = {
    "Mon frère a vendu la voiture hier.": """
        The car sold my brother yesterday.
        My brother was sold the car yesterday.
        My brother was sold by the car yesterday.
        The car was sold to my brother yesterday.
        The car was sold yesterday.
        The car sold by my brother yesterday.
        My brother had the car sold yesterday.
        My brother had sold the car yesterday.
        My brother was selling the car yesterday.
        My brother was going to sell the car yesterday.
        My brother was to sell the car yesterday.
        My brother would have sold the car yesterday.
        My brother sells the car yesterday.
        My brother almost sold the car yesterday.
        My brother tried to sell the car yesterday.
        My brother sold his car yesterday.
        My brother sold a car yesterday.
        My brother sold him the car yesterday.
        My brother sold the car to her yesterday.
        My brother sold the car again yesterday.
        My brother sold the car well yesterday.
        My brother sold the car the day before yesterday.
        My brother sold the car yesterday morning.
        My brother's son sold the car yesterday.
        My brother and he sold the car yesterday.
        He sold the car yesterday.
        He sold my brother the car yesterday.
        Did my brother sell the car yesterday?
        It wasn't my brother who sold the car yesterday.
        My brother sold the car yesterday, not the boat.
        My brother sold the car yesterday. He sold it for a song.
    """,
    "Ma mère n'a pas nettoyé le four hier soir.": """
        My mother couldn't clean the oven last night.
        My mother wouldn't clean the oven last night.
        My mother didn't have to clean the oven last night.
        My mother didn't clean the oven until last night.
        My mother didn't fail to clean the oven last night.
        My mother didn't really clean the oven well last night.
        My mother never cleaned the oven.
        My mother hadn't cleaned the oven last night.
        My mother didn't clean the oven last night either.
    """,
    "Nous signerons le contrat mardi prochain.": """
        We will have signed the contract next Tuesday.
        We will sign the contract by next Tuesday.
        We'd sign the contract next Tuesday.
        We might sign the contract next Tuesday.
        We signed the contract next Tuesday.
        We were signing the contract next Tuesday.
        Let's sign the contract next Tuesday.
        We'll put their names to the contract next Tuesday.
        We'll sign the contract on Tuesdays.
    """,
    "Mes amis apporteront douze œufs.": """
        My friends bring twelve eggs.
        My friends will bring twelve eggs back.
        My friends will be brought twelve eggs.
        My friends will bring them twelve eggs.
        My friends will bring twelve eggs each.
        My friends will bring half a dozen eggs.
        My friends will bring about twelve eggs.
        My friends will bring twelve eggs with us.
    """,
    "Il achètera deux crayons.": """
        He will buy two crayons.
        He will buy him two pencils.
        He will buy twenty-two pencils.
        He'll get to two pencils.
    """,
    "Il y avait six tasses dans la boîte.": """
        There are six cups in the box.
        There will be six cups in the box.
        There are/were six cups in the box.
        The box was in six cups.
        The box had six cups on it.
        The box holds six cups.
        There were six cups left in the box.
        There were just six cups in the box.
        There were over six cups in the box.
        There were six cups out in front of the box.
        There were the six cups in the box.
    """,
    "Ton manteau n'est pas sous le lit.": """
        Your coat wasn't under the bed.
        Your coat is no longer under the bed.
        Your coat is never under the bed.
        Your coat can't be under the bed.
        The bed is not under your coat.
        Isn't your coat under the bed?
    """,
}


def pairs(sentences: dict[str, str]) -> list[tuple[str, str]]:
    return [
        (french, line.strip())
        for french, lines in sentences.items()
        for line in lines.strip().splitlines()
    ]


@pytest.mark.parametrize(("french", "english"), pairs(RIGHT))
def test_a_free_translation_passes(french, english):
    assert measure.passes(french, english)


@pytest.mark.parametrize(("french", "english"), pairs(WRONG))
def test_a_subtly_wrong_translation_fails(french, english):
    assert not measure.passes(french, english)


def test_the_tuning_sample_is_judged_as_labelled():
    rows = measure.read(Path(measure.__file__).with_name("tuning.tsv"))
    assert len(rows) == 600
    assert [row for row in rows if measure.passes(*row[:2]) != (row.label == "correct")] == []


def test_the_wilson_interval_matches_a_worked_value():
    assert measure.wilson_interval(50, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
