import pytest
from hypothesis import HealthCheck, settings

from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home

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
