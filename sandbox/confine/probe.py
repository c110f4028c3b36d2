"""Which levels work on this machine. The answer comes from trying each, and is kept."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk
from cowtask.sandbox.confine import access, bubblewrap, obstacles
from cowtask.sandbox.confine.helper import has_listener, mount_error
from cowtask.sandbox.confine.isolation import ALL, named
from cowtask.sandbox.confine.launch import Launch
from cowtask.sandbox.errors import MountError, SandboxError
from cowtask.sandbox.spec import Command, Level, Overlay, Spec
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import temporary_folder

_KNOWN = tuple(Level(shadow, each.name) for each in ALL for shadow in each.shadows)
LEVELS = tuple(level for level in _KNOWN if named(level.isolation).offered)
"""Best first."""
_CACHE = "levels.json"


class Probe(NamedTuple):
    """Whether a level works; if not, why and what to do; and what it does not stop.

    A level that works has a `why` if some programs fail in it.
    """

    works: bool
    why: str | None = None
    fix: str | None = None
    limits: tuple[str, ...] = ()


def levels(state: Path, *, fresh: bool = False) -> dict[Level, Probe]:
    """Every level, best first. `fresh` tries them anew."""
    return {level: examine(state, level, fresh=fresh) for level in LEVELS}


def candidates(shadow: str, isolation: str) -> list[Level]:
    """The confined levels that fit what was asked for, best first. "auto" fits any."""
    return [
        level
        for level in (LEVELS if isolation == "auto" else _KNOWN)
        if named(level.isolation).confines
        if shadow in ("auto", level.shadow) and isolation in ("auto", level.isolation)
    ]


def best(probes: Iterable[tuple[Level, Probe]]) -> Level | None:
    """The first that works. One in which programs fail gives way to a sound one as confined."""
    flawed = None
    for level, probe in probes:
        if flawed and level.isolation != flawed.isolation:
            break
        if probe.works and not probe.why:
            return level
        if probe.works:
            flawed = flawed or level
    return flawed


def choose(state: Path, shadow: str = "auto", isolation: str = "auto") -> Level:
    """The best confined level that works and fits what was asked for."""
    if not (fitting := candidates(shadow, isolation)):
        raise SandboxError(
            f"no sandbox has the shadow {shadow} and the isolation {isolation}",
            "an overlay needs bubblewrap; a clone works with any isolation",
        )
    # Before refusing, try again: the user may just have applied the fix.
    for fresh in (False, True):
        if found := best((level, examine(state, level, fresh=fresh)) for level in fitting):
            return found
    probes = [examine(state, level) for level in fitting]
    reasons = "; ".join(dict.fromkeys(str(probe.why) for probe in probes))
    fixes = [*dict.fromkeys(probe.fix for probe in probes if probe.fix)]
    raise SandboxError(
        f"no sandbox works here: {reasons}",
        "; or ".join([*fixes, "`--no-sandbox` runs unconfined"]),
    )


def examine(state: Path, level: Level, *, fresh: bool = False) -> Probe:
    """Whether one level works."""
    machine, name = _machine(), "+".join(level) + _proved_code(level)
    known = {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        cache = json.loads((state / _CACHE).read_bytes())
        known = dict(cache["levels"]) if cache["machine"] == machine else {}
        works, why, fix, limits = known[name]
        if not fresh:
            return Probe(works, why, fix, tuple(limits))
    probe = known[name] = _try(state, level)
    with suppress(OSError):
        disk.save(state / _CACHE, json.dumps({"machine": machine, "levels": known}).encode())
    return probe


def _machine() -> list[object]:
    """What the answers depend on. A container and its host may share a state folder."""
    facts: list[object] = [os.uname().release, os.geteuid(), sys.base_prefix]
    facts += obstacles.settings()
    with suppress(OSError):
        facts.append(native.boot_id())
        facts.append(os.readlink("/proc/self/ns/user"))
    if program := bubblewrap.find():
        with suppress(OSError):
            status = os.stat(program)
            facts += [os.path.dirname(program), status.st_ino, status.st_ctime_ns]
    return facts


def _proved_code(level: Level) -> str:
    """A proof holds only for the files of the sandbox and of the library that it was made with."""
    tried = named(level.isolation)
    if not tried.needs_proof:
        return ""
    from hashlib import sha256

    own = Path(__file__).parents[1]
    files = [*own.glob("*.py"), *own.glob("*/*.py")]
    if library := tried.library():
        files += Path(library).glob("*.*")
    marks = sorted((str(file), file.lstat().st_ino, file.lstat().st_ctime_ns) for file in files)
    return " " + sha256(repr(marks).encode()).hexdigest()


def _try(state: Path, level: Level) -> Probe:
    tried = named(level.isolation)
    try:
        if tried.systems and sys.platform not in tried.systems:
            raise SandboxError(f"{tried.name} does not run on this system")
        tried.check_kernel()
        if tried.confines:
            _start(state, level)
        if tried.needs_proof:
            _demand_proof(state, level)
    except MountError as error:
        reason = error.message.partition("could not be mounted: ")[2]
        return Probe(False, *obstacles.to_overlay(state, reason))
    except SandboxError as error:
        why = error.message.removeprefix("the sandbox could not start: ")
        unstarted = why != error.message or why == bubblewrap.MISSING
        return Probe(False, *((unstarted and tried.obstacle(why)) or (why, error.hint)))
    limits = tried.limits(level.shadow)
    if (failure := tried.without_listener(level.shadow)) and not has_listener():
        cause, fix = obstacles.to_listener()
        return Probe(True, f"{failure}, since {cause}", fix, limits)
    return Probe(True, limits=limits)


def _demand_proof(state: Path, level: Level) -> None:
    from cowtask.sandbox.confine import proof

    if broken := proof.broken_promises(proof.prove(state, level)):
        raise SandboxError(broken, "`task doctor --prove` shows every attempt")


def _start(state: Path, level: Level) -> None:
    """Start a real sandbox on scratch folders, as a run would."""
    try:
        disk.make_folders(state, 0o700)
        scratch = ExitStack()
        top = scratch.enter_context(temporary_folder(state, "probe-"))
    except OSError as error:
        raise SandboxError(f"{state} cannot be written: {error.strerror}") from None
    with scratch:
        for name in ("workspace", "upper", "work", "lower", "lower/folder"):
            disk.make_folder(top / name, 0o777)
        overlay = Overlay(top / "upper", top / "work", (top / "lower",))
        copy = overlay if level.shadow == "overlay" else top / "lower"
        spec = Spec(
            top / "workspace", copy, level.isolation, top / "home", top / "run", top / "run"
        )
        launch = Launch(spec, Command(("true",), "", {"HOME": "/", "PATH": ""}))
        try:
            _replace_folder(spec)
        finally:
            launch.end()


def _replace_folder(spec: Spec) -> None:
    """An overlay may mount on a filesystem that cannot hold its whiteouts and attributes."""
    if (copy := access.running_copy(spec.runtime)) is None:
        raise SandboxError("the sandbox ended as soon as it had started")
    try:
        disk.remove_folder((copy, "folder"))
        disk.make_folder((copy, "folder"), 0o777)
    except OSError as error:
        raise mount_error(str(spec.workspace), f"it takes no writes ({error.strerror})") from None
    finally:
        os.close(copy)
