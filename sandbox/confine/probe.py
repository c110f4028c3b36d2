"""Which levels work on this machine. The answer comes from trying, and is kept."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cowtask.sandbox import disk
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import Level

LEVELS = (
    Level("overlay", "bubblewrap"),
    Level("clone", "bubblewrap"),
    Level("clone", "landlock"),
    Level("clone", "none"),
)
_CACHE = "levels.json"


class Probe(NamedTuple):
    """Whether a level works; if not, why and what to do; and what it does not stop."""

    works: bool
    why: str | None = None
    fix: str | None = None
    limits: tuple[str, ...] = ()


def levels(state: Path, *, fresh: bool = False) -> dict[Level, Probe]:
    """Every level, best first. `fresh` tries them anew."""
    return {level: _probe(state, level, fresh=fresh) for level in LEVELS}


def choose(state: Path, shadow: str = "auto", isolation: str = "auto") -> Level:
    """The best confined level that works and fits what was asked for."""
    fitting = [
        level
        for level in LEVELS[:-1]
        if shadow in ("auto", level.shadow) and isolation in ("auto", level.isolation)
    ]
    if not fitting:
        raise SandboxError(
            f"no sandbox has the shadow {shadow} and the isolation {isolation}",
            "an overlay needs bubblewrap; a clone works with bubblewrap or landlock",
        )
    # Before refusing, try again: the user may just have applied the fix.
    for fresh in (False, True):
        probes = []
        for level in fitting:
            probes.append(_probe(state, level, fresh=fresh))
            if probes[-1].works:
                return level
    reasons = "; ".join(dict.fromkeys(str(probe.why) for probe in probes))
    fixes = [*dict.fromkeys(probe.fix for probe in probes if probe.fix)]
    raise SandboxError(
        f"no sandbox works here: {reasons}",
        "; or ".join([*fixes, "`--no-sandbox` runs unconfined"]),
    )


def _probe(state: Path, level: Level, *, fresh: bool) -> Probe:
    machine, name = _machine(), "+".join(level)
    known = {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        cache = json.loads((state / _CACHE).read_bytes())
        known = dict(cache["levels"]) if cache["machine"] == machine else {}
        works, why, fix, limits = known[name]
        if not fresh:
            return Probe(works, why, fix, tuple(limits))
    from cowtask.sandbox.confine.trial import try_level

    probe = known[name] = Probe(*try_level(state, level))
    with suppress(OSError):
        disk.save(state / _CACHE, json.dumps({"machine": machine, "levels": known}).encode())
    return probe


def _machine() -> list[object]:
    """What the answers depend on. A container and its host may share a state folder."""
    facts: list[object] = [os.uname().release, os.geteuid(), sys.base_prefix]
    with suppress(OSError):
        facts.append(disk.boot_id())
        facts.append(os.readlink("/proc/self/ns/user"))
    for folder in os.get_exec_path():
        with suppress(OSError):
            status = os.stat(os.path.join(folder, "bwrap"))
            return [*facts, folder, status.st_ino, status.st_ctime_ns]
    return facts
