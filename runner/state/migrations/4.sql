-- Format 4 keeps what each turn has cost. NULL is for what was not measured or reported.

ALTER TABLE turns ADD COLUMN cpu_seconds REAL;
-- In bytes.
ALTER TABLE turns ADD COLUMN peak_memory INTEGER;
-- All that were sent and written. The next two are among them.
ALTER TABLE turns ADD COLUMN tokens INTEGER;
ALTER TABLE turns ADD COLUMN cached_tokens INTEGER;
ALTER TABLE turns ADD COLUMN output_tokens INTEGER;
-- In US dollars.
ALTER TABLE turns ADD COLUMN price REAL;
