"""Frozen copies of a folder, and confined commands on them. Of cowtask it uses only `lazy`."""
