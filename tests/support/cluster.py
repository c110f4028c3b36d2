"""A real `dask scheduler` and real `dask worker` processes, on loopback.

Each worker has its own home and state folder, and sees nothing of the folder that holds the
workspaces: in its mount namespace, an empty one lies over that.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from cowtask.sandbox.tree import remove_tree

DASK = str(Path(sys.executable).with_name("dask"))
PATIENCE = 120


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


class Worker:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process
        self.kept = folder / "state/cluster"

    @property
    def address(self):
        return self._logged("Start worker at:")

    def await_start(self):
        self._logged("Registered to:")
        return self

    def _logged(self, words):
        def look():
            text = (self.folder / "log").read_text()
            assert self.process.poll() is None or words in text, text
            return text.partition(words)[2].split()[:1]

        return until(look, words)[0]

    def kill(self):
        _end(self.process)


class Cluster(ExitStack):
    def __init__(self, folder, hidden, *, flags=(), host="127.0.0.1", env=None):
        """`flags` are for the scheduler and for each worker. No worker can see `hidden`."""
        super().__init__()
        self.folder, self.hidden, self.workers = folder, hidden, []
        self._flags = ["--host", host, "--no-dashboard", "--dashboard-address", f"{host}:0", *flags]
        self.callback(remove_tree, folder)
        file = folder / "scheduler/address.json"
        command = [DASK, "scheduler", "--port", "0", "--scheduler-file", file, *self._flags]
        self.scheduler = self._start(folder / "scheduler", command, env or {})

        def address():
            assert self.scheduler.poll() is None, (folder / "scheduler/log").read_text()
            with suppress(OSError, ValueError):
                return json.loads(file.read_text())["address"]

        try:
            self.address = until(address, "the scheduler")
        except BaseException:
            self.close()
            raise

    def add_worker(self, *, threads=1, settings="", env=None):
        """It starts in the background; `await_start` waits for it."""
        folder = self.folder / f"worker-{len(self.workers)}"
        (folder / "home/.config/cowtask").mkdir(parents=True)
        (folder / "home/.config/cowtask/config.toml").write_text(settings)
        command = [
            shutil.which("bwrap"),
            "--dev-bind",
            "/",
            "/",
            "--tmpfs",
            self.hidden,
            "--die-with-parent",
        ]
        command += [DASK, "worker", self.address, "--no-nanny", "--nthreads", str(threads)]
        command += ["--memory-limit", "0", *self._flags]
        self.workers.append(worker := Worker(folder, self._start(folder, command, env or {})))
        return worker

    def _start(self, folder, command, more):
        (folder / "home").mkdir(parents=True, exist_ok=True)
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "COWTASK_HOME": str(folder / "state"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "DASK_TEMPORARY_DIRECTORY": str(folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        } | more
        with open(folder / "log", "wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, cwd=folder, env=env, process_group=0, **streams)
        self.callback(_end, process)
        return process


def _end(process):
    # Until it is waited for, its group is its own, also if only its children are left.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Meter(ExitStack):
    """Stands before a scheduler, and counts the bytes that pass in each direction."""

    def __init__(self, scheduler):
        super().__init__()
        scheme, _, place = scheduler.partition("://")
        host, _, port = place.rpartition(":")
        self._target, self._counting = (host, int(port)), threading.Lock()
        self.sent = self.received = 0
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.address = f"{scheme}://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self.enter_context(self._listener.accept()[0])
                far = self.enter_context(socket.create_connection(self._target))
                for way in ((near, far, "sent"), (far, near, "received")):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=way, daemon=True).start()

    def _pass_on(self, source, target, counter):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                with self._counting:
                    setattr(self, counter, getattr(self, counter) + len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
