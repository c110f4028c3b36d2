"""The sample workspace of the demo, in which the examples and the manual's samples run."""

import os
import runpy
import sys
from pathlib import Path

from support.project import Project

TOP = Path(__file__).parents[2]


def sample_project(folder, monkeypatch):
    """Also puts this environment's `task` and `python3` first on the PATH."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    runpy.run_path(str(TOP / "examples/demo.py"))["make_sample"](folder)
    return Project(folder)
