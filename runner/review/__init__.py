"""The commands that only read: `status.py`, `diff.py`, `steps.py`, `list.py` and `doctor.py`.

They return frozen values. `verdicts.py` and `git_work.py` hold what status and commit must agree
on. This package may use `tasks` and all below it, but not `runs` or `operations`.
`task history` reads `state/history.py`.
"""
