"""How good a given partition is."""
