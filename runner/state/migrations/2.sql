-- Format 2 gives a column to each thing that the `facts` of tasks and records held, and adds what an
-- undo needs beside the contents of files. The comments say what each JSON column holds.

ALTER TABLE tasks RENAME COLUMN facts TO options;  -- {option: value}, as a run was last given them
-- {option: value} in the settings then. An option is forgotten when its setting changes.
ALTER TABLE tasks ADD COLUMN settings TEXT NOT NULL DEFAULT '{}';
-- Tells whether the user's repository has changed since the freeze.
ALTER TABLE tasks ADD COLUMN git TEXT NOT NULL DEFAULT '';
-- Whether a sync or an import ever wrote conflict markers into the copy.
ALTER TABLE tasks ADD COLUMN marked TEXT NOT NULL DEFAULT 'false';
-- [the HEAD that the task belongs to, whether it has been committed there]
ALTER TABLE tasks ADD COLUMN branch TEXT NOT NULL DEFAULT 'null';
-- {ignored path that came from an earlier copy: when its base was frozen}
ALTER TABLE tasks ADD COLUMN carried TEXT NOT NULL DEFAULT '{}';
-- {path: [the base's entry before an undo that the copy did not follow, the newest step then]}
ALTER TABLE tasks ADD COLUMN pending_again TEXT NOT NULL DEFAULT '{}';
-- [ignored path that an agent said it edited]
ALTER TABLE tasks ADD COLUMN reported_ignored TEXT NOT NULL DEFAULT '[]';
-- [[host, port, whether it was allowed]]
ALTER TABLE tasks ADD COLUMN visits TEXT NOT NULL DEFAULT '[]';
-- [[id, title, reported paths, turn, number]] of the tool calls that have begun and not ended
ALTER TABLE tasks ADD COLUMN calls TEXT NOT NULL DEFAULT '[]';
UPDATE tasks SET
    settings = coalesce(json_extract(options, '$.settings'), settings),
    git = coalesce(json_extract(options, '$.git'), git),
    marked = CASE WHEN json_extract(options, '$.marked') THEN 'true' ELSE marked END,
    carried = coalesce(json_extract(options, '$.carried'), carried),
    reported_ignored = coalesce(json_extract(options, '$.reported_ignored'), reported_ignored),
    visits = coalesce(json_extract(options, '$.visits'), visits),
    calls = coalesce(json_extract(options, '$.calls'), calls),
    options = coalesce(json_extract(options, '$.options'), '{}');

-- [[record, path, standing before, standing after]]: what this step undid or redid of others
ALTER TABLE records RENAME COLUMN facts TO marks;
ALTER TABLE records ADD COLUMN overlapping INTEGER NOT NULL DEFAULT 0;
-- [number of a tool call whose changes it holds]
ALTER TABLE records ADD COLUMN calls TEXT NOT NULL DEFAULT '[]';
UPDATE records SET
    overlapping = coalesce(json_extract(marks, '$.overlapping'), 0),
    calls = coalesce(json_extract(marks, '$.calls'), calls),
    marks = coalesce(json_extract(marks, '$.marked'), '[]');

ALTER TABLE journal RENAME COLUMN sequels TO follow_ups;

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
    git TEXT NOT NULL,
    marked TEXT NOT NULL,
    branch TEXT NOT NULL,
    carried TEXT NOT NULL,
    pending_again TEXT NOT NULL,
    reported_ignored TEXT NOT NULL,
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
