"""Removing several tasks, and the state of workspaces that are gone."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from cowtask.runner import BusyError, TaskError, UsageError, all_workspaces, gc_deleted
from cowtask.runner.state import places
from cowtask.runner.state.locks import is_held
from support.project import Project
from support.waiting_run import running


@pytest.fixture
def three(project):
    project.sh("touch done", "done")
    project.task("done").commit()
    project.sh("true", "empty")
    project.sh("touch open", "open")
    return project


def test_named_tasks_go_all_or_none(three):
    for other, error, why in (("open", TaskError, "would lose"), ("typo", UsageError, "no task")):
        with pytest.raises(error, match=why):
            three.workspace.remove_tasks(["done", other])
    assert "name the tasks" in three.cli("rm", code=2).stderr
    assert three.workspace.remove_tasks([]).tasks == ()
    assert three.workspace.task_names() == ["done", "empty", "open"]
    assert three.json("rm", "done", "empty", "done")["tasks"] == ["done", "empty"]
    assert three.workspace.task_names() == ["open"]
    three.workspace.undo()
    assert not (three.root / "done").exists()


def test_committed_takes_only_those(three):
    assert three.cli("rm", "--committed", "--dry-run").stdout == "would remove task done\n"
    assert three.workspace.remove_tasks(["open"], committed=True, force=True).tasks == ()
    assert three.cli("rm", "--committed", "--force").stdout == "removed task done\n"
    assert three.workspace.task_names() == ["empty", "open"]


def test_age_counts_from_the_last_use_and_no_work_is_lost(three, monkeypatch):
    assert "such as 7d" in three.cli("rm", "--older-than", "7", code=2).stderr
    assert three.cli("rm", "--older-than", "7d").stdout == "no task matches\n"
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 8 * 86400)
    three.sh("true", "empty")
    removal = three.workspace.remove_tasks(older_than=7 * 86400)
    assert removal.tasks == ("done",)
    assert [(each.task, "would lose" in each.reason) for each in removal.kept] == [("open", True)]
    with running(three, name="empty"):
        removal = three.workspace.remove_tasks(older_than=0, force=True)
    assert (removal.tasks, [each.task for each in removal.kept]) == (("open",), ["empty"])


def states():
    return places.every_state(places.state_home())


@pytest.fixture
def shop(tmp_path):
    """It has a neighbour, so that its parent does not look like an empty mount point."""
    (tmp_path / "neighbour").mkdir()
    return Project(tmp_path / "shop").write({"a": "a\n"})


def test_a_deleted_workspace_is_listed_and_goes_only_when_asked_plainly(shop, tmp_path):
    shop.init_git().sh("echo b > a")
    other = Project(tmp_path / "other")
    other.sh("true")
    shutil.rmtree(shop.root)
    found = json.loads(other.cli("list", "--all", "--json", cwd=Path.home()).stdout)["workspaces"]
    assert [(each["presence"], each["tasks"][0]["changes"]) for each in found] == [
        ("present", 0),
        ("deleted", 1),
    ]
    assert "task gc --deleted" in other.cli("gc").stdout
    assert "uncommitted work in default" in other.cli("gc", "--deleted").stdout
    with pytest.raises(TaskError) as refusal:
        gc_deleted(shop.root)
    assert "--force" in refusal.value.hint
    with pytest.raises(UsageError):
        gc_deleted(other.root, force=True)
    assert "would free" in other.cli("gc", "--deleted", "--force", "--dry-run").stdout
    assert len(states()) == 2
    other.cli("gc", "--deleted", "../shop", "--force")
    assert [each.workspace for each in all_workspaces()] == [str(other.root)]
    assert len(os.listdir(places.state_home() / "workspaces")) == 1


@pytest.mark.parametrize(("command", "way"), [("gc", "gc --deleted"), ("list", "list --all")])
def test_outside_any_workspace_the_way_to_deleted_ones_is_named(project, command, way):
    assert f"`task {way}`" in project.cli(command, cwd=Path.home(), code=2).stderr


def test_undo_data_goes_by_name_and_an_empty_state_without(shop, tmp_path):
    shop.init_git().sh("echo b > a")
    shop.task().commit()
    empty = Project(tmp_path / "empty")
    empty.sh("true")
    empty.task().remove()
    for each in (shop, empty):
        shutil.rmtree(each.root)
    assert all_workspaces()[1].tasks[0].state == "committed"
    assert [each.freed for each in gc_deleted()] == [True, False]
    assert [each.freed for each in gc_deleted(shop.root)] == [True]
    assert not states() and not list(places.state_home().glob("keys/*.head"))


def test_git_work_counts_as_uncommitted(shop):
    shop.init_git().sh("git commit -q --allow-empty -m kept")
    shutil.rmtree(shop.root)
    with pytest.raises(TaskError, match="uncommitted work"):
        gc_deleted(shop.root)


def test_a_moved_workspace_loses_nothing(shop, tmp_path):
    shop.sh("echo b > a")
    before, there = places.identity(shop.root), tmp_path / "neighbour/renamed"
    shop.root.rename(there)
    if places.identity(there) != before:
        pytest.skip("this filesystem does not number its inodes' generations")
    (found,) = all_workspaces()
    assert (found.presence, found.moved_to) == ("moved", str(there))
    assert not gc_deleted(force=True)[0].freed
    with pytest.raises(TaskError, match="it is now at"):
        gc_deleted(shop.root, force=True)
    Project(there).task().commit()
    assert (there / "a").read_text() == "b\n"


def test_a_workspace_whose_disk_is_away_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "_MOST_SEARCHED", 0)
    (tmp_path / "disk").mkdir()
    shop = Project(tmp_path / "disk/shop")
    shop.sh("touch a")
    (tmp_path / "disk").rename(tmp_path / "away")
    (tmp_path / "disk").mkdir()
    assert [(each.presence, each.freed) for each in gc_deleted(force=True)] == [
        ("unreachable", False)
    ]
    (tmp_path / "away").replace(tmp_path / "disk")
    assert shop.changes() == {"a": "created"}


def test_the_state_stays_while_a_command_runs_unless_it_is_to_be_ended(shop):
    shop.cli("run", "--detach", "--", "sleep", "300")
    (state,) = states()
    shutil.rmtree(shop.root)
    try:
        assert all_workspaces()[0].tasks[0].state == "working"
        assert not gc_deleted(force=True)[0].freed
        with pytest.raises(BusyError):
            gc_deleted(shop.root)
        assert gc_deleted(shop.root, force=True, dry_run=True)[0].freed
        assert is_held(state / "tasks/1/run.lock")
    finally:
        (result,) = gc_deleted(shop.root, force=True)
    assert result.freed and not states()


def test_a_damaged_state_hides_no_other_and_goes_with_force(shop, tmp_path):
    shop.sh("touch a2")
    (shop.state / "ledger.db").write_bytes(b"junk" * 100)
    Project(tmp_path / "other").sh("true")
    shutil.rmtree(shop.root)
    other, damaged = all_workspaces()
    assert other.tasks and "damaged" in damaged.problem
    assert not gc_deleted()[0].freed
    assert gc_deleted(force=True)[0].freed
    with pytest.raises(UsageError):
        gc_deleted(shop.root)


def test_a_state_is_found_after_an_earlier_one_of_its_identity_went(shop):
    shop.sh("touch b")
    shop.state.rename(shop.state.with_name(shop.state.name[:-1] + "2"))
    assert shop.changes() == {"b": "created"}
