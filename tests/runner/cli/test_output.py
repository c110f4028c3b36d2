"""Output that cannot be written changes neither what a command does nor what its code means."""

import subprocess

import pytest

from support.project import TASK


def redirected(project, line):
    return subprocess.run(f"{TASK} {line}", shell=True, cwd=project.root, capture_output=True)


@pytest.mark.parametrize("how", ["> /dev/full", "--json > /dev/full", ">&-", "> /dev/full 2>&1"])
def test_a_commit_whose_report_is_lost_exits_as_one_that_was_made(project, how):
    project.sh("echo new > a")
    done = redirected(project, f"commit {how}")
    assert (done.returncode, project.read("a")) == (0, "new\n")
    if how.endswith("full"):
        assert b"carried out, but the output could not be written: No space" in done.stderr
    assert redirected(project, f"undo {how}").returncode == 0
    assert project.snapshot() == {}


@pytest.mark.parametrize("command", ["status", "diff", "show --file a", "commit --dry-run"])
def test_a_command_whose_output_is_its_result_fails(project, command):
    project.sh("echo new > a")
    done = redirected(project, f"{command} > /dev/full")
    assert done.returncode == 1
    assert done.stderr == b"task: the output could not be written: No space left on device\n"
