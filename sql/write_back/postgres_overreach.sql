-- The roles that default privileges let into the relation $1, though they cannot read all the relations with ids in $2.
SELECT DISTINCT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
FROM pg_class AS made, aclexplode(made.relacl)
WHERE made.oid = $1::regclass
    AND grantee <> made.relowner
    AND grantee IN (
        SELECT (aclexplode(defaclacl)).grantee
        FROM pg_default_acl
        WHERE defaclrole = made.relowner AND defaclobjtype = 'r' AND defaclnamespace IN (0, made.relnamespace)
    )
    AND EXISTS (
        SELECT
        FROM pg_class AS source
        WHERE source.oid = ANY($2::oid[]) AND NOT (
            has_table_privilege(grantee, source.oid, 'SELECT')
            AND (
                source.relnamespace = made.relnamespace OR has_schema_privilege(grantee, source.relnamespace, 'USAGE')
            )
        )
    )
ORDER BY 1
