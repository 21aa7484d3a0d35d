"""`ctx.profile`, one stated behaviour at a time."""

import inspect
import shutil
from asyncio import gather, run
from datetime import UTC, datetime

import pytest

from agentspec import InputError, Notice, UnavailableError, load_agent
from agentspec.context import ProfileInterface, open_context
from tests.context.helpers import events

KEYS = ["name", "role", "function", "tools", "preferences", "free_text"]


@pytest.fixture
def ctx(coder):
    return open_context(load_agent(coder))


@pytest.fixture
def writer(me, ctx):
    me.run("user", "grant", "coder")
    return ctx.profile


def test_the_surface_is_the_protocol(ctx):
    assert isinstance(ctx.profile, ProfileInterface)
    for method in ("get", "has", "all", "set", "update"):
        assert inspect.iscoroutinefunction(getattr(ctx.profile, method))
    assert ctx.profile.schema_keys() == KEYS


def test_the_default_profile_is_served(me, ctx):
    assert run(ctx.profile.get("role")) == "head of IT"
    me.run("user", "default", "trainer")
    assert run(ctx.profile.get("role")) == "trainer"


def test_every_field_is_optional(ctx):
    assert run(ctx.profile.get("function")) is None
    assert (run(ctx.profile.has("function")), run(ctx.profile.has("name"))) == (False, True)


def test_a_designation_by_another_process_applies_to_the_next_read(me, ctx):
    profile = ctx.profile
    assert run(profile.get("role")) == "head of IT"
    process = me.spawn("user", "designate", "coder", "trainer")
    assert process.wait() == 0, process.communicate()
    assert run(profile.get("role")) == "trainer"
    assert run(profile.get("tools")) is None
    assert [event["profile"] for event in events(me, ctx.execution_id)] == [
        "IT manager",
        "trainer",
        "trainer",
    ]


@pytest.mark.parametrize("undo", [("remove", "trainer"), ("designate", "coder", "--reset")])
def test_without_its_designated_profile_the_agent_gets_the_default(me, ctx, undo):
    me.run("user", "designate", "coder", "trainer")
    me.run("user", *undo)
    assert run(ctx.profile.get("role")) == "head of IT"


def test_all_lists_set_fields_in_schema_order_then_free_entries_by_key(writer):
    run(writer.update({"zone": "CET", "free_text": "a\nb", "age": "40", "function": "ops"}))
    expected = ["name", "role", "function", "tools", "free_text", "age", "city", "zone"]
    assert list(run(writer.all())) == expected


def test_a_field_goes_to_the_resolved_profile_and_a_free_entry_to_all(me, writer):
    me.run("user", "designate", "coder", "trainer")
    run(writer.set("role", "coach"))
    run(writer.set("editor", "vim"))
    assert me.json("user", "show", "trainer")["entries"]["role"] == "coach"
    other = me.json("user", "show", "IT manager")["entries"]
    assert (other["role"], other["editor"]) == ("head of IT", "vim")


def test_one_user_prefix_is_stripped(writer):
    run(writer.set("user.role", "CTO"))
    run(writer.update({"user.pet": "cat", "user.user.x": "1"}))
    assert run(writer.get("user.role")) == run(writer.get("role")) == "CTO"
    assert run(writer.has("user.pet"))
    assert {"pet", "user.x"} <= set(run(writer.all()))


def test_the_empty_string_is_a_value(writer):
    run(writer.set("role", ""))
    assert (run(writer.get("role")), run(writer.has("role")), run(writer.all())["role"]) == ("", True, "")


def test_read_only_by_default_whatever_the_manifest_says(me, coder, profiles_file):
    coder.write_text("name: coder\nsources: [profile]\nuser_memory_write: true\n")
    ctx, before = open_context(coder), profiles_file.read_bytes()
    assert ctx.profile.writable is False
    for write in (ctx.profile.set("role", "x"), ctx.profile.update({"role": "x"}), ctx.profile.update({})):
        with pytest.raises(RuntimeError, match="user grant"):
            run(write)
    assert profiles_file.read_bytes() == before
    assert [event["event"] for event in events(me, ctx.execution_id)] == ["profile-write-refused"] * 3


