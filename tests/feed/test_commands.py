import json

import pytest

from agentspec.core import limits
from agentspec.feed.forks import equivocation
from tests.feed.publishing import Issuer, key


def saved(me, *documents):
    first = len(list(me.work.iterdir()))
    return [me.write(f"{first + i}.json", json.dumps(document)) for i, document in enumerate(documents)]


def agent():
    return Issuer().announce("a", "b").checkpoint().withdraw("a")


def test_verify_folds_pages(me):
    issuer = agent()
    pages = saved(me, *issuer.pages(2))
    result = me.json("feed", "verify", *pages, "--issuer", issuer.did)
    assert (result["ok"], result["seq"], result["complete_to_head"]) == (True, 3, True)
    assert result["state"] == issuer.feed.state()
    assert "Incomplete" in me.run("feed", "verify", pages[0], "--issuer", issuer.did).stdout
    error = me.json("feed", "verify", pages[0], *pages, "--issuer", issuer.did, status=1)["error"]
    assert (error["path"], "repeated" in error["message"]) == (str(pages[0]), True)
    me.run("feed", "verify", *pages, "--issuer", key("other").did, status=1)
    me.run("feed", "verify", "absent.json", "--issuer", issuer.did, status=2)


def test_verify_from_a_checkpoint(me):
    issuer = agent()
    page, snapshot, wrong, middle = saved(me, issuer.page(1), issuer.feed.state(2), {}, issuer.page(0))
    verify = ("feed", "verify", "--issuer", issuer.did)
    result = me.run(*verify, page, "--snapshot", snapshot, "--json")
    assert (result.json["state"], result.json["adopted_through"]) == (issuer.feed.state(), 1)
    assert "issuer's word" in result.stderr
    assert me.json(*verify, page)["state"] is None
    assert "states the digest" in me.run(*verify, page, "--snapshot", wrong, status=1).stderr
    assert "nor a checkpoint" in me.run(*verify, middle, status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_verify_reads_a_page_as_a_windows_shell_saves_it(me, encoding):
    text = json.dumps(agent().page(), indent=4).replace("\n", "\r\n").replace('"seq": 3', '"seq": 3.0')
    result = me.run("feed", "verify", me.write("page.json", text.encode(encoding)), "--issuer", agent().did)
    assert "through entry 3," in result.stdout


def test_a_page_past_the_size_limit_is_refused(me):
    with me.write("page.json", "").open("wb") as file:
        file.truncate(limits.PAGE_BYTES + 1)
    assert (
        "larger than the limit"
        in me.run("feed", "verify", "page.json", "--issuer", agent().did, status=2).text
    )


def test_two_subscribers_compare_heads_and_a_third_checks_the_proof(machine, new_server):
    issuer, views = agent(), []
    for name, feed in (("one", issuer), ("two", issuer.fork(3).withdraw("b"))):
        server = new_server()
        server.serve_pages(feed)
        views.append(machine(name).json("feed", "follow", server.url, "--issuer", issuer.did))
    one, third = machine("one"), machine("third")
    mine, theirs = saved(one, *views)
    (cursor,) = (one.home / "cursors").glob("*.json")
    assert one.json("feed", "compare", mine, cursor)["verdict"] == "same"
    result = one.json("feed", "compare", mine, theirs, status=1)
    (proof,) = (one.home / "evidence").iterdir()
    assert (result["verdict"], result["proof"]["version"]) == ("forked", "feed-equivocation/0.1")
    assert third.json("feed", "check-proof", proof) == {"ok": True, "feed_id": issuer.did, "seq": 3}


def test_heads_at_different_entries_are_decided_by_the_pages(me):
    issuer = agent()
    heads = (issuer.fork(2).head, issuer.fork(1).announce("x").head, agent().announce("later").head)
    page, earlier, forked, later = saved(me, issuer.page(), *heads)
    assert me.json("feed", "compare", page, forked)["verdict"] == "undecided"
    verify = ("feed", "verify", page, "--issuer", issuer.did, "--head")
    assert me.json(*verify, earlier)["complete_to_head"]
    assert me.json(*verify, forked, status=1)["error"]["kind"] == "fork"
    assert "withheld" in me.run(*verify, later, status=1).stderr


def test_an_honest_issuer_cannot_be_framed(me):
    a, b = Issuer().announce("a").head, Issuer().announce("b").head
    proof = equivocation(a, b)
    stranger = Issuer(name="stranger").announce("b").head
    pair = {"version": "agentspec-fork-evidence/1", "fault": "", "seen": a}
    for path in saved(
        me,
        proof | {"head_b": a},
        proof | {"head_b": a | {"entry_hash": b["entry_hash"]}},
        proof | {"head_b": stranger},
        proof | {"head_b": Issuer().announce("a", "b").head},
        proof | {"feed_id": stranger["feed_id"]},
        proof | {"seq": 1},
        pair | {"offered": stranger},
        pair | {"offered": Issuer().announce("a", "b").entries[1].document},
        pair | {"offered": {"seq": 0, "entry_hash": b["entry_hash"]}},
    ):
        me.run("feed", "check-proof", path, status=1)


def test_follow_prints_changes_as_text(me, server):
    issuer = Issuer().announce("a").withdraw("a", "\x1b[2Jgone")
    server.serve_pages(issuer)
    follow = ("feed", "follow", server.url, "--issuer", issuer.did)
    assert me.run(*follow).stdout.splitlines() == [
        "Complete through entry 1: 2 changes since the last visit.",
        "  Entry  Change   Capability  Detail",
        "  0      added    a           a2a",
        "  1      removed  a           \\x1b[2Jgone",
    ]
    assert "0 changes" in me.run(*follow).stdout
    assert "--issuer" in me.run(*follow[:3], status=2).stderr
    server.serve_files({})
    assert "no feed at this URL" in me.run(*follow, status=3).stderr
