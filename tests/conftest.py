import pytest
from hypothesis import HealthCheck, settings

from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.tools import HOW_TO_INSTALL, find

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


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped")
    commands = dict.fromkeys(how for tool, how in HOW_TO_INSTALL.items() if not find(tool))
    if skipped and commands:
        terminalreporter.section(f"To run the {len(skipped)} skipped tests", yellow=True)
        for command in commands:
            terminalreporter.line(command)
