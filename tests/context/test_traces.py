from asyncio import run

from agentspec.context import open_context


def test_executions_are_listed_newest_first_and_by_agent(me, coder):
    first, other = open_context(coder), open_context(me.write("other.agent", "name: other\n"))
    run(first.profile.all())
    listed = me.json("trace", "list")["executions"]
    assert [(e["id"], e["agent"], e["reads"]) for e in listed] == [
        (other.execution_id, "other", 0),
        (first.execution_id, "coder", 1),
    ]
    for agent in ("coder", coder):
        assert me.json("trace", "list", agent)["executions"] == listed[1:]
    assert me.json("trace", "list", "--limit", 1)["executions"] == listed[:1]
    assert "profile-read  all   IT manager" in me.run("trace", "show", first.execution_id).stdout


def test_a_line_cut_by_a_crash_is_dropped_and_other_damage_is_reported(me, coder):
    ctx, intact = open_context(coder), open_context(coder)
    run(ctx.profile.all())
    path = me.home / "traces" / f"{ctx.execution_id}.jsonl"
    path.write_text(path.read_text() + '{"agent":"cod')
    assert len(me.json("trace", "show", ctx.execution_id)["events"]) == 2
    path.write_text(path.read_text() + "\n")
    assert me.json("trace", "show", ctx.execution_id, status=1)["error"]["line"] == 3
    listed = me.json("trace", "list", status=1)
    assert ([e["id"] for e in listed["executions"]], len(listed["problems"])) == ([intact.execution_id], 1)


def test_an_id_is_never_a_path(me):
    assert "no execution" in me.run("trace", "show", "../user/profiles", status=2).stderr
