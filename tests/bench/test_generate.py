from tests.support import git


def test_a_generated_registry_verifies_and_has_every_kind_of_commit(me, served, about):
    report = me.json("verify", served, "--trust", about["root"], "--jobs", 1)

    assert (report["agents"], report["commits"], report["unsealed_entries"]) == (6, 70, 0)
    assert about["kinds"].keys() == {"new agent", "retro", "capability", "release", "merge", "seal"}
    assert int(git(served, "rev-list", "--count", "--merges", "main")) == about["kinds"]["merge"]
