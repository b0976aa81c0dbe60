import pytest

from tests.deploy.deployments import Site
from tests.support.relay import Relay


@pytest.fixture
def offline_site(tmp_path):
    """Give a site whose relay has the stock limits and is not yet started."""
    relay = Relay(tmp_path / "stock-relay")
    site = Site(tmp_path / "site", relay)
    yield site
    for sandbox in site.sandboxes:
        sandbox.close()
    relay.kill()
    relay.http.close()


@pytest.fixture
def site(offline_site):
    offline_site.relay.start()
    return offline_site
