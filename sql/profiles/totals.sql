-- For each stratum, how many values each column of numbers has, and their sum. Both add up over a table's parts.
SELECT stratum, {count}, sum(COLUMNS('^x'){weighted})
FROM rows
GROUP BY stratum
