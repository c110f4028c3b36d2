"""A sandbox under bubblewrap: its mounts, and the one place where that program is started.

The sandbox's root is put together from single mounts. The host's own root is never bound.
"""

import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.confine.helper import Helper, Setup, layers_of
from cowtask.sandbox.confine.home import PrivateHome, make_temporary
from cowtask.sandbox.confine.host import Sight, View
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import Layers, Step
from cowtask.sandbox.lookup import children, is_socket, which
from cowtask.sandbox.paths import TEMPORARY_FOLDERS, nearest, within
from cowtask.sandbox.spec import Overlay, Spec
from cowtask.sandbox.system.mounts import holds_mount, mount_points
from cowtask.sandbox.system.usage import MEMORY

MISSING = "bubblewrap is not installed"

_CONFINEMENT = (
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--as-pid-1", "--cap-drop", "ALL"),
)
_RUN = f"/run/user/{os.getuid()}"
_OWN = "/.cowtask"
# A socket connects through a read-only bind, but not through an overlay. These hold none, and
# programs start faster from a bind.
_BOUND = ("/usr", "/sys", "/nix/store", "/gnu/store")
# The size of a folder in memory that only stands in for another.
_SMALL = 16 << 20


def find() -> str | None:
    """The program's path, if it is installed."""
    return which("bwrap")


def start(
    options: Sequence[str], steps: list[Step], ending: Sequence[str], *, stage: Path | None = None
) -> Helper:
    """Start bubblewrap with `options`, the mounts in `steps`, and `ending`, which names a program.

    With `stage`, our own mounter first mounts the overlays in that folder, and bubblewrap only
    binds them. The mounter then replaces itself with bubblewrap.
    """
    if stage is None:
        return Helper([*_head(options), *_mount_arguments(steps), *ending])
    request = _staging(options, steps, ending, stage)
    mounter = Helper(helper.command_line("mounter"))
    mounter.tell(*request)
    return mounter


def start_mounter() -> Helper:
    """Our mounter as bubblewrap's child, so that an AppArmor profile for bubblewrap covers it."""
    return start(["--dev-bind", "/", "/"], [], helper.command_line("mounter"))


def _head(options: Sequence[str]) -> list[str]:
    if (program := find()) is None:
        raise SandboxError(MISSING, "install the package `bubblewrap`")
    return [program, "--unshare-user", *options]


def _staging(
    options: Sequence[str], steps: list[Step], ending: Sequence[str], stage: Path
) -> tuple[str, ...]:
    """What a mounter is told, to mount the overlays and become bubblewrap."""
    first = Step(layers=None, target="", otherwise=_head(options))
    last = Step(layers=None, target="", otherwise=[*ending])
    disk.make_folders(stage)
    return "stage", str(stage), wire.pack([first, *steps, last])


def _mount_arguments(steps: list[Step]) -> list[str]:
    """The options for overlays need bubblewrap 0.11 or later."""
    arguments: list[str] = []
    last = []
    for step in steps:
        layers, target = step["layers"], step["target"]
        if layers is None:
            arguments += step["otherwise"] or ()
            continue
        for lower in reversed(layers["lowers"]):
            arguments += ["--overlay-src", lower]
        if layers["upper"] and layers["work"]:
            arguments += ["--overlay", layers["upper"], layers["work"], target]
        else:
            arguments += ["--tmp-overlay", target]
            last += ["--remount-ro", target]
    return arguments + last


def start_lender(layers: Layers, point: str) -> Helper:
    """A helper that confines nothing, and lends a descriptor of an overlay mounted at `point`."""
    overlay = Step(layers=layers, target=point, otherwise=None)
    lender = start(["--dev-bind", "/", "/"], [overlay], helper.command_line("mounter"))
    lender.tell("lend", point)
    return lender


def prepare(spec: Spec, sight: Sight, private: PrivateHome) -> Setup:
    own_network = spec.network.mode != "host"
    surroundings = Surroundings(
        workspace=sight.workspace,
        copy=sight.workspace,
        home=sight.home,
        temporary="/tmp",
        run=_RUN,
        own_network=own_network,
        mounted=True,
    )
    wardens = _wardens(_Root(spec, sight, private), spec.runtime, own_network=own_network)
    return Setup(surroundings, wardens, (*spec.network.local_ports(), *spec.network.registry_ports))


def _wardens(root: "_Root", runtime: Path, *, own_network: bool) -> Iterator[Helper]:
    """Start the warden again each time the caller asks, with another way to mount the overlays."""
    options = [*_CONFINEMENT, *(["--unshare-net"] if own_network else [])]
    ending = [word for folder in root.sealed for word in ("--remount-ro", folder)]
    ending += ["--chdir", "/", *root.warden]
    steps = root.steps
    yield start(options, steps, ending)
    # Before 0.11 bubblewrap mounts no overlays, and later it gives up if one of them fails.
    stage = runtime.absolute() / "stage"
    yield start(options, steps, ending, stage=stage)
    # Some systems let only bubblewrap and its children make user namespaces.
    mounter = start_mounter()
    mounter.tell(*_staging(options, steps, ending, stage))
    yield mounter
    # Others let only bubblewrap itself. Ask it for no overlay but the copy's.
    for step in steps:
        if step["otherwise"] is not None:
            step["layers"] = None
    yield start(options, steps, ending)


