-- Not DROP or a rename, which lose views, grants and indexes; not TRUNCATE, which blocks readers.
DELETE FROM {table};
INSERT INTO {table} ({columns}) SELECT {values} FROM {stage}
