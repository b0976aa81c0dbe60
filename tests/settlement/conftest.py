import pytest

from tests.settlement.network import open_network


@pytest.fixture
def fresh(tmp_path):
    """A network of the test's own. Nothing runs until `fresh.start()`."""
    with open_network(tmp_path) as network:
        yield network


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """Running with default rules, and shared: a test looks only at its own agents and tasks."""
    with open_network(tmp_path_factory.mktemp("network")) as network:
        yield network.start()
