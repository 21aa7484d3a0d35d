from contextlib import ExitStack

import pytest

from agentspec.store import http
from tests.feed.publishing import running_server


@pytest.fixture
def new_server(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_PAUSE_SECONDS", 0)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(running_server())


@pytest.fixture
def server(new_server):
    return new_server()
