"""DBSCAN and HDBSCAN. This module imports nothing, so that a job can be checked without NumPy."""

EPS_CRITERIA = ("auto", "stability", "validity", "knee", "elbow")
