-- Format 2 adds what an undo needs beside the contents of files.

-- The owner, group, ACLs and attributes on both sides of a checkpoint's paths.
CREATE TABLE rights (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    path NOT NULL,
    before TEXT,
    after TEXT,
    origin,                                  -- the path at which the `after` file stood before
    PRIMARY KEY (record, path)
) WITHOUT ROWID;

-- What a step did to its task's base, as a sync does.
CREATE TABLE base_changes (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    path NOT NULL,
    before TEXT,
    after TEXT,
    PRIMARY KEY (record, path)
) WITHOUT ROWID;

-- The copy that a task's newest whole rollback set aside, and what the ledger knew of it.
CREATE TABLE discarded (
    task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    record INTEGER NOT NULL,                 -- the rollback's step
    reversal INTEGER NOT NULL,
    delta TEXT NOT NULL,
    frozen_at INTEGER NOT NULL,
    first_step INTEGER NOT NULL,
    shadow TEXT NOT NULL,
    facts TEXT NOT NULL,
    overrides TEXT NOT NULL,                 -- JSON [[path, entry, step], ...]
    recorded TEXT NOT NULL                   -- JSON [[path, entry], ...]
);

-- The attributes that each version of a path had in a copy, for when that version is put back.
CREATE TABLE attributes (
    path NOT NULL,
    entry TEXT NOT NULL,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    rights TEXT NOT NULL,
    PRIMARY KEY (path, entry, task)
) WITHOUT ROWID;

-- In format 1 a redo could move a task's base and leave its copy undone, so that the next commit
-- would take the redone work out again. Such a base goes back to where the undo left it.
CREATE TEMPORARY TABLE left_undone AS
SELECT task, path, after FROM overrides JOIN changes USING (path) JOIN records USING (task)
WHERE id = record AND kind = 'undo' AND title LIKE 'undo checkpoint %' AND entry IS before
    AND NOT EXISTS (
        SELECT 1 FROM changes AS later JOIN records AS its ON its.id = later.record
        WHERE later.path = changes.path AND later.record > changes.record
            AND its.task = records.task AND its.kind NOT IN ('work', 'outside')
    );
REPLACE INTO overrides SELECT task, path, after, step FROM left_undone JOIN overrides USING (task, path);
DROP TABLE left_undone;
