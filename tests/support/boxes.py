"""A sandbox on a small workspace, made without the runner."""

import os
import shutil
import socket
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cowtask.sandbox.spec import Command, Exit, Overlay, Spec
from cowtask.sandbox.supervise.sandbox import Sandbox
from support.levels import need_level


class Ran(NamedTuple):
    exit: Exit
    out: str


class Box:
    """Fill `workspace` and `home`, then `run`. The copy is taken at the first run."""

    def __init__(self, top, level, workspace="home/project"):
        self.top, self.level = top, need_level(level)
        self.home, self.workspace = top / "home", top / workspace
        self.state = self.home / ".local/share/cowtask"
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.frozen = self.state / ("frozen, at 12:00" if level.shadow == "overlay" else "clone")
        for folder in (self.workspace, self.state / "upper", self.state / "work"):
            folder.mkdir(parents=True)

    def spec(self, **options):
        if not self.frozen.exists():
            shutil.copytree(self.workspace, self.frozen, symlinks=True)
        copy = self.frozen
        if self.level.shadow == "overlay":
            copy = Overlay(self.state / "upper", self.state / "work", (self.frozen,))
        runtime = self.state / ("a long name " * 10)
        places = (self.state / "home", runtime, self.state)
        return Spec(self.workspace, copy, self.level.isolation, *places)._replace(**options)

    def command(self, *argv, out=2, cwd="", timeout=60, stdin=None):
        return Command(argv, cwd, self.env, timeout, (out if stdin is None else stdin, out, out))

    def run(self, *argv, listen=None, cwd="", timeout=60, **options):
        with tempfile.TemporaryFile() as out, open(os.devnull) as nothing:
            streams = {"out": out.fileno(), "stdin": nothing.fileno()}
            command = self.command(*argv, cwd=cwd, timeout=timeout, **streams)
            with Sandbox.start(self.spec(**options), command, listen=listen) as sandbox:
                exit = sandbox.run()
            out.seek(0)
            return Ran(exit, out.read().decode())

    def sh(self, script, **options):
        """The output of a script that must succeed."""
        ran = self.run("sh", "-ec", script, **options)
        assert ran.exit.code == 0, ran
        return ran.out

    def python(self, script, **options):
        ran = self.run(sys.executable, "-S", "-c", script, **options)
        assert ran.exit.code == 0, ran
        return ran.out


def put(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def eventually(condition, what="the condition"):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{what() if callable(what) else what} never came"
        time.sleep(0.02)
    return result


def processes_named(mark):
    """The ids of the processes that have `mark` as an argument."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as file:
            found += [int(pid)] if mark in file.read().split("\0") else []
    return found


def is_asleep(mark):
    """Whether `sleep MARK` itself runs, and not just something that is about to start it."""
    for pid in processes_named(mark):
        with suppress(OSError), open(f"/proc/{pid}/cmdline") as file:
            if file.read() == f"sleep\0{mark}\0":
                return True
    return False


@contextmanager
def reserved_port():
    """A loopback port on which a server can listen, but which the kernel gives to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def long_sleep():
    """An argument for `sleep` that no other process has."""
    return f"300.{int.from_bytes(os.urandom(6))}"


def program_folder(top, name, script):
    """A folder for PATH that holds one shell script."""
    return str(put(top / "programs" / name, f"#!/bin/sh\n{script}\n", 0o755).parent)
