"""The memory and processor time of all that the benchmark has left running."""

import ctypes
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """From now on, a process that detaches itself stays a descendant of this one."""
    if ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("this kernel cannot tell which processes are the benchmark's")


def _fields(pid):
    """Those of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def descendants():
    children = defaultdict(list)
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            state, parent = _fields(pid)[:2]
            if state != "Z":
                children[int(parent)].append(int(pid))
    found = list(children[os.getpid()])
    for pid in found:
        found += children[pid]
    return found


def processor_seconds(pids):
    """With that of their children that have ended."""
    return sum(int(ticks) for pid in pids for ticks in _fields(pid)[11:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


def memory(pids):
    """In bytes: with each shared page divided among its users, and with each counted in full."""
    shared_out = resident = 0
    for pid in pids:
        resident += (own := int(_fields(pid)[21]) * os.sysconf("SC_PAGE_SIZE"))
        try:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            shared_out += 1024 * next(int(x.split()[1]) for x in lines if x.startswith("Pss:"))
        except PermissionError:
            shared_out += own
    return shared_out, resident
