"""Every test has a scratch home and a scratch state folder."""

import os

import pytest

from cowtask.sandbox.tree import remove_tree
from support.levels import LEVELS, need_level
from support.project import Project


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    top = tmp_path_factory.mktemp("user")
    (top / "home").mkdir()
    for name in list(os.environ):
        if name.startswith(("XDG_", "COWTASK_", "GIT_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(top / "home"))
    monkeypatch.setenv("COWTASK_HOME", str(top / "state"))
    monkeypatch.setenv("COWTASK_DEBUG", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    yield top / "home"
    # An overlay's work folder is closed even to its owner, which pytest cannot remove.
    remove_tree(top / "state")


@pytest.fixture
def project(tmp_path):
    """An empty workspace, at the best level that works here."""
    return Project(tmp_path / "shop")


@pytest.fixture(params=LEVELS, ids="+".join)
def each_level(request, tmp_path):
    """An empty workspace, once at every level."""
    need_level(request.param)
    return Project(tmp_path / "shop", request.param)


@pytest.fixture(params=LEVELS[:2], ids=lambda level: level.shadow)
def each_shadow(request, tmp_path):
    """An empty workspace, once on each shadow."""
    need_level(request.param)
    return Project(tmp_path / "shop", request.param)
