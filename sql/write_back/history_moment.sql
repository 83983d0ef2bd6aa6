-- Now by the database's clock, as text; but after every moment in the history, even if that clock was put back.
SELECT CAST(
    GREATEST(CURRENT_TIMESTAMP, max(COALESCE({valid_to}, {valid_from})) + INTERVAL '1 microsecond') AS TEXT
)
FROM {history}
