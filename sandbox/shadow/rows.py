"""Reading folders into the rows of an index. This loop is most of the time that a freeze takes.

Threads would take turns at the interpreter, so a large tree is shared out among processes. They
run this file, which therefore imports nothing of cowtask.
"""

import marshal
import os
import stat
import struct
import sys

Row = bytes
"""A folder's entries: their count, their packed stats, then their names with NULs between."""

Read = tuple[Row, list[str]]
"""A row, and the folder's subfolders."""

COUNT = struct.Struct("<I")
STAT = struct.Struct("<QQqqI")
_LATEST = 2**63 - 1
_FOLDERS_A_PROCESS = 500
_MOST_PROCESSES = 8


def row_of(stats: list[bytes], names: list[str]) -> Row:
    return COUNT.pack(len(names)) + b"".join(stats) + os.fsencode("\0".join(names))


def read_folder(fd: int) -> Read:
    stats, names, folders = [], [], []
    lstat, packed, is_folder = os.lstat, STAT.pack, stat.S_ISDIR
    for name in os.listdir(fd):
        try:
            s = lstat(name, dir_fd=fd)
        except FileNotFoundError:
            continue
        names.append(name)
        if is_folder(mode := s.st_mode):
            # A folder's times say nothing that its own row does not.
            stats.append(packed(0, 0, 0, 0, mode))
            folders.append(name)
        else:
            stats.append(packed(s.st_ino, s.st_size, s.st_mtime_ns & _LATEST, s.st_ctime_ns, mode))
    return row_of(stats, names), folders


def _read_all(root: str, folders: list[str]) -> dict[str, Read]:
    found = {}
    for folder in folders:
        try:
            fd = os.open(f"{root}/{folder}", os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        try:
            found[folder] = read_folder(fd)
        except OSError:
            continue
        finally:
            os.close(fd)
    return found


def read_ahead(root: str, folders: list[str]) -> dict[str, Read]:
    """Read many folders on all cores. Whatever is left out, the caller reads by itself."""
    import subprocess
    from contextlib import ExitStack

    count = min(os.cpu_count() or 1, len(folders) // _FOLDERS_A_PROCESS, _MOST_PROCESSES)
    if count < 2:
        return {}
    command = [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", __file__]
    with ExitStack() as stack:
        workers = []
        for share in range(1, count):
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            workers.append(stack.enter_context(worker))
            assert worker.stdin
            with worker.stdin as request:
                request.write(marshal.dumps((root, folders[share::count])))
        found = _read_all(root, folders[::count])
        for worker in workers:
            assert worker.stdout
            answer = worker.stdout.read()
            if worker.wait() == 0:
                found.update(marshal.loads(answer))
    return found


if __name__ == "__main__":
    sys.stdout.buffer.write(marshal.dumps(_read_all(*marshal.loads(sys.stdin.buffer.read()))))
