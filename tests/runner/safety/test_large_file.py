"""Contents are streamed, so memory does not grow with a file."""

import os
import shutil
import subprocess
import sys

import pytest

from cowtask.sandbox.tree import remove_tree
from support.faults import THOROUGH
from support.project import TASK

LIMIT = 200 * 10**6
SIZE = 2 << 30 if THOROUGH else 80 << 20
BLOCK = 1 << 20

# A child's peak starts at its parent's size, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@pytest.mark.timeout(900)
def test_a_large_file_is_changed_committed_and_undone_in_little_memory(project):
    if shutil.disk_usage(project.root).free < 9 * SIZE:
        pytest.skip("the disk has too little room")
    large, block = project.root / "large.bin", os.urandom(BLOCK)

    def peak(*arguments):
        command = [sys.executable, "-S", "-c", MEASURE, TASK, *arguments]
        return int(subprocess.check_output(command, cwd=project.root, stdin=subprocess.DEVNULL))

    def tail():
        with open(large, "rb") as file:
            assert all(file.read(BLOCK) == block for _ in range(SIZE // BLOCK))
            return file.read()

    try:
        with open(large, "wb") as file:
            file.writelines(block for _ in range(SIZE // BLOCK))
        peaks = {"run": peak("run", "--", "sh", "-c", "echo more >> large.bin")}
        peaks["commit"] = peak("commit", "--approve")
        assert tail() == b"more\n"
        peaks["undo"] = peak("undo")
        assert tail() == b""
    finally:
        remove_tree(project.root)
    print({command: f"{size / 10**6:.0f} MB" for command, size in peaks.items()})
    assert max(peaks.values()) < min(LIMIT, SIZE)
