import json
import shutil
import sys

import pytest

from agentspec.core.keys import SigningKey
from tests.servers import http_git_server
from tests.support import git


def concerns(machine, *options, status):
    """Return what is not ok, as text by check. Each such finding must have a remedy."""
    report = machine.json("doctor", *options, status=status)
    found = [finding for finding in report["findings"] if finding["status"] != "ok"]
    assert report["ok"] == (status == 0) and all(finding["hint"] for finding in found)
    return {
        check: " ".join(f"{f['message']} {f['hint']}" for f in found if f["check"] == check)
        for check in {finding["check"] for finding in found}
    }


def test_a_new_machine_is_healthy_and_stays_untouched(me):
    assert concerns(me, status=0) == {}
    assert not me.home.exists() and not any(me.work.iterdir())


def test_a_maintainer_is_told_what_they_hold_and_no_secret(me, registry):
    me.run("push", me.manifest())
    me.env["AGENTSPEC_LOG_KEY"] = SigningKey.generate().reveal()
    text = me.run("doctor").text
    for expected in (me.supervisor, "admitted as maintainer", "root key", "1 agent verified", "0 warnings"):
        assert expected in text
    records = [json.loads(path.read_text()) for path in me.home.glob("keys/*.json")]
    for secret in (me.env["AGENTSPEC_LOG_KEY"], *(r["secret"] for r in records if "secret" in r)):
        assert secret[-64:] not in text


def test_keys_that_are_exposed_damaged_or_lost(me):
    assert me.supervisor
    (key,) = (path for path in me.home.glob("keys/*.json") if path.stem != "supervisors")
    key.chmod(0o644)
    assert "chmod -R go-rwx" in concerns(me, status=3)["keys"]
    key.chmod(0o600)
    secret = json.loads(key.read_text())["secret"]
    key.write_text(secret)
    found = concerns(me, status=3)["keys"]
    assert key.name in found and secret[-64:] not in found
    key.unlink()
    assert "key import" in concerns(me, status=3)["keys"]


def test_variables_that_hold_no_key(me):
    me.env |= {"AGENTSPEC_SUPERVISOR_KEY": "hunter2", "AGENTSPEC_LOG_KEY": ""}
    found = concerns(me, status=2)
    assert "$AGENTSPEC_SUPERVISOR_KEY" in found["environment"] and "empty" in found["environment"]
    assert "hunter2" not in str(found)


def test_missing_pynacl_and_missing_or_old_git(me, monkeypatch):
    monkeypatch.setitem(sys.modules, "nacl.bindings", None)
    me.env["PATH"] = str(me.work)
    found = concerns(me, status=3)
    assert "pip install pynacl" in found["signing"] and "cannot be started" in found["git"]
    me.write("git", "#!/bin/sh\necho git version 2.20.1\n").chmod(0o755)
    assert "too old" in concerns(me, status=3)["git"]


def test_a_damaged_home(me):
    me.home.write_text("a file")
    assert "$AGENTSPEC_HOME" in concerns(me, status=3)["home"]
    me.home.unlink()
    me.home.mkdir()
    (me.home / "pins.sqlite").write_text("not a database " * 20)
    assert "move it away" in concerns(me, status=3)["pins"]


def test_a_profiles_folder_that_is_read_only_or_altered(me, machine):
    me.run("profile", "create", me.manifest())
    other = machine("other")
    shutil.copytree(me.work / "profiles", other.work / "profiles")
    assert "read-only" in concerns(other, status=0)["profiles"]
    me.write("profiles/coder/manifest.agent", "name: coder\n")
    assert "manifest.agent" in concerns(me, status=1)["profiles"]


def test_admission_and_an_unpinned_root(me, machine, registry):
    guest, root = machine("guest").use(registry), me.json("state")["root"]
    command = f"agentspec registry admit HANDLE {guest.supervisor}"
    for _ in range(2):  # it pins nothing
        found = concerns(guest, status=0)["registry"]
        assert command in found and f"{root} is not pinned" in found
    me.run("registry", "admit", "guest", guest.supervisor)
    assert concerns(guest, "--trust", root, status=0) == {}
    assert "registry" in concerns(guest, "--trust", guest.supervisor, status=1)
    me.run("registry", "revoke", "guest", "--keep-nothing")
    assert "revoked" in concerns(guest, status=1)["registry"]


def test_a_rewound_registry(me, registry):
    me.run("push", me.manifest())
    git(registry, "update-ref", "refs/heads/main", "main~1")
    assert "rewound" in concerns(me, status=1)["registry"]


@pytest.fixture
def server(registry):
    with http_git_server(registry.parent, password="s3cret-word") as server:
        yield server


def test_access_over_http(me, registry, server):
    url, root = server.url(registry.name, with_password=True), me.json("state")["root"]
    assert concerns(me.use(url), "--trust", root, status=0) == {}
    server.config["http.receivepack"] = "false"
    text = me.run("doctor").text
    assert "cannot push" in text and "s3cret" not in text
    server.password = "changed"
    found = concerns(me, status=3)["registry"]
    assert "credential helper" in found and "s3cret" not in found
