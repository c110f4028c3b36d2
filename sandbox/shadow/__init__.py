"""Freezing a workspace, and the two shadows that give a command its copy of it.

This package owns the frozen layers and the copies on disk. It may use the modules at the top of
`sandbox`, and starts no process in a sandbox.
"""
