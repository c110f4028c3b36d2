import os
from pathlib import Path

import pytest

from cowtask.runner.operations.editor import follower
from support.editor_folder import kill_follower


@pytest.fixture(autouse=True)
def no_follower_is_left(scratch_home):
    yield
    for log in Path(os.environ["COWTASK_HOME"]).glob("editor/*/*/.log"):
        kill_follower(log)
        print(log.read_text())


@pytest.fixture
def no_follower(monkeypatch):
    """As after a kill or a reboot. The folder then changes only when a test calls the API."""
    monkeypatch.setattr(follower, "start", lambda state, place: None)
