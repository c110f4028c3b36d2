"""Asking the user's own git what only it knows: names of commits, identity, filters, signatures.

It runs with the user's repository and settings, and never sees the copy's `.git`. Its work tree,
index and objects are scratch ones, so it writes nothing of the user's. It runs no hook.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config, fsck
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.formats.index import GitEntry, SortedIndex, parse_index
from cowtask.runner.git.formats.index import item as index_item
from cowtask.runner.git.formats.unpack import BLOB, COMMIT, NAMED_TYPES
from cowtask.runner.git.store import ObjectStore, open_store
from cowtask.runner.git.user_repository import GitDirs
from cowtask.sandbox import disk
from cowtask.sandbox.lookup import which
from cowtask.sandbox.tree import remove_tree
from cowtask.semantic.libgit2 import pygit2

# A hook or an alias that calls `task` has these set for another repository, or another index.
_PLACES = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_PREFIX
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_ATTR_SOURCE
""".split()  # noqa: SIM905
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-rewrite")
_SCRATCH_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.bare": "false",
    "core.fsmonitor": "false",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
}


class Git:
    """`record` is the task's record, whose store gains what git makes."""

    def __init__(self, workspace: Path, dirs: GitDirs, record: Path, store: ObjectStore) -> None:
        self._workspace, self._dirs, self._record, self._store = workspace, dirs, record, store

    @cached_property
    def settings(self) -> dict[str, str]:
        return dict(user_repository.settings(self._dirs))

    @cached_property
    def committer(self) -> bytes:
        return run(self._workspace, "name the committer", "var", "GIT_COMMITTER_IDENT").strip()

    @cached_property
    def author(self) -> bytes:
        return run(self._workspace, "name the author", "var", "GIT_AUTHOR_IDENT").strip()

    @property
    def signs(self) -> bool:
        return config.is_true(self.settings.get("commit.gpgsign", ""))

    def signed(self, text: CommitText, tree: str, parents: Sequence[str]) -> str:
        """Make a commit with the user's signature."""
        name, _, rest = os.fsdecode(text.author).partition("<")
        email, _, date = rest.partition("> ")
        author = {"NAME": name.strip(), "EMAIL": email, "DATE": f"@{date}"}
        with self._scratch() as (folder, env):
            made = run(
                self._workspace,
                "sign the commit",
                *("-c", f"i18n.commitEncoding={os.fsdecode(text.encoding) or 'UTF-8'}"),
                *("commit-tree", "-S", tree, *(f"-p{oid}" for oid in parents)),
                given=text.message,
                env=env | {f"GIT_AUTHOR_{key}": value for key, value in author.items()},
            )
            return self._keep(folder, COMMIT, made.decode().strip())

    def to_blobs(
        self,
        files: Mapping[str, bytes],
        old: Mapping[str, GitEntry | None],
        attributes: Mapping[str, bytes],
    ) -> dict[str, str]:
        """What `git add` makes of these files. It keeps the line ends that an `old` blob has."""
        with self._scratch() as (folder, env):
            self._fill(folder, {**attributes, **files}, old)
            names = b"".join(os.fsencode(path) + b"\0" for path in files)
            self._convert(folder, env, "update-index", "--add", "-z", "--stdin", given=names)
            staged = parse_index((folder / "index").read_bytes(), DiskFolder(folder)).staged()
            found = {path: index_item(staged.get(os.fsencode(path))) for path in files}
            return {p: self._keep(folder, BLOB, item.oid) for p, item in found.items() if item}

    def to_files(
        self, blobs: Mapping[str, GitEntry], attributes: Mapping[str, bytes]
    ) -> dict[str, bytes]:
        """What `git checkout` makes of these blobs."""
        with self._scratch() as (folder, env):
            self._fill(folder, attributes, blobs)
            self._convert(folder, env, "checkout-index", "--all", "--force")
            return {path: (folder / "files" / path).read_bytes() for path in blobs}

    def _fill(
        self, folder: Path, files: Mapping[str, bytes], staged: Mapping[str, GitEntry | None]
    ) -> None:
        disk.make_folder(folder / "files")
        for path, data in files.items():
            disk.make_folders((folder / "files" / path).parent)
            disk.write_file(folder / "files" / path, data)
        disk.write_file(folder / "index", SortedIndex().updated(staged, 0))

    def _convert(
        self, folder: Path, env: dict[str, str], *arguments: str, given: bytes = b""
    ) -> None:
        settings = dict(_SCRATCH_SETTINGS)
        # A filter expects the user's work tree. If it fails, its file must not be taken as it is.
        in_workspace = f'unset {" ".join(_PLACES)}; cd "$COWTASK_WORKSPACE" && '
        for key, value in self.settings.items():
            section, name, action = config.split(key)
            if section == "filter" and action in ("clean", "smudge", "process") and value:
                settings[key] = in_workspace + value
                if {f"filter.{name}.clean", f"filter.{name}.smudge"} <= self.settings.keys():
                    settings[f"filter.{name}.required"] = "true"
        places = {
            "GIT_DIR": self._dirs.git,
            "GIT_WORK_TREE": folder / "files",
            "GIT_INDEX_FILE": folder / "index",
            "COWTASK_WORKSPACE": self._workspace,
        }
        options = (word for key, value in settings.items() for word in ("-c", f"{key}={value}"))
        env = env | {name: str(path) for name, path in places.items()}
        run(folder / "files", "convert the files", *options, *arguments, given=given, env=env)

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, dict[str, str]]]:
        folder = disk.make_unique_folder(self._record, "scratch-")
        try:
            disk.make_folders(folder / "objects/info")
            readable = (self._record / "store/objects", self._dirs.common / "objects")
            listed = os.fsencode("".join(f"{path}\n" for path in readable))
            disk.write_file(folder / "objects/info/alternates", listed)
            yield folder, {"GIT_OBJECT_DIRECTORY": str(folder / "objects")}
        finally:
            remove_tree(folder)

    def _keep(self, folder: Path, kind: int, oid: str) -> str:
        if not self._store.repository.odb.exists(oid):
            self._store.put(kind, pygit2.Odb(str(folder / "objects")).read(oid)[1])
        return oid


