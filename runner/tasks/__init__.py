"""What a task is: a base and a copy, with steps. Start with `task.py`.

`freeze.py` makes the copy, `scan.py` finds its changes, `steps.py` records them, and `writes.py`
writes a plan and recovers from a crash. It may use `apply`, `state`, `git` and the sandbox.
"""
