from contextlib import ExitStack

import pytest

from tests.market.clients import Client


@pytest.fixture
def clients():
    """Returns a function that makes that many clients of a network's relay."""
    with ExitStack() as stack:
        yield lambda net, count: [stack.enter_context(Client(net.relay)) for _ in range(count)]