@contextmanager
def users_objects(record: Path, dirs: GitDirs) -> Iterator[ObjectStore]:
    """The task's store, for reading the user's objects. Git starts far sooner than libgit2 loads.

    It gets the store as its repository, so that it knows no remote to fetch a missing object from.
    What it does not give, libgit2 looks for among the objects that the task borrows.
    """
    if which("git") is None:  # A task follows its origin without git too.
        with open_store(record, real=dirs) as store:
            yield store
        return
    places = {"GIT_DIR": record / "store", "GIT_OBJECT_DIRECTORY": dirs.common / "objects"}
    git = subprocess.Popen(
        ["git", "cat-file", "--batch"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=record,
        env=environment() | {name: str(path) for name, path in places.items()},
    )

    def ask(oid: str) -> tuple[int, bytes] | None:
        assert git.stdin and git.stdout
        with suppress(BrokenPipeError):
            git.stdin.write(f"{oid}\n".encode())
            git.stdin.flush()
        if len(header := git.stdout.readline().split()) != 3:
            return None
        kind, data = NAMED_TYPES[header[1]], git.stdout.read(int(header[2]))
        # Git does not check that an object is the one that its name says.
        return (kind, data) if git.stdout.read(1) and fsck.object_id(kind, data) == oid else None

    try:
        with closing(ObjectStore(record / "store", None, ask)) as store:
            yield store
    finally:
        git.communicate()


def parsed_name(workspace: Path, name: str) -> tuple[str, str] | None:
    """The full ref that a name stands for, if any, and its commit. None if git knows no such."""
    asking = ("look up a commit", "rev-parse", "--verify", "--quiet")
    if commit := run(workspace, *asking, f"{name}^{{commit}}", may_fail=True):
        ref = run(workspace, *asking, "--symbolic-full-name", name, may_fail=True)
        return os.fsdecode(ref).strip(), commit.decode().strip()
    return None


def commit_hooks(workspace: Path, dirs: GitDirs) -> list[str]:
    """The hooks that `git commit` would run. That of git-lfs only looks after locks."""
    named = dict(user_repository.settings(dirs)).get("core.hookspath")
    folder = workspace / user_repository.expanded(named) if named else dirs.common / "hooks"

    def is_users(hook: Path) -> bool:
        lines = user_repository.text_of(hook).splitlines()[1:]
        only_lfs = lines and all(re.match(r"command -v git-lfs|git lfs |$", each) for each in lines)
        return hook.is_file() and os.access(hook, os.X_OK) and not only_lfs

    return [name for name in _COMMIT_HOOKS if is_users(folder / name)]


def run(
    folder: Path,
    purpose: str,
    *arguments: str,
    given: bytes = b"",
    env: Mapping[str, str] | None = None,
    may_fail: bool = False,
) -> bytes:
    """Git's output. `purpose` completes the sentence "git could not ...".

    If it `may_fail`, exit code 1 is an answer.
    """
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=given,
            capture_output=True,
            env=environment() | dict(env or {}),
            check=False,
        )
    except FileNotFoundError:
        raise TaskError(f"it takes the git program to {purpose}", hint="install git") from None
    if done.returncode not in (0, int(may_fail)):
        said = [line for line in os.fsdecode(done.stderr).splitlines() if line.strip()]
        raise TaskError(f"git could not {purpose}: {'; '.join(said[-3:]) or 'it said nothing'}")
    return done.stdout


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _PLACES}
