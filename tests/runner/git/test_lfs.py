"""Git LFS: the copy reads the user's objects, and new ones arrive with their commits."""

import errno
import hashlib
import os
import shutil
import stat
from types import SimpleNamespace

import pytest

from cowtask.runner import TaskError
from cowtask.runner.git.private import lfs
from cowtask.runner.git.private.repository import fingerprint
from cowtask.sandbox import disk
from support.needs import need_program

TRACK = "git lfs track '*.bin'; echo old > a.bin; git add .; git commit -qm large"
NEW = "echo new > a.bin; git commit -qam new"
FILTER = """\
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
"""


def place(text):
    oid = hashlib.sha256(f"{text}\n".encode()).hexdigest()
    return f"{oid[:2]}/{oid[2:4]}/{oid}"


def stored(folder):
    """What each object in an LFS folder holds."""
    return sorted(path.read_text().strip() for path in folder.glob("objects/*/*/*"))


def reasons(pair):
    return [reason for change in pair.compare().changes for reason in change.reasons]


@pytest.fixture
def large(repo, git_home):
    """Not frozen yet; a.bin is in LFS."""
    need_program("git-lfs")
    with (git_home / ".gitconfig").open("a") as file:
        file.write(FILTER)
    repo.user(TRACK)
    return repo


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The filter is set in a file that the sandbox does not have."""
    need_program("git-lfs")
    (tmp_path / "global").write_text(FILTER)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))


def started(project):
    attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
    return project.write({".gitattributes": attributes, "a.bin": "old\n"}).init_git()


@pytest.mark.ordinary
def test_the_copy_reads_the_users_objects_and_cannot_alter_them(installed, each_level):
    shop = started(each_level)
    script = "unset GIT_CONFIG_GLOBAL; rm a.bin; git checkout -q a.bin; git lfs fsck; cat a.bin"
    assert shop.sh(script).splitlines()[-1] == "old"
    assert (shop.changes(), shop.task().status().git) == ({}, ())
    own = f".git/lfs/objects/{place('old')}"
    shop.sh(
        f"unset GIT_CONFIG_GLOBAL; (echo bad > {own}) || true; "
        f"rm {own} a.bin; git checkout -q a.bin || true; (echo bad > {own}) || true"
    )
    assert stored(shop.root / ".git/lfs") == ["old"]


def test_commits_and_staged_files_arrive_after_a_fork_and_can_be_pushed(installed, project):
    shop = started(project)
    git = "unset GIT_CONFIG_GLOBAL; "
    shop.sh(f"{git}{NEW}; echo newer > a.bin; git commit -qam newer; echo s > s.bin; git add s.bin")
    assert shop.task().status().warnings == ()
    shop.cli("fork", "default", "--as", "other")
    shop.cli("rm", "default", "--force")
    shop.sh(f"{git}git lfs fsck; git lfs fsck HEAD~2", "other")
    shop.cli("commit", "other", "--dry-run")
    assert stored(shop.root / ".git/lfs") == ["old"]

    shop.cli("commit", "other")
    assert stored(shop.root / ".git/lfs") == ["new", "newer", "old", "s"]
    assert shop.git("status", "--porcelain") == "A  s.bin\n"
    shop.shell("git lfs fsck; git init -q --bare ../far; git push -q file://$PWD/../far main")
    assert stored(shop.root / "../far/lfs") == ["new", "newer", "old"]


@pytest.mark.parametrize(
    ("setup", "folder"),
    [
        ("git config --global lfs.storage $PWD/../big; mv .git/lfs ../big", "big"),
        ("git config lfs.storage big; mv .git/lfs .git/big", "work/.git/big"),
        (
            "mv ../work ../main; cd ..; git -C main worktree add -q ../work -b side",
            "main/.git/lfs",
        ),
    ],
)
def test_the_objects_are_where_the_user_keeps_them(large, setup, folder):
    large.user(setup)
    assert large.freeze().agent(f"rm a.bin; git checkout -q a.bin; cat a.bin; {NEW}") == "old"
    assert stored(large.root / folder) == ["old"]
    assert set(large.commit().values()) == {"applied"}
    assert (stored(large.root / folder), large.status()) == (["new", "old"], [])


def test_a_submodule_has_objects_of_its_own(large):
    large.user(
        f"git init -q ../lib; (cd ../lib; {TRACK.replace('old', 'inner')}); "
        "git submodule -q add file://$PWD/../lib; git commit -qm add"
    )
    script = f"(cd lib; rm a.bin; git checkout -q a.bin; cat a.bin; {NEW}); git commit -qam outer"
    assert large.freeze().agent(script) == "inner"
    assert set(large.commit().values()) == {"applied"}
    assert stored(large.workspace / ".git/modules/lib/lfs") == ["inner", "new"]
    assert (stored(large.workspace / ".git/lfs"), large.status()) == (["old"], [])


def test_a_nested_repository_whose_objects_lie_elsewhere(large):
    large.user(f"git config --global lfs.storage $PWD/../big; git init -q lib; cd lib; {TRACK}")
    large.freeze().agent(f"cd lib; {NEW}")
    assert stored(large.root / "big") == ["old"]
    assert set(large.commit().values()) == {"applied"}
    assert (stored(large.root / "big"), large.status("lib")) == (["new", "old"], [])


def test_a_large_store_is_borrowed_without_a_link_for_each_object(large, monkeypatch):
    monkeypatch.setattr(lfs, "_MOST_LINKS", 0)
    assert stored(large.freeze().git / "lfs") == []
    assert large.agent("rm a.bin; git checkout -q a.bin; cat a.bin") == "old"


@pytest.mark.parametrize(
    ("work", "harm", "reason"),
    [
        (f"{NEW}; git rm -q a.bin; git commit -qm gone", "rm $o", "a.bin lacks its LFS object"),
        (NEW, "echo wen > $o", "a.bin has a damaged LFS object"),
        ("echo new > a.bin; git add a.bin", "echo >> $o", "a.bin has a damaged LFS object"),
        (NEW, "ln -sf $PWD/../saved $o", "a.bin has an LFS object"),
    ],
)
def test_a_missing_or_damaged_object_holds_its_work_back_until_mended(large, work, harm, reason):
    name = f"o=.git/lfs/objects/{place('new')}"
    large.freeze().agent(f"{work}; {name}; cp $o ../saved; {harm}; sleep 0.03")
    assert [each[: len(reason)] for each in reasons(large)] == [reason]
    assert "applied" not in large.commit(approve=True).values()
    assert (large.log()[0], stored(large.workspace / ".git/lfs")) == ("large", ["old"])

    large.agent(f"{name}; rm -f $o; cp ../saved $o")
    assert set(large.commit().values()) == {"applied"}
    assert stored(large.workspace / ".git/lfs") == ["new", "old"]


def test_nothing_arrives_if_an_object_cannot_be_written(installed, project):
    shop = started(project)
    shop.sh(f"unset GIT_CONFIG_GLOBAL; {NEW}")
    in_the_way = shop.root / ".git/lfs/objects" / place("new")[:2]
    in_the_way.touch()
    with pytest.raises(TaskError, match="cannot add the task's commits"):
        shop.task().commit()
    assert (shop.read("a.bin"), shop.git("log", "--format=%s")) == ("old\n", "start\n")
    in_the_way.unlink()
    shop.task().commit()
    assert stored(shop.root / ".git/lfs") == ["new", "old"]


@pytest.mark.parametrize("free", [0, 1 << 20])
def test_objects_on_another_disk_are_copied_while_there_is_room(
    installed, project, monkeypatch, free
):
    def across_disks(*_):
        raise OSError(errno.EXDEV, "another disk")

    shop = started(project)
    monkeypatch.setattr(disk, "hard_link", across_disks)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free, total=free))
    assert shop.sh("cat .git/lfs/objects/*/*/* 2> /dev/null || true") == "old\n" * bool(free)
    assert any("neither linked" in each for each in shop.task().status().warnings) == (not free)


def test_only_objects_that_arriving_work_needs_arrive(large):
    large.freeze().agent(f"echo no > a.bin; git stash -q; echo x > a.bin; git add a.bin; {NEW}")
    large.commit()
    assert stored(large.workspace / ".git/lfs") == ["new", "old"]


def test_an_object_that_the_user_has_pruned_comes_back_when_needed(large):
    large.user(NEW)
    large.freeze().user(f"rm .git/lfs/objects/{place('old')}")
    large.agent("git revert --no-edit HEAD")
    assert set(large.commit().values()) == {"applied"}
    assert stored(large.workspace / ".git/lfs") == ["new", "old"]


def test_no_object_is_needed_for_an_old_pointer_or_a_text_that_looks_like_one(large):
    large.user("git show :a.bin > a.bin; git add a.bin; rm -r .git/lfs")
    large.freeze().agent(
        "git mv a.bin b.bin; sed 's/size 4/size 5/' b.bin > example; git add .; git commit -qm x"
    )
    assert set(large.commit().values()) == {"applied"}


def test_fetched_commits_whose_objects_are_on_the_remote_ask(large):
    large.user(
        f"git clone -q . ../up; git remote add up file://$PWD/../up; cd ../up; {NEW}; "
        "echo newer > a.bin; git commit -qam newer"
    )
    large.freeze().agent("git pull -q --ff-only up main")
    assert ("branch", "main", "ask") in large.lines()
    assert large.commit(approve=True)["main"] == "applied"
    assert stored(large.workspace / ".git/lfs") == ["newer", "old"]


def test_what_git_lfs_writes_for_itself_is_no_change(large):
    large.user("rm .git/hooks/*; git config --remove-section lfs")
    large.freeze().agent("git lfs install --local; git config lfs.https://x.invalid/.access basic")
    assert large.lines() == []
    large.agent("echo ./run >> .git/hooks/pre-push; git config filter.lfs.clean ./run")
    assert large.lines() == [("config", "filter.lfs.clean", "deny"), ("hook", "pre-push", "deny")]


@pytest.mark.parametrize("made", [False, True])
def test_the_first_large_file_of_a_repository_is_pushed(repo, git_home, made):
    need_program("git-lfs")
    with (git_home / ".gitconfig").open("a") as file:
        file.write(FILTER)
    repo.user("rm -rf .git" if made else "true")
    repo.freeze().agent(f"git init -q; {TRACK}")
    assert set(repo.commit().values()) == {"applied"}
    repo.user("git init -q --bare ../far; git push -q file://$PWD/../far main; git lfs update")
    assert stored(repo.root / "far/lfs") == ["old"]


def test_status_says_when_the_user_has_no_lfs_filter(project):
    need_program("git-lfs")
    project.init_git().sh(f"git lfs install --local; {TRACK}")
    assert "`git lfs install`" in project.task().status().warnings[0]


@pytest.mark.parametrize(
    ("work", "then", "result"),
    [
        (NEW, "echo old > a.bin", "left"),
        (NEW, "echo further > a.bin", "applied"),
        ("git rm -q a.bin; git commit -qm gone", "echo old > a.bin", "left"),
        ("git lfs untrack '*.bin'; git add --renormalize .; git commit -qm out", "true", "applied"),
        ("git lfs track a; git add --renormalize .; git commit -qm in", "true", "applied"),
    ],
)
def test_a_commit_stays_if_its_large_file_was_put_back(large, work, then, result):
    large.freeze().agent(f"{work}; {then}")
    assert large.commit()["main"] == result


def test_a_new_object_is_open_to_the_group_of_a_shared_repository(large):
    large.user("git config core.sharedRepository group")
    large.freeze().agent(NEW)
    before = os.umask(0o077)
    try:
        large.commit()
    finally:
        os.umask(before)
    file = large.workspace / ".git/lfs/objects" / place("new")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o660, 0o2770]


def test_objects_that_the_user_fetched_call_for_a_new_copy(large):
    before = fingerprint(large.workspace)
    large.user("sleep 0.02; echo more | git lfs clean")
    assert fingerprint(large.workspace) != before
