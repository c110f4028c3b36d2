"""What the processes beneath a command's keeper use now: time, memory, threads and files."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress

from cowtask.lazy import NamedTuple

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
"""The machine's, in bytes."""


class Usage(NamedTuple):
    pids: tuple[int, ...] = ()
    threads: int = 0
    cpu_seconds: float = 0.0
    """With that of the processes that have ended."""
    resident: int = 0
    """It counts shared pages once for each process, so `memory` is never more."""
    faults: int = 0
    """It grows even with work that is too brief for the processor's clock."""
    blocked: bool = False
    """Whether one waits for a disk, which takes no processor time."""


class Memory(NamedTuple):
    """Without the pages of files, which the kernel can drop."""

    private: int = 0
    shared: int = 0


if sys.platform == "darwin":
    from cowtask.sandbox.system.macos import used_by

    def beneath(keeper: int) -> Usage:
        """An orphan goes to launchd, but stays in the keeper's session."""
        import psutil

        found, seconds = [], 0.0
        with suppress(psutil.Error, OSError):
            seconds = used_by(keeper)[1]
            found = [each.pid for each in psutil.Process(keeper).children(recursive=True)]
            for pid in psutil.pids():
                with suppress(OSError):
                    if pid not in (0, keeper) and os.getsid(pid) == keeper:
                        found.append(pid)
        pids, threads, resident, faults = [], 0, 0, 0
        for pid in dict.fromkeys(found):
            with suppress(psutil.Error, OSError), (each := psutil.Process(pid)).oneshot():
                own, childrens, footprint = used_by(pid)
                pids.append(pid)
                seconds += own + childrens
                resident += footprint
                threads += each.num_threads()
                faults += each.memory_info().pfaults
        return Usage(tuple(pids), threads, seconds, resident, faults)

    def memory(pids: Iterable[int], *, exact: bool) -> Memory:
        total = 0
        for pid in pids:
            with suppress(OSError):
                total += used_by(pid)[2]
        return Memory(total)

    def own_files_in_memory(pids: Iterable[int]) -> int | None:
        return 0

    def deleted_files(pids: Iterable[int]) -> int:
        return 0

    def own_loopback_bytes(pids: Iterable[int]) -> int:
        return 0

    def pin(pid: int, count: int) -> None:
        return None

else:
    _TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    _IN_MEMORY = ("/memfd:", "/dev/", "/run/")

    def beneath(keeper: int) -> Usage:
        """A parent is read before its children, so one that ends meanwhile never counts twice."""
        pids, threads, ticks, pages, faults = [keeper], 0, 0, 0, 0
        blocked = False
        for pid in pids:
            if not (fields := _read(pid, "stat").rpartition(b")")[2].split()):
                continue
            ticks += int(fields[13]) + int(fields[14])
            faults += int(fields[8])
            if pid != keeper:
                ticks += int(fields[11]) + int(fields[12])
                faults += int(fields[7])
                threads += int(fields[17])
                pages += int(fields[21])
                blocked |= fields[0] == b"D"
            with suppress(OSError):
                for thread in [pid] if fields[17] == b"1" else os.listdir(f"/proc/{pid}/task"):
                    pids += map(int, _read(pid, f"task/{thread}/children").split())
        return Usage(tuple(pids[1:]), threads, ticks / _TICKS, pages * _PAGE, faults, blocked)

    def memory(pids: Iterable[int], *, exact: bool) -> Memory:
        """`exact` divides each page among those that share it, for which the kernel walks all."""
        private = shared = 0
        for pid in pids:
            sizes = _sizes(pid, "smaps_rollup") if exact else {}
            if b"Pss_Anon" in sizes:
                private += sizes[b"Pss_Anon"] + sizes.get(b"SwapPss", 0)
                shared += sizes[b"Pss_Shmem"]
            else:
                sizes = _sizes(pid, "status")
                private += sizes.get(b"RssAnon", 0) + sizes.get(b"VmSwap", 0)
                shared += sizes.get(b"RssShmem", 0)
        return Memory(private, shared)

    def own_files_in_memory(pids: Iterable[int]) -> int | None:
        """The bytes in a sandbox's own /dev/shm and /run. None if it has the host's."""
        for pid in pids:
            with suppress(OSError):
                if os.stat(f"/proc/{pid}/root/dev").st_dev == os.stat("/dev").st_dev:
                    return None
                spaces = (os.statvfs(f"/proc/{pid}/root/{name}") for name in ("dev/shm", "run"))
                return sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in spaces)
        return 0  # All have ended, and what is in the host's folder may be another program's.

    def deleted_files(pids: Iterable[int]) -> int:
        """The bytes of the files that they write to, and that no folder lists."""
        sizes = {}
        for pid in pids:
            with suppress(OSError):
                # The standard streams may be the caller's own files.
                for fd in set(os.listdir(f"/proc/{pid}/fd")) - {"0", "1", "2"}:
                    with suppress(OSError):
                        path = os.readlink(link := f"/proc/{pid}/fd/{fd}")
                        gone = path.endswith(" (deleted)") and not path.startswith(_IN_MEMORY)
                        if gone and os.lstat(link).st_mode & stat.S_IWUSR:
                            found = os.stat(link)
                            sizes[found.st_dev, found.st_ino] = found.st_blocks * 512
        return sum(sizes.values())

    def own_loopback_bytes(pids: Iterable[int]) -> int:
        """All of a sandbox's traffic crosses its loopback. Gives 0 if that is the host's."""
        for pid in pids:
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net"):
                    return 0
                return int(b"".join(_read(pid, "net/dev").partition(b" lo:")[2].split()[:1]) or 0)
        return 0

    def pin(pid: int, count: int) -> None:
        """Keep a process, and those that it starts, to that many processors."""
        allowed = sorted(os.sched_getaffinity(pid))
        first = pid % len(allowed)  # So that several runs do not all take the same ones.
        os.sched_setaffinity(pid, (allowed[first:] + allowed[:first])[:count])

    def _read(pid: int, name: str) -> bytes:
        with suppress(OSError), open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
        return b""

    def _sizes(pid: int, name: str) -> dict[bytes, int]:
        lines = map(bytes.split, _read(pid, name).splitlines())
        return {
            words[0][:-1]: int(words[1]) << 10
            for words in lines
            if words[2:] == [b"kB"] and words[1].isdigit()
        }
