import shutil

import pytest

from tests.bench.generate import Size, generate


@pytest.fixture(scope="session")
def _generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "registry.git"
    return path, generate(path, Size(agents=6, commits=70, mix=(50, 35, 15)))


@pytest.fixture
def about(_generated):
    return _generated[1]


@pytest.fixture
def served(_generated, tmp_path):
    """A generated bare registry of this test's own."""
    return shutil.copytree(_generated[0], tmp_path / "server" / "registry.git")
