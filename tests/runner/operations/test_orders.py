"""Undo, redo, rollback and going back, where something else has happened in between."""

import pytest

from cowtask.runner import ConflictError, TaskError

THREE = {"a": "0\n", "b": "0\n", "c": "0\n"}


def committed_and_undone(project):
    project.write(THREE).sh("for name in a b c; do echo 1 > $name; done")
    project.task().commit()
    project.task().undo()
    return project.task()


def test_a_redo_beside_the_agents_edit_lists_only_that_edit(each_shadow):
    task = committed_and_undone(each_shadow)
    each_shadow.sh("echo agent > a")
    assert "has moved on" in task.redo().notes[0]
    assert each_shadow.changes() == {"a": "modified"}
    with pytest.raises(ConflictError):
        task.commit()
    task.rollback(only="a")
    task.commit()
    assert [each_shadow.read(name) for name in "abc"] == ["1\n"] * 3


def test_a_redo_beside_a_busy_copy_is_not_taken_back_by_the_next_commit(each_shadow):
    task = committed_and_undone(each_shadow)
    with task.step("working"):
        task.write("d", b"new\n")
        assert "is busy" in task.redo().notes[0]
    assert each_shadow.changes() == {"d": "created"}
    task.commit()
    assert [each_shadow.read(name) for name in "abcd"] == ["1\n", "1\n", "1\n", "new\n"]


@pytest.mark.parametrize("given_up", [False, True])
def test_a_redo_ends_what_the_undo_made_pending_again(project, given_up):
    project.write(THREE).sh("echo 1 > a; echo 1 > b")
    task = project.task()
    task.commit()
    project.sh("echo 2 > a")
    task.undo(checkpoint=1)
    if given_up:
        task.rollback(only="a")
    task.redo(checkpoint=1)
    assert project.changes() == ({} if given_up else {"a": "modified"})
    task.commit()
    assert (project.read("a"), project.read("b")) == ("1\n" if given_up else "2\n", "1\n")


def in_conflict(project):
    project.write({"e.txt": "base\n", "other": "base\n", ".gitignore": "out\n"})
    project.sh("echo task > e.txt")
    project.write({"e.txt": "user\n", "other": "user\n"})
    return project.task()


def conflicts(task):
    return [change.path for change in task.status().changes if change.conflicts]


def test_redo_restores_a_rolled_back_task_exactly(each_shadow):
    project = each_shadow.write({"e.txt": "base\n", "other": "base\n", ".gitignore": "out\n"})
    project.init_git().sh("echo task > e.txt; echo built > out; git commit -qam mine")
    project.write({"e.txt": "user\n", "other": "user\n"})
    task = project.task()
    before = task.status()
    task.rollback()
    assert project.sh("cat e.txt") == "user\n"
    assert task.redo().paths == ("e.txt",)
    after = task.status()
    assert (after.digest, after.ignored, conflicts(task)) == (before.digest, ("out",), ["e.txt"])
    assert project.sh("cat e.txt other out; git log -1 --format=%s") == "task\nbase\nbuilt\nmine\n"
    assert project.workspace.check().problems == ()


def test_redo_restores_a_rollback_of_git_work_alone(project):
    project.init_git().sh("git commit -q --allow-empty -m empty")
    project.task().rollback()
    project.task().redo()
    assert project.sh("git log -1 --format=%s") == "empty\n"


@pytest.mark.parametrize("between", ["gc", "new work"])
def test_without_its_copy_a_redo_still_restores_the_conflict(each_shadow, between):
    task = in_conflict(each_shadow)
    task.rollback()
    if between == "gc":
        assert each_shadow.workspace.gc().discarded == ("default",)
        assert not list(each_shadow.state.glob("tasks/*/discarded"))
    else:
        each_shadow.sh("touch new")
    task.redo()
    assert (each_shadow.in_copy("e.txt"), conflicts(task)) == ("task\n", ["e.txt"])
    assert each_shadow.in_copy("e.txt", step=0) == "base\n"
    assert ("new" in each_shadow.changes()) == (between == "new work")


