import random

import pytest

from agentspec import ForkError, InputError, VerificationError
from agentspec.core import limits
from agentspec.core.canonical import digest, stored
from agentspec.feed import pages, state
from agentspec.feed.cursor import Cursor
from agentspec.feed.entry import sign_head
from agentspec.feed.forks import check_evidence
from tests.feed.publishing import TIME, Issuer, key, walked


def agent():
    return Issuer().announce("a", "b", "c").withdraw("b").announce("a", interface="mcp")


@pytest.mark.parametrize("limit", [1, 2, 5])
def test_pages_of_any_size_fold_to_the_live_set(limit):
    issuer = agent()
    cursor = walked(issuer, *issuer.pages(limit))
    assert {name: value["interface"] for name, value in cursor.state.items()} == {"a": "mcp", "c": "a2a"}
    assert (cursor.position.seq, cursor.complete_to_head, cursor.kind) == (4, True, "agent")
    assert [change.action for change in cursor.changes] == ["added"] * 3 + ["removed", "updated"]


def test_an_empty_feed_is_complete():
    cursor = walked(Issuer(), Issuer().page())
    assert (cursor.position, cursor.state, cursor.complete_to_head) == (None, {}, True)


@pytest.mark.parametrize("version", ["feed-page/0.1", "feed-page/0.2"])
def test_an_empty_page_after_a_partial_one_does_not_reach_the_head(version):
    issuer = agent()
    cursor = walked(issuer, issuer.page(None, 2), issuer.page(1, 0) | {"version": version})
    assert (cursor.position.seq, cursor.complete_to_head) == (1, False)


def test_a_page_that_continues_the_chain_under_another_key_is_refused():
    issuer = agent()
    first = issuer.page()
    issuer.key = key("stranger")
    issuer.withdraw("a")
    second = first | {"feed_id": issuer.key.did, "since": 4, "entries": [issuer.entries[5].document]}
    with pytest.raises(VerificationError, match="entry 5 is signed by"):
        walked(issuer, first, second | {"head": issuer.head})


def with_entries(*order):
    return lambda page: page | {"entries": [page["entries"][index] for index in order]}


def with_head(signer, index):
    return lambda page: page | {"head": sign_head(key(signer), agent().entries[index].position, TIME)}


TAMPERING = {
    "first dropped": (with_entries(1, 2, 3, 4), "expected entry 0"),
    "withdrawal dropped": (with_entries(0, 1, 2, 4), "expected entry 3"),
    "last dropped": (with_entries(0, 1, 2, 3), "claims to be complete"),
    "reordered": (with_entries(0, 1, 3, 2, 4), "expected entry 2"),
    "repeated": (with_entries(0, 1, 1, 2, 3, 4), "expected entry 2"),
    "no head": (lambda page: page | {"head": None}, "no signed head"),
    "old head": (with_head("issuer", 2), "behind the page's own entries"),
    "stranger's head": (with_head("stranger", 4), "the head is signed by"),
    "stranger's head ahead": (
        lambda page: with_head("stranger", 4)(with_entries(0, 1)(page)) | {"version": "feed-page/0.2"},
        "no entry so far hands the feed",
    ),
    "head edited": (lambda page: page | {"head": page["head"] | {"seq": 9}}, "signature"),
    "other feed_id": (lambda page: page | {"feed_id": key("stranger").did}, "never spans two keys"),
    "other since": (lambda page: page | {"since": 0}, "starts at entry 0, not 1"),
    "extra field": (lambda page: page | {"more": 1}, "not a valid feed-page"),
    "later version": (lambda page: page | {"version": "feed-page/0.3"}, "must be one of"),
}


@pytest.mark.parametrize("name", TAMPERING)
def test_a_tampered_page_is_refused(name):
    tamper, message = TAMPERING[name]
    with pytest.raises(VerificationError, match=message):
        walked(agent(), tamper(agent().page()))


@pytest.mark.parametrize("lengths", [(2, 2), (2, 5)])
def test_a_head_from_a_partial_page_binds_later_pages(lengths):
    shown = Issuer().announce("a", "b", "c", "d")
    other = shown.fork(lengths[0]).announce(*"vwxyz"[: lengths[1]])
    with pytest.raises(ForkError, match="two different entries 3") as caught:
        walked(shown, shown.page(None, 2), other.page(1))
    assert check_evidence(caught.value.evidence) == (shown.did, 3)


def test_a_longer_fork_is_proven_by_the_head_and_the_entry_after_it():
    shown = agent()
    with pytest.raises(ForkError) as caught:
        walked(shown, shown.page(), shown.fork(3).announce(*"wxyz").page(4))
    assert check_evidence(caught.value.evidence) == (shown.did, 4)


@pytest.mark.parametrize("page", [agent().fork(3).page(4), Issuer().page(4)])
def test_a_rewind_is_refused_but_proves_nothing_against_the_issuer(page):
    with pytest.raises(ForkError, match="rewound") as caught:
        walked(agent(), agent().page(), page)
    with pytest.raises(VerificationError, match="proves nothing"):
        check_evidence(caught.value.evidence)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda log: log.register("a"), "already present"),
        (lambda log: log.register("b", state.UPDATED), "not present"),
        (lambda log: log.deregister("b"), "not present"),
        (lambda log: log.checkpoint({}), "states the digest"),
    ],
)
def test_a_publisher_error_is_reported(fault, message):
    log = fault(Issuer("registry").register("a"))
    with pytest.raises(VerificationError, match=message):
        walked(log, log.page())


