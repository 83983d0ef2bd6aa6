-- Begin a period for each key that has none open.
INSERT INTO {history} ({columns}, {valid_from}, {run_id})
SELECT {values}, {moment}, {run}
FROM {labels} AS labels
WHERE NOT EXISTS (SELECT 1 FROM {history} AS history WHERE history.{valid_to} IS NULL AND {same_key})
