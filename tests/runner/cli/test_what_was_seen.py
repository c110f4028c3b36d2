"""A terminal's answer, and a check's failure, hold only for the changes that they were about."""

import os
import pty
import subprocess

from support.project import TASK


def test_a_yes_to_a_rollback_covers_only_the_commits_that_it_named(project):
    project.init_git()
    project.sh("git commit -q --allow-empty -m First")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([TASK, "rollback"], cwd=project.root, **streams) as process:
        os.close(theirs)
        asked = b""
        while b"Roll back?" not in asked:
            asked += os.read(ours, 4096)
        try:
            project.sh("git commit -q --allow-empty -m Second")
        finally:
            os.write(ours, b"y\n")
    os.close(ours)
    assert b"First" in asked and process.returncode == 4
    assert ("Second", "First") in [line.commits for line in project.task().status().git]


def test_status_remembers_a_check_that_failed_on_the_same_changes(project):
    project.configure('checks = ["true", "test -e b"]')
    project.sh("touch a c")
    task = project.task()
    task.commit(only=["a"])
    assert task.status().failed_checks == ()
    task.commit()
    assert project.json("status")["failed_checks"] == ["test -e b"]
    assert "but 1 check failed on these changes" in project.cli("status").stdout
    project.sh("touch b")
    assert task.status().failed_checks == ()
