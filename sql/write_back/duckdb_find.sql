-- The tables and views named $1 (any, if empty) in schema $2 (the default one, if empty), the best match first.
SELECT schema_name, name, is_view, coalesce(comment, ''), definition
FROM (
    SELECT database_name, schema_name, table_name AS name, false AS is_view, comment, '' AS definition
    FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, true, comment, sql
    FROM duckdb_views()
    WHERE NOT internal
)
WHERE database_name = current_database()
    AND ($1 = '' OR lower(name) = lower($1) AND lower(schema_name) = lower(coalesce(nullif($2, ''), current_schema())))
ORDER BY name = $1 DESC
