-- A left join, so that rows added since the run are there too, with null labels.
CREATE OR REPLACE VIEW {view} AS
SELECT {columns}
FROM {source} AS source
LEFT JOIN {labels} AS labels ON {same_key}
