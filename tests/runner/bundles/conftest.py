import pytest

from support.project import Project


@pytest.fixture
def laptop(tmp_path):
    """Another checkout, empty so far."""
    return Project(tmp_path / "laptop")


@pytest.fixture
def bundle(tmp_path):
    return tmp_path / "fix.task"
