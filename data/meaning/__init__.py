"""What the clusters mean: profiles, rules, terms and names, for all the segments of a run together."""
