"""A git worktree that a command makes is named, kept with the task, and never committed."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from cowtask.runner import SandboxOptions, TaskError
from support.boxes import eventually
from support.levels import CLONE, LANDLOCK, OVERLAY, UNCONFINED, need_level
from support.project import TASK, Project

EDIT = "echo edited > {0}/a; echo new > {0}/b"


@pytest.fixture
def repo(project):
    need_level(OVERLAY)
    return project.write({"a": "1\n", "src/c": "1\n", ".gitignore": "build/\n"}).init_git()


def add(path, how="-b fix"):
    return f"git worktree add -q {path} {how}; {EDIT.format(path)}"


def checkouts(project, name="default"):
    lines = project.task(name).status().git
    return {line.name: line.summary for line in lines if line.kind in ("worktree", "clone")}


def follow_hint(project, name="default"):
    """Run the command that the first warning gives, and return what it prints."""
    warning = project.task(name).status().warnings[0]
    project.shell(re.search("`(task run .*?)`", warning)[1] + " > ../printed")
    return project.read("../printed")


def test_one_in_the_temporary_folder_is_there_again_at_each_level(each_level):
    project = each_level.write({"a": "1\n"}).init_git()
    script = f'{add("$TMPDIR/wt")}; touch "$TMPDIR/junk"; echo "$TMPDIR/wt"'
    ran = project.cli("run", *project.flags, "--", "sh", "-ec", script)
    path = ran.stdout.strip()
    assert f"the git worktree {path} is kept" in ran.stderr
    assert f"git worktree {path}: on branch fix; uncommitted" in project.cli("status").stdout
    assert checkouts(project) == {path: "on branch fix; uncommitted work in a, b"}
    assert "+edited" in follow_hint(project)
    assert project.sh(f'test ! -e "$TMPDIR/junk"; cat {path}/a {path}/b') == "edited\nnew\n"
    project.sh(f"git -C {path} commit -qam fixed")
    project.task().commit()
    assert project.git("show", "fix:a") == "edited\n"
    assert project.git("worktree", "list").count("\n") == 1
    project.sh(f"git worktree remove --force {path}")
    assert checkouts(project) == {}
    project.task().remove()


def test_every_place_that_takes_one_keeps_it_in_later_runs_and_a_fork(repo):
    home, beside = Path.home(), repo.root.parent
    inside = [".worktrees/x", ".claude/worktrees/y", "build/z"]
    paths = ["/tmp/deep/er/w t", "/var/tmp/wt", f"{beside}/sibling", f"{home}/wt", *inside]
    repo.sh("; ".join(add(f"'{path}'", "--detach") for path in paths))
    repo.write({"src/c": "the user goes on\n"})
    repo.sh("true")
    repo.task().fork("other")
    repo.sh("; ".join(f"echo forked > '{path}/b'" for path in paths), "other")
    for name, text in (("default", "new\n"), ("other", "forked\n")):
        assert sorted(checkouts(repo, name)) == sorted(paths)
        for path in paths:
            assert repo.sh(f"cd '{path}'; git status -s; cat b", name) == f" M a\n?? b\n{text}"
    assert repo.changes() == {}


@pytest.mark.parametrize("path", [".worktrees/x", "build/x", "src/x"])
def test_one_inside_the_copy_is_in_no_step_and_no_commit(each_shadow, path):
    project = each_shadow.write({"a": "1\n", "src/c": "", ".gitignore": "build/\n"}).init_git()
    project.sh(f"{add(path)}; echo 2 > a")
    assert project.changes() == {"a": "modified"}
    assert [file.path for step in project.task().timeline().steps for file in step.files] == ["a"]
    project.task().commit(include_ignored=True, approve=True)
    assert project.read("a") == "2\n" and not (project.root / path).exists()
    assert sorted(os.listdir(project.root)) == [".git", ".gitignore", "a", "src"]
    assert project.sh(f"cat {path}/a") == "edited\n"


def test_a_commit_that_took_one_for_a_submodule_is_pointed_out(repo):
    repo.sh(f"{add('trees/x')}; git add -A; git commit -qm all")
    assert "adds a link to the worktree trees/x" in repo.task().status().warnings[-1]


def test_it_follows_the_task_to_other_levels_and_into_a_fork_there(repo):
    repo.sh(f"{add('/tmp/wt')}; {add('.worktrees/x', '--detach')}; {add('~/wt', '--detach')}")
    look = 'for w in "$TMPDIR/wt" .worktrees/x ~/wt; do git -C "$w" status -s; done'
    for level in (CLONE, LANDLOCK, UNCONFINED, CLONE, LANDLOCK):
        there = Project(repo.root, need_level(level))
        assert there.sh(f"{look}; git worktree prune -nv") == " M a\n?? b\n" * 3
    repo.task().fork("other")
    there.sh('git -C "$TMPDIR/wt" commit -qam forked', "other")
    assert there.sh("git log -1 --format=%s fix", "other") == "forked\n"
    assert there.sh(look) == " M a\n?? b\n" * 3


def test_it_follows_a_workspace_that_was_moved(repo):
    repo.sh(f"{add('/tmp/wt')}; {add('.worktrees/x', '--detach')}")
    moved = Project(repo.root.rename(repo.root.with_name("moved")))
    assert moved.changes() == {}
    assert moved.sh("git -C /tmp/wt status -s; git -C .worktrees/x status -s") == " M a\n?? b\n" * 2


def test_it_outlasts_a_killed_run(repo):
    script = f"{add('/tmp/wt')}; touch /tmp/junk; echo ready; sleep 100"
    command = [TASK, "run", "-q", "--", "sh", "-ec", script]
    with subprocess.Popen(command, cwd=repo.root, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(signal.SIGKILL)
        run.stdout.read()
    eventually(lambda: not repo.task().status().running, "the run's end")
    assert list(checkouts(repo)) == ["/tmp/wt"]
    assert repo.sh("test ! -e /tmp/junk; cat /tmp/wt/a") == "edited\n"


def test_commits_on_a_detached_head_are_work_even_without_its_folder(repo):
    repo.sh(f"{add('/tmp/wt', '--detach')}; git -C /tmp/wt commit -qam alone")
    repo.write({"src/c": "the user goes on\n"})
    with pytest.raises(TaskError, match=r"would lose its git work \(worktree /tmp/wt\)"):
        repo.task().remove()
    assert "git work" in repo.task().rollback(dry_run=True).lost
    repo.sh("rm -r /tmp/wt")
    assert checkouts(repo)["/tmp/wt"].endswith("its folder is gone")
    follow_hint(repo)
    assert repo.sh("git log --branches='rescued-*' -1 --format=%s") == "alone\n"


def test_commits_on_a_detached_head_are_listed_until_a_branch_has_them(repo):
    repo.git("commit", "-q", "--allow-empty", "-m", "later")
    repo.sh("git worktree add -q --detach /tmp/wt HEAD~")
    assert "commit" not in checkouts(repo)["/tmp/wt"]
    repo.sh("cd /tmp/wt; for n in 2 3; do echo $n > a; git commit -qam make-$n; done")
    status = repo.task().status()
    assert status.git[0].commits == ("make-3", "make-2")
    assert status.git[0].summary.endswith("; 2 commits on no branch")
    repo.shell(re.search("`(task run .*?)`", status.warnings[1])[1])
    assert "commit" not in checkouts(repo)["/tmp/wt"]
    repo.task().commit()
    assert repo.git("log", "--branches=rescued-*", "-1", "--format=%s") == "make-3\n"


def test_they_go_with_a_rollback_and_return_with_its_redo(repo):
    paths = ["/tmp/wt", f"{Path.home()}/trees/wt", "trees/x"]
    repo.sh("; ".join(add(path, "--detach") for path in paths))
    repo.task().rollback()
    assert checkouts(repo) == {}
    repo.sh("; ".join(f"test ! -e {path}" for path in paths))
    repo.cli("redo")
    assert checkouts(repo).keys() == set(paths)
    assert repo.sh("; ".join(f"git -C {path} status -s" for path in paths)) == " M a\n?? b\n" * 3


def test_a_task_that_only_a_worktree_holds_to_its_base_says_so(repo):
    repo.sh(add("/tmp/wt"))
    repo.task().commit()
    repo.write({"src/c": "later\n"})
    assert repo.sh("cat src/c /tmp/wt/a") == "1\nedited\n"
    repo.shell(re.search("`(task sync .*?)`", repo.task().status().warnings[-1])[1])
    assert repo.sh("cat src/c /tmp/wt/a") == "later\nedited\n"


def test_those_of_submodules_and_nested_repositories_are_kept_too(repo, tmp_path):
    library = Project(tmp_path / "library").write({"a": "1\n"}).init_git().root
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "module")
    for nested in ("nested", "build"):
        repo.git("clone", "-q", library, nested)
    paths = {
        f"{top}/{inner}": inner
        for inner in ("module", "nested", "build")
        for top in ("/tmp", f"{Path.home()}/deep")
    }
    repo.sh("; ".join(f"(cd {inner}; {add(path, '--detach')})" for path, inner in paths.items()))
    repo.task().fork("other")
    assert checkouts(repo, "other").keys() == paths.keys()
    there = Project(repo.root, need_level(LANDLOCK))
    look = 'for w in "$TMPDIR"/[mnb]* ~/deep/*; do git -C "$w" status -s; done'
    assert there.sh(look, "other") == " M a\n?? b\n" * 6


def test_one_that_was_moved_or_forgotten_by_git_is_kept(repo):
    made = [add(path, "--detach") for path in ("/tmp/one", "/tmp/two", "build/three")]
    moves = "mv /tmp/one /var/tmp/one; rm -r .git/worktrees/two; mv build/three build/four"
    repo.sh("; ".join([*made, moves]))
    assert sorted(checkouts(repo)) == ["/tmp/two", "/var/tmp/one", "build/four"]
    assert repo.sh("cat /var/tmp/one/a /tmp/two/a build/four/a") == "edited\n" * 3


@pytest.mark.parametrize("path", ["/dev/shm/wt", "$XDG_RUNTIME_DIR/wt"])
def test_one_in_memory_moves_to_the_temporary_folder(repo, path):
    repo.sh(add(path))
    assert repo.notices.messages[-1].endswith("would not last, so it is now /tmp/wt")
    assert repo.sh("git -C /tmp/wt status -s; git worktree prune -nv") == " M a\n?? b\n"


def test_an_unconfined_one_stays_on_the_real_disk_and_a_fork_has_its_own(repo, tmp_path):
    project = Project(repo.root, UNCONFINED)
    project.sh(add(tmp_path / "wt"))
    assert list(checkouts(project)) == [str(tmp_path / "wt")]
    assert "+edited" in follow_hint(project)
    project.task().fork("other")
    project.sh('git -C "$TMPDIR/wt" commit -qam forked', "other")
    assert project.sh(f"git -C {tmp_path}/wt status -s") == " M a\n?? b\n"


def test_a_clone_of_the_copy_is_kept_only_if_it_holds_work(repo):
    repo.sh(
        "for n in clean edited staged committed; do git clone -q . /tmp/$n; done; cd /tmp;"
        "mkdir clean/build; touch clean/build/out clean/a; echo 2 > edited/a;"
        "echo 2 > staged/a; git -C staged add a; git init -q scratch; touch scratch/a;"
        "git -C committed -c user.name=A -c user.email=a@b commit -qm mine --allow-empty"
    )
    assert checkouts(repo) == {
        "/tmp/committed": "on branch main",
        "/tmp/edited": "on branch main; uncommitted work in a",
        "/tmp/staged": "on branch main; may hold staged work",
    }
    repo.sh("test ! -e /tmp/clean; test ! -e /tmp/scratch")
    there = Project(repo.root, need_level(LANDLOCK))
    there.sh('git -C "$TMPDIR/committed" push -q origin HEAD:refs/heads/mine')
    assert there.sh("git log -1 --format=%s mine") == "mine\n"


def test_the_users_own_worktree_in_the_workspace_is_the_users_files(each_shadow):
    project = each_shadow.write({"a": "1\n"}).init_git()
    project.git("worktree", "add", "-q", "trees/mine", "-b", "mine")
    project.sh("git worktree add -q --detach /tmp/mine; git worktree remove /tmp/mine")
    assert project.sh("echo 2 > trees/mine/a; git -C trees/mine status -sb") == "## mine\n M a\n"
    assert project.sh("git add -An 2> /dev/null").split() in (
        ["add", "'trees/mine/'"],
        ["add", "'trees/mine'"],
    )
    assert project.changes() == {"trees/mine/a": "modified"} and checkouts(project) == {}
    project.task().commit()
    assert project.git("-C", "trees/mine", "status", "-s") == " M a\n"
    project.sh("mv trees/mine trees/moved")
    assert project.changes()["trees/moved/a"] == "moved"


def test_links_that_a_command_forged_lead_nowhere(repo, tmp_path):
    private = Project(tmp_path / "private").write({"secret-name": ""})
    repo.sh(
        f"{add('/tmp/wt')}; cp /tmp/wt/.git src/; echo 2 > src/c; cp -r .git/worktrees/wt /tmp/e;"
        f"mv /tmp/e .git/worktrees/e; echo {private.root}/.git > .git/worktrees/e/gitdir;"
        f"ln -s {private.root} /tmp/link; ln -s {private.root} /tmp/wt/link;"
        "mkdir /tmp/pipe; mkfifo /tmp/pipe/.git; mkdir -m 0 /tmp/closed"
    )
    assert repo.changes() == {"src/c": "modified"}
    assert "secret-name" not in repo.cli("status").stdout
    repo.sh("test ! -e /tmp/closed", sandbox=SandboxOptions(shadow="clone"))
    assert os.listdir(private.root) == ["secret-name"]


def test_no_mount_goes_through_a_link_in_a_kept_worktree(repo, tmp_path):
    shown = Project(tmp_path / "wt").write({"src/data/file": "the user's\n"}).root / "src/data"
    repo.sh(f"{add(tmp_path / 'wt')}; cd {tmp_path}/wt; rm -r src; ln -s /oldroot{tmp_path} src")
    assert repo.sh(f"cat {shown}/file", sandbox=SandboxOptions(read=[shown])) == "the user's\n"
    assert not (tmp_path / "data").exists()
