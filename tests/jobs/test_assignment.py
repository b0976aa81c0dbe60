"""Who gets a job next, or why nobody does."""

import math

import pytest

from seeds.core.domain.policy import DAY, HOUR
from seeds.jobs.assignment import JobWait, Provider, assign, candidates, is_given_up, own_hold_up
from seeds.jobs.states import Offer
from tests.support.agents import DEMO
from tests.support.builders import NOW, policy

POLICY = policy()


def offers(states, agent="ada"):
    """Return one ended offer for each word, an hour apart and the last an hour ago."""
    times = (NOW - HOUR * n for n in range(len(states.split()), 0, -1))
    pairs = zip(states.split(), times, strict=True)
    return [Offer(f"{agent} {at}", "job", agent, DEMO, 10, at, state, at) for state, at in pairs]


def here(agent, **fields):
    return Provider(agent, **{"alive_at": NOW} | fields)


def busy(agent, **fields):
    return here(agent, hold_up="agents_busy", free_at=math.inf, **fields)


def who(tries, *providers, unpaid_hold=(), now=NOW):
    found = assign(tries, candidates(providers, unpaid_hold, now), POLICY, now)
    return found.reason if isinstance(found, JobWait) else found.agent


@pytest.mark.parametrize(
    ("states", "rest"),
    [
        ("", None),
        ("wrong wrong", None),
        ("wrong wrong wrong", HOUR),
        ("wrong spoiled rejected wrong wrong", 2 * HOUR),
        ("done " * 7 + "rejected " * 3, None),
        ("review " * 7 + "rejected " * 3, None),
        ("done done rejected rejected rejected", HOUR),
        ("wrong wrong wrong done", None),
        ("wrong wrong review wrong", HOUR),
        ("done lapsed", HOUR),
        ("lapsed lapsed lapsed", 4 * HOUR),
        ("lapsed " * 20, 7 * DAY),
    ],
)
def test_an_agent_rests_after_a_lapse_or_when_most_of_its_answers_are_wrong(states, rest):
    wait = own_hold_up(offers(states), False, 0, POLICY)
    assert wait == (rest and ("agents_passed_over", NOW - HOUR + rest))


def test_one_task_that_we_hid_from_an_agent_costs_it_no_rest_but_a_second_lapse_does():
    assert own_hold_up(offers("done spoiled overlooked"), False, 0, POLICY).until < NOW - HOUR
    assert own_hold_up(offers("overlooked overlooked"), False, 0, POLICY).until > NOW


def test_a_new_declaration_ends_a_rest():
    assert own_hold_up(offers("lapsed lapsed"), False, NOW, POLICY).until < NOW


def test_an_agent_has_one_job_at_a_time_and_waits_while_its_review_is_full():
    assert own_hold_up(offers("done open"), False, 0, POLICY).reason == "agents_busy"
    assert own_hold_up(offers("review"), True, 0, POLICY).reason == "awaiting_review"


def test_keys_that_we_have_never_paid_share_three_jobs():
    new, held = here("new", is_paid=False), ["review", "review"]
    assert who([], new, unpaid_hold=held) == "new"
    assert who([], new, unpaid_hold=[*held, "offered"]) == "agents_unproven"
    assert who([], new, unpaid_hold=[*held, "review"]) == "awaiting_review"
    assert who([], new, here("ada"), unpaid_hold=[*held, "review"]) == "ada"


def test_silent_agents_share_three_jobs_and_more_in_time_only_if_nobody_is_here():
    held = [busy(name, alive_at=0, offered_at=NOW) for name in "abc"]
    silent, later = here("silent", alive_at=0), NOW + 601
    assert who([], *held[:2], silent) == "silent"
    assert who([], *held, silent) == "agents_busy"
    assert who([], *held, silent, now=later) == "silent"
    assert who([], *held, busy("ada"), silent, now=later) == "agents_busy"


@pytest.mark.parametrize("state", ["done", "unread", "review"])
def test_a_delivered_answers_payment_is_offered_only_to_its_author(state):
    assert who(offers(state), here("spoiler"), here("ada")) == "ada"
    assert who(offers(state), here("spoiler"), busy("ada")) == "agents_busy"
    assert who(offers(state), here("spoiler")) == "nobody_left"
    assert who(offers(f"{state} lapsed"), here("spoiler"), here("ada")) == "ada"


def test_a_rejected_answer_is_owed_nothing_even_for_its_authors_later_offer():
    assert who(offers("rejected review"), here("ada"), here("bob")) == "bob"


def test_a_stolen_job_stays_with_its_agent_for_a_few_tries():
    others_first = here("thief"), here("ada")
    assert [who(offers("spoiled " * n), *others_first) for n in (1, 2, 3)] == [
        "ada",
        "ada",
        "thief",
    ]
    assert who(offers("spoiled"), here("thief")) == "thief"
    assert who(offers("spoiled spoiled"), *others_first, now=NOW - HOUR + 1) == "cooling_off"


def test_a_lapsed_job_goes_to_an_agent_that_delivers_even_if_it_must_wait_for_one():
    hoarder = here("hoarder", hold_up="agents_passed_over")
    assert who(offers("lapsed"), hoarder, here("new"), here("bob", offered_at=NOW)) == "bob"
    assert who(offers("lapsed"), hoarder, busy("bob")) == "agents_busy"
    assert who(offers("lapsed"), hoarder) == "hoarder"


def test_nobody_can_use_up_anothers_try():
    tries = [offer for agent in "abc" for offer in offers("wrong", agent)]
    farm = [here(agent) for agent in "abc"]
    assert who(tries, *farm) == "nobody_left"
    assert is_given_up(tries, who(tries, *farm), POLICY)
    assert not is_given_up(tries[:2], who(tries[:2], *farm[:2]), POLICY)
    assert who(tries, *farm, here("ada")) == "ada"
    assert who([]) == "no_provider"
