"""Hostile input is dealt with in a process whose memory and processor time are capped."""

import json
import os

import pytest

from agentspec.core import limits
from agentspec.core.keys import SigningKey

resource = pytest.importorskip("resource")


def capped(me, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 * limits.MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    with me.python(*arguments, preexec_fn=cap) as process:
        try:
            stdout, stderr = process.communicate(timeout=120)
        finally:
            process.kill()
    assert not stderr
    return json.loads(stdout)


def alias_bomb(leaf, levels):
    rows = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, levels)]
    return "\n".join(["name: a", f"l0: &l0 {leaf}", *rows])


def test_hostile_manifests_are_refused(me):
    causes = {
        "huge": ("name: a\n#" + "x" * limits.USER_FILE_BYTES, "larger than the limit"),
        "flow": ("name: a\nx: " + "[" * 100_000, "nested deeper"),
        "block": ("name: a\nx:\n" + "- " * 100_000, "nested deeper"),
        "json": ("{\t" + '"a":{' * 100_000, "nested deeper"),
        "nodes": (alias_bomb("x", 12), "aliases expanded"),
        "text": (alias_bomb("x" * 10_000, 5), "aliases expanded"),
        "stacked": ("l0: &l0 x\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}]\n" for n in range(99)), "nested"),
        "number": ("name: a\nx: " + "9" * 100_000, "2^53"),
        "piped": ("name: a\nbase: pipe", "not a regular file"),
        "device": ("name: a\nbase: /dev/zero", "not a regular file"),
        "linked": ("name: a\nbase: loop", "does not exist"),
        "folder/agent.yaml": ("name: a", "not a regular file"),
        "texts/agent.yaml": ("name: a", "past the limit"),
        "deep": ("name: a\nbase: p1", "inheritance is deeper"),
    }
    for name, (text, _) in causes.items():
        me.write(name, text)
    for n in range(1, limits.INHERITANCE_DEPTH + 1):
        me.write(f"p{n}", f"name: a\nbase: p{n + 1}")
    me.write(f"p{limits.INHERITANCE_DEPTH + 1}", "name: a")
    for name in ("SOUL.md", "RULES.md"):
        me.write(f"texts/{name}", "x" * limits.USER_FILE_BYTES)
    os.mkfifo("pipe")
    os.mkfifo("folder/SOUL.md")
    os.symlink("loop", "loop")

    *refused, deepest = capped(me, "-m", "agentspec", "validate", "--json", *causes, "p1")["manifests"]
    for result, (_, cause) in zip(refused, causes.values(), strict=True):
        assert cause in result["error"]["message"], result["path"]
    assert deepest["ok"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (" " * limits.PAGE_BYTES, "larger than the limit"),
        ("{}," * limits.PAGE_ENTRIES + "{}", f"{limits.PAGE_ENTRIES}"),
        ("[" * 100_000, "nested deeper"),
    ],
    ids=["bytes", "entries", "nesting"],
)
def test_hostile_pages_are_refused(me, entries, cause):
    did = SigningKey(bytes(32)).did
    fields = f'"version": "feed-page/0.1", "feed_id": "{did}", "since": null, "head": null'
    page = me.write("page.json", f'{{{fields}, "entries": [{entries}]}}')
    result = capped(me, "-m", "agentspec", "feed", "verify", page, "--issuer", did, "--json")
    assert cause in result["error"]["message"]


def test_a_stored_file_cannot_grow_by_being_written_back(me):
    script = """if True:
        import json
        from agentspec import VerificationError
        from agentspec.core.canonical import parse_stored
        try:
            parse_stored(b"[" * 250 + b"1," * 1_000_000 + b"1" + b"]" * 250)
        except VerificationError as error:
            print(json.dumps(error.message))
    """
    assert "not in the stored form" in capped(me, "-c", script)


def test_searching_for_secrets_is_not_quadratic(me):
    script = """if True:
        from agentspec.core.secrets import find_secrets
        pieces = ["eyJ", "sk-", "token=", "token:a1", "://a:", "bearer ", "-----BEGIN ", "xoxb-1-", "Aa", " "]
        print(len([find_secrets({"token": piece * (100_000 // len(piece))}) for piece in pieces]))
    """
    assert capped(me, "-c", script) == 10
