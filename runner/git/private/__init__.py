"""The copy's private `.git`, and the record of the base that it starts from.

This package decides what a task gets of the user's repository: its settings, refs, objects and
filters. It may use `formats`, `user_repository` and `secrets`.
"""
