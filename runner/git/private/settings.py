"""Which of the user's git settings the copy gets.

They are chosen from a list, because a token can sit under any key.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.user_repository import (
    GitDirs,
    Line,
    configuration,
    expanded,
    local_settings,
)
from cowtask.runner.secrets.environment import withhold
from cowtask.sandbox.paths import within

# The copy's files keep their size and mtime, but not their inode and ctime. Nothing may linger in
# the background, and the sandbox has no key to sign with.
FORCED = {
    "core.bare": "false",
    "core.checkstat": "minimal",
    "core.trustctime": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
}

# These go into each repository's own config, so that they hold even if a command changes its home.
_PERSONAL = (
    r"(?:user|author|committer)\.(?:name|email)|init\.defaultbranch|pull\.(?:rebase|ff)"
    r"|core\.(?:autocrlf|eol|safecrlf|whitespace|quotepath)|merge\.(?:conflictstyle|ff)"
)
_LOCAL = (
    rf"{_PERSONAL}|core\.(?:repositoryformatversion|filemode|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|sparsecheckout|sparsecheckoutcone|hookspath|abbrev|commentchar)"
    r"|extensions\.(?!worktreeconfig|relativeworktrees).*"
    r"|remote\..+\.(?:url|pushurl|fetch|push|tagopt|promisor|partialclonefilter)"
    r"|(?:branch|submodule|filter|diff|merge|rebase|status|apply|i18n|index|blame|log)\..*"
    r"|push\.(?:default|autosetupremote)"
)
# The rest of what shapes git's work. A value here can be a whole command, with a token in it.
_BEHAVIOUR = (
    r"(?:add|advice|alias|am|attr|author|checkout|clean|clone|color|column|commit|committer|core"
    r"|difftool|feature|fetch|format|fsck|grep|help|init|interactive|mailinfo|mailmap|mergetool"
    r"|notes|pager|pretty|pull|push|rerere|revert|sequence|showbranch|sparse|stash|tag|trailer"
    r"|user|versionsort|worktree)\..*|url\..+\.(?:push)?insteadof|gpg\.ssh\.allowedsignersfile"
    r"|remote\.(?:pushdefault|.+\.(?:prune|prunetags|mirror|skipdefaultupdate|skipfetchall))"
    r"|protocol\.(?:.+\.)?(?:allow|version)"
)
_LFS = (
    r"filter\.lfs\..*|remote\..+\.lfs(?:push)?url|lfs\.(?:url|pushurl|fetch(?:in|ex)clude"
    r"|skipdownloaderrors|setlockablereadonly|lockignoredfiles|allowincompletepush|extension\..*)"
)
_OUTSIDE_ONLY = (
    r"core\.(?:worktree|fsmonitor.*|sshcommand|askpass|gitproxy|alternaterefs.*|sharedrepository)"
    r"|.*\.gpgsign|tag\.forcesignannotated|user\.signingkey"
)


def carried_config(dirs: GitDirs, top: Path | None) -> tuple[list[Setting], dict[str, str]]:
    """The settings for the repository whose work tree is `top`, and the files that they include."""
    users = configuration(dirs)
    settings, included = as_includes(_carried_lines(users.lines, top), "")
    settings += FORCED.items()
    # The settings of git-lfs come along from wherever the user keeps them.
    outside, present = dict(users.settings()), dict(settings)
    for key, value in outside.items():
        if re.fullmatch(_LFS, key) and key not in present:
            settings.append((key, without_credentials(value)))
    if "lfs.storage" in outside:
        # The sandbox sees the user's global config too, which may name the user's own folder.
        settings.append(("lfs.storage", "lfs"))
    return settings, included


def _carried_lines(every: list[Line], top: Path | None) -> list[Line]:
    """The repository's own settings that may enter, and the personal ones that are in force."""
    lines = [line for line in every if line.scope != "command"]
    final = {line.key: number for number, line in enumerate(lines) if not line.conditions}
    return [
        for_sandbox(line, top)
        for number, line in enumerate(lines)
        if (
            may_enter(line)
            if line.scope == "local"
            else number >= final.get(line.key, 0) and is_personal(line)
        )
    ]


