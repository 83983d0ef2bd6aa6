"""Soft k-means and fuzzy c-means."""
