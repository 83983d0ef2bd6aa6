-- The tables and views named $1 (any, if empty) in schema $2 (the search path, if empty), the best match first.
SELECT
    nspname::text,
    relname::text,
    relkind NOT IN ('r', 'p'),
    coalesce(obj_description(pg_class.oid, 'pg_class'), ''),
    coalesce(pg_get_viewdef(pg_class.oid), '')
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
    AND nspname NOT IN ('pg_catalog', 'information_schema')
    AND (
        $1 = ''
        OR lower(relname) = lower($1)
        AND CASE WHEN $2 = '' THEN pg_table_is_visible(pg_class.oid) ELSE lower(nspname) = lower($2) END
    )
ORDER BY relname = $1 DESC, nspname = $2 DESC
