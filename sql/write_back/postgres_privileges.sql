-- Each privilege that others hold on the relation $1: its column, if it has one, and how to give and to take it.
SELECT
    attname::text,
    format('GRANT %s%s ON %s TO %s', privilege_type, ' (' || quote_ident(attname) || ')', $1, role)
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END,
    format('REVOKE ALL ON %s FROM %s CASCADE', $1, role)
FROM
    pg_class,
    LATERAL (
        SELECT NULL, relacl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = pg_class.oid
    ) AS lists(attname, acl),
    aclexplode(acl),
    LATERAL (SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS named(role)
WHERE pg_class.oid = $1::regclass AND grantee <> relowner
