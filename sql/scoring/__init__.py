"""The parts of a model as SQL: dialects, assignment rules, levels, and the SELECT that holds them."""
