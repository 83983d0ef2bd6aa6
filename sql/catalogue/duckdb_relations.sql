-- Every table and view in the file, as the fields of a Relation.
SELECT schema_name, table_name, 'TABLE', coalesce(comment, '')
FROM duckdb_tables()
WHERE database_name = current_database()
UNION ALL
SELECT schema_name, view_name, 'VIEW', coalesce(comment, '')
FROM duckdb_views()
WHERE database_name = current_database() AND NOT internal
ORDER BY ALL
