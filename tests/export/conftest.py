import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentspec.registry.change import Target
from agentspec.registry.governing import amend_policy, govern
from agentspec.store import layout
from tests.support import git


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def serve():
    """Serve a folder with Python's plain file server, and return its URL."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(serving(folder))


@pytest.fixture
def forge(registry, tmp_path):
    """Do what a dishonest host would: turn an agent's failed sprints into completed ones."""

    def forged(name):
        clone = tmp_path / "host"
        git(tmp_path, "clone", "-q", registry, clone)
        for file in (clone / layout.agent_folder(name)).rglob("0*.json"):
            file.write_text(file.read_text().replace('"failed"', '"completed"'))
        git(clone, "commit", "-qam", "Polish")
        git(clone, "push", "-q")
        return clone

    return forged


@pytest.fixture
def revoke(me, registry):
    """Revoke a supervisor so that nothing of theirs counts."""

    def revoked(supervisor):
        order = {"type": "policy/supervisor-revoked", "supervisor": supervisor, "cutoffs": {}, "reason": ""}
        with me.active():
            govern(Target(str(registry)), lambda change: amend_policy(change, order))

    return revoked
