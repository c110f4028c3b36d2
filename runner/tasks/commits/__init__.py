"""A task as a line of git history. Each module uses only those that are listed before it:

versions     merges three versions of a path, as git's blobs
repository   the task's objects with the user's, and the conversion between files and blobs
replay       builds commits on another one
own_work     the task's commits and files as edits, without the user's uncommitted work
own_branch   adds what the task has done since to a branch that it has landed on
branch_move  plans the move of a branch of the user's, with their index
packed       keeps commits apart from their copy, as for a bundle
diverted     finds the commits that a bare commit has put on the task's own branch
checkout     starts a task from a commit, for `--from`
landed_files gives the user's files and the copy's what the replayed commits made of them
follow       brings the user's new history into a copy, for a sync

All that they make goes into the store of the task's record, and so is no change to anything yet.
They may use the rest of `tasks` apart from `freeze`, and all below it.
"""
