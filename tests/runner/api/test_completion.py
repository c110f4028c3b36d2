"""Completion, by pressing Tab in the real shells."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import need_program

_PROGRAMS = str(Path(sys.executable).parent)
# `task` and `cowtask` record their words here, but completion still reaches the real command.
_RECORDER = f"""#!/bin/sh
[ "$1" = completion ] && exec {_PROGRAMS}/cowtask "$@"
printf '%s\\n' "$@" > "$HOME/words"; echo "RECORDED-$#"
"""
_SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(task completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(task completion zsh)"'),
    "fish": (["--no-config", "-i"], "task completion fish | source"),
}
_CASES = {
    "task rollb\t": ["rollback"],
    "cowtask status fi\t": ["status", "fix"],
    "task diff fix --only cart.py::Cart.t\t": ["diff", "fix", "--only", "cart.py::Cart.total"],
    "task commit fix --only=notes.md::N\t": ["commit", "fix", "--only=notes.md::Notes › Later"],
    "task diff fix --only it\t": ["diff", "fix", "--only", "it's $(x) `y`.bin"],
    'task diff fix --only "it\t': ["diff", "fix", "--only", "it's $(x) `y`.bin"],
    "task -C src edit fix --file d\tn\t": ["-C", "src", "edit", "fix", "--file", "deep/new"],
    "task import ca\t": ["import", "cart.py"],
}


class Shell:
    def __init__(self, name, folder, path):
        self.terminal, inner = pty.openpty()
        self.process = subprocess.Popen(
            [need_program("setsid"), "--ctty", need_program(name), *_SHELLS[name][0]],
            **dict.fromkeys(("stdin", "stdout", "stderr"), inner),
            cwd=folder,
            env=os.environ | {"PATH": path, "TERM": "xterm", "LC_ALL": "C.UTF-8"},
        )
        os.close(inner)

    def enter(self, keys, until):
        os.write(self.terminal, f"{keys}\n".encode())
        shown = b""
        while until not in shown:
            assert select.select([self.terminal], [], [], 120)[0], shown
            shown += (new := os.read(self.terminal, 4096))
            if b"\x1b[0c" in new:  # Newer fish asks what the terminal is, and waits.
                os.write(self.terminal, b"\x1b[?62c")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture
def project(project):
    cart = "class Cart:\n    def total(self):\n        return 0\n"
    project.write({"cart.py": cart, "notes.md": "# Notes\n\nText.\n", "src/": ""})
    project.task("other").mkdir(".")
    edits = {
        "cart.py": cart.replace("0", "1"),
        "notes.md": "# Notes\n\nText.\n\n## Later\n\nMore.\n",
        "it's $(x) `y`.bin": "\0",
        "it\x1b[2J\nfiles": "",
        "src/deep/new": "new",
    }
    for path, text in edits.items():
        project.task("fix").write(path, text.encode())
    return project


@pytest.mark.parametrize("name", _SHELLS)
def test_tab_completes_commands_tasks_selectors_and_files(project, scratch_home, name):
    (scratch_home / "bin").mkdir()
    for program in ("task", "cowtask"):
        (scratch_home / "bin" / program).write_text(_RECORDER)
        (scratch_home / "bin" / program).chmod(0o755)
    shell = Shell(name, project.root, f"{scratch_home}/bin:{os.environ['PATH']}")
    try:
        shell.enter(f"{_SHELLS[name][1]}; task ready", b"RECORDED-")
        for keys, words in _CASES.items():
            shell.enter(keys, b"RECORDED-")
            assert (scratch_home / "words").read_text().splitlines() == words
    finally:
        shell.close()


def test_another_program_called_task_keeps_its_own_completion(project, tmp_path):
    (tmp_path / "task").touch(0o755)
    script = project.cli("completion", "bash", env=os.environ | {"PATH": f"{tmp_path}:{_PROGRAMS}"})
    assert script.stdout.endswith("complete -F _cowtask cowtask\n")
