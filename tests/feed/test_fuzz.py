"""Whatever is received, only our own errors come out, and no altered page gives another state."""

import contextlib
import json
import random
from copy import deepcopy

import pytest

from agentspec import VerificationError
from agentspec.core.canonical import digest
from agentspec.feed.cursor import Cursor
from agentspec.feed.entry import Position, sign_head
from agentspec.feed.forks import check_evidence, equivocation, fork_error
from agentspec.feed.pages import parse_received
from tests.feed.publishing import TIME, Issuer, key, walked

ODD = [None, True, 0, -1, 1, 3, 1.0, 0.5, 2**53, 1e300, "", "x", "\ud800", "a/b", [], [[]], {}, {"type": []}]
ODD += [key("other").did, f"{key('other').did}/{key('other').did}", "did:key:z6Mk" + "1" * 44, digest(0)]
ODD += ["feed/key-rotation", "feed/state-checkpoint", "registry/agent-updated", "agentspec-history/1"]


def slots(value):
    if isinstance(value, dict | list):
        for name in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, name
            yield from slots(value[name])


def mutated(chance, document):
    holder = [deepcopy(document)]
    places = list(slots(holder))
    parent, name = chance.choice(places)
    roll = chance.random()
    if roll < 0.15 and parent is not holder:
        del parent[name]
    else:
        donor, field = chance.choice(places)
        parent[name] = deepcopy(donor[field] if roll < 0.4 else chance.choice(ODD))
    return json.dumps(holder[0]).encode()


def scrambled(chance, document):
    data = bytearray(json.dumps(document).encode())
    at = chance.randrange(len(data))
    data[at : at + chance.choice([0, 1, 40])] = chance.choice([b"", b'"', b"[" * 2000, b"9" * 5000, b"\xff"])
    return bytes(data)


@pytest.mark.parametrize("mutate", [mutated, scrambled])
def test_an_altered_page_is_refused_or_gives_the_true_state(mutate):
    chance, refused = random.Random(1), 0
    issuer = Issuer().announce("a").checkpoint().rotate("second").announce("b").withdraw("a")
    for _ in range(500):
        pages = issuer.pages(2)
        index = chance.randrange(len(pages))
        try:
            pages[index] = parse_received(mutate(chance, pages[index]), "a page")
            cursor = walked(issuer, *pages)
        except VerificationError:
            refused += 1
        else:
            assert cursor.state == issuer.feed.state(cursor.next_seq - 1)
            assert cursor.complete_to_head == (cursor.next_seq == 5)
    assert refused > 400


def test_an_issuer_that_signs_nonsense_causes_only_our_errors():
    chance, outcomes = random.Random(2), set()
    issuer = Issuer().announce("a").withdraw("a").register("r").checkpoint().rotate("second")
    for _ in range(600):
        index = chance.randrange(5)
        page = issuer.page(None, index + 1)
        try:
            payload = parse_received(mutated(chance, issuer.entries[index].payload), "a payload")
            body = {k: v for k, v in page["entries"][index].items() if k not in ("entry_hash", "signature")}
            body["payload"] = payload
            page["entries"][index] = entry = key("issuer").signed(body | {"entry_hash": digest(body)})
            page["head"] = sign_head(key("issuer"), Position.of(entry), TIME)
            outcomes.add(walked(issuer, page, kind=chance.choice([None, "registry"])).complete_to_head)
        except VerificationError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_altered_evidence_and_joining_points_cause_only_our_errors():
    chance = random.Random(3)
    issuer = Issuer().announce("a").rotate("second").checkpoint()
    a, b = Issuer().announce("a"), Issuer().announce("b", "c")
    evidence = [equivocation(a.head, b.fork(1).head), fork_error("", a.head, b.entries[1].document).evidence]
    start = {"checkpoint": issuer.entries[2].document, "rotation": issuer.entries[1].document}
    for _ in range(300):
        with contextlib.suppress(VerificationError):
            assert check_evidence(parse_received(mutated(chance, chance.choice(evidence)), "it")) == (
                a.did,
                0,
            )
        parts = start | {"snapshot": issuer.feed.state()}
        name, cursor = chance.choice(list(parts)), Cursor(issuer.did)
        with contextlib.suppress(VerificationError):
            parts[name] = parse_received(mutated(chance, parts[name]), "it")
            cursor.join(parts["checkpoint"], parts["snapshot"], [parts["rotation"]])
            assert cursor.state in (None, issuer.feed.state())
