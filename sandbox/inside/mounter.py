"""Mounting overlays without privileges, and without bubblewrap's help.

Its standard input is the channel to the supervisor.
"""

import os
import sys
from _socket import socket

from . import linux, wire

assert sys.platform == "linux"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plans import Layers, Step


def main() -> None:
    channel = socket(fileno=0)
    request, *words = wire.receive(channel)[0]
    if request == "lend":
        _lend(channel, words[0])
        return
    try:
        linux.enter_namespaces()
        if request == "stage":
            linux.mount("tmpfs", words[0], "mode=700")
    except OSError as error:
        wire.send(channel, "no-namespace", str(error.strerror))
        return
    try:
        if request == "stage":
            argv = _stage(words[0], wire.unpack(words[1]))  # type: ignore[arg-type]
        else:
            _mount(wire.unpack(words[1]), words[0])  # type: ignore[arg-type]
    except OSError as error:
        wire.send(channel, "no-mount", str(error.strerror))
        return
    if request == "stage":
        os.execv(argv[0], argv)
    _lend(channel, words[0])


def _lend(channel: socket, folder: str) -> None:
    """Hold the mount until the borrower is done, so that the unmount's flush falls to us."""
    wire.send(channel, "opened", fds=[os.open(folder, os.O_RDONLY | os.O_DIRECTORY)])
    wire.receive(channel)


def _stage(stage: str, steps: "list[Step]") -> list[str]:
    """Mount each overlay in `stage`, and give the command line that binds them in place."""
    empty = f"{stage}/empty"
    os.mkdir(empty)
    argv: list[str] = []
    for number, step in enumerate(steps):
        layers, point = step["layers"], f"{stage}/{number}"
        if layers is not None:
            if not layers["upper"]:
                # Without an upper, an overlay needs two layers.
                layers["lowers"].append(empty)
            try:
                os.mkdir(point)
                _mount(layers, point)
            except OSError:
                if step["otherwise"] is None:
                    raise
            else:
                argv += ["--bind" if layers["upper"] else "--ro-bind", point, step["target"]]
                continue
        argv += step["otherwise"] or ()
    return argv


def _mount(layers: "Layers", point: str) -> None:
    fds = []

    def name(path: str) -> str:
        # A descriptor's name is short, and has no comma or colon to escape.
        fds.append(os.open(path, os.O_PATH | os.O_DIRECTORY))
        return f"/proc/self/fd/{fds[-1]}"

    # With an index, the kernel would refuse an upper whose last mount is still being flushed.
    options = "userxattr,index=off,lowerdir=" + ":".join(map(name, layers["lowers"]))
    if layers["upper"] and layers["work"]:
        options += f",upperdir={name(layers['upper'])},workdir={name(layers['work'])}"
    linux.mount("overlay", point, options)
    wire.close_all(fds)
