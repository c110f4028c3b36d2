"""What an editor's folder may hold of a copy.

An editor runs some files as soon as it opens a folder, and does so outside the sandbox. Those are
taken from the user's side, or left out. Links that could lead a write elsewhere are left out too.
"""

import os
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.apply.targets import Overridden, Reader, Target
from cowtask.runner.git.formats.fsck import reaches_git
from cowtask.runner.operations.editor.folder import is_cache
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Entry, dump
from cowtask.runner.policy import rules_named_by
from cowtask.runner.policy.globs import fold
from cowtask.runner.tasks.freeze import MaskedWorkspace
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.disk import Descriptor
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.tree import Found, View

_RUN_BY_EDITORS = {"editor-config", "agent-config", "envrc", "hook-manager", "cowtask-config"}
# Of the files about dependencies, these choose the programs that a language server starts.
_TOOLCHAINS = {
    *(".cargo", "rust-toolchain", "rust-toolchain.toml", "mise.toml", ".mise.toml", ".mise"),
    *(".tool-versions", ".npmrc", ".yarnrc", ".yarnrc.yml", ".yarn", ".pnpmfile.cjs", ".bundle"),
    *(".mvn", "mvnw", "gradlew", "gradle-wrapper.jar", "gradle-wrapper.properties"),
    *("mise.local.toml", ".mise.local.toml", ".vim", ".nvim", ".neoconf.json", ".dir-locals-2.el"),
    *(".ycm_extra_conf.py", ".kateproject", ".theia", ".vs"),
}
# An editor or its language server runs these, or the programs that they name.
_PROJECT_SETTINGS = {
    *("_vimrc", "_exrc", ".gvimrc", ".local.vimrc", ".nvim.fnl", ".kakrc", ".emacs.desktop"),
    *(".project", ".classpath", ".factorypath", ".settings", ".externaltoolbuilders", "nbproject"),
    *(".rprofile", ".renviron", ".ropeproject", ".solargraph.yml", ".ruby-lsp", ".luarc.json"),
    *("rust-analyzer.toml", ".bsp", "buildserver.json", ".sourcekit-lsp", ".clangd", ".ccls"),
    *("omnisharp.json", ".gdbinit", ".lldbinit"),
}
_NOT_THE_TASKS = _TOOLCHAINS | _PROJECT_SETTINGS
_INSTALLED = {"node_modules", ".venv", "__pypackages__"}
_INSTALLED_IF_IGNORED = {"vendor", "deps", "pods", "bower_components", ".yarn", ".bundle"}
_IN_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", "bin/python", "bin/activate")
_SPARE = lazy.pattern(r"\.cowtask-[0-9a-f]{8}(-\d+[~+]?)?")


class Zone(Enum):
    """Where a path's contents come from."""

    COPY = auto()
    WRITTEN = auto()
    """A large ignored folder, of which only what the task wrote is shown."""
    USERS = auto()
    DEPENDENCY = auto()
    """The user's too. It is read-only, and not watched."""
    ABSENT = auto()


class Item(NamedTuple):
    """What a path of the folder should hold."""

    kind: str
    mode: int
    zone: Zone
    source: str
    """Changes whenever the contents do. Empty if that cannot be relied on yet."""
    origin: Found | Entry


def is_version_control(name: str) -> bool:
    return reaches_git(name) or system_of(name) is not None


def is_installed(view: View, folder: str) -> bool:
    """Whether a folder holds installed packages or an interpreter."""
    name = fold(base_name(folder))
    if name in _INSTALLED or any(view.find(f"{folder}/{each}") for each in _IN_AN_ENVIRONMENT):
        return True
    programs = view.find(f"{folder}/bin") if name in ("venv", "env", ".env") else None
    return programs is not None and programs.stat.is_link


def is_run_by_editors(path: str, *, symlink: bool = False) -> bool:
    named = not _NOT_THE_TASKS.isdisjoint(fold(path).split("/"))
    return named or not _RUN_BY_EDITORS.isdisjoint(rules_named_by(path, symlink=symlink))


