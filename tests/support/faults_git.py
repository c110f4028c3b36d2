"""What real git says of the workspace's repository, after a fault or a power cut."""

import hashlib
import subprocess
from typing import NamedTuple

_QUESTIONS = """
git fsck --strict --no-dangling --no-progress 2>&1
git symbolic-ref HEAD; git show-ref --head; git ls-files --stage; git config --local --list
"""


class Repository(NamedTuple):
    state: str
    """What fsck finds, and then the refs, the index and the config."""
    reflogs: dict
    work: tuple
    """The git work that status still lists for the task."""
    copy: str
    """What git says of the copy's own repository."""


def repository_of(project):
    """None if the workspace has none. One that is not sound fails the test."""
    git = project.root / ".git"
    if not (git / "HEAD").exists():
        return None
    strays = [*git.rglob("*.lock"), *git.rglob("*cowtask*")]
    assert not strays, f"left in .git: {strays}"
    asked = subprocess.run(
        ["sh", "-ec", _QUESTIONS], cwd=git.parent, capture_output=True, text=True
    )
    assert asked.returncode == 0 and asked.stdout.startswith("refs/heads/"), asked
    large = {file.name: file.read_bytes() for file in git.glob("lfs/objects/*/*/*")}
    assert all(hashlib.sha256(data).hexdigest() == oid for oid, data in large.items()), large
    pointers = ["git", "grep", "-h", "^oid sha256:", "HEAD"]
    needed = subprocess.run(pointers, cwd=git.parent, capture_output=True, text=True).stdout
    assert {line.partition(":")[2] for line in needed.splitlines()} <= large.keys(), needed
    reflogs = {
        str(file): [line[:81] for line in file.read_text().splitlines()]
        for file in (git / "logs").rglob("*")
        if file.is_file()
    }
    work = tuple((line.kind, line.name) for line in project.task().status().git)
    copy = subprocess.run(
        ["sh", "-ec", _QUESTIONS],
        cwd=project.state / "tasks/1/copy/files",
        capture_output=True,
        text=True,
    )
    assert copy.returncode == 0, copy
    return Repository(asked.stdout, reflogs, work, copy.stdout)
