"""State that an earlier release stored opens whole."""

import os
import subprocess
from pathlib import Path

import pytest

from cowtask.runner.state import places
from cowtask.runner.state.ledger import FORMAT
from support.levels import LEVELS, need_level
from support.project import Project

SAVED = Path(__file__).with_name("saved")


@pytest.fixture(params=range(1, FORMAT + 1))
def saved(request, tmp_path, monkeypatch):
    need_level(LEVELS[0])
    archive = SAVED / f"format-{request.param}.tar.gz"
    subprocess.run(["tar", "xpf", archive, "--no-same-owner", "-C", tmp_path], check=True)
    monkeypatch.setenv("COWTASK_HOME", str(tmp_path / "state"))
    project = Project(tmp_path / "shop")
    # No archive can keep a folder's inode and place, or an overlay's work folder.
    monkeypatch.setattr(places, "identity", lambda folder: project.state.name.partition("-")[0])
    (project.state / "path").write_bytes(os.fsencode(project.root))
    (project.state / "tasks/1/copy/work").mkdir()
    yield project
    for name in project.workspace.task_names():
        project.task(name).remove(force=True)


def test_it_can_be_read(saved):
    assert saved.workspace.check().problems == ()
    history = saved.workspace.history()
    assert history.verified
    assert [entry.action for entry in history.entries] == ["commit", "commit", "undo"]
    assert saved.changes("first") == {"kept.txt": "deleted", "pending.txt": "created"}
    assert saved.changes("second") == {"kept.txt": "modified"}
    assert saved.task("first").timeline().turns[0].title == "Edit the cart"
    assert saved.in_copy("d/two", "first", step=2) == "two\n"


def test_work_can_go_on(saved):
    assert saved.sh("cat pending.txt link", "first") == "pending\ndef total():\n    return 2\n"
    saved.task("first").redo()
    assert saved.read("d/two") == "two\n"
    assert (saved.root / os.fsdecode(b"caf\xe9")).exists()
    saved.workspace.undo(1)
    assert sorted(os.listdir(saved.root)) == ["cart.py", "d", "hello.txt", "kept.txt"]
    assert saved.task("second").commit().checkpoint == 3
    assert saved.read("kept.txt") == "old\ncloned\n"
    assert saved.workspace.history().verified
