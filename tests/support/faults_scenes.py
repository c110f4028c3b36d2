"""The operations that the fault tests interrupt, each with every kind of change."""

import os
import subprocess
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

from cowtask.runner.state import task_rows
from cowtask.runner.tasks import freeze, steps, writes
from cowtask.runner.tasks.task import OpenTask
from support.needs import need_program

LINES = "".join(f"line {number}\n" for number in range(9))
START = f"""
mkdir -p sub gone/deep empty to-file to-link private sealed
for name in edited deleted moved mode sub/edited gone/deep/file to-file/in to-link/in \\
    sealed/in file-to-folder file-to-link; do echo "old $name" > $name; done
printf '{LINES}' > merged
for name in link link-gone link-to-file link-to-folder; do ln -s sub $name; done
chmod 555 sealed
echo '*.log' > .gitignore
"""
EVERY_KIND = """
echo new >> edited; echo new >> sub/edited; echo created > created
sed -i 's/line 0/task/' merged; rm deleted; mv moved sub/arrived; chmod 755 mode
rm -r gone; rmdir empty; mkdir hollow; chmod 700 private
ln -s edited link-new; ln -sfn edited link; rm link-gone
mkdir -p made/locked; echo in > made/locked/in; chmod 555 made/locked
chmod 755 sealed; rm -r sealed
rm -r to-file to-link file-to-folder file-to-link link-to-file link-to-folder
echo a > to-file; ln -s sub to-link; ln -s sub file-to-link; echo b > link-to-file
mkdir file-to-folder link-to-folder; echo c > file-to-folder/in; echo d > link-to-folder/edited
"""

_AUTHOR = "git config --global user.name Tester; git config --global user.email t@example.com"
_DATE = "@1700000000 +0000"
_DATED = f"GIT_AUTHOR_DATE='{_DATE}' GIT_COMMITTER_DATE='{_DATE}'"
GIT_START = """
git init -qb main --template=; git lfs install --skip-repo > /dev/null
echo '*.bin filter=lfs -text' > .gitattributes; echo old > edited; echo old > deleted
git add -A; git commit -qm first; git branch old; git pack-refs --all
"""
# A branch moves, one is made in a new folder and checked out, and a packed one is deleted.
GIT_WORK = """
echo new > edited; git rm -q deleted; echo large > new.bin; git add -A; git commit -qm second
git checkout -qb topic/one; git tag -am v1 v1; git branch -qD old; git config pull.ff only
echo staged > staged; git add staged
"""


class Scene(NamedTuple):
    prepare: Callable
    act: Callable
    reverse: Callable | None = None
    hurried: bool = False
    """Whether it is prepared within one tick of the clock, so that no stat can be trusted."""
    base_lags: bool = False
    """Whether the task's base stays with its copy when only the workspace is written."""


def as_user(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.root, check=True)


def in_task(project, script):
    """Edit the copy as one turn. No sandbox is started, as it would hide /dev/shm."""
    with project.workspace._workspace.writing() as state:
        task = OpenTask.by_id(state, task_rows.add(state.ledger, "default"))
        task = freeze.ready_copy(task, project.level.shadow)
        turn = steps.begin_turn(task, "edits")
        with writes.copy_tree(task) as tree:
            folder = f"/proc/{os.getpid()}/fd/{tree.folder('')}"
            subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        steps.record(task.again(), "work", "edits", turn=turn)
        steps.end_turn(task)


def _edited(project):
    as_user(project, START)
    in_task(project, EVERY_KIND)
    project.write({"merged": LINES.replace("line 8", "user")})


def _with_an_empty_store(project):
    """Steps do not flush what they save, so after a reboot none of it need be there."""
    _edited(project)
    for blob in (project.state / "blobs").iterdir():
        blob.unlink()


def _commit(project):
    assert not project.task().commit(approve=True).held


def _committed(project):
    _edited(project)
    _commit(project)


def _undo(project):
    project.task().undo(checkpoint=1)


