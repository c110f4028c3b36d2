"""The commands that write, each in a module of its name: `commit.py`, `undo.py`, `rollback.py`…

Start with `apply.py`, the one apply: a command gives it a patch and a target, and it does the rest.
`undo_model.py` explains undo and redo. This package may use `runs`, `review` and all below them.
"""
