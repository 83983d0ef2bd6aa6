-- What a database shares with its replicas, then what tells one running server from another.
SELECT
    oid::text || datname,
    has_function_privilege('pg_control_system()', 'EXECUTE'),
    pg_is_in_recovery(),
    extract(epoch FROM pg_postmaster_start_time())::text
FROM pg_database
WHERE datname = current_database()
