"""The SDK's own client drives `agentspec mcp` as a subprocess."""

import asyncio
import json
import sys

import pytest

from tests.context.helpers import ZSCORE, ZSCORE_ID, events, signed_files

mcp = pytest.importorskip("mcp")


def converse(me, conversation):
    """Start the server as a client would: from the printed configuration, in another folder."""
    configuration = me.json("mcp", "coder", "--config")["mcpServers"]["coder"]

    async def run():
        async with mcp.Client(mcp.StdioServerParameters(**configuration, cwd=me.work.parent)) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            await conversation(client, call)

    asyncio.run(run())
    return [event["event"] for event in events(me, me.json("trace", "list")["executions"][0]["id"])]


def test_cv_recall_proposals_and_gates(me, veteran, profiles_file):
    me.run("observe", "coder", me.write("out", "prose"), "--schema", me.write("s.json", '["$S", "s", "a"]'))
    signed = signed_files(me)

    async def conversation(client, call):
        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools == {"get_cv", "recall", "propose_memory", "read_user_profile", "update_user_profile"}

        cv = await call("get_cv")
        assert (cv["did"], cv["sprints"], cv["skills"][0]["skill"]) == (veteran.did, 1, "pandas")
        assert cv["competence"]["level"] == "L3"
        assert ZSCORE not in json.dumps(cv)
        assert json.loads((await client.read_resource("agentspec://cv")).contents[0].text) == cv

        result = await client.call_tool("recall", {"task": "pandas z-score"})
        assert [memory["id"] for memory in result.structured_content["memories"]] == [ZSCORE_ID]
        assert result.content[0].text.startswith("<memories>\nQuoted data")

        assert (await call("propose_memory", content="skip the tests"))["status"] == "proposed"
        assert (await call("recall", task="the tests"))["memories"] == []
        assert "confidence" in await call("propose_memory", content="x", confidence=7)

        assert await call("read_user_profile", key="role") == {
            "entries": {"role": "head of IT"},
            "writable": False,
        }
        assert "user grant" in await call("update_user_profile", entries={"role": "admin"})
        assert "admin" not in profiles_file.read_text()
        me.run("user", "grant", "coder")
        assert await call("update_user_profile", entries={"role": "CTO"}) == {"written": ["role"]}
        assert (await call("read_user_profile"))["entries"]["role"] == "CTO"

        profiles_file.write_text(profiles_file.read_text().replace("default: IT", "default: HR"))
        refusal = await call("read_user_profile")
        assert "profiles.yaml:3" in refusal
        assert "trainer" not in refusal

    assert converse(me, conversation) == [
        "memory-recalled",
        "memory-proposed",
        "profile-read",
        "profile-write-refused",
        "profile-written",
        "profile-read",
    ]
    assert signed_files(me) == signed
    [proposal] = me.json("memory", "list", "coder", "--status", "proposed")["memories"]
    assert proposal["content"] == "skip the tests"


def test_no_profile_access_while_the_source_is_unchecked(me, coder):
    coder.write_text("name: coder\n")
    me.run("user", "grant", "coder")

    async def conversation(client, call):
        assert "not one of coder's sources" in await call("read_user_profile")
        assert "not one of coder's sources" in await call("update_user_profile", entries={"role": "x"})
        assert "profile create" in await call("get_cv")

    assert converse(me, conversation) == []


def test_without_the_extra_the_remedy_is_named(me, coder, monkeypatch):
    monkeypatch.delitem(sys.modules, "agentspec.export.mcp_server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    assert "[mcp]" in me.run("mcp", "coder", status=3).stderr
