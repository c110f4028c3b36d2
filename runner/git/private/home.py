"""The user's global git settings as the sandbox gets them: in its home, and in variables."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.private.filters import is_cipher
from cowtask.runner.git.private.settings import (
    CARRIED,
    as_includes,
    for_sandbox,
    in_sandbox,
    is_personal,
    looks_secret,
    may_enter,
)
from cowtask.runner.git.user_repository import SYSTEM_FILE, Configuration, Line

Dotfiles = dict[str, tuple[bytes, int]]
"""Contents and mode, by path in the home."""

_LARGEST_FILE = 4 << 20
# This setting never enters the sandbox: objects written to its folder would not outlast the run.
_LFS_STORAGE = "lfs.storage"
_MOST_FILES = 200
_NUMBERED = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")
_REPLACED = (*_NUMBERED, "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")


def dotfiles(workspace: Path) -> Dotfiles:
    """What the home needs beyond plain copies of the user's two global files."""
    dirs = user_repository.git_dirs(workspace)
    lines = user_repository.configuration(dirs).lines
    # A nested repository, or one that the command clones, may be due another name and email.
    anywhere = Configuration(*dirs or (None, None), anywhere_in=workspace).lines
    shared = [*filterfalse(is_personal, lines), *filter(is_personal, anywhere)]
    files = _global_config(shared, workspace) | _command_config(lines, workspace, whole=False)[1]
    repositories = [(lines, workspace)]
    for inner, top in user_repository.submodules(dirs.git) if dirs else ():
        own = [line for line in user_repository.configuration(inner).lines if line.scope == "local"]
        repositories.append((own, top))
    for lines, top in repositories:
        for line in lines:
            _, source, name = in_sandbox(line.key, line.value, top)
            if source:
                files.update(_copies(source, name))
    return files


def variables(workspace: Path, passed: Mapping[str, str]) -> dict[str, str]:
    """`passed` with git's own variables made good for the sandbox.

    The files that they name are in the home's config. A setting is not lost because another
    held a secret.
    """
    if not any(name.startswith(_REPLACED) for name in os.environ):
        return dict(passed)
    result = {name: value for name, value in passed.items() if not name.startswith(_REPLACED)}
    if "GIT_CONFIG_SYSTEM" in os.environ:
        result["GIT_CONFIG_NOSYSTEM"] = "1"
    whole = all(name in passed for name in os.environ if name.startswith(_REPLACED))
    lines = user_repository.configuration(user_repository.git_dirs(workspace)).lines
    settings, _ = _command_config(lines, workspace, whole=whole)
    for number, (key, value) in enumerate(settings):
        result |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return result | ({"GIT_CONFIG_COUNT": str(len(settings))} if settings else {})


def _command_config(
    lines: list[Line], workspace: Path, *, whole: bool
) -> tuple[list[Setting], Dotfiles]:
    """The settings that variables give. They pass `whole` if none of those was withheld."""
    given = (line for line in lines if line.scope == "command")
    return _as_includes(
        for_sandbox(line, workspace)
        for line in given
        if _enters(line, as_it_is=whole and not line.included)
    )


def _as_includes(lines: Iterable[Line]) -> tuple[list[Setting], Dotfiles]:
    settings, texts = as_includes(lines, f"~/{CARRIED}")
    return settings, {f"{CARRIED}/{name}": _file(text) for name, text in texts.items()}


def _file(text: str) -> tuple[bytes, int]:
    return os.fsencode(text), 0o600


def _global_config(lines: list[Line], workspace: Path) -> Dotfiles:
    """One file in place of the user's, if those include or name what the sandbox lacks."""

    def is_plain(line: Line) -> bool:
        if line.key == _LFS_STORAGE:
            return False
        return not line.included and in_sandbox(line.key, line.value, workspace).value == line.value

    system, own = ([line for line in lines if line.scope == name] for name in ("system", "global"))
    if os.environ.get("GIT_CONFIG_SYSTEM", str(SYSTEM_FILE)) != str(SYSTEM_FILE) or not all(
        map(is_plain, system)
    ):
        own = system + own
    elif "GIT_CONFIG_GLOBAL" not in os.environ and all(map(is_plain, own)):
        # A `.gitconfig` that an earlier run made must not override `.config/git/config`.
        lacking = own and not os.path.exists(os.path.expanduser("~/.gitconfig"))
        return {".gitconfig": _file("")} if lacking else {}
    kept: list[Line] = []
    for line in own:
        if _enters(line, as_it_is=not line.included):
            kept.append(for_sandbox(line, workspace))
        elif not line.conditions:
            # The withheld line overrides earlier values, so those must not apply in its place.
            kept = [earlier for earlier in kept if earlier.key != line.key]
    settings, included = _as_includes(kept)
    return included | {
        ".gitconfig": _file(config.render(settings)),
        ".config/git/config": _file(""),
    }


def _enters(line: Line, *, as_it_is: bool) -> bool:
    """An included file is where people keep their tokens, so only known settings leave one."""
    if line.key == _LFS_STORAGE:
        return False
    if as_it_is:
        return not line.key.endswith(".gpgsign")
    if line.key.startswith(("filter.", "diff.", "merge.")):
        # A cipher's command may hold its password.
        words = re.findall(r"[\w-]+", f"{line.key} {line.value}")
        return not looks_secret(line) and not any(map(is_cipher, words))
    return may_enter(line)


def _copies(source: Path, name: str) -> Iterator[tuple[str, tuple[bytes, int]]]:
    for file in islice(source.rglob("*"), _MOST_FILES) if source.is_dir() else [source]:
        rest = file.relative_to(source)
        with suppress(OSError):
            status = file.stat()
            if file.is_file() and status.st_size <= _LARGEST_FILE and ".git" not in rest.parts:
                yield str(name / rest), (file.read_bytes(), status.st_mode & 0o700 | 0o600)