def _undone(project):
    _committed(project)
    _undo(project)


def _redo(project):
    project.task().redo()


def _with_git_work(project):
    need_program("git-lfs")
    as_user(project, _AUTHOR + GIT_START)
    in_task(project, GIT_WORK)


def _with_git_work_committed(project):
    _with_git_work(project)
    _commit(project)


def _left_behind(project):
    """The user has committed since, and has staged an edit of a file that the task committed."""
    as_user(
        project,
        f"{_AUTHOR}; git init -qb main --template=; printf '{LINES}' > merged; echo old > gone",
    )
    as_user(project, f"git add -A; {_DATED} git commit -qm first")
    in_task(
        project,
        f"sed -i 's/line 0/task/' merged; git rm -q gone; {_DATED} git commit -qam task; touch new",
    )
    as_user(project, f"sed -i 's/line 4/user/' merged; {_DATED} git commit -qam user; git tag v1")
    as_user(project, "sed -i 's/line 8/staged/' merged; git add merged")


def _landing(**way):
    def land(project):
        # With the time fixed, every attempt makes the same commits.
        with patch.dict(os.environ, GIT_AUTHOR_DATE=_DATE, GIT_COMMITTER_DATE=_DATE):
            assert project.task().commit(**way).landing

    return land


def _landed(project):
    _left_behind(project)
    _landing(rebase=True)(project)


def _synced(project):
    _left_behind(project)
    _sync(project)


def _undo_sync(project):
    project.task().undo(step=2)


def _with_a_new_repository(project):
    as_user(project, f"{_AUTHOR}; echo old > edited")
    in_task(project, "git init -qb main; echo new > edited; git add -A; git commit -qm first")


def _rollback(project):
    project.task().rollback()


def _rolled_back(project):
    _edited(project)
    _rollback(project)


def _rollback_part(project):
    project.task().rollback(only=["edited", "gone", "made", "link"])


def _outrun(project):
    as_user(project, START)
    in_task(project, "sed -i 's/line 8/task/' merged")
    as_user(project, EVERY_KIND)


def _sync(project):
    project.task().sync()


def _to_follow(project):
    project.write({".gitignore": "*.log\n", "a": "old\n", "sub/b": "old\n", "c": "old\n"})
    in_task(project, "echo task >> a; echo kept > top.log; echo kept > sub/deep.log")
    _commit(project)
    project.write({"a": "user\n", "sub/new": "user\n"})
    os.unlink(project.root / "c")


def _freeze(project):
    """What a run does before its sandbox starts."""
    with project.workspace._workspace.writing() as state:
        task = OpenTask.named(state, "default")
        freeze.ready_copy(task, project.level.shadow)


SCENES = {
    "commit": Scene(_edited, _commit, _undo),
    "undo": Scene(_committed, _undo, _redo),
    "redo": Scene(_undone, _redo, _undo, base_lags=True),
    "rollback": Scene(_edited, _rollback, _redo),
    "redo-rollback": Scene(_rolled_back, _redo, _rollback),
    "rollback-only": Scene(_edited, _rollback_part, _redo),
    "sync": Scene(_outrun, _sync),
    "freeze": Scene(_to_follow, _freeze, hurried=True),
    "git-commit": Scene(_with_git_work, _commit, _undo),
    "git-undo": Scene(_with_git_work_committed, _undo, _redo),
    "rebase": Scene(_left_behind, _landing(rebase=True), _undo),
    "squash": Scene(_left_behind, _landing(squash=True), _undo),
    "branch": Scene(_left_behind, _landing(branch="pr", message="rest"), _undo),
    "undo-rebase": Scene(_landed, _undo, _redo),
    "git-sync": Scene(_left_behind, _sync),
    "undo-git-sync": Scene(_synced, _undo_sync),
    "git-init": Scene(_with_a_new_repository, _commit, _undo),
    "commit-after-reboot": Scene(_with_an_empty_store, _commit, _undo),
}
