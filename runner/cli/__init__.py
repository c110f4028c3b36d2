"""The `task` command: a thin caller of the Python API, and the only part of it that prints."""

from cowtask.runner.cli.app import main

__all__ = ["main"]
