"""A test for the btrfs disk of the matrix alone, so its name keeps it out of the suite."""

import os
import subprocess

from support.levels import CONFINED, at_levels
from support.project import Project


def is_shared(file):
    extents = subprocess.check_output(["filefrag", "-sv", file], text=True)
    return "shared" in extents


@at_levels(CONFINED)
def test_a_task_shares_the_blocks_of_the_workspace(tmp_path, level):
    project = Project(tmp_path / "shop", level).write({"large.bin": os.urandom(4 << 20)})
    assert not is_shared(project.root / "large.bin")
    project.sh("true")
    copies = list(project.state.rglob("large.bin"))
    assert copies and all(map(is_shared, copies))

    before = project.snapshot()
    project.sh("printf changed | dd of=large.bin conv=notrunc")
    assert project.snapshot() == before
