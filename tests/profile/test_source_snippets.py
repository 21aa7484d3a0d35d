"""The Python that the profile format's own description shows, and the numbers that it states."""

import dataclasses
import hashlib

import pytest

from agentspec import InputError, load_agent
from agentspec.profile import (
    Memory,
    MemorySource,
    MemoryStatus,
    ProfileManager,
    generate_keypair,
    sign_memory,
    verify_memory,
)

MANIFEST = """\
name: my-agent
model: {capability: reasoning-high, preferred: [local/small]}
skills: [pandas, sql]
behavior: {persona: analyst, traits: [careful]}
"""
FEEDBACK = {
    "assessment": "completed",
    "clarity": 9,
    "blockers": ["a zero deviation skips the score", "the disk was read-only"],
    "tools": ["pandas", "fastapi", "pytest"],
    "notes": "a rolling window suits this data",
    "time_s": 82,
    "tests_passing": 12,
}


@pytest.fixture
def started(me):
    me.write("my-agent.agent", MANIFEST)
    manager = ProfileManager("./profiles")
    return manager, manager.create_profile(load_agent("my-agent.agent"))


def test_cold_start_seeds_declared_skills_and_two_signed_memories(started, me):
    _, profile = started
    assert (profile.agent_id, profile.manifest_version) == ("my-agent", "0.1.0")
    assert profile.agent_hash == load_agent("my-agent.agent").agent_hash
    assert profile.supervisor_pubkey == (me.work / "profiles/supervisor.pub").read_text().strip()
    assert [(s.skill, s.level, s.confidence) for s in profile.skills] == [
        ("pandas", "declared", 0.3),
        ("sql", "declared", 0.3),
    ]
    identity, models = profile.memories
    assert all(word in identity.content for word in ("analyst", "careful", "reasoning-high"))
    assert "local/small" in models.content
    assert profile.portfolio == []
    for memory, envelope in zip(profile.memories, profile.signatures, strict=True):
        assert memory.status == MemoryStatus.VALIDATED
        assert verify_memory(memory, envelope, signer=profile.supervisor_pubkey)


def test_a_sprint_gives_three_memories_one_entry_and_three_proofs(started):
    manager, profile = started
    result = manager.process_retro(profile, feedback=FEEDBACK, sprint_id="sprint-1", project="Detector")
    assert (result.memories_added, result.skills_proven) == (3, 3)
    for seen in (profile, ProfileManager("./profiles").load_profile("my-agent")):
        learned = seen.memories[2:]
        assert [m.confidence for m in learned] == [0.9, 0.9, 0.6]
        assert [m.category for m in learned[:2]] == ["caloron:retro.blocker"] * 2
        assert learned[0].id == "mem_" + hashlib.sha256(FEEDBACK["blockers"][0].encode()).hexdigest()[:16]
        assert (learned[0].source.agent_id, learned[0].source.sprint_id) == ("my-agent", "sprint-1")
        assert len(seen.signatures) == 5
        (sprint,) = seen.portfolio
        assert (sprint.project, sprint.tests_passing, sprint.avg_clarity, sprint.time_s) == (
            "Detector",
            12,
            9,
            82,
        )
        assert {s.skill: (s.level, s.confidence) for s in seen.skills} == {
            "pandas": ("demonstrated", 0.7),
            "fastapi": ("demonstrated", 0.7),
            "pytest": ("demonstrated", 0.7),
            "sql": ("declared", 0.3),
        }


@pytest.mark.parametrize(
    "change",
    [
        {"id": "mem_other"},
        {"content": "something else"},
        {"category": "caloron:retro.finding"},
        {"confidence": 1.0},
        {"source": MemorySource(sprint_id="sprint-2")},
        {"created_at": "2020-01-01T00:00:00+00:00"},
    ],
)
def test_a_memory_signature_covers_each_of_its_six_fields(change):
    private_key, _ = generate_keypair()
    memory = Memory(content="the cache hides stale rows", confidence=0.9)
    envelope = sign_memory(memory, private_key)
    assert verify_memory(memory, envelope)
    assert verify_memory(dataclasses.replace(memory, use_count=3, tags=["cache"]), envelope)
    assert not verify_memory(dataclasses.replace(memory, **change), envelope)


def test_only_a_named_signer_shows_who_signed():
    (key, public), (_, other) = generate_keypair(), generate_keypair()
    memory = Memory(content="x")
    assert verify_memory(memory, sign_memory(memory, key), signer=public)
    assert not verify_memory(memory, sign_memory(memory, key), signer=other)
    assert key.reveal()[-64:] not in repr(key) + str(key)
    with pytest.raises(InputError):
        sign_memory(memory, public)


def test_changing_a_model_changes_nothing_that_is_signed(started):
    manager, profile = started
    profile.memories[0].content = "forged"
    profile.memories[0].tags.append("forged")
    manager.process_retro(profile, FEEDBACK, "sprint-1", "Detector")
    assert "forged" not in str(profile.to_dict())
