-- Format 5 remembers the checkpoint of a turn while that is undone, so that a redo can restore it.

ALTER TABLE turns ADD COLUMN undone_checkpoint INTEGER;
