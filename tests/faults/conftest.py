import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def proxy(relay, home):
    """Stands between `home`'s services and the relay. Other agents reach the relay directly."""
    with Proxy(relay.url) as proxy:
        home.configure({"relay.url": proxy.url})
        yield proxy