def test_unknown_types_and_the_other_kinds_types_are_skipped():
    issuer = Issuer().append({"type": "team/note", "n": 1.5}).announce("a").deregister("nobody").checkpoint()
    assert list(walked(issuer, issuer.page()).state) == ["a"]


def test_a_reserved_type_can_be_neither_minted_nor_received():
    with pytest.raises(InputError, match="reserved prefix"):
        Issuer().append({"type": "feed/mine"})
    issuer = Issuer().announce("a")
    page = issuer.page()
    body = {k: v for k, v in page["entries"][0].items() if k not in ("entry_hash", "signature")}
    body["payload"] = {"type": "feed/mine"}
    page["entries"] = [issuer.key.signed(body | {"entry_hash": digest(body)})]
    with pytest.raises(VerificationError, match="reserved prefix"):
        walked(issuer, page)


@pytest.mark.parametrize("keep_head", [True, False])
@pytest.mark.parametrize("limit", [1, 100])
def test_rotations_are_followed_and_no_page_spans_two_keys(keep_head, limit):
    issuer = agent().rotate("second", keep_head).withdraw("a").rotate("third", keep_head).announce("d")
    assert all({e["feed_id"] for e in page["entries"]} == {page["feed_id"]} for page in issuer.pages(limit))
    cursor = walked(issuer, *issuer.pages(limit))
    assert (sorted(cursor.state), cursor.key, cursor.complete_to_head) == (["c", "d"], key("third").did, True)


def test_a_former_key_has_no_say_after_its_rotation():
    issuer = agent().rotate("second")
    first = issuer.page()
    issuer.key = key("issuer")
    issuer.withdraw("a")
    with pytest.raises(VerificationError, match="entry 6 is signed by"):
        walked(
            issuer, first, first | {"since": 5, "entries": [issuer.entries[6].document], "head": issuer.head}
        )


def test_void_entries_are_not_served_as_the_end_of_a_feed():
    issuer = agent().announce("stolen").take_over("new", last_good=4)
    cursor = walked(issuer, *issuer.pages())
    assert "stolen" not in cursor.state
    assert not cursor.complete_to_head


def test_a_snapshot_that_is_not_the_checkpoints_is_refused():
    issuer = agent().checkpoint()
    with pytest.raises(VerificationError, match="states the digest"):
        Cursor(issuer.did).join(issuer.entries[-1].document, issuer.feed.state(2))


def test_a_snapshot_of_the_wrong_shape_is_refused_even_if_signed():
    issuer = agent().checkpoint({"a": 1})
    with pytest.raises(VerificationError, match="not the state of a feed"):
        Cursor(issuer.did).join(issuer.entries[-1].document, {"a": 1})


def random_feed(chance, kind):
    """Return an issuer, and its state as a plain model has it."""
    issuer, model = Issuer(kind).append({"type": "team/note"}), {}
    for step in range(40):
        name, roll, value = chance.choice("abcdé😀"), chance.random(), f"https://{step}.example"
        if roll < 0.15:
            issuer.checkpoint()
        elif roll < 0.2:
            issuer.rotate(f"key {step}", keep_head=chance.random() < 0.5)
        elif roll < 0.5 and name in model:
            issuer.withdraw(name) if kind == "agent" else issuer.deregister(name)
            del model[name]
        else:
            if kind == "agent":
                issuer.announce(name, interface=value)
            else:
                issuer.register(name, state.UPDATED if name in model else state.REGISTERED, value)
            model[name] = value
    return issuer.checkpoint(), model


@pytest.mark.parametrize("kind", ["agent", "registry"])
@pytest.mark.parametrize("seed", range(10))
def test_joining_at_any_checkpoint_gives_the_state_of_a_replay(kind, seed):
    chance = random.Random(seed)
    issuer, model = random_feed(chance, kind)
    replay = walked(issuer, *issuer.pages(chance.randint(1, 12)))
    assert {name: v.get("interface", v.get("endpoint")) for name, v in replay.state.items()} == model
    rotations = [entry.document for entry in issuer.entries if entry.type == "feed/key-rotation"]
    for checkpoint in (entry for entry in issuer.entries if entry.type == "feed/state-checkpoint"):
        late = Cursor(issuer.did)
        late.join(checkpoint.document, issuer.feed.state(checkpoint.seq), rotations)
        for page in issuer.pages(chance.randint(1, 12), since=checkpoint.seq):
            late.accept(page)
        assert (late.state, late.position) == (replay.state, replay.position)
        assert late.adopted_through == checkpoint.seq - 1


def test_a_page_is_cut_before_it_passes_the_limits(monkeypatch):
    issuer = agent()
    monkeypatch.setattr(pages, "_ENTRY_BYTES_PER_PAGE", 2 * len(stored(issuer.entries[1].document)))
    assert [len(page["entries"]) for page in issuer.pages()] == [2, 2, 1]
    with pytest.raises(VerificationError, match="more than the limit of 10000 entries"):
        walked(issuer, issuer.page() | {"entries": [{}] * (limits.PAGE_ENTRIES + 1)})