class Source:
    """Remembers what it has read, so each pass over the folder takes a new one."""

    def __init__(self, task: OpenTask) -> None:
        self._task, self._copy, self._frozen = task, task.shadow, task.frozen
        self._zones = {"": Zone.COPY}

    def listing(self, folder: str, shown: Iterable[str]) -> dict[str, Item]:
        """`shown` are the names that the folder has there now."""
        zone = self.zone(folder)
        if zone is Zone.ABSENT:
            return {}
        if zone is Zone.COPY:
            # The user's side of a path stays while the task removes it and makes it anew.
            names = {*self._copy.names(folder), *shown}
        elif zone is Zone.WRITTEN:
            names = set(self._copy.touched(folder))
        else:
            names = set((self._frozen if zone is Zone.DEPENDENCY else self._users).names(folder))
        items = {name: item for name in names if (item := self._item(join(folder, name)))}
        # With a HEAD, git may take this folder for a repository, and obey its config.
        if "HEAD" in items and items["HEAD"].kind != FOLDER:
            del items["HEAD"]
        if not {"refs", "commondir"}.isdisjoint(
            map(fold, {*items, *shown})
        ):  # Disks may fold case.
            items = {name: item for name, item in items.items() if fold(name) != "head"}
        return items

    def zone(self, path: str) -> Zone:
        if path not in self._zones:
            try:
                self._zones[path] = self._zone(path, self.zone(parent(path)))
            except PermissionError:
                self._zones[path] = Zone.ABSENT
        return self._zones[path]

    def _zone(self, path: str, above: Zone) -> Zone:
        name = base_name(path)
        if above is Zone.ABSENT or is_version_control(name) or _SPARE.fullmatch(name):
            return Zone.ABSENT
        if above is Zone.DEPENDENCY:
            return Zone.ABSENT if name == "__pycache__" else above
        live, found = path in self._frozen.live, self._copy.find(path)
        folder = found is None or found.stat.is_folder
        if fold(name) in _INSTALLED or (live and fold(name) in _INSTALLED_IF_IGNORED):
            return Zone.DEPENDENCY
        if folder and (is_installed(self._copy, path) or is_installed(self._frozen, path)):
            return Zone.DEPENDENCY
        if name == "__pycache__" or (folder and is_cache(self._copy, path)):
            return Zone.ABSENT
        link = found is not None and found.stat.is_link
        if above is Zone.USERS or is_run_by_editors(path, symlink=link):
            return Zone.ABSENT if live else Zone.USERS
        return Zone.WRITTEN if live else above

    def _item(self, path: str) -> Item | None:
        zone = self.zone(path)
        if zone is Zone.ABSENT:
            return None
        large = zone is Zone.WRITTEN and path in self._frozen.live
        if large and base_name(path) not in self._copy.touched(parent(path)):
            return None
        if zone is Zone.USERS and path in self._task.overrides:
            entry = self._users.entry(path)
            return entry and Item(entry.kind, entry.mode, zone, dump(entry) or "", entry)
        found = (self._copy if zone in (Zone.COPY, Zone.WRITTEN) else self._frozen).find(path)
        if found is None or found.stat.is_special:
            return None
        stat = found.stat
        kind = FOLDER if stat.is_folder else SYMLINK if stat.is_link else FILE
        mode = stat.mode & (0o555 if zone is Zone.DEPENDENCY and stat.is_file else 0o777)
        source = f"{zone.value} {tuple(stat)}" if stat.settled() else ""
        return Item(kind, mode, zone, source, found)

    @cached_property
    def _users(self) -> Target:
        """An import or an undo can set a base's overrides, so the workspace is read there."""
        state = self._task.state
        real, masked = Reader(state, state.workspace, quick=True), MaskedWorkspace(state)
        # What the task has committed itself is no secret from it.
        entries = {
            path: entry if entry == real.entry(path) else masked.entry(path)
            for path, entry in self._task.overrides.items()
            if is_run_by_editors(path, symlink=True)
        }
        return Overridden(Reader(state, self._frozen), entries)

    def holds_back(self, path: str) -> bool:
        """Whether the copy has a version that is not shown, which may hold a save of the user's."""
        if self.zone(path) is not Zone.USERS:
            return False
        return self._task.copy().entry(path) != self._users.entry(path)

    def open(self, path: str, item: Item) -> Descriptor:
        if isinstance(item.origin, Entry):
            return self._task.state.store.open(item.origin, path)
        return item.origin.tree.open(path)

    def link_target(self, path: str, item: Item) -> str | None:
        """None for a link that must not be shown, wherever other links lead."""
        if isinstance(item.origin, Entry):
            target = os.fsdecode(self._task.state.store.read(item.origin, path))
        else:
            target = os.fsdecode(item.origin.tree.link_target(path))
        names = [name for name in target.split("/") if name not in ("", ".")]
        # Where `..` follows a name, a link of the task's at that name decides where it leads.
        if ".." in names[names.count("..") :]:
            return None
        end = os.path.normpath(os.path.join(parent(path), target))
        outside = end.startswith(("/", "../")) or end == ".."
        if item.zone is Zone.USERS and not outside and self.zone(end) is not Zone.USERS:
            return None  # The task could have written what it leads to.
        return target if not outside or self.is_users_link(path, target) else None

    def is_users_link(self, path: str, target: str) -> bool:
        for found in (self._frozen.find(path), self._frozen.real(path)):
            if found and found.stat.is_link and found.tree.link_target(path) == os.fsencode(target):
                return True
        return False