@pytest.mark.parametrize("how", ["back", "fork"])
def test_a_step_before_a_rollback_can_be_reached_in_spite_of_a_conflict(project, how):
    task = in_conflict(project)
    task.rollback()
    project.sh("echo again > e.txt")
    task = task.fork("other", step=1) if how == "fork" else task.back(1) and task
    assert (project.in_copy("e.txt", task.name), conflicts(task)) == ("task\n", ["e.txt"])


@pytest.mark.parametrize("take_back", [{"only": "e.txt"}, {"turn": 1}])
def test_redo_restores_what_was_taken_back_before_the_task_followed(project, take_back):
    task = in_conflict(project)
    (task.rollback if "only" in take_back else task.undo)(**take_back)
    assert project.sh("cat e.txt") == "user\n"
    task.redo()
    assert (project.in_copy("e.txt"), conflicts(task)) == ("task\n", ["e.txt"])


@pytest.mark.parametrize("how", ["back", "fork"])
@pytest.mark.parametrize("then", ["", "resolve", "commit"])
def test_a_step_before_a_sync_has_no_markers(each_shadow, how, then):
    task = in_conflict(each_shadow)
    task.sync(markers=True)
    if then:
        task.write("e.txt", b"both\n")
    if then == "commit":
        task.commit()
    task = task.fork("other", step=1) if how == "fork" else task.back(1) and task
    files = [each_shadow.in_copy(name, task.name) for name in ("e.txt", "other")]
    assert files == ["task\n", "base\n"]
    assert (each_shadow.changes(task.name), conflicts(task)) == ({"e.txt": "modified"}, ["e.txt"])


def test_undoing_that_brings_the_sync_back_whole(project):
    task = in_conflict(project)
    task.sync(markers=True)
    synced = task.status().digest
    task.undo(step=task.back(1).step)
    assert (task.status().digest, project.in_copy("other")) == (synced, "user\n")


def test_a_step_before_an_import_has_no_markers(project, tmp_path):
    in_conflict(project).export(tmp_path / "bundle")
    project.workspace.import_task(tmp_path / "bundle", name="new", markers=True)
    project.task("new").back(1)
    assert (project.in_copy("e.txt", "new"), conflicts(project.task("new"))) == (
        "task\n",
        ["e.txt"],
    )


@pytest.mark.parametrize("users", ["base\n", "task\n", "user\n"])
def test_a_turn_that_was_rolled_back_has_nothing_to_undo(project, users):
    project.write({"a": "base\n"}).sh("echo task > a")
    task = project.task()
    task.rollback()
    project.write({"a": users})
    with pytest.raises(TaskError, match="nothing to undo") as refusal:
        task.undo(turn=1)
    assert refusal.value.exit_code == 1
    task.redo()
    assert not task.timeline().steps[0].files[0].undone
    assert task.undo(turn=1).paths == ("a",)


def test_caches_do_not_take_the_place_of_rolled_back_git_work(project):
    project.write({".gitignore": "cache\n"}).init_git()
    project.sh("git switch -qc feat; touch w; git add w; git commit -qm w; git switch -q -")
    project.task().rollback()
    project.sh("touch cache")
    assert "for good" in project.task().rollback().notes[0]
    project.task().redo()
    assert "feat" in project.sh("git branch")


def test_going_back_past_a_commit_says_that_it_is_reversed(project):
    project.write({"a": "0\n"}).sh("echo 1 > a")
    task = project.task()
    task.commit()
    task.undo()
    project.sh("touch b")
    before_the_redo = 3
    task.redo()
    task.fork("other", step=before_the_redo)
    (notice,) = project.notices.messages
    assert notice.startswith(f"changes to a were committed after step {before_the_redo}")
    assert task.back(step=before_the_redo).notes[-1] == notice
    assert project.changes() == {"a": "modified", "b": "created"}


def test_going_back_past_uncommitted_work_says_nothing_of_commits(project):
    project.write({"a": "0\n"}).sh("echo 1 > a")
    project.task().commit()
    project.sh("echo 2 > a")
    project.sh("echo 3 > a")
    assert len(project.task().back(step=2).notes) == 1
