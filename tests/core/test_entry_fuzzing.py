import random

import pytest

from agentspec import VerificationError
from agentspec.core.canonical import canonical, digest, parse_stored, stored
from agentspec.core.keys import SigningKey
from agentspec.feed.entry import (
    FEED_ENTRY,
    HISTORY_ENTRY,
    Position,
    check_entry,
    rotation_payload,
    sign_entry,
)
from tests.core import generate

KEY = SigningKey(bytes(32))
HASH = digest("anything")
DERIVED = ("entry_hash", "signature")
PAYLOADS = [
    {"type": "agent/capability-announced", "capability": "a", "interface": "b", "facts_hash": HASH},
    {"type": "feed/state-checkpoint", "covers_through_seq": 4, "chain_tip": HASH, "state_digest": HASH},
    rotation_payload(SigningKey(bytes(range(32))).did, 5),
    {"type": "team/event", "values": [0.5, None, {"é": False}]},
]


def entries(rng, version, number):
    agent = KEY.did if version == HISTORY_ENTRY else None
    for _ in range(number):
        payload = rng.choice(PAYLOADS)
        if agent and "successor_feed_id" in payload:
            payload = payload | {"successor_feed_id": f"{payload['successor_feed_id']}/{agent}"}
        entry = sign_entry(KEY, payload, Position(4, HASH), "2026-01-02T03:04:05Z", agent)
        yield check_entry(entry.document, version).document


@pytest.mark.parametrize("version", [FEED_ENTRY, HISTORY_ENTRY])
def test_any_change_to_an_entry_is_refused(version):
    rng = random.Random(6)
    for document in entries(rng, version, 400):
        damaged = generate.damaged_value(rng, document)
        if canonical(damaged) != canonical(document):
            with pytest.raises(VerificationError):
                check_entry(damaged, version)


def test_any_change_to_a_stored_entry_is_refused():
    rng = random.Random(7)
    for document in entries(rng, FEED_ENTRY, 600):
        damaged = generate.damaged_text(rng, stored(document).decode()).encode()
        if damaged != stored(document):
            with pytest.raises(VerificationError):
                check_entry(parse_stored(damaged))


def test_a_signer_of_nonsense_causes_only_our_error():
    rng, refused = random.Random(8), 0
    for document in entries(rng, FEED_ENTRY, 800):
        body = generate.damaged_value(rng, {k: v for k, v in document.items() if k not in DERIVED})
        if isinstance(body, dict):
            try:
                check_entry(KEY.signed(body | {"entry_hash": digest(body)}))
            except VerificationError:
                refused += 1
    assert 300 < refused < 780


@pytest.mark.parametrize("is_history", [False, True])
def test_a_rotation_changes_only_the_key_of_a_feed_id(is_history):
    key, successor = SigningKey.generate(), SigningKey.generate().did
    agent, version = (key.did, HISTORY_ENTRY) if is_history else (None, FEED_ENTRY)
    payload = rotation_payload(successor if is_history else f"{successor}/{key.did}", 0)
    with pytest.raises(VerificationError, match="nothing of the feed_id but its key"):
        check_entry(sign_entry(key, payload, None, "2026-01-01T00:00:00Z", agent).document, version)
