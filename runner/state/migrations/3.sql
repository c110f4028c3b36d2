-- Format 3 lets a task be a line of git history.

-- [the name that `--from` was given, its full ref or '', the commit that it named]
ALTER TABLE tasks ADD COLUMN origin TEXT NOT NULL DEFAULT 'null';
-- {path: [the side that was taken, the version in the task's commits, its uncommitted edit before]}
ALTER TABLE tasks ADD COLUMN resolved TEXT NOT NULL DEFAULT '{}';
ALTER TABLE discarded ADD COLUMN resolved TEXT NOT NULL DEFAULT '{}';

-- Of a checkpoint: its landing, or the commits that it diverted. Of a rollback: its commits.
-- Of another step: its updates of the copy's .git.
ALTER TABLE records ADD COLUMN git TEXT;
-- Of a landing: standing, undone, or kept if an undo had to leave its commits on the branch.
ALTER TABLE records ADD COLUMN landing TEXT;
