"""The built-in capabilities and the two kinds of strictness, against the real relay."""

import pytest

from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN
from tests.support.agents import DEMO
from tests.support.network import open_network

WRONG_ANSWERS = {
    DEMO: lambda _: {"text": "The weather on the moon is purple."},
    "format.json.prettify": lambda given: {"pretty": given["text"]},
    "util.time.now": lambda _: {"iso": "2001-09-09T01:46:40+00:00", "epoch": 1_000_000_000},
    "summarize.text.simple": lambda _: {"summary": "Penguins adore turquoise umbrellas."},
}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with open_network(tmp_path_factory.mktemp("strict")) as network:
        yield network.start({"capabilities": [*BUILT_IN], "verifier.strictness": "known-answer"})


def judged(net, capability, output_for):
    """Return a newcomer's verdict and balance after it has answered with `output_for(input)`."""
    newcomer = net.actor().join(capability)
    task = newcomer.await_task()
    assert task["body"]["capability"] == capability
    newcomer.result(task["id"], output_for(task["body"]["input"]))
    net.drain_verifier()
    (verdict,) = net.relay.events(53, tag=("e", task["id"]))
    assert ["t", capability] in verdict["tags"]
    return verdict["body"], net.relay.balance(newcomer.id)


@pytest.mark.parametrize("capability", BUILT_IN)
def test_a_right_provider_is_paid(strict, capability):
    passes = strict.services.metric("verdicts_total", origin="issuer", verdict="passed")
    newcomer = strict.actor().join(capability)
    assert strict.complete(newcomer, 1)["body"]["capability"] == capability
    assert strict.services.metric("verdicts_total", origin="issuer", verdict="passed") == passes + 1
    assert strict.balances(newcomer) == [9]


@pytest.mark.parametrize("capability", BUILT_IN)
def test_a_wrong_provider_is_failed_and_told_what_to_fix(strict, capability):
    failures = strict.services.metric("verdicts_total", reason="check_failed")
    verdict, balance = judged(strict, capability, WRONG_ANSWERS[capability])
    assert (verdict["verdict"], balance) == ("failed", 0)
    assert verdict["score"] <= 0.5
    assert verdict["reasons"][0].endswith(".")
    assert strict.services.metric("verdicts_total", reason="check_failed") == failures + 1


def test_case_and_punctuation_do_not_matter_to_a_known_answer(strict):
    def shouted(given):
        return right_answer(DEMO, given, 0)["text"].upper().rstrip(".?!")

    verdict, balance = judged(strict, DEMO, shouted)
    assert (verdict["verdict"], verdict["score"], balance) == ("passed", 1, 9)


@pytest.mark.parametrize(
    "output_for",
    [lambda given: given["text"].upper(), lambda _: "asdfasdf asdfasdf asdfasdf"],
    ids=["echo", "gibberish"],
)
def test_a_meaningless_answer_scores_low_and_passes_only_the_default_check(net, strict, output_for):
    for network, expected in ((net, ("passed", 9)), (strict, ("failed", 0))):
        verdict, balance = judged(network, DEMO, output_for)
        assert (verdict["verdict"], balance) == expected
        assert verdict["score"] <= 0.5


def test_a_newcomer_gets_one_bootstrap_however_many_capabilities_it_declares(strict):
    newcomer = strict.actor()
    declared = newcomer.publish(4, {"capabilities": [*reversed(BUILT_IN)]})
    newcomer.profile()
    assert strict.complete(newcomer, 1)["body"]["capability"] == DEMO
    newcomer.declare("util.time.now", at=declared.created_at + 1)
    strict.drain()
    assert len(newcomer.tasks()) == 1
    assert strict.balances(newcomer) == [9]
