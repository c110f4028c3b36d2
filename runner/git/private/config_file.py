"""The config file of the copy's `.git`, which follows the user's settings from run to run.

Status compares this file with the config in the record of the base. So a setting that the user
has changed is changed in both, and a setting that the task has changed is left alone in both.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.errors import DamageError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.formats.folder import DiskFolder, GitDirs, Unreadable, read_text
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.private import filters, stand_in
from cowtask.runner.git.private.record import load_modules, load_state, record_of, save_state
from cowtask.runner.git.private.settings import carried_config
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree

# These describe the copy's own refs, index, work tree and disk, which stay as they were frozen.
_LAYOUT = lazy.pattern(
    r"core\.(?:repositoryformatversion|worktree|sparsecheckout(?:cone)?)|extensions\..*"
    r"|index\.sparse|core\.(?:ignorecase|symlinks|precomposeunicode)"
)
_DRAFT = "config.cowtask"


class Update(NamedTuple):
    """New config for one repository of a copy. `place` is its git folder within the `.git`."""

    worktree: str
    place: str
    files: dict[str, str]
    base: dict[str, list[str]]


def for_copy(
    dirs: GitDirs, top: Path | None, outside: list[filters.Filter]
) -> tuple[list[Setting], dict[str, str]]:
    """The settings that a new copy would get, and the files beside its config that they include."""
    settings, included = carried_config(dirs, top)
    return filters.with_stand_ins(settings, outside), included


def updates(workspace: Path, git: Path, record: Path) -> Iterator[Update]:
    """What would give each repository in the private `.git` the settings that the user has now."""
    for worktree, place in {"": "", **load_modules(record)}.items():
        # Status reports a damaged repository, and a command must be able to start and mend it.
        with suppress(Unreadable, DamageError):
            dirs = user_repository.git_dirs(workspace / worktree)
            base = load_state(record_of(record, worktree)) if dirs else None
            if dirs and base and base.head and (text := _text(git, place)):
                copy = list(config.parse(text))
                if merged := _merged(dirs, workspace / worktree, base, copy):
                    yield Update(worktree, place, *merged)


def write(update: Update, git: Path, record: Path) -> str | None:
    """Write an update, which may be done twice. The result says why the copy did not take it."""
    try:
        with Tree(git.parent) as copy:
            for name, text in update.files.items():
                _replace(copy.folder(f"{git.name}/{update.place}".rstrip("/")), name, text)
    except OSError as error:
        # If an earlier attempt has written the config, the record must follow all the same.
        if _text(git, update.place) != update.files["config"]:
            return error.strerror
    own = record_of(record, update.worktree)
    if base := load_state(own):
        save_state(own, base._replace(config=update.base))
    return None


def _text(git: Path, place: str) -> str:
    try:
        return read_text(DiskFolder(git), f"{place}/config")
    except Unreadable:
        return ""


def _replace(folder: int, name: str, text: str) -> None:
    disk.discard((folder, _DRAFT))
    with disk.Descriptor(disk.create((folder, _DRAFT), 0o666)) as draft:
        disk.write(draft, os.fsencode(text))
        disk.flush(draft)
    disk.rename((folder, _DRAFT), (folder, name))
    disk.flush(folder)


def _merged(
    dirs: GitDirs, top: Path, base: GitState, copy: list[Setting]
) -> tuple[dict[str, str], dict[str, list[str]]] | None:
    """The copy's new files and the base's new config; None if the copy is up to date."""
    outside = filters.outside_filters(dirs, top)
    users, included = for_copy(dirs, top, outside)
    in_copy = config.grouped(copy)
    # A filter's stand-in is made with the copy, and can be neither added nor taken away later.
    script = f"/{stand_in.FOLDER}/filter"
    drivers = {each.name for each in outside}
    drivers |= {config.split(key)[1] or "" for key, value in copy if script in value}

    def stays(key: str) -> bool:
        section, name, _ = config.split(key)
        is_driver = section in ("filter", "diff", "merge") and name in drivers
        is_tasks = in_copy.get(key) != base.config.get(key)
        return is_tasks or is_driver or bool(_LAYOUT.fullmatch(key))

    following = [each for each in users if not stays(each[0])]
    if following == [each for each in copy if not stays(each[0])]:
        return None
    # The order decides between a setting and an include, so each key keeps the user's position.
    position = {key: number for number, (key, _) in enumerate(users)}
    numbered = [(number, each) for number, each in enumerate(users) if not stays(each[0])]
    numbered += [(position.get(each[0], len(users)), each) for each in copy if stays(each[0])]
    settings = [each for _, each in sorted(numbered, key=lambda pair: pair[0])]
    text = config.render(settings)
    if list(config.parse(text)) != settings:
        raise Unreadable("config cannot be written again without a change")
    kept = {key: values for key, values in base.config.items() if stays(key)}
    return included | {"config": text}, kept | config.grouped(following)
