"""Filters such as git-crypt, whose key or program stays outside the sandbox.

The copy gets a stand-in for each. It knows what some blobs look like in the work tree, so git can
compare, check out and stash. It can make no new blob, so it lets no change into a commit.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.private import stand_in
from cowtask.runner.git.private.record import FILTERS
from cowtask.runner.git.private.settings import without_credentials
from cowtask.runner.git.user_repository import GitDirs
from cowtask.sandbox import disk

_CIPHER = r"(?i).*(?:crypt|sops|vault|strongbox).*|r?age|gpg2?|openssl"
# Such a command would run in the sandbox, but without what it reads, and store something else.
_READS_A_SECRET = (
    r"(?i)\bgit\s+config\b|\.git/|--(?:absolute-)?git-(?:common-)?dir"
    r"|\$\{?\w*(?:pass|secret|token|key)"
)
_WORD = r"""[^\s"'`;|&()<>=]+"""
_SYSTEM = ("/usr/bin/", "/bin/", "/dev/")


class Filter(NamedTuple):
    """`commands` are the user's own clean and smudge, if they may work in the sandbox after all."""

    name: str
    encrypts: bool
    locked: bool = False
    commands: tuple[tuple[str, str], ...] = ()

    @property
    def file_name(self) -> str:
        return hashlib.sha256(os.fsencode(self.name)).hexdigest()[:8]

    @property
    def why(self) -> str:
        """Why it does not work in the sandbox, as the end of a sentence that begins with a path."""
        if self.encrypts:
            return f"is encrypted by the filter {self.name}, whose key stays outside the sandbox"
        return f"needs the filter {self.name}, which does not work in the sandbox"


class Known(NamedTuple):
    """What a record holds about the filters that were replaced."""

    filters: dict[str, Filter]
    plain: dict[str, str]
    """For each blob that the copy can read, the id of its contents in the work tree."""
    secret: list[str]
    """Those ids, where the blob is encrypted."""
    secret_paths: Sequence[str] = ()
    """The tracked paths that are encrypted."""


def is_cipher(name: str) -> bool:
    return bool(re.fullmatch(_CIPHER, name))


def outside_filters(dirs: GitDirs, worktree: Path) -> list[Filter]:
    """The filters that get a stand-in. A locked repository names its filter only in attributes."""
    drivers: dict[str, dict[str, str]] = {}
    for key, value in user_repository.settings(dirs):
        section, name, action = config.split(key)
        if section == "filter" and name and action in ("clean", "smudge", "process"):
            drivers.setdefault(name, {})[action] = value
    found = [_judged(name, commands, worktree) for name, commands in drivers.items()]
    texts = map(
        user_repository.text_of, (worktree / ".gitattributes", dirs.common / "info/attributes")
    )
    named = set(re.findall(r"\sfilter=(\S+)", "\n".join(texts))) - drivers.keys()
    found += (Filter(name, True, locked=True) for name in sorted(named) if is_cipher(name))
    return [each for each in found if each]


def with_stand_ins(settings: Iterable[Setting], filters: Iterable[Filter]) -> list[Setting]:
    """The copy's settings. A command that is replaced is left out, since it may hold a password."""
    script = f'sh "$(git rev-parse --git-common-dir)/{stand_in.FOLDER}/filter"'
    own: list[Setting] = []
    dropped: set[tuple[str, str | None]] = set()
    for each in filters:
        dropped.add(("filter", each.name))
        for action in ("clean", "smudge"):
            if not each.commands or action in dict(each.commands):
                own.append(
                    (f"filter.{each.name}.{action}", f"{script} {action} {each.file_name} %f")
                )
        own.append((f"filter.{each.name}.required", str(len(each.commands) != 1).lower()))
        if not each.commands:
            dropped |= {("diff", each.name), ("merge", each.name)}
            if not each.locked:
                own.append((f"diff.{each.name}.textconv", f"{script} show {each.file_name}"))
    return [each for each in settings if config.split(each[0])[:2] not in dropped] + own


def write_stand_ins(filters: Iterable[Filter], git: Path, shared: Path) -> None:
    folder = git / stand_in.FOLDER
    disk.make_folder(folder)
    for name in ("plain", "stored", "marked", "unread"):
        disk.make_folder(folder / name, 0o777)
    texts = {"filter": stand_in.FILTER, "borrowed": str(shared)}
    for each in filters:
        texts[f"{each.file_name}.why"] = each.why
        if each.locked:
            texts[f"{each.file_name}.locked"] = ""
        for action, command in each.commands:
            filled = re.sub("%([%f])", lambda m: '"$1"' if m[1] == "f" else "%", command)
            texts[f"{each.file_name}.{action}"] = f"{filled}\n"
    for name, text in texts.items():
        disk.write_file(folder / name, os.fsencode(text))
    hook = git / "hooks" / stand_in.HOOK_NAME
    if not os.path.lexists(hook):
        disk.write_file(hook, stand_in.HOOK.encode())
        disk.set_mode(hook, 0o755)


def save_known(record: Path, known: Known) -> None:
    from cowtask.runner.git.formats import files

    files.replace(record / FILTERS, json.dumps(known).encode())


def load_known(record: Path) -> Known:
    try:
        filters, *rest = json.loads((record / FILTERS).read_bytes())
    except FileNotFoundError:
        return Known({}, {}, [])
    return Known({name: Filter(*fields) for name, fields in filters.items()}, *rest)


def _judged(name: str, commands: dict[str, str], worktree: Path) -> Filter | None:
    """None for a filter that runs in the sandbox as it is."""
    text = " ".join(commands.values())
    if name == "lfs" or not text.strip():
        return None
    words = re.findall(_WORD, text)
    if any(map(is_cipher, (name, *map(os.path.basename, words)))):
        return Filter(name, True)
    if re.search(_READS_A_SECRET, text):
        return Filter(name, False)
    # A long-running filter speaks a protocol that the stand-in does not.
    if "process" in commands or not any(_may_be_absent(word, worktree) for word in words):
        return None
    tried = tuple((key, without_credentials(value)) for key, value in commands.items() if value)
    return Filter(name, False, commands=tried)


def _may_be_absent(word: str, worktree: Path) -> bool:
    """Whether a word of a command names a file that is not the system's."""
    if re.match(r"~/|\$\{?HOME\b", word):
        return True
    import shutil

    path = worktree / word
    found = str(path) if os.path.isfile(path) else None if "/" in word else shutil.which(word)
    return found is not None and not found.startswith(_SYSTEM)
