import pytest

from agentspec import InputError, load_agent

PARENT = """\
name: parent
version: 2.0.0
model: {capability: reasoning-high, preferred: [a, b]}
skills: [git, {name: sql, requires: {pip: [psycopg]}}]
tools: {native: [bash], mcp: [github, {db: {readonly: true}}]}
behavior: {persona: calm, traits: [careful], max_steps: 5}
rules: Never guess.
trust: {filesystem: scoped, scope: [./src], network: allowed}
observability: {cost_limit: 1}
"""
SQL = {"name": "sql", "requires": {"pip": ["psycopg"]}}


@pytest.fixture
def child(me):
    me.write("bases/parent.agent", PARENT)
    return lambda text="": load_agent(me.write("child.agent", f"name: c\nbase: bases/parent.agent\n{text}"))


@pytest.mark.parametrize(
    ("strategy", "skills", "warnings"),
    [("append", ["git", SQL, "go"], 0), ("override", ["go", "sql"], 0), ("restrict", [SQL], 1)],
)
def test_skills(child, strategy, skills, warnings):
    manifest = child(f"merge: {{skills: {strategy}}}\nskills: [go, sql]")
    assert (manifest.data["skills"], len(manifest.warnings)) == (skills, warnings)


@pytest.mark.parametrize(
    ("strategy", "native", "mcp"),
    [
        ("append", ["bash"], ["github", {"db": {"readonly": True, "port": 1}}, "web"]),
        ("override", [], [{"db": {"port": 1}}, "web"]),
        ("restrict", [], [{"db": {"readonly": True, "port": 1}}]),
    ],
)
def test_tools(child, strategy, native, mcp):
    manifest = child(f"merge: {{tools: {strategy}}}\ntools: {{mcp: [{{db: {{port: 1}}}}, web]}}")
    assert manifest.data["tools"] == {"native": native, "mcp": mcp}


@pytest.mark.parametrize(("strategy", "traits"), [("override", ["bold"]), ("append", ["careful", "bold"])])
def test_behavior(child, strategy, traits):
    manifest = child(f"merge: {{behavior: {strategy}}}\nbehavior: {{traits: [bold], temperature: 0}}")
    assert manifest.data["behavior"] == {
        "persona": "calm",
        "traits": traits,
        "max_steps": 5,
        "temperature": 0,
    }


def test_limits_and_rules_of_the_parent_are_kept(child):
    data = child("observability: {trace: false}\nrules: Cite.\nmodel: {capability: reasoning-mid}").data
    assert data["observability"] == {"cost_limit": 1, "trace": False}
    assert data["rules"] == "Never guess.\n\nCite."
    assert data["model"] == {"capability": "reasoning-mid", "preferred": ["a", "b"]}
    assert not data.keys() & {"base", "merge", "version"}


def test_trust_that_is_not_asked_for_is_not_given(child):
    assert "trust" not in child().data
    assert child("trust: {filesystem: scoped}").data["trust"] == {"filesystem": "scoped", "scope": ["./src"]}


@pytest.mark.parametrize("asked", ["filesystem: full", "exec: sandboxed"])
def test_a_child_cannot_widen_trust(child, asked):
    with pytest.raises(InputError, match=r"child\.agent:4: trust\..* wider than the parent's"):
        child(f"trust:\n  {asked}")


def test_a_grandchild_cannot_take_back_what_its_parent_gave_up(child, me):
    child()
    with pytest.raises(InputError, match="wider than the parent's `none`"):
        load_agent(me.write("g.agent", "name: g\nbase: child.agent\ntrust: {network: allowed}"))


@pytest.mark.parametrize(
    ("path", "warned"), [("src/a/", False), ("src", False), ("src2", True), ("src/../..", True), ("/", True)]
)
def test_a_wider_scope_is_kept_with_a_warning(child, path, warned):
    manifest = child(f"trust: {{filesystem: scoped, scope: [{path}]}}")
    assert (manifest.data["trust"]["scope"], bool(manifest.warnings)) == ([path], warned)


def test_editing_the_parent_changes_the_hash(child, me):
    before = child().agent_hash
    me.write("bases/parent.agent", PARENT.replace("max_steps: 5", "max_steps: 6"))
    assert child().agent_hash != before


def test_each_base_is_relative_to_its_own_file_and_may_be_a_folder(me):
    me.write("x/root/agent.yaml", "name: root\nskills: [a]\ntypo: 1")
    me.write("x/root/RULES.md", "Ask.\n")
    me.write("x/middle.agent", "name: middle\nbase: root\nskills: [b]")
    manifest = load_agent(me.write("y/leaf.agent", "name: leaf\nbase: ..\\x\\middle.agent"))
    assert (manifest.skill_names, manifest.data["rules"]) == (["a", "b"], "Ask.\n")
    assert "agent.yaml:3: typo" in manifest.warnings[0]


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("nowhere.agent", r"a\.agent:2: base: the parent .*nowhere\.agent does not exist"),
        ('"a\\0b"', "does not exist"),
        ("a.agent", "circular"),
        ("b.agent", r"b\.agent:2: base: inheritance is circular: a\.agent -> b\.agent -> a\.agent"),
        ("other.yaml", r"other\.yaml:1: .*another format"),
    ],
)
def test_a_bad_base_is_named(me, base, cause):
    me.write("a.agent", f"name: a\nbase: {base}")
    me.write("b.agent", "name: b\nbase: ./a.agent")
    me.write("other.yaml", "apiVersion: agent/v1\nkind: Agent\nspec: {}")
    with pytest.raises(InputError, match=cause):
        load_agent("a.agent")
