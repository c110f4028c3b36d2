"""Compares the copy's git state with the base's, by meaning, and verifies what is new.

`compare` is the way in. It finds the `repositories` and asks `lines` for the lines of status of
each. `history` reads commits and `staged` the index; `filtered` checks LFS and encrypted blobs.
`sparse` tells which files a sparse checkout leaves out.

This package may use `git.formats`, `git.private` and `git.store`. It writes only in the task's
record of git, and it trusts nothing in the copy.
"""
