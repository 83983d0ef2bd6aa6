"""A fitted model: its features, their transform, its stored form and its SQL."""