def is_personal(line: Line) -> bool:
    return bool(re.fullmatch(_PERSONAL, line.key))


def may_enter(line: Line) -> bool:
    if line.key in FORCED:
        return False
    if re.fullmatch(_LOCAL, line.key):
        return True
    if not re.fullmatch(_BEHAVIOUR, line.key) or re.fullmatch(_OUTSIDE_ONLY, line.key):
        return False
    return not looks_secret(line)


def looks_secret(line: Line) -> bool:
    """Judge a setting as an environment variable is judged, by its name and by its value."""
    name = "" if line.key.startswith("alias.") else config.split(line.key)[2]
    return bool(withhold({name: without_credentials(line.value)}, keep=())[1])


def for_sandbox(line: Line, top: Path | None) -> Line:
    value = in_sandbox(line.key, line.value, top).value
    return line._replace(key=without_credentials(line.key), value=without_credentials(value))


def as_includes(lines: Iterable[Line], folder: str) -> tuple[list[Setting], dict[str, str]]:
    """Settings, and the files in `folder` that they include.

    The command may switch branch, so git itself must decide which of the conditions hold.
    """
    settings: list[Setting] = []
    files = {}
    for conditions, run in groupby(lines, lambda line: line.conditions):
        part = [(line.key, line.value) for line in run]
        for condition in reversed(conditions):
            text = config.render(part)
            files[name := f"config-{short_digest(text)}"] = text
            part = [(f"includeif.{condition}.path", os.path.join(folder, name))]
        settings += part
    return settings, files


def without_credentials(text: str) -> str:
    """Strip passwords and tokens from URLs. Over HTTP the user name is often the token."""
    if "://" not in text:
        return text
    text = re.sub(r"(?i)(ssh://[^/:@\s]*):[^/\s]*@", r"\1@", text)
    text = re.sub(r"(?i)(?<!ssh)://[^/\s]*@", "://", text)
    return re.sub(r"(://[^?\s]*)\?\S*", r"\1", text)


def fits_base(dirs: GitDirs, key: str, old: list[str], new: list[str]) -> bool:
    """Whether setting `key` would replace nothing but what the task saw."""
    values = [without_credentials(value) for name, value in local_settings(dirs) if name == key]
    return values in ([], old, [without_credentials(value) for value in new])


CARRIED = ".config/git/carried"
"""The folder in the task's home for copied files that cannot keep their own path there."""

_NAMES_A_FILE = (
    r"commit\.template|core\.(?:attributesfile|excludesfile|hookspath)|blame\.ignorerevsfile"
    r"|mailmap\.file|diff\.orderfile|format\.signaturefile|init\.templatedir"
    r"|(?:.+\.)?fsck\.skiplist|gpg\.ssh\.allowedsignersfile|http\.(?:.+\.)?sslca(?:info|path)"
)
_SEEN_INSIDE = ("/usr", "/etc", "/dev")


class Named(NamedTuple):
    """A setting's value in the sandbox. It may need a copy of `source` at `name` in the home."""

    value: str
    source: Path | None = None
    name: str = ""


def in_sandbox(key: str, value: str, top: Path | None) -> Named:
    """`top` is the work tree, from which git reads a relative path."""
    if not value or top is None or not re.fullmatch(_NAMES_A_FILE, key):
        return Named(value)
    path = os.path.normpath(top / expanded(value))
    inner = os.path.relpath(path, top)
    # The private `.git` has the hooks, but none of the other files that a user keeps there.
    if within(inner, ".git/hooks") or not (within(inner, "..") or within(inner, ".git")):
        # Without namespaces the copy lies at another path than the workspace.
        return Named(inner if os.path.isabs(expanded(value)) else value)
    if any(within(path, folder) for folder in _SEEN_INSIDE) or not os.path.exists(path):
        return Named(value)
    name = os.path.relpath(path, os.path.expanduser("~"))
    # Any other folder of the home may be one that the sandbox mounts.
    if not (name.startswith((".git", ".config/git/")) or re.fullmatch(r"\.?\w[^/]*", name)):
        name = f"{CARRIED}/{short_digest(path)}"
    return Named(f"~/{name}", Path(path), name)


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
