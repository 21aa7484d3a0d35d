from tests.bench.generate import Size, generate
from tests.support import git


def test_a_generated_registry_verifies_and_has_every_kind_of_commit(me, tmp_path):
    path = tmp_path / "registry.git"
    about = generate(path, Size(agents=6, commits=150, mix=(60, 30, 10)))

    report = me.json("verify", path, "--trust", about["root"], "--jobs", 1)

    assert (report["agents"], report["commits"], report["unsealed_entries"]) == (6, 150, 0)
    assert about["kinds"].keys() == {"new agent", "retro", "capability", "release", "merge", "seal"}
    assert int(git(path, "rev-list", "--count", "--merges", "main")) == about["kinds"]["merge"]
