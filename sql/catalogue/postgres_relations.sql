-- Every table and view, as the fields of a Relation. It locks none of them.
SELECT
    nspname::text,
    relname::text,
    CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END,
    coalesce(description, ''),
    pg_class.oid::bigint
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (pg_class.oid, 'pg_class'::regclass, 0)
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
ORDER BY 1, 2
