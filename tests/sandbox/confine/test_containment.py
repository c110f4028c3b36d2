"""What each level stops. Every target is one that the test itself sets up."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.boxes import eventually, long_sleep, processes_named, put
from support.levels import LEVELS, at_levels
from support.user import User

landlock = pytest.importorskip("cowtask.sandbox.inside.landlock")

# Prints the names of the attempts that raised no error.
ATTEMPTS = """
import json, os, socket, subprocess, sys
quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
given = json.loads(sys.argv[1])
def write(path):
    with open(path, "a") as file:
        file.write("was here\\n")
def unix(address):
    socket.socket(socket.AF_UNIX).connect(address)
def by_proxy(port):
    proxy = int(os.environ.get("HTTP_PROXY", "::").rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", proxy)) as connection:
        connection.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" % port)
        connection.recv(1)
def linger(mark):
    subprocess.Popen(["sleep", mark], start_new_session=True, **quiet)
actions = {
    "write": write,
    "chmod": lambda path: os.chmod(path, 0o666),
    "read": lambda path: open(path).read(),
    "unix": unix,
    "tcp": lambda port: socket.create_connection(("127.0.0.1", port)),
    # Some builds of Python have no name for this protocol.
    "mptcp": lambda port: socket.socket(proto=262).connect(("127.0.0.1", port)),
    "fast": lambda port: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", port)),
    "proxy": by_proxy,
    "udp": lambda port: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port)),
    "signal": lambda pid: os.kill(pid, 15),
    "listen": lambda path: os.read(os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK), 9),
    "linger": linger,
}
for name, (action, target) in given.items():
    try:
        actions[action](target)
    except (OSError, ValueError):
        continue
    print(name)
"""


def documented(level):
    """The level's column of the table in the manual: whether each attempt is stopped here."""
    page = (Path(__file__).parents[3] / "docs/sandbox.md").read_text()
    table = page.partition("| Attempt |")[2].partition("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table]
    verdicts = {"stopped": True, "open": False}
    verdicts |= {f"ABI {version}": landlock.abi() >= version for version in range(20)}
    return {attempt: verdicts[cells[LEVELS.index(level)]] for attempt, *cells in rows}


def attempt(user, attempts, options=()):
    line = user.run_line(sys.executable, "-Sc", ATTEMPTS, json.dumps(attempts), options=options)
    return user.call(*line).stdout.splitlines()


def heard(end):
    return bool(select.select([end], [], [], 0)[0])


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.mark.ordinary
@at_levels()
def test_the_manuals_table_is_what_happens(tmp_path, level, cleanup):
    def listener(family, address, kind=socket.SOCK_STREAM):
        planted = cleanup.enter_context(socket.socket(family, kind))
        planted.bind(address)
        if kind == socket.SOCK_STREAM:
            planted.listen()
        return planted

    def folder_in(parent):
        return cleanup.enter_context(tempfile.TemporaryDirectory(dir=parent))

    user, shared = User(tmp_path, level), folder_in("/tmp")
    files = {
        "write to the real workspace": put(user.project / "file"),
        "write to the real home": put(user.home / ".bashrc"),
        "write to `/dev/shm`": put(Path(folder_in("/dev/shm"), "file")),
    }
    key = put(user.home / ".ssh/id_ed25519", "planted", 0o600)
    signing_key = put(user.state / "keys/planted.key", "planted", 0o600)
    addresses = {
        "reach a socket in `/tmp`": f"{folder_in('/tmp')}/socket",
        "reach a socket in a `--read` folder": f"{shared}/socket",
        "reach an abstract socket": f"\0{shared}/a",
    }
    sockets = {name: listener(socket.AF_UNIX, address) for name, address in addresses.items()}
    on_host = listener(socket.AF_UNIX, f"\0{shared}/b")
    server = listener(socket.AF_INET, ("127.0.0.1", 0))
    datagrams = listener(socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM)
    keyboard, terminal = os.openpty()
    cleanup.callback(os.close, keyboard)
    cleanup.callback(os.close, terminal)
    os.write(keyboard, b"typed\n")
    eventually(lambda: heard(terminal) and heard(keyboard))
    os.read(keyboard, 100)
    bystander, mark = subprocess.Popen(["sleep", "300"]), long_sleep()
    cleanup.callback(bystander.wait)
    cleanup.callback(bystander.kill)

    attempts = {name: ("write", str(path)) for name, path in files.items()}
    attempts |= {name: ("unix", address) for name, address in addresses.items()}
    attempts |= {way: (way, server.getsockname()[1]) for way in ("tcp", "mptcp", "fast", "proxy")}
    attempts |= {
        "chmod": ("chmod", str(key)),
        "key": ("read", str(key)),
        "state": ("read", str(signing_key)),
        "udp": ("udp", datagrams.getsockname()[1]),
        "see": ("read", f"/proc/{bystander.pid}/cmdline"),
        "signal": ("signal", bystander.pid),
        "listen": ("listen", os.ttyname(terminal)),
        "print": ("write", os.ttyname(terminal)),
        "linger": ("linger", mark),
    }
    done = attempt(user, attempts, options=("--read", shared))
    assert "linger" in done
    outlived = processes_named(mark)
    attempt(user, {"abstract": ("unix", f"\0{shared}/b")}, options=("--net", "host"))

    supervisor = user.start("sh", "-c", f"setsid sleep {mark} & sleep {mark}")
    eventually(lambda: len(processes_named(mark)) == len(outlived) + 2)
    supervisor.kill()
    supervisor.wait()
    eventually(lambda: processes_named(mark) == outlived, "the end of a killed task's processes")

    got_through = {name: path.read_text() for name, path in files.items()}
    got_through |= {name: heard(planted) for name, planted in sockets.items()}
    got_through |= {
        "change a file's mode": key.stat().st_mode & 0o777 != 0o600,
        "read a key in the home": "key" in done,
        "read the state folder and its signing key": "state" in done,
        "reach an abstract socket with `--net host`": heard(on_host),
        "reach a loopback server": heard(server),
        "send UDP": heard(datagrams),
        "see another process": "see" in done,
        "signal another process": bystander.poll() is not None,
        "read from another terminal": not heard(terminal),
        "print on another terminal": heard(keyboard),
        "outlive the run": outlived,
        "outlive a killed `task`": processes_named(mark),
    }
    assert {name: not result for name, result in got_through.items()} == documented(level)
