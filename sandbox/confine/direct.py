"""A sandbox without mounts: confined by Landlock or Seatbelt, or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.confine.helper import Setup
from cowtask.sandbox.confine.home import (
    PrivateHome,
    last_tmpdir,
    make_temporary,
    save_tmpdir,
    without_secrets,
)
from cowtask.sandbox.confine.host import Sight
from cowtask.sandbox.inside.plans import Rules
from cowtask.sandbox.lookup import around
from cowtask.sandbox.paths import TEMPORARY_FOLDERS, nearest, parent, within
from cowtask.sandbox.spec import Command, Overlay, Secrets, Spec
from cowtask.sandbox.system import native

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts/ptmx")
# Sockets go in the temporary folder, and their paths must fit an address.
_MAX_TEMPORARY = 46


def prepare(
    spec: Spec, command: Command, sight: Sight, private: PrivateHome, *, confined: bool
) -> Setup:
    assert not isinstance(spec.copy, Overlay)
    _link_toolchains(sight, private)
    copy, home = os.path.realpath(spec.copy), os.path.realpath(private.files)
    scratch = tmpdir = _make_scratch(_place_for_scratch(sight), spec.runtime)
    writable = [copy, home, scratch]
    if spec.temporary:
        top = os.path.realpath(make_temporary(spec.temporary).files)
        writable += [top + folder for folder in TEMPORARY_FOLDERS]
        tmpdir = f"{scratch}/tmp"  # The real folder's path is too long for a socket's address.
        disk.make_link(tmpdir, top + TEMPORARY_FOLDERS[0])
        save_tmpdir(spec.runtime, tmpdir)
    surroundings = Surroundings(
        workspace=sight.workspace,
        copy=copy,
        home=home,
        temporary=tmpdir,
        run=scratch,
        own_network=confined and spec.network.mode != "host",
        mounted=False,
    )
    rules = _rules(sight, writable, command.stdio, spec) if confined else None
    wardens = map(helper.Helper, [helper.command_line("warden")])
    return Setup(surroundings, wardens, rules=rules, scratch=scratch)


def _make_scratch(above: str, runtime: Path) -> str:
    """A folder for one run without mounts. It has the last one's path, if that is free."""
    former = parent(last_tmpdir(runtime) or "")
    if parent(former) == above:
        with suppress(FileExistsError):
            disk.make_folder(former)
            return former
    return str(disk.make_unique_folder(above, "cowtask-"))


def _place_for_scratch(sight: Sight) -> str:
    """A temporary folder of the host that no sandbox can read."""
    shown = [sight.workspace, *(view.path for view in sight.views)]
    folder = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    if len(folder) > _MAX_TEMPORARY or nearest(folder, shown) or not os.access(folder, os.W_OK):
        folder = os.path.realpath("/tmp")
    return folder


def _link_toolchains(sight: Sight, private: PrivateHome) -> None:
    """HOME is elsewhere, so links lead from it to what programs look for there."""
    links = {path: path for view in sight.views for path in view.bound}
    links.update({link: link for link in sight.links if os.path.realpath(link) in links})
    for path in links:
        if within(path, sight.home) and not within(path, sight.hidden):
            private.link(os.path.relpath(path, sight.home), path)


def _rules(sight: Sight, writable: list[str], stdio: tuple[int, ...], spec: Spec) -> Rules:
    """A rule covers all beneath its path, so a folder with a withheld path is listed by child."""
    barriers, network = [sight.home, sight.workspace, sight.hidden], spec.network
    read, listed = ["/proc", *_settings_met_on_the_way_up(sight.home, spec.secrets)], []
    for view in sight.views:
        for path in view.bound:
            read += around(path, [*barriers, *view.withheld])
            if view.withheld and not any(within(barrier, path) for barrier in barriers):
                listed.append(path)
    if not any(within(barrier, "/dev/shm") for barrier in barriers):
        writable = [*writable, "/dev/shm"]
    return Rules(
        read=read,
        listed=listed,
        write=writable,
        devices=[*(f"/dev/{name}" for name in _DEVICES), *_output_files(stdio)],
        ports=None if network.mode == "host" else list(network.local_ports()),
    )


def _settings_met_on_the_way_up(home: str, secrets: Secrets) -> Iterator[str]:
    """Tools search the copy's parents, the real home among them, and stop at an unreadable file."""
    for name in (".cargo/config.toml", ".cargo/config", ".editorconfig"):
        with suppress(OSError), open(f"{home}/{name}", "rb") as file:
            data = file.read()
            if without_secrets(name, data, secrets) == data:
                yield os.path.realpath(file.name)


def _output_files(stdio: tuple[int, ...]) -> Iterator[str]:
    """Writing to /dev/stdout opens anew the file that the output goes to."""
    for fd in stdio[1:]:
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(fd).st_mode):
                yield native.path_of(fd)