class _Root:
    """Works out the mounts, and makes the places for them in the private home."""

    def __init__(self, spec: Spec, sight: Sight, private: PrivateHome) -> None:
        self._sight, self._private = sight, private
        self._temporary = make_temporary(spec.temporary) if spec.temporary else None
        self._steps: list[Step] = []
        # To be made read-only once all that is in them is mounted.
        self.sealed = ["/"]
        self._mount_points = mount_points()
        self._sockets = _bound_sockets()
        self._empty = str(spec.runtime.absolute() / "empty")
        disk.touch(Path(self._empty))
        self._add_private_folders()
        views = {view.path: view for view in sight.views}
        for target, source in spec.mounts.items():
            self._add_mount(target, os.path.abspath(source), views)
        for view in views.values():
            self._add_view(view)
        self._add_links()
        self._add_copy(spec.copy)
        self.warden = self._add_helper()

    @property
    def steps(self) -> list[Step]:
        """Outer mounts come before those in them, and otherwise in the order of adding."""
        return sorted(self._steps, key=lambda step: step["target"].count("/"))

    def _add(self, target: str, *arguments: str) -> None:
        self._steps.append(Step(layers=None, target=target, otherwise=[*arguments, target]))

    def _add_private_folders(self) -> None:
        self._add("/proc", "--proc")
        for path in _kernel_settings() if os.geteuid() == 0 else ():
            self._add(path, "--ro-bind", path)
        # Bubblewrap cannot give this one a size. Devices can be written to all the same.
        self._add("/dev", "--dev")
        self.sealed.append("/dev")
        self._add("/dev/shm", "--perms", "1777", *_tmpfs(MEMORY // 4))
        for folder in TEMPORARY_FOLDERS:
            if self._temporary:
                self._add(folder, "--bind", f"{self._temporary.files.absolute()}{folder}")
            else:
                self._add(folder, "--perms", "1777", *_tmpfs(_SMALL))
        self._add("/run", *_tmpfs(MEMORY // 16))
        self._add("/var/run", "--symlink", "../run")
        self._add(_RUN, "--perms", "0700", "--dir")
        self._make_place(self._sight.home, folder=True)
        self._add(self._sight.home, "--bind", str(self._private.files.absolute()))

    def _add_copy(self, copy: Overlay | Path) -> None:
        target = self._sight.workspace
        self._make_place(target, folder=True)
        if isinstance(copy, Overlay):
            self._steps.append(Step(layers=layers_of(copy), target=target, otherwise=None))
        else:
            self._add(target, "--bind", os.path.abspath(copy))

    def _add_links(self) -> None:
        for link, text in self._sight.links.items():
            if within(link, self._sight.home):
                self._private.link(os.path.relpath(link, self._sight.home), text)
            elif self._temporary and nearest(link, TEMPORARY_FOLDERS):
                self._temporary.link(link[1:], text)
            elif link != "/var/run":
                self._add(link, "--symlink", text)

    def _add_view(self, view: View) -> None:
        path, sight = view.path, self._sight
        folder = os.path.isdir(path)
        self._make_place(path, folder=folder)
        if path == "/usr" and os.path.isdir("/usr/local") and not os.path.islink("/usr/local"):
            # Unlike the rest of /usr, it is a place where servers keep their sockets.
            self._steps.append(self._read_only(View("/usr/local", "system")))
        if (
            not folder
            or holds_mount(path, self._mount_points)
            or within(path, sight.hidden)
            or path in _BOUND
        ):
            step = Step(layers=None, target=path, otherwise=self._bind(view))
        elif view.kind in ("system", "read") or self._holds_barrier(path):
            step = self._read_only(view)
        else:
            step = self._writable(view)
        self._steps.append(step)
        if view.kind == "cache" and not self._holds_barrier(path):
            for program in view.programs:
                self._make_place(program, folder=os.path.isdir(program))
        if nearest(sight.hidden, [sight.home, sight.workspace, path]) == path:
            self._make_place(sight.hidden, folder=True)
            self._add(sight.hidden, *_tmpfs(_SMALL))

    def _read_only(self, view: View) -> Step:
        for secret in view.withheld:
            self._add(secret, *self._cover(secret))
        layers = Layers(lowers=[view.path], upper=None, work=None)
        bind = self._bind(view._replace(kind="read", withheld=()))
        possible = not holds_mount(view.path, self._mount_points)
        return Step(layers=layers if possible else None, target=view.path, otherwise=bind)

    def _writable(self, view: View) -> Step:
        home = self._sight.home
        label = "~" + view.path[len(home) :] if within(view.path, home) else view.path
        overlay = self._private.layer(view.path, label)
        layers = layers_of(overlay)
        # No mount goes into this overlay: the command may have left a symlink in its way.
        try:
            if view.withheld:
                layers["lowers"].insert(0, _whiteouts(overlay.upper.with_name("withheld"), view))
        except PermissionError:
            return Step(layers=None, target=view.path, otherwise=self._bind(view))
        layers["lowers"][:0] = self._private.stand_ins.get(view.path, ())
        return Step(layers=layers, target=view.path, otherwise=self._bind(view))

    def _bind(self, view: View) -> list[str]:
        """The arguments that show a view with no overlay."""
        shown = view.bound
        arguments = [word for path in shown for word in ("--ro-bind", path, path)]
        sockets = [path for path in self._sockets if nearest(path, shown) and is_socket(path)]
        for path in [*view.withheld, *sockets]:
            if nearest(path, shown):
                arguments += [*self._cover(path), path]
        return arguments

    def _cover(self, path: str) -> list[str]:
        return _tmpfs(_SMALL) if os.path.isdir(path) else ["--ro-bind", self._empty]

    def _add_mount(self, target: str, source: str, views: dict[str, View]) -> None:
        self._make_place(target, folder=os.path.isdir(source))
        holder = nearest(target, [*views, self._sight.home])
        if holder in views and not os.path.exists(target):
            # Nothing can be made in a read-only folder, so it is put together from its children.
            folder = os.path.dirname(target)
            while not os.path.isdir(folder):
                folder = os.path.dirname(folder)
            withheld = views.pop(folder).withheld if folder == holder else ()
            self._add(folder, "--tmpfs")
            self.sealed.append(folder)
            for child in children(folder):
                if os.path.islink(child):
                    self._add(child, "--symlink", os.readlink(child))
                elif child not in withheld and not is_socket(child):
                    secrets = tuple(path for path in withheld if within(path, child))
                    self._steps.append(
                        Step(
                            layers=None,
                            target=child,
                            otherwise=self._bind(View(child, "read", secrets)),
                        )
                    )
        self._add(target, "--ro-bind", source)

    def _add_helper(self) -> list[str]:
        """Mount the helper and its Python where no command can alter them. Gives its arguments."""
        self._add(f"{_OWN}/inside", "--ro-bind", helper.FOLDER)
        python, prefix = helper.PYTHON, os.path.realpath(sys.base_prefix)
        options = []
        if not nearest(prefix, [view.path for view in self._sight.views if view.kind == "system"]):
            python = f"{_OWN}/python/bin/python"
            self._add(python, "--ro-bind", helper.PYTHON)
            for name in {"lib", sys.platlibdir}:
                self._add(f"{_OWN}/python/{name}", "--ro-bind-try", f"{prefix}/{name}")
            options = ["--setenv", "LD_LIBRARY_PATH", f"{_OWN}/python/lib"]
        return [*options, *helper.command_line("warden", python, f"{_OWN}/inside")]

    def _make_place(self, target: str, *, folder: bool) -> None:
        home = self._sight.home
        if within(target, home) and target != home:
            self._private.mount_point(os.path.relpath(target, home), folder=folder)
        elif self._temporary and nearest(target, TEMPORARY_FOLDERS):
            self._temporary.mount_point(target[1:], folder=folder)

    def _holds_barrier(self, path: str) -> bool:
        return within(self._sight.hidden, path) or within(self._sight.workspace, path)


def _tmpfs(size: int) -> list[str]:
    return ["--size", str(size), "--tmpfs"] if _takes_sizes(find()) else ["--tmpfs"]


@cache
def _takes_sizes(program: str | None) -> bool:
    """Bubblewrap does from 0.7 on. To ask it for its version would delay every run."""
    with suppress(OSError):
        return program is not None and b"--size" in Path(program).read_bytes()
    return False


def _whiteouts(layer: Path, view: View) -> str:
    """A layer in which what the view withholds is deleted."""
    layer = layer / f"{zlib.crc32(os.fsencode(repr(view.withheld))):x}"
    for secret in view.withheld:
        whiteout = layer / os.path.relpath(secret, view.path)
        if not os.path.lexists(whiteout):
            disk.make_folders(whiteout.parent)
            disk.make_whiteout(whiteout)
    return str(layer.absolute())


def _kernel_settings() -> list[str]:
    """What root could write in /proc as its owner. Bubblewrap leaves some open, /proc/sys too."""
    paths = sorted(f"/proc/{name}" for name in os.listdir("/proc") if not name.isdigit())
    return [
        path
        for path in paths
        if not os.path.islink(path)
        if os.path.isdir(path) or os.stat(path).st_mode & stat.S_IWUSR
    ]


def _bound_sockets() -> set[str]:
    """The paths at which the host's sockets listen now."""
    with open("/proc/net/unix", "rb") as file:
        return {os.fsdecode(path) for path in re.findall(rb"\d (/.*)", file.read())}
