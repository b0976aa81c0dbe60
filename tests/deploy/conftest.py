import pytest

from tests.deploy.deployments import Site


@pytest.fixture
def site(tmp_path, stock_relay):
    site = Site(tmp_path / "site", stock_relay)
    yield site
    for sandbox in site.sandboxes:
        sandbox.close()
