"""The table of mounts, under its earlier name."""

from cowtask.sandbox.system.mounts import holding, table

__all__ = ["holding", "table"]
