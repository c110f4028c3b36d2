import tempfile
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.levels import CLONE, need_level


@pytest.fixture(scope="session")
def new_cluster(tmp_path_factory):
    """Makes a cluster whose workers see none of the tests' workspaces, homes and states."""
    need_level(CLONE)

    def make(**options):
        folder = Path(tempfile.mkdtemp(prefix="cluster-"))
        return Cluster(folder, tmp_path_factory.getbasetemp(), **options)

    return make


@pytest.fixture(scope="module")
def cluster(new_cluster):
    with new_cluster() as made:
        made.add_worker(threads=2).await_start()
        yield made
