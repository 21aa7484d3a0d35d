import pytest

from tests.support import clone


@pytest.fixture
def desk(registry, tmp_path):
    """A maintainer's working clone."""
    return clone(registry, tmp_path / "desk")
