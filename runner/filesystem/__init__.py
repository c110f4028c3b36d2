"""Tasks as an fsspec filesystem: `cowtask://TASK/path`. It may use only the public API."""

from cowtask.runner.filesystem.tasks import TaskFileSystem

__all__ = ["TaskFileSystem"]
