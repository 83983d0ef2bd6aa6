-- End the period of each key that has changed cluster or gone.
UPDATE {history} AS history
SET {valid_to} = {moment}
WHERE history.{valid_to} IS NULL AND NOT EXISTS (SELECT 1 FROM {labels} AS labels WHERE {unchanged})
