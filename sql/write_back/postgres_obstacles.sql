-- What stops this role from writing the relation named $2 in the schema $1, with the remedy. Null if nothing does.
SELECT CASE
    WHEN pg_is_in_recovery() THEN 'the server is a read-only replica. Give its primary to --write-to'
    WHEN NOT pg_has_role(relowner, 'USAGE') THEN format(
        'only its owner, %1$s, may alter it. Connect as that role, or GRANT %1$s TO %2$I',
        relowner::regrole, current_user
    )
    WHEN NOT has_database_privilege(current_database(), 'TEMPORARY')
        THEN format('a privilege is missing. GRANT TEMPORARY ON DATABASE %I TO %I', current_database(), current_user)
    WHEN pg_namespace.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
        THEN format('there is no such schema. CREATE SCHEMA %I AUTHORIZATION %I', $1, current_user)
    WHEN NOT has_schema_privilege(pg_namespace.oid, 'USAGE')
        OR pg_class.oid IS NULL AND NOT has_schema_privilege(pg_namespace.oid, 'CREATE')
        THEN format('a privilege is missing. GRANT USAGE, CREATE ON SCHEMA %I TO %I', $1, current_user)
END
FROM (SELECT) AS one_row
LEFT JOIN pg_namespace ON nspname = $1
LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = $2
