"""Best of N: `task try`, `compare`, `diff A B` and `take`.

`try_.py` makes the tasks, `supervisor.py` says when each may start and must stop, and `attempt.py`
runs one with its checks. The other modules read tasks side by side. It may use all below `api`.
"""
