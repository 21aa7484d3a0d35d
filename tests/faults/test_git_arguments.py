"""No URL, name, branch or revision that the CLI is given becomes an option or a command for git."""

import pytest

from tests.support import git


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """A program that leaves a mark if it is run. ssh is a stub, so that no address is ever dialled."""
    program, ssh = tmp_path / "trap", tmp_path / "ssh"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\n")
    ssh.write_text(f'#!/bin/sh\ncase " $*" in *" -oProxyCommand"*) {program};; esac\nexit 255\n')
    for script in (program, ssh):
        script.chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    git(tmp_path, "config", "--global", "protocol.ext.allow", "always")
    git(tmp_path, "ls-remote", f"ext::{program}", check=False)
    (tmp_path / "sprung").unlink()  # plain git does spring it
    yield program
    assert not list(tmp_path.glob("sprung*"))


def commands_in(trap):
    options = [f"--{option}={trap}" for option in ("upload-pack", "receive-pack", "exec")]
    return [*options, f"--output={trap.parent}/sprung", f"$({trap})", f"x;{trap}", f"x\n{trap}"]


def test_a_location_is_only_ever_a_location(me, registry, trap):
    me.run("push", me.manifest())
    me.retro()
    transports = [f"ext::{trap}", f"EXT::{trap}", "fd::0", f"host:`{trap}`"]
    hosts = [f"{start}-oProxyCommand={trap.name}{end}" for start, end in (("", ":x"), ("ssh://", "/x"))]
    hosts += [f"ssh://%2doProxyCommand={trap.name}/x", f"git+ssh://[-oProxyCommand={trap.name}]/x"]
    for location in (*commands_in(trap), *transports, *hosts):
        for command in (("pull", "coder"), ("push", "coder"), ("verify",), ("doctor",)):
            assert me.run(*command, f"--registry={location}", status=None).status in (2, 3), location
        assert me.run("registry", "subscribe", "--", location, status=None).status in (2, 3), location
    for location in (commands_in(trap)[1], transports[0], *hosts[1:3]):
        assert me.run("push", "coder", "--branch=b", f"--fork={location}", status=None).status in (2, 3)


def test_a_branch_name_or_revision_is_only_ever_one(me, registry, trap):
    me.run("push", me.manifest())
    me.retro()
    refs = git(registry, "for-each-ref")
    for text in (*commands_in(trap)[:4], "--mirror", "-d", "+main", "b:main", "x\n--all"):
        me.run("push", "coder", f"--branch={text}", status=2)
        me.run("state", f"--at={text}", status=2)
        me.run("verify", registry, f"--base={text}", status=2)
        me.run("review", registry, f"--base={text}", status=2)
        me.run("pull", "--", text, status=2)
        me.run("registry", "admit", "--", text, me.supervisor, status=2)
    assert git(registry, "for-each-ref") == refs


def test_text_that_a_shell_would_run_is_kept_as_text(me, registry, trap):
    branch, sprint = f"$({trap.parent.name}{trap})`x`;y", f"--exec={trap} $({trap})"
    me.run("profile", "create", me.manifest())
    feedback = me.write("result.yaml", "assessment: completed\n")
    me.run("retro", "coder", feedback, f"--sprint={sprint}", "--project=-p")
    me.run("push", "coder", f"--branch={branch}")
    assert git(registry, "for-each-ref", "--format=%(refname:short)").split() == [branch, "main"]
    assert me.sprints() == [sprint]
