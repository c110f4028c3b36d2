"""Commit, beside the user's own files and edits."""

import os

import pytest

from cowtask.runner import ConflictError, TaskError
from support.needs import need_ordinary_user

pytestmark = [pytest.mark.ordinary, pytest.mark.root_too]


def test_a_renamed_folders_ignored_file_is_never_lost(each_level):
    project = each_level.write(
        {".gitignore": "*.db\n", "src/a.py": "a = 1\n", "src/local.db": "db"}
    )
    project.sh("mv src lib")
    assert "  » src/ → lib/\n" in project.cli("status").stdout
    project.task().commit()
    assert (project.read("src/local.db"), project.read("lib/a.py")) == ("db", "a = 1\n")
    assert project.changes() == {}


def test_a_recreated_folder_holds_only_its_new_files(each_level):
    project = each_level.write({"d/old": "old\n", "d/sub/deep": "deep\n"})
    project.sh("rm -r d; mkdir -p d/sub; echo new > d/new")
    project.task().commit()
    assert sorted(project.snapshot()) == ["d", "d/new", "d/sub"]


def test_both_create_a_file_and_the_user_adds_to_a_deleted_folder(project):
    project.write({"d/old": "old\n"})
    project.sh("echo 'b = 1' > b.py; rm -r d")
    before = project.write({"b.py": "b = 2\n", "d/new": "new\n"}).snapshot()
    with pytest.raises(ConflictError) as refusal:
        project.task().commit()
    assert refusal.value.paths == ("b.py",)
    assert project.snapshot() == before
    project.task().commit(only=["d"])
    assert sorted(project.snapshot()) == ["b.py", "d", "d/new"]


@pytest.mark.parametrize("third", ["echo new > c/file", "rm c/file"])
def test_a_read_only_folder_lets_nothing_through(project, third):
    need_ordinary_user("be kept out of a folder")
    project.write({f"{folder}/file": "old\n" for folder in "abcde"})
    project.sh(f"for d in a b d e; do echo new > $d/file; done; {third}")
    (project.root / "c").chmod(0o555)
    before = project.snapshot()
    with pytest.raises(TaskError, match="c/file: Permission denied"):
        project.task().commit()
    assert project.snapshot() == before
    (project.root / "c").chmod(0o755)
    assert len(project.task().commit().applied) == 5


def test_both_adding_the_same_function_is_a_conflict(project):
    body = "".join(f"\n\ndef f{number}():\n    return {number}\n" for number in range(6))
    project.write({"m.py": f"import os\n{body}"})
    project.sh(r"printf '\n\nimport re\n\n\ndef f():\n    return re\n' >> m.py")
    project.write({"m.py": f"import os\nimport sys\n\n\ndef f():\n    return sys\n{body}"})
    with pytest.raises(ConflictError, match="both define f"):
        project.task().commit()


def test_modes_and_groups_stay(each_shadow):
    project = each_shadow.write({"script": "old\n", "private": "old\n", "shared": "old\n"})
    group = 4321 if os.geteuid() == 0 else os.getgroups()[-1] if os.getgroups() else os.getgid()
    (project.root / "script").chmod(0o755)
    (project.root / "private").chmod(0o600)
    os.chown(project.root / "shared", -1, group)
    project.sh("for name in *; do echo new >> $name; done")
    for content in ("old\nnew\n", "old\n"):
        project.task().commit() if "new" in content else project.task().undo()
        found = project.snapshot()
        assert found["script"] == ("file", 0o755, content.encode())
        assert found["private"] == ("file", 0o600, content.encode())
        assert (project.root / "shared").stat().st_gid == group


def test_a_symlink_stays_and_a_split_hard_link_is_reported(each_shadow):
    project = each_shadow.write({"target": "old\n", "one": "old\n"})
    (project.root / "link").symlink_to("target")
    (project.root / "two").hardlink_to(project.root / "one")
    project.sh("echo new > link; echo new > one")
    (note,) = project.task().commit().notes
    assert "one was a hard link" in note
    assert project.snapshot()["link"] == ("symlink", "target")
    assert [project.read(name) for name in ("target", "one", "two")] == ["new\n", "new\n", "old\n"]


def test_commit_never_follows_a_symlink_out_of_the_workspace(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    project.write({"d/": ""})
    project.sh("echo x > d/file")
    (project.root / "d").rmdir()
    (project.root / "d").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ConflictError, match="d is not a folder"):
        project.task().commit()
    assert os.listdir(tmp_path / "elsewhere") == []


def test_a_link_in_the_copy_is_read_as_a_link(project, tmp_path):
    (tmp_path / "outside").write_text("private\n")
    project.sh(f"ln -s {tmp_path}/outside link; ln -s {tmp_path} folder")
    assert project.in_copy("link") == f"{tmp_path}/outside"
    assert "private" not in project.cli("diff").stdout
    project.cli("show", "--file", "folder/outside", code=2)


def test_a_database_in_use_asks(project):
    project.write({"app.db": b"SQLite format 3\0old"})
    project.sh("echo more >> app.db")
    assert project.task().status().verdict == "pass"
    project.write({"app.db-wal": "live"})
    assert [change.path for change in project.task().commit().held] == ["app.db"]


def test_a_dirty_file_is_not_the_tasks_and_a_second_commit_does_nothing(project):
    project.write({"dirty": "1\n", "a": "1\n"}).init_git().write({"dirty": "uncommitted\n"})
    project.sh("echo 2 > a")
    assert [change.path for change in project.task().commit().applied] == ["a"]
    project.write({"a": "the user again\n"})
    assert project.cli("commit").stdout == "nothing to commit\n"
    assert (project.read("a"), len(project.workspace.checkpoints())) == ("the user again\n", 1)


def test_a_change_that_the_user_made_too_needs_no_checkpoint(project):
    project.write({"a": "1\n"}).sh("echo 2 > a")
    assert project.write({"a": "2\n"}).task().commit().checkpoint is None
    assert project.changes() == {}


def test_the_users_chmod_and_the_tasks_edit_both_stay(project):
    project.write({"a": "1\n"}).sh("echo 2 > a")
    (project.root / "a").chmod(0o750)
    project.task().commit()
    assert project.snapshot() == {"a": ("file", 0o750, b"2\n")}


def test_a_dry_run_changes_nothing(project):
    project.sh("echo 1 > a; echo '{}' > package.json")
    text = project.cli("commit", "--dry-run", code=3).stdout
    assert text.startswith("would commit 1 change:\n  + a\npolicy would hold 1 change back")
    assert (project.snapshot(), project.workspace.checkpoints()) == ({}, ())


def test_written_files_get_the_current_time(project):
    project.write({"a": "1\n", "clock": ""}).sh("echo 2 > a; touch -d 2001-01-01 a")
    project.task().commit()
    assert (project.root / "a").stat().st_mtime >= (project.root / "clock").stat().st_mtime
