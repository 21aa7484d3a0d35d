"""sm-feed is the other party: each side verifies what the other wrote."""

import pytest
import sm_feed

from agentspec.core.canonical import canonical, digest
from agentspec.feed.cursor import Cursor
from agentspec.feed.forks import check_equivocation, equivocation
from tests.feed.publishing import TIME, Issuer, seed, walked

IDENTITY = sm_feed.Identity.from_seed(seed("issuer"))
OURS = {
    "agent": lambda: Issuer().announce("a", "café").withdraw("a").checkpoint().announce("b"),
    "registry": lambda: (
        Issuer("registry").register("a").register("b").deregister("a").checkpoint().register("c")
    ),
}


def verified_by_peer(pages, previous=None):
    head = None
    for page in pages:
        ok, reason, cursor = sm_feed.verify_page(page, expected_prev_hash=previous, expected_head=head)
        assert ok, reason
        previous, head = cursor["entry_hash"], cursor["head"]
    return cursor


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.parametrize("limit", [2, 100])
def test_the_peer_verifies_our_pages_and_adopts_our_checkpoints(kind, limit):
    issuer = OURS[kind]()
    assert verified_by_peer(issuer.pages(limit))["complete_to_head"]
    ok, reason, anchor = sm_feed.adopt_checkpoint(issuer.entries[3].document)
    assert ok, reason
    assert anchor.state_digest == digest(issuer.feed.state(3))
    assert verified_by_peer(issuer.pages(limit, since=3), anchor.entry_hash)["seq"] == 4


def test_the_peer_verifies_our_pages_across_a_rotation():
    issuer = OURS["agent"]().rotate("second").withdraw("b")
    assert verified_by_peer(issuer.pages(2))["seq"] == 6


@pytest.mark.parametrize(("kind", "live"), [("agent", ["b", "café"]), ("registry", ["b", "c"])])
def test_we_verify_and_fold_the_peers_pages(kind, live):
    ours, log = OURS[kind](), sm_feed.FeedLog(IDENTITY)
    for entry in ours.entries:
        if entry.seq == 3:
            checkpoint = sm_feed.emit_checkpoint(log, state_digest=digest(ours.feed.state(2)), issued_at=TIME)
        else:
            log.append(entry.payload, issued_at=TIME)
    pages = [log.page(since, generated_at=TIME, limit=2) for since in (None, 1, 3, 4)]
    assert pages == [ours.page(since, 2) for since in (None, 1, 3, 4)]
    assert sorted(walked(ours, *pages).state) == live
    late = Cursor(IDENTITY.did)
    late.join(checkpoint, ours.feed.state(2))
    late.accept(pages[2])
    assert sorted(late.state) == live


@pytest.mark.parametrize(
    "value",
    ["café", {"\U0001f600": 1, "\ufb33": 2}, 1.0, 1e-7, 1e21, [None, False, "\u2028\x7f\n"], 2**53 - 1],
)
def test_the_same_key_payload_and_time_give_the_same_bytes(value):
    payload = {"type": "team/event", "value": value}
    theirs = sm_feed.build_entry(IDENTITY, seq=0, payload=payload, prev_hash=None, issued_at=TIME)
    assert canonical(Issuer().append(payload).entries[0].document) == canonical(theirs)


def test_each_side_checks_the_others_proof():
    a, b = Issuer().announce("a").head, Issuer().announce("b").head
    assert sm_feed.verify_equivocation_proof(equivocation(a, b)) == (True, "ok")
    theirs = sm_feed.detect_equivocation(a, b)
    check_equivocation(theirs)
    assert theirs == equivocation(a, b)
