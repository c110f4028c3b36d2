import os
import tempfile
from functools import cached_property
from pathlib import Path

import pytest

from cowtask.runner import Task
from cowtask.sandbox.tree import remove_tree
from support.faults_scenes import SCENES
from support.levels import CLONE, need_level
from support.needs import lacking
from support.project import Project

pytest.register_assert_rewrite("support.faults_trial")


class Settled(Project):
    """Finds its workspace once, not for each of thousands of commands."""

    workspace = cached_property(Project.workspace.fget)

    def task(self, name="default"):
        return Task(self.workspace._workspace, name)


@pytest.fixture(autouse=True)
def flushes():
    """Here they are real."""


@pytest.fixture
def in_memory(monkeypatch):
    """A folder on tmpfs that holds the state folder, for tests that write it many times over."""
    if not os.access("/dev/shm", os.W_OK):
        lacking("there is no /dev/shm")
    top = Path(tempfile.mkdtemp(dir="/dev/shm", prefix="cowtask-"))
    monkeypatch.setenv("COWTASK_HOME", str(top / "state"))
    yield top
    remove_tree(top)


@pytest.fixture
def trial_of(in_memory):
    from support.faults_trial import Trial

    def make(scene, level=CLONE):
        return Trial(Settled(in_memory / "shop", need_level(level)), SCENES.get(scene, scene))

    return make
