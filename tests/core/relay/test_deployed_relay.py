"""A relay as it is deployed: behind a proxy, under a path, with a password."""

import base64

import pytest

from tests.support.agents import Actor
from tests.support.proxy import Proxy
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

PASSWORD = "correct:horse-battery"
AUTH = f"seeds:{PASSWORD}"


def assert_no_password_shown(services):
    pages = [services.get(path).text for path in ("/status", "/metrics", "/readyz")]
    for secret in ("horse-battery", base64.b64encode(AUTH.encode()).decode()):
        assert secret not in "".join([*pages, services.output])


@pytest.mark.slow
def test_fifty_newcomers_are_paid_once_each_under_a_path_and_behind_a_password(relay, tmp_path):
    with Proxy(relay.url, "/api", AUTH) as proxy, Home(tmp_path, proxy.url, QUIET) as home:
        services = home.start(env={"ANP2_BASIC_AUTH": AUTH})
        newcomers = [Actor(relay).join() for _ in range(50)]
        for newcomer in newcomers:
            newcomer.answer(newcomer.await_task())
        wait_until(lambda: len(relay.events(54)) == 50, "every announcement", timeout=90)

        assert [relay.balance(newcomer.id) for newcomer in newcomers] == [9] * 50
        assert (len(relay.events(50)), len(relay.events(53))) == (50, 50)
        assert services.metric("relay_errors_total") == 0
        assert len(proxy.streams) == 1
        assert_no_password_shown(services)


def test_a_wrong_password_is_reported_but_not_shown(relay, tmp_path):
    with Proxy(relay.url, "/api", "seeds:other") as proxy, Home(tmp_path, proxy.url) as home:
        services = home.start(env={"ANP2_BASIC_AUTH": AUTH}, ready=False)
        wait_until(lambda: "HTTP 401" in services.output, "the reason")
        assert "forbidden" in services.get("/readyz").text
        assert_no_password_shown(services)
