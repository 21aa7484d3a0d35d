import shutil

import pytest

from tests.incidents.scene import Scene
from tests.support import Machine


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    """Pins name absolute paths, so every test plays in the same folder, restored from one copy."""
    return tmp_path_factory.mktemp("stage")


@pytest.fixture
def scene(stage):
    folder, saved = stage / "scene", stage / "saved"
    shutil.rmtree(folder, ignore_errors=True)
    if saved.exists():
        shutil.copytree(saved, folder)
    scene = Scene(lambda name: Machine(folder / name), folder)
    if not saved.exists():
        scene.build()
        shutil.copytree(folder, saved)
    scene.good = scene.tip
    return scene
