"""The terminal, as a user at an interactive shell meets it."""

import fcntl
import os
import pickle
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from support.boxes import Box, eventually, is_asleep, long_sleep, processes_named, program_folder
from support.levels import LANDLOCK, OVERLAY, at_levels

SUPERVISOR = """
import os, pickle, sys
from cowtask.sandbox.supervise.sandbox import Sandbox
from cowtask.sandbox.spec import Command
spec, env = pickle.load(open(os.environ["SPEC"], "rb"))
command = Command(tuple(sys.argv[1:]), "", env)
joins = "JOIN" in os.environ
with Sandbox(spec.runtime, command) if joins else Sandbox.start(spec, command) as box:
    sys.exit(box.run().code)
"""


class Shell:
    """An interactive bash, in which `box COMMAND` runs a command in the sandbox."""

    def __init__(self, box):
        (box.top / "spec").write_bytes(pickle.dumps((box.spec(mounts={}, dotfiles={}), box.env)))
        programs = program_folder(box.top, "box", f"exec {sys.executable} -c '{SUPERVISOR}' \"$@\"")
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "SPEC": str(box.top / "spec")}
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        os.set_blocking(self.master, False)
        self.screen = ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"],
            env={**env, "PS1": "ready> ", "HISTFILE": os.devnull},
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )
        self.expect("ready> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Wait for the text, and give what came before it."""

        def shown():
            with suppress(BlockingIOError):
                self.screen += os.read(self.master, 65536).decode()
            return text in self.screen

        eventually(shown, lambda: f"{text!r} after {self.screen!r}")
        before, _, self.screen = self.screen.partition(text)
        return before

    def close(self):
        os.close(self.master)
        os.close(self.slave)
        self.process.wait()


@pytest.fixture
def shell(tmp_path, level):
    shell = Shell(Box(tmp_path, level))
    yield shell
    shell.close()


@pytest.mark.ordinary
@at_levels()
def test_keys_size_suspension_and_interruption(shell):
    modes = termios.tcgetattr(shell.slave)
    script = (
        'trap "stty size" WINCH; stty size; while :; do read x && echo got $x >/dev/stderr; done'
    )
    shell.type(f"box sh -c '{script}'\n")
    shell.expect("24 80\r\n")
    shell.type("onx\x7fe\r")
    shell.expect("got one\r\n")
    shell.resize(30, 100)
    shell.expect("30 100\r\n")

    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("ready> ")
    shell.resize(40, 120)
    shell.type("fg\n")
    shell.expect("40 120\r\n")
    shell.type("two\r")
    shell.expect("got two\r\n")

    shell.type("\x03")
    shell.expect("ready> ")
    assert termios.tcgetattr(shell.slave) == modes
    shell.type("echo code $?\n")
    shell.expect("code 130")


@at_levels([OVERLAY, LANDLOCK])
def test_the_command_has_a_terminal_of_its_own_and_can_make_more(shell):
    script = """import os
master, slave = os.openpty()
os.write(slave, b"nested")
ours = os.fstat(0)
print(os.read(master, 6).upper(), ours.st_dev, ours.st_rdev, "x" * 20000 + "END".lower())"""
    shell.type(f"box {sys.executable} -Sc '{script}'\n")
    shell.expect("b'NESTED' ")
    device, number, filler = shell.expect("end\r\n").split()
    users = os.fstat(shell.slave)
    assert (int(device), int(number)) != (users.st_dev, users.st_rdev)
    assert len(filler) == 20000


@at_levels([OVERLAY])
def test_in_a_pipeline_the_keyboard_is_taken_only_when_it_is_wanted(shell):
    shell.type("echo piped | box sh -c 'tr a-z A-Z; read x </dev/tty; echo got $x'\n")
    shell.expect("PIPED")
    shell.type("key\r")
    shell.expect("got key")
    shell.expect("ready> ")

    # This command waits for input without reading, so the kernel does not stop it.
    script = "echo WAITING; until read -t 0; do sleep 0.05; done; read x; echo GOT $x"
    shell.type(f"box bash -c '{script}' | tr A-Z a-z\n")
    shell.type("line\n")
    shell.expect("got line\r\n")
    shell.expect("ready> ")

    mark = long_sleep()
    shell.type(f"box sleep {mark} | cat\n")
    eventually(lambda: is_asleep(mark))
    assert termios.tcgetattr(shell.slave)[3] & termios.ICANON
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("bg; kill -INT %%; wait; echo OVER | tr A-Z a-z\n")
    shell.expect("over")
    assert processes_named(mark) == []


@at_levels([OVERLAY, LANDLOCK])
def test_a_joined_shell_has_job_control_while_the_first_run_is_in_the_background(shell):
    script = 'echo UP | tr A-Z a-z; until [ -e "$TMPDIR/over" ]; do sleep 0.05; done; exit 7'
    shell.type(f"box sh -c '{script}' &\n")
    shell.expect("up\r")
    shell.type("JOIN=1 box env PS1=$(echo IN | tr A-Z a-z)side: bash --norc\n")
    shell.expect("inside:")
    shell.type("sh -c 'echo ASLEEP | tr A-Z a-z; exec sleep 300'\r")
    shell.expect("asleep")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("inside:")
    shell.type(': > "$TMPDIR/over"\r')
    shell.expect("ready> ")
    shell.type("wait $!; echo code $?\n")
    shell.expect("code 7")
