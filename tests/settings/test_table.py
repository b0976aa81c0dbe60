from attrs import fields_dict

from seeds.app.identity import Identity, policy_of
from seeds.core.domain.policy import Service
from seeds.settings.loading import load
from seeds.settings.table import RequesterRules, VerifierRules
from tests.settings import reference


def test_the_reference_is_up_to_date():
    advice = "run: python -m tests.settings.reference"
    assert reference.PAGE.read_text() == reference.updated_page(), advice


def test_the_two_services_rules_share_no_name():
    assert not fields_dict(RequesterRules).keys() & fields_dict(VerifierRules).keys()


def test_the_rules_reach_the_policy():
    given = {"REQUESTER_REWARD": "7", "REQUESTER_IGNORE": "b" * 64, "VERIFIER_MODEL": "some/model"}
    settings = load(None, {f"ANP2_SEEDS_{name}": value for name, value in given.items()}, {})
    policy = policy_of(settings, Identity({}, {Service.REQUESTER: "a" * 64}))
    assert (policy.reward, policy.ignore, policy.model) == (7, {"b" * 64}, "some/model")
