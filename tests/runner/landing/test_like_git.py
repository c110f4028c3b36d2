"""Wherever real `git rebase` succeeds, a landing and a sync make the same commits."""

import random
import subprocess

import pytest

from cowtask.runner import ConflictError
from support.team import Team

SHOWN = "git log --format='%T %an %ad %s' --date=raw"


class Author:
    """Makes up the shell commands of a line of commits."""

    def __init__(self, chance, name):
        self.chance, self.name, self.count = chance, name, 0
        self.files = ["a", "b", "d/c", "d/e"]

    def change(self):
        self.count += 1
        chance, word = self.chance, f"{self.name}{self.count}"
        path, line = chance.choice(self.files), chance.randint(1, 30)
        kind = chance.choices(range(8), weights=[6, 3, 3, 2, 1, 1, 1, 2])[0]
        if kind in (4, 5) and len(self.files) > 2:
            self.files.remove(path)
            self.files += [f"d/{word}"] * (kind == 4)
            return f"mkdir -p d; git mv {path} d/{word}" if kind == 4 else f"git rm -qf {path}"
        return {
            1: f"sed -i '{line}a {word}' {path}",
            2: f"sed -i '{line}d' {path}",
            3: f"mkdir -p {word}; seq 9 | sed s/^/{word}/ > {word}/new",
            6: f"chmod +x {path}",
            # Both sides may make this one.
            7: f"sed -i 's/.* line 15$/shared/' {path}",
        }.get(kind, f"sed -i '{line}s/.*/{word}/' {path}")

    def commits(self, most):
        def commit(number):
            changes = "; ".join(self.change() for _ in range(self.chance.randint(1, 3)))
            who = f"--author '{self.name} <a@b.c>' --date '@{10**9 + number} +0100'"
            return (
                f"{changes}; git add -A; git commit -q --allow-empty {who} -m {self.name}-{number}"
            )

        return "; ".join(map(commit, range(self.chance.randint(1, most))))


def play(folder, seed):
    """Returns whether git succeeded."""
    chance = random.Random(seed)
    files = {
        name: "".join(f"{name} line {n}\n" for n in range(1, 41))
        for name in Author(chance, "").files
    }
    folder.mkdir()
    team = Team(folder / "shop").write(files).init_git()
    tasks, users = Author(chance, "task").commits(4), Author(chance, "user").commits(3)
    team.sh(tasks)
    team.user(f"cp -a . ../real; {users}")
    team.user(f"cd ../real; {tasks}; git fetch -q ../shop main")
    real = subprocess.run(["git", "rebase", "FETCH_HEAD"], cwd=folder / "real", capture_output=True)
    if real.returncode:
        before = team.repository()
        try:
            team.task().commit(rebase=True, approve=True)
        except ConflictError:
            assert team.repository() == before
        assert team.dirty() == []
        return False
    expected = team.user(f"cd ../real; {SHOWN}")
    team.task().fork("synced")
    team.task("synced").sync()
    assert team.sh(f"{SHOWN}; git status --porcelain", "synced") == expected
    team.task().commit(rebase=True, approve=True)
    assert (team.user(SHOWN), team.dirty()) == (expected, [])
    assert team.user("git fsck --strict --no-dangling 2>&1") == ""
    return True


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(first, marks=pytest.mark.slow) for first in (10, 20, 30))]
)
def test_seeded_histories(tmp_path, first):
    succeeded = 0
    for seed in range(first, first + 10):
        try:
            succeeded += play(tmp_path / str(seed), seed)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    assert succeeded >= 3
