import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.model import model_folder  # noqa: F401
from tests.support.network import open_network
from tests.support.proxy import Proxy
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.tools import HOW_TO_INSTALL, find

# Only a test that asks for the model may find or fetch it.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def relay(tmp_path):
    """The real relay, with its rate limits lifted."""
    with Relay(tmp_path / "relay", LIMITS_LIFTED) as relay:
        yield relay


@pytest.fixture
def stock_relay(tmp_path):
    with Relay(tmp_path / "stock-relay") as relay:
        yield relay


@pytest.fixture
def home(tmp_path, relay):
    """Settings for `relay`. Nothing runs until `home.start()`."""
    with Home(tmp_path / "home", relay.url, QUIET) as home:
        yield home


@pytest.fixture
def op(home):
    return Operator(home)


@pytest.fixture
def proxy(relay, home):
    """Stands between `home`'s services and the relay. Other agents reach the relay directly."""
    with Proxy(relay.url) as proxy:
        home.configure({"relay.url": proxy.url})
        yield proxy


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


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped")
    commands = dict.fromkeys(how for tool, how in HOW_TO_INSTALL.items() if not find(tool))
    if skipped and commands:
        terminalreporter.section(f"To run the {len(skipped)} skipped tests", yellow=True)
        for command in commands:
            terminalreporter.line(command)
