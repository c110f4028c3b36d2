"""Frozen copies of a folder, and confined commands on them. Knows no tasks."""
