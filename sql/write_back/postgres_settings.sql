-- The relation $1's id, owner and options, whether it has row-level security, its policies, and whether a publication
-- could refuse to let its rows be deleted.
SELECT
    oid::bigint,
    relowner::regrole::text,
    coalesce(array_to_string(reloptions, ', '), ''),
    relrowsecurity,
    ARRAY(SELECT polname::text FROM pg_policy WHERE polrelid = pg_class.oid),
    relreplident = 'd'
        AND EXISTS (SELECT FROM pg_publication)
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
FROM pg_class
WHERE oid = to_regclass($1)
