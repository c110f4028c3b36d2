"""Starting the warden under bubblewrap, by whichever way the overlays will mount."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from cowtask.sandbox.confine import helper
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.confine.isolation import Setup
from cowtask.sandbox.confine.overlays import bubblewrap_arguments
from cowtask.sandbox.confine.root import RUN, Root
from cowtask.sandbox.confine.sight import Sight
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import Step
from cowtask.sandbox.spec import Command, Spec

_OPTIONS = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--as-pid-1", "--cap-drop", "ALL"),
)


def prepare(spec: Spec, command: Command, sight: Sight, private: PrivateHome) -> Setup:
    own_network = spec.network.mode != "host"
    surroundings = Surroundings(
        workspace=sight.workspace,
        copy=sight.workspace,
        home=sight.home,
        temporary="/tmp",
        run=RUN,
        own_network=own_network,
        mounted=True,
    )
    wardens = _attempts(Root(spec, sight, private), spec.runtime, own_network=own_network)
    return Setup(surroundings, wardens, spec.network.local_ports())


def _attempts(root: Root, runtime: Path, *, own_network: bool) -> Iterator[helper.Helper]:
    """Start bubblewrap in one way after another, for as long as the caller asks."""
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError("bubblewrap is not installed", "install the package `bubblewrap`")
    head = [program, *_OPTIONS, *(["--unshare-net"] if own_network else [])]
    tail = [word for folder in root.sealed for word in ("--remount-ro", folder)]
    tail += ["--chdir", "/", *root.warden]
    steps = root.steps
    yield helper.Helper([*head, *_arguments(steps, optional_overlays=True), *tail])

    # Before 0.11 bubblewrap mounts no overlays, and later it gives up if one of them fails.
    stage = runtime.absolute() / "stage"
    stage.mkdir(exist_ok=True)
    first, last = (Step(layers=None, target="", otherwise=words) for words in (head, tail))
    mounter = helper.Helper(helper.command_line("mounter"))
    mounter.tell("stage", str(stage), wire.pack([first, *steps, last]))
    yield mounter

    # Some systems keep user namespaces for bubblewrap alone.
    yield helper.Helper([*head, *_arguments(steps, optional_overlays=False), *tail])


def _arguments(steps: list[Step], *, optional_overlays: bool) -> list[str]:
    arguments, last = [], []
    for step in steps:
        layers, target = step["layers"], step["target"]
        if layers and (optional_overlays or step["otherwise"] is None):
            arguments += bubblewrap_arguments(layers, target)
            last += [] if layers["upper"] else ["--remount-ro", target]
        else:
            arguments += step["otherwise"] or ()
    return arguments + last
