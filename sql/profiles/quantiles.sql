-- For each stratum and column of numbers: the 5th percentile, the quartiles and the 95th.
SELECT stratum, quantile_cont(COLUMNS('^x'), [0.05, 0.25, 0.5, 0.75, 0.95])
FROM rows
GROUP BY stratum
