-- One column's figures in one part. The sums are about a typical value, so they keep their precision and add up.
count({x}),
min({x}),
max({x}),
sum(({x} - {shift}){weighted}),
sum(({x} - {shift}) * ({x} - {shift}){weighted}),
{total_weight}
