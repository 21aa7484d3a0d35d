import pytest

from tests.context.helpers import DISK, PULL_REQUEST, ZSCORE, sprint


@pytest.fixture
def coder(me):
    """An unsigned agent that declares the profile source, and a user with two profiles."""
    me.run("user", "create", "IT manager", "name=Sam", "role=head of IT", "tools=Ansible")
    me.run("user", "create", "trainer", "name=Sam", "role=trainer", "city=Lyon")
    return me.write("coder.agent", "name: coder\nsources: [profile]\n")


@pytest.fixture
def profiles_file(me):
    path = me.home / "user" / "profiles.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.fixture
def veteran(coder):
    """The same agent, signed, with one sprint."""
    return sprint(coder, "sprint-1", blockers=[ZSCORE, DISK], tools=["pandas"], pr_urls=[PULL_REQUEST])
