"""A task's secrets: the files that its base has masks in, and the real values behind those."""

import os
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from cowtask.runner.patch import is_file, is_folder
from cowtask.runner.secrets import guess, masks
from cowtask.runner.secrets.environment import is_telling, withhold
from cowtask.runner.state import secret_files
from cowtask.runner.tasks.masked_patches import masked
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, parent
from cowtask.sandbox.tree import read_small

if TYPE_CHECKING:
    from cowtask.sandbox.spec import Secrets


def to_hide(task: OpenTask) -> list[str]:
    """What a mount must hide: the usual names, and the secrets in live folders with no mask."""
    frozen = task.frozen
    live = secret_files.find(task.state, frozen.live) if frozen.live else []
    if not frozen.live or task.row.shadow != "overlay":
        return [*masks.USUAL_NAMES]  # A clone has what there was when it was made.
    late = [path for path in live if not frozen.find(path)]
    sync = f"`task sync {task.name}`"
    if unseen := [p for p in late if p not in task.overrides and not task.shadow.files.find(p)]:
        task.state.observer.notice(
            f"the secrets in {some(unseen)} are newer than the task, and hidden from it;"
            f" {sync} brings them in masked"
        )
    keys = secret_files.git_crypt_keys(task.state, frozen.live)
    return [*masks.USUAL_NAMES, *(f"/{path}" for path in (*late, *keys))]


def to_sync(task: OpenTask, *, dry_run: bool) -> list[str]:
    """The workspace's files of secrets, which a sync brings though it passes ignored folders by."""
    base, copy = task.base(quick=True), task.copy(quick=True)

    def is_welcome(path: str) -> bool:
        folder = parent(path)
        if is_folder(copy.entry(folder)):
            return True
        # A link needs its target. Any other file would arrive without the rest of its folder.
        return secret_files.is_linked(task.state, path) and not base.entry(folder)

    return [path for path in secret_files.find(task.state, dry_run=dry_run) if is_welcome(path)]


def touched_within(task: OpenTask, folders: Collection[str]) -> list[str]:
    """The masked files in these folders that the copy has its own version of, or has removed."""
    masked_ones = {*task.frozen.rewritten}
    masked_ones.update(
        path for path in task.overrides if secret_files.holds_secrets(task.state, path)
    )
    return sorted(
        path
        for path in masked_ones
        if any(folder in folders for folder in ancestors(path))
        and (task.shadow.files.find(path) or not task.shadow.find(path))
    )


def edited(task: OpenTask, ignored: dict[str, bool]) -> list[str]:
    """The changed files of secrets among these ignored paths, or in them if they are folders."""
    state = task.state
    paths = [
        p for p, folder in ignored.items() if not folder and secret_files.holds_secrets(state, p)
    ]
    base, copy = task.base(quick=True), task.copy(quick=True)
    for path in touched_within(task, ignored) if ignored else ():
        old, new = base.entry(path), copy.entry(path)
        # A package that is installed again has its own `.env` again, which is nobody's work.
        if is_file(new) and old not in (new, masked(state, path, new)):
            paths.append(path)
    return sorted(paths)


def in_base(task: OpenTask) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that the task was given with masks, and those that are withheld from it."""
    state, overrides = task.state, task.overrides
    texts = {p: read_small(task.frozen, p) for p in task.frozen.rewritten if p not in overrides}
    for path, entry in overrides.items():
        if entry and is_file(entry) and secret_files.holds_secrets(state, path):
            texts[path] = state.store.read(entry, path) if state.store.fits(entry) else None
    found = {path: text for path, text in texts.items() if text and masks.contains_mask(text)}
    whole = {path for path in found if secret_files.form(state, path) == "whole"}
    return tuple(sorted(found.keys() - whole)), tuple(sorted(whole))


def warnings(task: OpenTask) -> Iterator[str]:
    """A base that was frozen before a file was known to hold secrets has its real values."""
    known = secret_files.last_found(task.state) if task.has_copy else []
    if plain := [path for path in known if _shows_values(task, path)]:
        yield (
            f"the secrets in {some(plain)} are not masked, since this task had them before they"
            " were known as secrets; a new task has them masked"
        )


def _shows_values(task: OpenTask, path: str) -> bool:
    state, frozen = task.state, task.frozen
    if path not in frozen.rewritten:
        found = None if path in task.overrides else frozen.find(path)
        return found is not None and found.stat.is_file
    if not secret_files.is_linked(state, path) and frozen.live.isdisjoint(ancestors(path)):
        return False
    # An ignored file that the task edited lasts through a new freeze, as it was.
    own = read_small(task.shadow.files, path)
    if own is None or masks.contains_mask(own):
        return False
    if not masks.contains_mask(read_small(frozen, path) or b""):
        return False
    form = secret_files.form(state, path)
    real = masks.secrets_in(path, read_small(state.workspace, path) or b"", form)
    return not real.isdisjoint(masks.secrets_in(path, own, form))


# These are withheld only because git needs its numbered settings together.
_COMPANIONS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_")


def real_values(task: OpenTask) -> set[bytes]:
    """The real values behind the task's masks."""
    return {value for _, value in _in_files(task)}


def masked_paths(task: OpenTask) -> set[str]:
    state = task.state
    paths = set(task.frozen.rewritten if task.has_copy else secret_files.find(state, dry_run=True))
    # A sync brings masked files that the frozen layers do not have.
    paths.update(path for path in task.overrides if secret_files.holds_secrets(state, path))
    return paths


def _in_files(task: OpenTask) -> set[tuple[bytes, bytes]]:
    state, found = task.state, set()
    for path in masked_paths(task):
        form = secret_files.form(state, path)
        # Every run asks, and a large withheld file has no single value to look for.
        if data := read_small(state.workspace, path, 64 << 10 if form == "whole" else 16 << 20):
            found |= masks.secrets_in(path, data, form)
    return found


def of(task: OpenTask) -> "Secrets":
    """The values behind the task's masks, and those of the variables that look secret."""
    from cowtask.sandbox.spec import Secrets

    named = _in_files(task)
    for variable in withhold(os.environ, keep=(), values={value for _, value in named})[1]:
        name, value = os.fsencode(variable), os.fsencode(os.environ[variable])
        if not variable.startswith(_COMPANIONS) and not guess.is_harmless(name, value):
            named |= {(name, each) for each in (value, *guess.passwords_of(name, value))}
    # Much is masked only to be safe, such as an author's address, and settings or code hold that.
    anywhere = {
        value
        for name, value in named
        if is_telling(value)
        and (guess.is_secret_name(name) or not guess.is_plain(value))
        and not (value.startswith(b"/") and os.path.lexists(value))
    }
    return Secrets(frozenset(anywhere), frozenset(value for _, value in named) - anywhere)
