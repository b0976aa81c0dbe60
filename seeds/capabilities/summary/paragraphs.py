"""Compose short news items. The stories share few words, so no summary fits two of them."""

from random import Random

_TOWNS = ("Ashford", "Brookvale", "Corwen", "Dunmore", "Elmstead", "Fairhaven", "Glenrock")
_PEOPLE = ("Amara Okafor", "Bruno Silva", "Chen Wei", "Dalia Haddad", "Erik Lund", "Farah Khan")
_MONTHS = ("January", "February", "April", "June", "July", "September", "October", "November")

# Each story is an opening, details that read well in any selection, and an ending.
_STORIES = (
    (
        "The library in {town} has reopened with {number} new books after a long renovation.",
        "Builders replaced the leaking roof and added a quiet reading room upstairs.",
        "Head librarian {person} said that children had queued outside since breakfast.",
        "Members can now borrow laptops and musical instruments as well as novels.",
        "Much of the money came from a sale of donated maps and magazines.",
        "Evening opening hours will begin in {month} if enough volunteers sign up.",
    ),
    (
        "A storm flooded {number} homes in {town} when the river burst its banks overnight.",
        "Firefighters used small boats to carry residents to a nearby sports hall.",
        "Nobody was hurt, although several roads remain blocked by mud and fallen trees.",
        "Engineer {person} blamed drains that had not been cleared for many years.",
        "Electricity came back to most streets by the middle of the afternoon.",
        "Work on a higher flood barrier is due to start in {month}.",
    ),
    (
        "Orchards around {town} picked a record {number} tonnes of apples this season.",
        "A mild spring protected the blossom, and steady rain swelled the fruit.",
        "Grower {person} had to rent an extra barn to store all the crates.",
        "Prices at the weekly market have fallen, which worries the smaller farms.",
        "Bruised fruit is being pressed for juice instead of being thrown away.",
        "The farmers hope to export the surplus harvest before {month}.",
    ),
    (
        "A new tram line in {town} carried {number} passengers during its first hour.",
        "The route links the railway station with the hospital and the university campus.",
        "Transport planner {person} expects far fewer cars in the crowded centre.",
        "Some shopkeepers complain that the tracks have taken away their parking spaces.",
        "Tickets cost the same as on the buses and can be bought on board.",
        "An extension to the airport will be put to a vote in {month}.",
    ),
    (
        "Archaeologists have dug up {number} silver coins in a field near {town}.",
        "The hoard lay inside a clay jar beneath the floor of a ruined mill.",
        "Historian {person} believes that a merchant hid it from an approaching army.",
        "The team also uncovered pottery, iron tools and the remains of a leather purse.",
        "Each piece must be cleaned and photographed before it can be dated.",
        "The treasure goes on display at the regional museum in {month}.",
    ),
    (
        "A school in {town} has installed {number} solar panels to cut its energy bills.",
        "Pupils proposed the idea after measuring how much power their classrooms wasted.",
        "Physics teacher {person} uses the daily meter readings in science lessons.",
        "On sunny weekends the spare electricity is sold to the national grid.",
        "The equipment should pay for itself well before it needs to be replaced.",
        "Batteries will be added in {month} so that the savings continue after dark.",
    ),
    (
        "Birdwatchers counted {number} nesting herons in the marshes south of {town}.",
        "The colony had almost vanished when the wetland was drained for grazing.",
        "Warden {person} credits cleaner water and the return of frogs and eels.",
        "Visitors are asked to stay on the boardwalk and keep their dogs on leads.",
        "Hidden cameras let researchers watch the chicks without disturbing the adults.",
        "Another survey in {month} should show whether the recovery is lasting.",
    ),
    (
        "The {town} marathon drew {number} runners despite unusually hot weather.",
        "Organisers moved the start to dawn and doubled the number of drinking fountains.",
        "The winner, {person}, broke away from the leading group on the final hill.",
        "Brass bands and cheering families lined the course along the old harbour.",
        "Medics treated a handful of athletes for cramp, blisters and mild sunburn.",
        "Entry fees from the race will be handed to local charities in {month}.",
    ),
)


def compose(rng: Random) -> str:
    opening, *details, ending = rng.choice(_STORIES)
    omitted = rng.choice(details)
    story = " ".join((opening, *(line for line in details if line != omitted), ending))
    return story.format(
        town=rng.choice(_TOWNS),
        person=rng.choice(_PEOPLE),
        month=rng.choice(_MONTHS),
        number=rng.randrange(120, 1000),
    )
