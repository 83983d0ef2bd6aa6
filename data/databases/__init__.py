"""Databases: connecting to them, and writing labels back."""
