"""Grants follow an agent's identity, and never its name."""

import shutil
from asyncio import run

import pytest

from agentspec import Notice, VerificationError
from agentspec.context import open_context
from tests.context.helpers import ZSCORE, entry_holding, sprint

EDITED = "name: coder\nsources: [profile]\ndescription: something else\n"


def allow_everything(me, agent="coder"):
    me.run("user", "grant", agent)
    me.run("user", "designate", agent, "trainer")


def allowed(*arguments):
    profile = open_context(*arguments).profile
    return profile and (profile.writable, run(profile.get("role")))


EVERYTHING, AS_DECLARED = (True, "trainer"), (False, "head of IT")


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize("place", ["elsewhere/coder.agent", "coder.agent"])
def test_a_namesake_beside_the_same_profiles_inherits_nothing(me, coder, is_signed, place):
    if is_signed:
        sprint(coder, "1")
    allow_everything(me)
    me.run("user", "sources", "coder", "profile")
    assert allowed(coder) == EVERYTHING
    assert allowed(me.write(place, EDITED)) == AS_DECLARED
    assert allowed(me.write(place, "name: coder\n")) is None


def test_the_same_manifest_under_another_did_inherits_nothing(me, coder, veteran):
    allow_everything(me)
    assert sprint(coder, "1", "other").did != veteran.did
    assert allowed(coder, "other") == AS_DECLARED
    assert allowed(coder, "no-profiles") == AS_DECLARED


def test_grants_follow_the_did_through_signed_edits_and_moves(me, coder, veteran):
    allow_everything(me)
    coder.write_text(EDITED)
    with pytest.warns(Notice, match="does not apply to this manifest"):
        assert allowed(coder) == AS_DECLARED
    sprint(coder, "2")
    assert allowed(coder.rename("moved.agent")) == EVERYTHING
    assert list(me.json("user", "access")["agents"]) == [veteran.did]
    assert veteran.did in me.run("user", "access").stdout


def test_what_was_allowed_before_signing_moves_onto_the_did(me, coder):
    allow_everything(me)
    did = sprint(coder, "1").did
    assert allowed(coder) == EVERYTHING
    assert list(me.json("user", "access")["agents"]) == [did]


@pytest.mark.parametrize("is_signed", [False, True])
def test_editing_or_moving_a_manifest_does_not_undo_a_refusal(me, coder, is_signed):
    if is_signed:
        sprint(coder, "1")
    me.run("user", "sources", "coder", "--none")
    assert allowed(shutil.copy(coder, "copy.agent")) is None
    coder.write_text(EDITED)
    assert allowed(coder) is None
    me.run("user", "designate", coder, "trainer")
    assert allowed(coder) is None
    me.run("user", "sources", coder, "--reset")
    assert allowed(coder) == (False, "trainer")


@pytest.mark.parametrize("agent", ["coder", "coder.agent"])
def test_a_withdrawal_covers_the_signed_and_the_edited_manifest(me, coder, veteran, agent):
    signed = coder.read_text()
    me.run("user", "grant", coder)
    coder.write_text(EDITED)
    me.run("user", "grant", coder)
    me.run("user", "withdraw", agent)
    assert allowed(coder) == AS_DECLARED
    coder.write_text(signed)
    assert allowed(coder) == AS_DECLARED


def test_a_grant_written_by_name_is_refused(me, coder):
    (me.home / "user" / "agents.yaml").write_text("agents:\n  coder:\n    write: true\n")
    assert allowed(coder) is None
    assert "agents.yaml:2: " in me.run("user", "access", status=2).stderr


def test_an_altered_profile_gives_no_identity(me, coder, veteran):
    entry = entry_holding(me, ZSCORE)
    entry.write_text(entry.read_text().replace("silently", "never"))
    with pytest.raises(VerificationError, match=entry.name):
        open_context(coder)
