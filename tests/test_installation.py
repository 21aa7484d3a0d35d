"""Installed outside the checkout, the package brings its data along and runs the main job."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support import PROJECT, git

MAIN_JOB = """
agentspec registry init registry.git --bare
agentspec init coder
echo 'assessment: completed' > feedback.yaml
agentspec retro coder.agent feedback.yaml --sprint s1 --project Demo
agentspec push coder.agent
mkdir other && cd other
AGENTSPEC_HOME=home agentspec pull coder
AGENTSPEC_HOME=home agentspec verify "$AGENTSPEC_REGISTRY"
AGENTSPEC_HOME=home agentspec site site
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The project's own files, as a git repository of its own."""
    folder = tmp_path / "source"
    for name in ("agentspec", "schemas", "registry-template"):
        shutil.copytree(PROJECT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(PROJECT / name, folder)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "The source")
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_from_an_installed_copy(me, source, tmp_path, origin):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
        (requirement,) = tmp_path.glob("agentspec_git-*.whl")
        shipped = {name.removeprefix("agentspec/_data/") for name in zipfile.ZipFile(requirement).namelist()}
        assert set(git(source, "ls-files", "agentspec", "schemas", "registry-template").split()) <= shipped
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are borrowed, so that the test needs no network. The checkout stays out of reach.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    run(venv / "bin/python", "-m", "pip", "install", *options, requirement)
    shutil.rmtree(source)
    assert run(venv / "bin/python", "-c", "import agentspec; print(agentspec.__file__)").startswith(str(venv))
    env = {
        "PATH": f"{venv / 'bin'}:{os.environ['PATH']}",
        "AGENTSPEC_REGISTRY": str(me.work / "registry.git"),
    }
    assert "Verified: " in run("bash", "-ec", MAIN_JOB, env=os.environ | env)
