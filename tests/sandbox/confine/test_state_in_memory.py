"""A state folder under /dev/shm, of which the sandbox has its own."""

import os
import tempfile
from pathlib import Path

import pytest

from cowtask.sandbox.tree import remove_tree
from support.boxes import put


@pytest.fixture
def memory():
    if not os.access("/dev/shm", os.W_OK):
        pytest.skip("there is no /dev/shm")
    folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
    yield folder
    remove_tree(folder)


def test_a_task_works_and_the_state_stays_hidden(each_level, memory, monkeypatch):
    monkeypatch.setenv("COWTASK_HOME", str(memory / "state"))
    project = each_level.write({"a": "one\n"}).init_git()
    project.configure(f'read = ["{put(memory / "shown/file", "shown").parent}"]\n')
    project.sh("echo two >> a; git commit -qam two")
    planted = put(memory / "state/planted", " and the state")
    seen = project.sh(f"cat {memory}/shown/file {planted} 2>/dev/null || true")
    assert seen == "shown" + " and the state" * (project.level.isolation == "none")
    project.task().commit()
    assert project.git("log", "--format=%s").split() == ["two", "start"]
