-- Format 1. An entry is "KIND:OCTAL MODE:SHA-256:SIZE", or NULL for nothing.
-- Text that is not valid UTF-8 is stored as a blob.

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    delta TEXT,                              -- its frozen layers; NULL until the next freeze
    frozen_at INTEGER NOT NULL DEFAULT 0,    -- nanoseconds
    first_step INTEGER NOT NULL DEFAULT 1,   -- the first step since that freeze
    last_step INTEGER NOT NULL DEFAULT 0,
    shadow TEXT NOT NULL DEFAULT '',
    isolation TEXT NOT NULL DEFAULT '',
    facts TEXT NOT NULL DEFAULT '{}'         -- JSON: remembered options and the like
);

-- Where a task's base differs from its frozen layers, and after which step it came to.
CREATE TABLE overrides (
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    path NOT NULL,
    entry TEXT,
    step INTEGER NOT NULL,
    PRIMARY KEY (task, path)
) WITHOUT ROWID;

-- Where a task's copy differed from its frozen layers at its newest step.
CREATE TABLE recorded (
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    path NOT NULL,
    entry TEXT,
    PRIMARY KEY (task, path)
) WITHOUT ROWID;

CREATE TABLE turns (
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    title NOT NULL,
    agent TEXT,
    session,
    started REAL NOT NULL,
    ended REAL,
    reply,
    checkpoint INTEGER,
    PRIMARY KEY (task, number)
);

-- Checkpoints, and steps of every other kind. Checkpoints outlive their task.
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    number INTEGER NOT NULL,
    task INTEGER NOT NULL,
    task_name TEXT NOT NULL,
    turn INTEGER,
    title NOT NULL,
    time REAL NOT NULL,
    trimmed INTEGER NOT NULL DEFAULT 0,      -- its changes were dropped to save space
    facts TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX records_by_task ON records (task, number);
CREATE INDEX records_by_kind ON records (kind, number);

CREATE TABLE changes (
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    path NOT NULL,
    before TEXT,
    after TEXT,
    standing TEXT,                           -- `after`, less whatever was undone
    reported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (record, path)
) WITHOUT ROWID;
CREATE INDEX changes_by_path ON changes (path, record);

-- What a bare redo puts back, newest last: JSON [[record, path, standing], ...].
CREATE TABLE reversals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL,
    title NOT NULL,
    standings TEXT NOT NULL
);

-- What the agent is told with its next prompt.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    text NOT NULL,
    users_words INTEGER NOT NULL             -- else it says what the user did to files
);

CREATE TABLE history (
    number INTEGER PRIMARY KEY,
    body TEXT NOT NULL,
    hash TEXT NOT NULL,
    signature TEXT NOT NULL
);

CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    action TEXT NOT NULL,
    task INTEGER,                            -- whose copy is written; NULL for the workspace
    stage TEXT NOT NULL,                     -- intent, writing or done
    writes TEXT NOT NULL,                    -- JSON [[path, old, new, spare], ...]
    sequels TEXT NOT NULL                    -- JSON [[name, arguments], ...]
);
