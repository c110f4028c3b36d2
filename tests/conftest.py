"""Every test has a scratch home and a scratch state folder."""

import gc
import os
import signal

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from cowtask.runner.runs import watcher
from cowtask.sandbox.tree import remove_tree
from support.flushing import skip_flushes
from support.levels import LEVELS, need_level
from support.project import Project


def pytest_configure():
    """In CI, Hypothesis tries the same examples every time."""
    if os.environ.get("CI") == "true":
        settings.load_profile("ci")
        # It also draws on the literals of whatever source is loaded, and so on the tests that
        # this worker happened to run before. No setting turns that off.
        if none := getattr(providers, "Constants", None):
            providers._get_local_constants = none


def pytest_sessionstart():
    """Under nohup or `&`, every command that a test starts would be deaf to these signals."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGQUIT: signal.SIG_DFL}
    for number, handler in (usual | {signal.SIGHUP: signal.SIG_DFL}).items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


def pytest_collection_finish():
    """What is loaded by now stays, so the collector need not go through it again and again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def no_run_is_long(monkeypatch):
    """Or a stall of the machine would pass for a pause in writing, and split a step in two."""
    monkeypatch.setattr(watcher, "LONG_SECONDS", 3600)


@pytest.fixture(autouse=True)
def flushes(monkeypatch):
    """The safety tests override this. Elsewhere a flush only holds up every worker."""
    skip_flushes(monkeypatch)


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
