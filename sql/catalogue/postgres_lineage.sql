-- The relations whose ids are in $1, and all that share rows with them: what their views read, their partitions, and
-- the tables that they are partitions of. Each comes with whether it has row-level security. It locks none of them.
WITH RECURSIVE beneath(id) AS (
    SELECT unnest($1::oid[])
    UNION
    SELECT next.id
    FROM beneath, LATERAL (
        SELECT refobjid
        FROM pg_rewrite
        JOIN pg_depend ON (classid, objid, refclassid) = ('pg_rewrite'::regclass, pg_rewrite.oid, 'pg_class'::regclass)
        WHERE ev_class = beneath.id AND ev_type = '1'
        UNION ALL
        SELECT inhrelid FROM pg_inherits WHERE inhparent = beneath.id
    ) AS next(id)
),
above(id) AS (
    SELECT id FROM beneath
    UNION
    SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = id
)
SELECT id::bigint, relrowsecurity FROM above JOIN pg_class ON pg_class.oid = id
