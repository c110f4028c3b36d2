"""A workspace and a copy of it with a private `.git`, both driven by the real git program."""

import json
import os
import shutil
import stat
import subprocess

import pytest

from cowtask.runner.git.comparison.compare import compare
from cowtask.runner.git.comparison.repositories import Views
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.private.repository import make_private
from cowtask.runner.git.transfer import finish, prepare
from cowtask.runner.git.transfer.plan import FileCommit
from support.needs import need_program, need_tool

IDENTITY = """\
[user]
name = Ada
email = ada@example.org
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


def shell(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return os.fsdecode(done.stdout).rstrip("\n")


def files_of(root):
    """Each file's mode and content, as git would take them."""
    found = {}
    for path in root.rglob("*"):
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or path.is_file()):
            if path.is_symlink():
                entry = stat.S_IFLNK, os.fsencode(os.readlink(path))
            else:
                entry = 0o100755 if path.stat().st_mode & 0o100 else 0o100644, path.read_bytes()
            found[str(path.relative_to(root))] = entry
    return found


class Pair:
    """Does for the files what the runner would, with plain copies."""

    def __init__(self, root):
        self.root = root
        self.workspace, self.copy, self.base = root / "work", root / "copy", root / "base"
        self.record, self.objects = root / "record", root / "objects"
        self.git = self.copy / ".git"
        self.workspace.mkdir()

    def user(self, script):
        return shell(self.workspace, script)

    def agent(self, script):
        return shell(self.copy, script)

    def freeze(self):
        def top_git(folder, names):
            return [".git"] if folder == str(self.workspace) else []

        for target in (self.copy, self.base):
            shutil.copytree(self.workspace, target, symlinks=True, ignore=top_git)
        nested = [git.parent for git in self.base.glob("*/**/.git") if git.is_dir()]
        nested = [str(folder.relative_to(self.base)) for folder in nested]
        make_private(self.workspace, self.git, self.record, self.objects, nested=nested)
        self.applied = files_of(self.base)
        return self

    def compare(self):
        def nested(root):
            paths = {str(path.relative_to(root)): path for path in root.rglob("*")}
            return {
                (name, path.read_bytes())
                for name, path in paths.items()
                if "/.git/" in f"{name}/" and path.is_file()
            }

        changed = {name for name, _ in nested(self.copy) ^ nested(self.base)}
        views = Views(self.workspace, DiskFolder(self.copy), DiskFolder(self.base))
        return compare(self.git, self.record, self.objects, changed, views)

    def lines(self):
        return [(c.kind, c.name, c.verdict) for c in self.compare().changes]

    def plan(self, approve=False, held=(), ignored=()):
        choice = FileCommit(
            "fix",
            approve,
            withheld=lambda path: "is held" if path in held else None,
            content=files_of(self.copy).get,
            taken_back=lambda path: path == "a",
            ignored=lambda path: path in ignored,
            copy=DiskFolder(self.copy),
        )
        return prepare.plan(self.compare(), self.workspace, self.record, choice)

    def up_to_commit_point(self, approve=False, held=(), ignored=()):
        plan, self.outcomes = self.plan(approve, held, ignored)
        prepare.prepare(plan)
        now = files_of(self.copy)
        for name in sorted({name for name, _ in now.items() ^ self.applied.items()} - set(held)):
            (self.workspace / name).unlink(missing_ok=True)
            self.applied.pop(name, None)
            if name in now:
                (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.copy / name, self.workspace / name, follow_symlinks=False)
                self.applied[name] = now[name]
        return json.loads(json.dumps(plan))

    def commit(self, **choice):
        """Returns what became of each line, by name."""
        finish.finish(self.up_to_commit_point(**choice))
        if (self.workspace / ".git").exists():
            self.assert_sound()
        return {outcome.change.name: outcome.result for outcome in self.outcomes}

    def note(self, name):
        return next(outcome.note for outcome in self.outcomes if outcome.change.name == name)

    def assert_sound(self, folder="."):
        report = self.user(f"git -C {folder} fsck --strict --no-dangling 2>&1")
        assert [line for line in report.splitlines() if not line.startswith("notice:")] == []
        assert not [*self.root.rglob("*.lock"), *self.root.rglob("tmp_pack*")]

    def log(self, ref="HEAD", folder="."):
        return self.user(f"git -C {folder} log --format=%s {ref} --").splitlines()

    def status(self, folder="."):
        return self.user(f"git -C {folder} status --porcelain").splitlines()


@pytest.fixture
def git_home(tmp_path, monkeypatch):
    need_program("git")
    home = tmp_path / "git-home"
    home.mkdir()
    (home / ".gitconfig").write_text(IDENTITY)
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def new_git(monkeypatch):
    """A git that knows reftables."""
    monkeypatch.setenv("PATH", os.path.dirname(need_tool("git")), prepend=os.pathsep)


@pytest.fixture
def plain(tmp_path, git_home):
    """Not frozen yet, and no repository."""
    (tmp_path / "pair").mkdir()
    return Pair(tmp_path / "pair")


@pytest.fixture
def repo(plain):
    """Not frozen yet; one commit on main."""
    plain.user(
        "git init -q; seq 20 > a; echo b > b; mkdir d; echo c > d/c; git add .; git commit -qm one"
    )
    return plain


@pytest.fixture
def pair(repo):
    return repo.freeze()
