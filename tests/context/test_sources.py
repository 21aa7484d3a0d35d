"""Which agents get `ctx.profile` at all."""

import pytest

from agentspec import InputError
from agentspec.context import open_context

DECLARED = '[agents.defaults]\nsources = ["profile"]\n'
PACKAGE = """[[agents]]
id = "other"
[agents.defaults]
sources = [{}]
[[agents]]
id = "coder"
[agents.defaults]
sources = [{}]
"""


@pytest.mark.parametrize(
    ("manifest", "files", "checked"),
    [
        ("", {}, False),
        ("sources: [profile]", {}, True),
        ("sources: [calendar]", {}, False),
        ("", {"agentspec.toml": DECLARED}, True),
        ("", {"coder.toml": ("\ufeff" + DECLARED).replace("\n", "\r\n")}, True),
        ("", {"coder.toml": DECLARED.encode("utf-16")}, True),
        ("", {"apollia.toml": PACKAGE.format("", '"profile"')}, True),
        ("", {"apollia.toml": PACKAGE.format('"profile"', "")}, False),
        ("sources: []", {"agentspec.toml": DECLARED}, False),
        ("", {"other.toml": DECLARED, "other.agent": "name: other"}, False),
        ("", {"agentspec.toml": DECLARED, "pyproject.toml": "[broken", "old.toml": b"# caf\xe9"}, True),
    ],
)
def test_what_the_package_declares(me, manifest, files, checked):
    for name, content in files.items():
        me.write(name, content)
    ctx = open_context(me.write("coder.agent", f"name: coder\n{manifest}\n"))
    assert (ctx.profile is not None) == checked


def test_a_folder_agent_declares_in_its_own_folder(me):
    me.write("coder/agent.yaml", "name: coder\n")
    me.write("coder/apollia.toml", DECLARED)
    assert open_context("coder").profile is not None
    me.run("user", "grant", "coder/agent.yaml")
    assert open_context("coder").profile.writable


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.toml": "[agents.defaults]\nsources = [profile]\n"}, r"a\.toml:2: not valid TOML"),
        ({"a.toml": '[agents.defaults]\nsources = "no-profile"\n'}, "must be a list"),
        ({"a.toml": DECLARED, "b.toml": "[agents.defaults]\nsources = []\n"}, "different sources"),
    ],
)
def test_a_doubtful_declaration_is_refused(me, files, message):
    for name, content in files.items():
        me.write(name, content)
    with pytest.raises(InputError, match=message):
        open_context(me.write("coder.agent", "name: coder\n"))


def test_the_users_list_replaces_the_packages(me, coder):
    me.run("user", "sources", "coder", "--none")
    assert open_context(coder).profile is None
    me.run("user", "sources", "coder", "--reset")
    assert open_context(coder).profile is not None
    silent = me.write("silent.agent", "name: silent\n")
    me.run("user", "sources", silent, "profile")
    assert open_context(silent).profile is not None


def test_the_write_does_not_check_the_source(me):
    silent = me.write("silent.agent", "name: silent\n")
    assert "user sources silent profile" in me.run("user", "grant", "silent").stderr
    assert open_context(silent).profile is None


def test_a_designation_that_names_no_profile_is_pointed_out(me, coder):
    assert "no user profile" not in me.run("user", "designate", "coder", "trainer").stderr
    grants = me.home / "user" / "agents.yaml"
    grants.write_text(grants.read_text().replace("profile: trainer", "profile: Trainer"))
    assert "no user profile 'Trainer'" in me.run("user", "access", "coder").stderr
