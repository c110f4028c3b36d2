"""A sandbox without mounts: confined by Landlock, or not at all."""

import os
import tempfile

from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.confine.paths import around, nearest, within
from cowtask.sandbox.confine.sight import Sight, View
from cowtask.sandbox.inside.plans import Rules
from cowtask.sandbox.network.rules import Network

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
# Sockets go in the temporary folder, and their paths must fit an address.
_MAX_TEMPORARY = 50


def make_scratch(sight: Sight) -> str:
    """A temporary folder for one run, where no view of any sandbox leads."""
    shown = [sight.workspace, *(view.path for view in sight.views)]
    folder = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    if len(folder) > _MAX_TEMPORARY or nearest(folder, shown) or not os.access(folder, os.W_OK):
        folder = os.path.realpath("/tmp")
    return tempfile.mkdtemp(prefix="cowtask-", dir=folder)


def link_toolchains(sight: Sight, private: PrivateHome) -> None:
    """HOME is elsewhere, so links lead from it to what programs look for there."""
    links = {path: path for view in sight.views for path in _shown(view)}
    links.update({link: link for link in sight.links if os.path.realpath(link) in links})
    for path in links:
        if within(path, sight.home) and not within(path, sight.hidden):
            private.link(os.path.relpath(path, sight.home), path)


def rules(sight: Sight, writable: list[str], network: Network) -> Rules:
    read = ["/proc"]
    for view in sight.views:
        barriers = [sight.home, sight.workspace, sight.hidden, *view.withheld]
        for path in _shown(view):
            read += around(path, barriers)
    shared_memory = around("/dev/shm", [sight.home, sight.workspace, sight.hidden])
    return Rules(
        read=read,
        write=[*writable, *(path for path in shared_memory if path == "/dev/shm")],
        devices=[f"/dev/{name}" for name in _DEVICES],
        ports=None if network.mode == "host" else list(network.local_ports()),
    )


def _shown(view: View) -> tuple[str, ...]:
    return view.programs if view.kind == "cache" else (view.path,)
