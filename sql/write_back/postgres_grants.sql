-- The statements that would give today's privileges on the view $1 to a new view of that name.
SELECT format(
    'GRANT %s ON %s TO %s%s',
    privilege_type,
    $1,
    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
)
FROM pg_class, aclexplode(relacl)
WHERE oid = $1::regclass
