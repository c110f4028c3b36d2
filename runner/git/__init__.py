"""Git: the copy's own `.git`, and git work compared and committed by meaning.

Each part uses only those that are listed before it:

formats          reads and writes git's files
user_repository  finds the user's repository and reads its settings
work             the values that describe what a command did with git
store            the copy's objects, once they are verified
program          asks the user's own git to name a commit, read it, convert files and sign
private          makes the copy's `.git`, and keeps the record of its base
comparison       compares the copy's `.git` with that record
transfer         brings the commits, refs, index and config into the user's repository

The package knows nothing of tasks or the ledger. It may use `settings`, `secrets`, the runner's
plain values, `sandbox` and `semantic.libgit2`.
"""
