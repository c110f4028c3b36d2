"""Planning a three-way merge against a target, and writing the plan all or nothing.

This package owns every change to the files of a workspace or a copy, and their access rights.
`write` lists the invariants. It may use `changes`, `state` and the layers below them, and knows
nothing of commands, which reach it through `operations/apply.py`.
"""