def test_a_withdrawal_reaches_a_running_agent(me, ctx, writer):
    assert writer.writable is True
    me.run("user", "withdraw", "coder")
    assert writer.writable is False
    with pytest.raises(RuntimeError):
        run(writer.set("role", "x"))
    me.run("user", "grant", "coder")
    me.run("user", "sources", "coder", "--none")
    assert ctx.profile is None
    assert writer.writable is False
    for call in (writer.get("role"), writer.has("role"), writer.all(), writer.set("role", "x")):
        with pytest.raises(RuntimeError, match="not one of coder's sources"):
            run(call)


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"": "x"}, RuntimeError),
        ({"user.": "x"}, RuntimeError),
        ({"__hidden": "x"}, RuntimeError),
        ({"k" * 201: "x"}, RuntimeError),
        ({"long": "x" * 10_001}, RuntimeError),
        ({"broken": "\ud800"}, RuntimeError),
        ({"age": 40}, TypeError),
        ({7: "x"}, TypeError),
        ({f"k{n}": "x" for n in range(1001)}, InputError),
        ({f"k{n}": "x" * 10_000 for n in range(110)}, InputError),
    ],
)
def test_update_is_all_or_nothing(writer, profiles_file, bad, error):
    before = profiles_file.read_bytes()
    with pytest.raises(error):
        run(writer.update({"role": "changed", "pet": "cat", **bad}))
    assert profiles_file.read_bytes() == before


def test_writes_at_once_in_one_event_loop_all_land(writer):
    async def write():
        await gather(*(writer.set(f"k{n}", str(n)) for n in range(8)))

    run(write())
    assert {f"k{n}" for n in range(8)} <= set(run(writer.all()))


def test_each_read_is_traced_without_key_or_value(me, ctx, writer):
    start = datetime.now(UTC)
    run(writer.get("city")), run(writer.has("absent")), run(writer.all()), writer.schema_keys()
    run(writer.set("allergy", "peanuts"))
    traced = events(me, ctx.execution_id)
    assert [(e["event"], e["operation"], e["agent"], e["profile"]) for e in traced] == [
        *[("profile-read", operation, "coder", "IT manager") for operation in ("get", "has", "all")],
        ("profile-written", "set", "coder", "IT manager"),
    ]
    assert all(start <= datetime.fromisoformat(event["at"]) <= datetime.now(UTC) for event in traced)
    stored = (me.home / "traces" / f"{ctx.execution_id}.jsonl").read_text()
    assert not any(word in stored for word in ("city", "Lyon", "Sam", "head of IT", "allergy", "peanuts"))


def test_what_cannot_be_traced_does_not_happen(me, writer, profiles_file):
    before = profiles_file.read_bytes()
    shutil.rmtree(me.home / "traces")
    for call in (writer.get("role"), writer.set("role", "x")):
        with pytest.raises(UnavailableError):
            run(call)
    assert profiles_file.read_bytes() == before


def test_a_user_with_no_profile_is_served_an_empty_one(me):
    ctx = open_context(me.write("coder.agent", "name: coder\nsources: [profile]\n"))
    assert run(ctx.profile.all()) == {}
    me.run("user", "grant", "coder")
    run(ctx.profile.set("name", "Sam"))
    assert me.json("user", "show") == {"name": "default", "default": True, "entries": {"name": "Sam"}}


def test_personal_data_stays_in_the_home_folder_and_is_owner_only(me, writer):
    run(writer.set("pet", "cat"))
    assert [path.name for path in me.work.rglob("*") if path.is_file()] == ["coder.agent"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in me.home.rglob("*"))


def test_unreadable_grants_mean_no_access(me, ctx, writer):
    grants = me.home / "user" / "agents.yaml"
    grants.write_text(grants.read_text().replace("write: true", "write: yes"))
    with pytest.warns(Notice, match=r"agents\.yaml:6: .*boolean"):
        assert ctx.profile is None
    assert writer.writable is False
    with pytest.raises(InputError):
        run(writer.get("role"))
