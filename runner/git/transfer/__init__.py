"""Bringing a task's git work over to the user's repository, as a part of `task commit`.

This package owns every write to that repository; `prepare` lists the steps. It may use the rest of
`runner.git`, and knows nothing of tasks or the ledger.
"""
