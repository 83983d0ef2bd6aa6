-- The rows of each stratum that hold each level. Levels are numbered through all the categories; nulls are left out.
SELECT stratum, level, {count} AS held
FROM (UNPIVOT rows ON COLUMNS('^x') INTO NAME attribute VALUE level)
GROUP BY stratum, level
