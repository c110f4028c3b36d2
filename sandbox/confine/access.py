"""Reaching the copy from outside. A mounted upper is never edited: writes go through the mount."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.sandbox.confine import control, helper
from cowtask.sandbox.confine.overlays import bubblewrap_arguments, layers_of, mount_error
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.spec import Overlay
from cowtask.sandbox.tree import Descriptor


def running_copy(runtime: Path) -> int | None:
    """A descriptor of the copy in the running sandbox, if one runs. The caller closes it."""
    if (connected := control.connect(runtime)) is None:
        return None
    with connected[0] as connection:
        return next(iter(control.fetch(connection, "copy")), None)


def running_folder(runtime: Path, path: str) -> Descriptor | None:
    """A folder as a command in the running sandbox sees it; None if it sees none there."""
    if (connected := control.connect(runtime)) is None:
        return None
    with connected[0] as connection, suppress(SandboxError):
        return next(map(Descriptor, control.fetch(connection, "folder", path)), None)
    return None


@contextmanager
def mounted(overlay: Overlay, workspace: Path) -> Iterator[int]:
    """Mount the copy with no sandbox, and lend a descriptor of it. No sandbox may be using it."""
    layers, point = layers_of(overlay), os.path.abspath(overlay.upper)
    lender = helper.Helper(helper.command_line("mounter"))
    try:
        lender.tell("mount", point, wire.pack(layers))
        (answer, *words), fds = lender.hear()
        if answer == "no-namespace" and (program := shutil.which("bwrap")):
            # Some systems keep user namespaces for bubblewrap alone.
            lender.release()
            options = [
                "--unshare-user",
                "--dev-bind",
                "/",
                "/",
                *bubblewrap_arguments(layers, point),
            ]
            lender = helper.Helper([program, *options, *helper.command_line("mounter")])
            lender.tell("lend", point)
            (answer, *words), fds = lender.hear()
        if answer != "opened":
            raise mount_error(str(workspace), words[0] if words else lender.complaint())
        try:
            yield fds[0]
        finally:
            wire.close_all(fds)
    finally:
        lender.release()
