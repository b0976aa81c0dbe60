"""Behind a proxy, the Compose relay gives each client a quota of its own."""

import httpx
import pytest

from tests.deploy.deployments import COMPOSE, read_yaml
from tests.support.agents import Actor
from tests.support.relay import Relay

TRUSTED = read_yaml(COMPOSE / "compose.yaml")["services"]["relay"]["environment"][
    "FORWARDED_ALLOW_IPS"
]
FIRST, SECOND = "192.0.2.1", "192.0.2.2"


@pytest.mark.parametrize(
    ("env", "statuses"),
    [({}, [200, 429, 429]), ({"FORWARDED_ALLOW_IPS": TRUSTED}, [200, 200, 429])],
    ids=["by default", "in Compose"],
)
def test_each_client_has_its_own_quota_and_cannot_claim_another(tmp_path, env, statuses):
    # Like Docker's gateway, this address is not the one that the relay trusts by default.
    proxy = httpx.HTTPTransport(local_address="127.0.0.2", verify=False)
    with (
        Relay(tmp_path, {"RATE_LIMIT_MAX_PER_IP": 1}, env) as relay,
        httpx.Client(base_url=relay.url, transport=proxy, trust_env=False) as http,
    ):

        def post(forwarded_for):
            headers = {"x-forwarded-for": forwarded_for, "content-type": "application/json"}
            event = Actor().sign(1, "hello").to_wire()
            return http.post("/events", content=event, headers=headers).status_code

        assert [post(FIRST), post(SECOND), post(f"192.0.2.3, {FIRST}")] == statuses
