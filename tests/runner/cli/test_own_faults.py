"""A fault in cowtask never passes for the exit code of the command that it runs."""

import subprocess
import sys

_BROKEN = """
from cowtask.runner import Task
from cowtask.runner.cli import main

Task.run = lambda *arguments, **keywords: 1 / 0
main()
"""


def test_a_fault_in_a_run_exits_125_with_its_cause(project, monkeypatch):
    monkeypatch.delenv("COWTASK_DEBUG")
    argv = [sys.executable, "-c", _BROKEN, "run", "--", "true"]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 125
    assert done.stderr.startswith("task: ZeroDivisionError: division by zero\n")
