"""Real terminals, in a tmux server of the test's own."""

import os
import pty
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from cowtask.sandbox.tree import temporary_folder
from support.boxes import eventually
from support.needs import need_program
from support.project import TASK


class Terminals:
    def __init__(self, socket, cwd, env):
        self.command = [need_program("tmux"), "-u", "-f", os.devnull, "-S", str(socket)]
        self._cwd, self._env, self._count = cwd, env, 0

    def tmux(self, *words, check=True):
        options = {"env": self._env, "check": check, "capture_output": True, "encoding": "utf-8"}
        # With -N no client starts a server of its own.
        return subprocess.run([*self.command, "-N", *words], **options).stdout

    def open(self, columns=80, rows=24):
        """A terminal with a shell in it."""
        self._count += 1
        name, size = f"t{self._count}", ("-x", str(columns), "-y", str(rows))
        path = shlex.quote(f"{Path(TASK).parent}:{self._env['PATH']}")
        shell = f"PATH={path} PS1='ready> ' exec {need_program('bash')} --norc"
        self.tmux("new-session", "-d", "-s", name, *size, "-c", str(self._cwd), shell)
        terminal = Terminal(self, name)
        terminal.shows("ready>")
        return terminal


class Terminal:
    def __init__(self, terminals, name):
        self._terminals, self._name = terminals, name

    def _tmux(self, command, *words):
        return self._terminals.tmux(command, "-t", self._name, *words)

    def screen(self, *options):
        return self._tmux("capture-pane", "-p", *options)

    def shows(self, text):
        eventually(lambda: text in self.screen(), lambda: f"{self.screen()}\n{text!r}")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def enter(self, line):
        self.press("-l", line)
        self.press("Enter")

    def fact(self, name):
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def close(self):
        """As closing its window does, or losing an ssh connection."""
        self._tmux("kill-session")


@contextmanager
def terminals(cwd, env=None, through=()):
    """`through` is a command that starts the server, and so all that runs in the terminals."""
    # The path of a socket must be short.
    with temporary_folder("/tmp") as folder:
        env = (env or dict(os.environ)) | {"SHELL": "/bin/sh", "LANG": "C.UTF-8"}
        opened = Terminals(folder / "tmux", cwd, env)
        command = [*through, *opened.command, "-D"]
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as server:
            try:
                eventually(lambda: opened.tmux("display-message", "-p", "up", check=False))
                yield opened
            finally:
                opened.tmux("kill-server", check=False)
                server.terminate()


def on_terminal(project, typed, *arguments, code=0, **variables):
    """Run `task` on a bare terminal, with the answers typed ahead. Returns what it said."""
    outer, inner = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    os.write(outer, typed.encode())
    done = subprocess.run(
        [TASK, *arguments], cwd=project.root, env=os.environ | variables, **streams
    )
    said = os.read(outer, 1 << 16).decode()
    os.close(outer)
    os.close(inner)
    assert done.returncode == code, said
    return said
