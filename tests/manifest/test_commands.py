import re
import shlex

import jsonschema
import pytest

from agentspec import load_agent
from agentspec.core.documents import read_document
from tests.support import PROJECT


@pytest.mark.parametrize("name", ["coder", "null", "1.10"])
@pytest.mark.parametrize("form", [[], ["--folder"]])
def test_init_writes_a_valid_manifest_once(me, name, form):
    path = me.json("init", name, *form)["path"]
    result = me.json("validate", "--strict", path)
    assert (result["name"], result["warnings"]) == (name, [])
    assert ("soul" in result["manifest"]) == bool(form)
    edited = me.write(f"{path}/agent.yaml" if form else path, "name: edited")
    assert "already exists" in me.run("init", name, *form, status=2).stderr
    assert edited.read_text() == "name: edited"


def test_init_writes_nothing_for_an_unsafe_name_or_through_a_link(me):
    me.run("init", "../outside", status=2)
    (me.work / "a.agent").symlink_to("target")
    me.run("init", "a", status=2)
    assert [path.name for path in me.work.parent.rglob("*")] == ["work", "a.agent"]


def test_validate_warns_and_strict_refuses(me):
    me.write("a.agent", "name: a\ntrsut: {}")
    warning = "a.agent:2: trsut: unknown key, kept as it is. Did you mean `trust`?"
    agent_hash = load_agent("a.agent").agent_hash
    assert me.run("validate", "a.agent").stdout == f"warning: {warning}\nok a.agent: a@0.1.0 {agent_hash}\n"
    result = me.json("validate", "a.agent")
    assert (result["agent_hash"], result["warnings"]) == (agent_hash, [warning])
    assert result["manifest"] == {"name": "a", "trsut": {}}
    assert warning in me.run("validate", "--strict", "a.agent", status=2).stderr


def test_an_error_gives_file_line_and_remedy(me):
    me.write("a.agent", "name: a\ntrust:\n\texec: none")
    expected = "error: a.agent:3: not valid YAML: a tab is used as spacing\nhint: Use spaces, not tabs.\n"
    assert me.run("validate", "a.agent", status=2).stderr == expected
    assert me.json("validate", "a.agent", status=2)["error"]["line"] == 3


def test_the_pre_commit_hook_reports_every_file(me):
    [hook] = read_document(PROJECT / ".pre-commit-hooks.yaml").value
    files = {"bad.agent": "name: A", "x/agent.yaml": "name: x", "user-agent.yaml": "[", "z.agent": ""}
    for name, text in files.items():
        me.write(name, text)
    command = [*shlex.split(hook["entry"])[1:], *(name for name in files if re.search(hook["files"], name))]
    result = me.run(*command, status=2)
    assert re.findall(r"error: ([a-z.]+)", result.stderr) == ["bad.agent", "z.agent"]
    assert "ok x/agent.yaml" in result.stdout
    assert [row["ok"] for row in me.json(*command, status=2)["manifests"]] == [False, True, False]


def test_schema_prints_one_that_stands_alone(me):
    assert {"manifest", "feed-entry"} <= set(me.json("schema")["schemas"])
    validator = jsonschema.Draft202012Validator(me.run("schema", "manifest").json)
    assert validator.is_valid({"name": "a", "skills": ["b"]})
    assert not validator.is_valid({"name": "a", "skills": [1]})
    assert "Choose one of" in me.run("schema", "../common", status=2).stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import agentspec.manifest.model, agentspec.manifest.rendering", {"ruamel", "jsonschema"}),
        (
            "from agentspec.cli.main import run; run(['validate', 'a.agent'])",
            {"jsonschema", "pygit2", "nacl"},
        ),
    ],
)
def test_slow_imports_are_avoided(me, code, unwanted):
    me.write("a.agent", "name: a")
    stdout, _ = me.python("-c", f"{code}; import sys; print(*sys.modules)").communicate()
    assert "agentspec.manifest.model" in stdout.split()
    assert not unwanted & set(stdout.split())
