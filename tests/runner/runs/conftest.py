import pytest

from cowtask.runner import Workspace
from support.terminals import terminals


@pytest.fixture
def stops_its_runs(tmp_path):
    yield
    workspace = Workspace(tmp_path / "shop")
    for name in workspace.task_names():
        workspace.task(name).stop()


@pytest.fixture
def tmux(project):
    with terminals(project.root) as opened:
        yield opened
