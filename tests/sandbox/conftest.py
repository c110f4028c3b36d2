import pytest

from cowtask.sandbox.tree import remove_tree


@pytest.fixture
def tmp_path(tmp_path):
    yield tmp_path
    # The overlays leave work folders that pytest could not remove.
    remove_tree(tmp_path)
