"""The three ways that a fitted model labels a row."""
