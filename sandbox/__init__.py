"""Frozen copies of a folder, and confined commands on them. It uses nothing else of cowtask."""
